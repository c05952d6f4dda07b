# Waiting times of a geyser as a mixture of two normals.
from holtzen import *

short = normal(50, 10)
long = normal(85, 10)
observe(short < long)
share = beta(1, 1)
for wait in data("waiting"):
    observe(normal(short if flip(share) else long, 6), wait)
