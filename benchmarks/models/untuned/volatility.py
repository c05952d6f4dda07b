# Stochastic volatility.
import math

from holtzen import *

h = normal(0, 1)
for t in range(200):
    h = 0.95 * h + normal(0, 0.25)
    observe(normal(0, math.exp(h / 2)), math.sin(t * t) * (1 + (t // 40) % 2))
