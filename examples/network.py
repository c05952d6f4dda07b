"""Can one corner of an n x n mesh reach the other, if each link works nine times in ten?"""

from holtzen import *

n = data("n", 5)
across = [((i, j), (i, j + 1)) for i in range(n) for j in range(n - 1)]
down = [((i, j), (i + 1, j)) for i in range(n - 1) for j in range(n)]
links = [(a, b, flip(0.9)) for a, b in across + down]
ok = reachable(links, (0, 0))[n - 1, n - 1]
