# A two-state hidden Markov model with unknown levels, noise and transition probabilities.
from holtzen import *

low = normal(-1, 1)
high = normal(1, 1)
observe(low < high)
noise = lognormal(0, 0.5)
rise = beta(2, 8)
fall = beta(2, 8)

is_high = flip(0.5)
for reading in data("readings"):
    observe(normal(high if is_high else low, noise), reading)
    is_high = flip(1 - fall) if is_high else flip(rise)
