# Two uniform 12-bit integers.
from holtzen import *

a = unif(0, 2**12 - 1)
b = unif(0, 2**12 - 1)
