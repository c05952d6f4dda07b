# A queue with room for 20, over 500 ticks.
from holtzen import *

waiting, lost = 0, 0
for _ in range(500):
    if flip(0.5):
        if waiting < 20:
            waiting += 1
        else:
            lost += 1
    if waiting > 0 and flip(0.52):
        waiting -= 1
