# The longest run of heads in 200 tosses.
from holtzen import *

run, longest = 0, 0
for _ in range(200):
    run = run + 1 if flip(0.5) else 0
    longest = max(longest, run)
