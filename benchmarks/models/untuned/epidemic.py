# The Reed-Frost epidemic in a school of 60.
from holtzen import *

healthy, ill = 59, 1
for _ in range(12):
    ill = binomial(healthy, 1 - 0.97**ill)
    healthy -= ill
