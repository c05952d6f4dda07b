# The sum of 100 dice.
from holtzen import *

total = sum(unif(1, 6) for _ in range(data("n", 100)))
