# The fullest of eight bins.
from holtzen import *

load = [0] * 8
for _ in range(20):
    load[unif(0, 7)] += 1
