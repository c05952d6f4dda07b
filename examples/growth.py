"""Two numbers that feed each other and soon grow too large to list. Only their parity matters.

holtzen analyze examples/growth.py --query "x % 2 == 0" --predicate "y % 2 == 0"
"""

from holtzen import *

x = y = 0
while flip(0.999):
    if flip(0.5):
        x += y + 1
    y += 2 * x
