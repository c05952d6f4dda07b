# A Markov chain of 10,000 steps.
from holtzen import *

x = flip(0.5)
for _ in range(data("n", 10_000)):
    x = flip(0.9999) if x else flip(0.0002)
