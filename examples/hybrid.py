"""A product of a logical part and a continuous one with two modes. No single engine suits both."""

import math

from holtzen import *


def working_routes():
    square = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)]
    return sum(reachable([(a, b, flip(0.6)) for a, b in square], 0)[3] for _ in range(3))


def drifting_load():
    level = normal(0.6, 1.5)
    observe(normal(level * level, 0.3), 3.0)
    for _ in range(20):
        level = normal(0.95 * level, 0.3)
    return math.exp(level)


y = working_routes()
z = drifting_load()
x = y * math.floor(z)
