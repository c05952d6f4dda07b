from holtzen import *

x, y = unif(-1000, 1000), unif(-1000, 1000)
