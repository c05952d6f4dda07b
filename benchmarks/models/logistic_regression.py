# Logistic regression on ten features, one row at a time.
import math

from holtzen import *

bias = normal(0, 1)
weights = [normal(0, 1) for _ in range(10)]
for row, label in zip(data("rows"), data("labels"), strict=True):
    score = bias + sum(weight * feature for weight, feature in zip(weights, row, strict=True))
    observe(flip(1 / (1 + math.exp(-score))), label)
