# A 4 x 4 grid with an unknown failure rate for each of its 24 links.
from holtzen import *

N = 4
right = [[beta(2, 8) for j in range(N - 1)] for i in range(N)]
down = [[beta(2, 8) for j in range(N)] for i in range(N - 1)]


def connected():
    reach = [[False] * N for _ in range(N)]
    reach[0][0] = True
    for i in range(N):
        for j in range(N):
            if j > 0 and reach[i][j - 1] and not flip(right[i][j - 1]):
                reach[i][j] = True
            if i > 0 and reach[i - 1][j] and not flip(down[i - 1][j]):
                reach[i][j] = True
    return reach[-1][-1]


for outcome in [True] * 18 + [False] * 12:
    observe(connected() == outcome)
