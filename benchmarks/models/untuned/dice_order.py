# The highest and the median of 30 dice.
from holtzen import *

dice = [unif(1, 6) for _ in range(30)]
highest = max(dice)
ordered = sorted(dice)
median = (ordered[14] + ordered[15]) / 2
