# A hierarchical model in its centred form, funnel included.
from holtzen import *

EFFECTS = [28, 8, -3, 7, -1, 1, 18, 12]
ERRORS = [15, 10, 16, 11, 9, 11, 10, 18]
mean = normal(0, 5)
spread = abs(cauchy(0, 5))
for effect, error in zip(EFFECTS, ERRORS, strict=True):
    school = normal(mean, spread)
    observe(normal(school, error), effect)
