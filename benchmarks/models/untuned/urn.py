# Polya's urn: each ball drawn goes back with another of its colour.
from holtzen import *

red, blue = 1, 2
for _ in range(200):
    if flip(red / (red + blue)):
        red += 1
    else:
        blue += 1
