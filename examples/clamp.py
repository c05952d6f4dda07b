from holtzen import *

x = unif(-5, 5)
if x < 0:
    x = 0
else:
    x = x + 1
