# Fifty states with their votes, moved together by a national swing.
from holtzen import *

swing = normal(0, 2)
votes = 0
for state in range(50):
    margin = state * 7 % 21 - 10 + swing + normal(0, 4)
    if margin > 0:
        votes += 3 + state * state % 17
