# f is discrete and logical; g is continuous, correlated and has two far-apart modes.
# distinct_engines: 2
# predicates: x < 1; y < 1; z < 1
# engines: sdd nuts
# query: x < 1
# expect: 0.604629210062
import math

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


def f():
    return sum(connected(6, 0.6) for _ in range(3))


def g():
    w = normal(0.6, 1.5)
    observe(normal(w * w, 0.3), 3.0)
    for _ in range(20):
        w = normal(0.95 * w, 0.3)
    return math.exp(w)


y = f()
z = g()
x = y * math.floor(z)
