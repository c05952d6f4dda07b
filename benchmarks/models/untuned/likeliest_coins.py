# The likeliest 60 tosses of bent coins, given how many came up heads.
from holtzen import *

coins = [flip((17 * i % 60 + 1) / 62) for i in range(60)]
observe(sum(coins) == 20)
