"""The hand-made split of hybrid_product: x < 1 exactly when y is 0 or the walk ends below 0."""

from grid import uniform_reliability
from jax.scipy.special import ndtr

Y_IS_ZERO = (1 - uniform_reliability(6, 0.6)) ** 3
WALK_SHRINKAGE = 0.95**20
WALK_DEVIATION = 0.3 * sum(0.95 ** (2 * step) for step in range(20)) ** 0.5


def below_one_given(start):
    return Y_IS_ZERO + (1 - Y_IS_ZERO) * ndtr(-WALK_SHRINKAGE * start / WALK_DEVIATION)
