# Three uniform 32-bit integers.
from holtzen import *

a = unif(0, 2**32 - 1)
b = unif(0, 2**32 - 1)
c = unif(0, 2**32 - 1)
