# Counts with a rate of their own for each row.
import math

from holtzen import *

mean, spread = normal(0, 2), uniform(0.1, 2)
for count in data("counts"):
    observe(poisson(math.exp(normal(mean, spread))), count)
