# Two-terminal reliability of a directed 10 x 10 grid.
# method: exact
# query: ok
# expect: 0.975146263425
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


ok = connected(data("n", 10), 0.9)
