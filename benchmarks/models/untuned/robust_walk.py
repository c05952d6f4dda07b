# A level that drifts, read through noise with heavy tails.
from holtzen import *

level = normal(0, 1)
for reading in data("readings"):
    level = normal(level, 0.3)
    observe(student_t(3, level, 0.5), reading)
