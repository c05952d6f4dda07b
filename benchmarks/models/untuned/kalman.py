# Tracking position and velocity from noisy positions.
from holtzen import *

position, velocity = normal(0, 10), normal(0, 1)
for reading in data("readings"):
    position = position + velocity + normal(0, 0.1)
    velocity = velocity + normal(0, 0.05)
    observe(normal(position, 2), reading)
