# Losses on 200 loans, whose defaults depend on the economy.
from holtzen import *

economy = categorical({"boom": 0.3, "flat": 0.5, "bust": 0.2})
rate = {"boom": 0.01, "flat": 0.03, "bust": 0.1}[economy]
defaults = [flip(rate) for _ in range(200)]
loss = sum(1000 * (1 + loan % 9) for loan in range(200) if defaults[loan])
