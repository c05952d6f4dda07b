# One unknown failure rate feeds every link: sum the links out, integrate the rate.
# method: numeric
# query: E[rate]
# expect: 0.22587513353
# query: next_works
# expect: 0.804392225635
from holtzen import *


def connected(n, up):
    reach = [[False] * n for _ in range(n)]
    reach[0][0] = True
    for i in range(n):
        for j in range(n):
            if j + 1 < n:
                reach[i][j + 1] = reach[i][j + 1] or (reach[i][j] and flip(up))
            if i + 1 < n:
                reach[i + 1][j] = reach[i + 1][j] or (reach[i][j] and flip(up))
    return reach[n - 1][n - 1]


rate = beta(2, 8)
for outcome in [True] * 24 + [False] * 6:
    observe(connected(4, 1 - rate) == outcome)
next_works = connected(4, 1 - rate)
