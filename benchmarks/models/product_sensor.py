# One reading of a level, through three uncertain gains and heavy-tailed noise.
from holtzen import *

level = normal(0, 1)
observe(student_t(3, level * normal(1, 0.3) * normal(1, 0.3) * normal(1, 0.3), 1), 2)
