"""A walk that drifts towards 0. How long does it take?

holtzen analyze examples/walk.py --query "E[t]"
"""

from holtzen import *

x, t = 1, 0
while x > 0:
    x += uniform(0, 2) * (-1 if flip(0.75) else 1)
    t += 1
