"""Tables of non-negative numbers that can lie far outside a float's range."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from fractions import Fraction

Array = np.ndarray[Any, Any]

ROW_TOLERANCE = 1e-6
"""How far a draw's weights may miss 1 and still be rescaled."""

# A density factor is a weight times 2**-(2**40), so that any sum keeps only the runs with fewest of them.
DENSITY_EXPONENT = 1 << 40
_LN2 = math.log(2)


class Wide(NamedTuple):
    """The numbers `mantissas * 2**exponents`, entry by entry."""

    mantissas: Array
    exponents: Array

    @staticmethod
    def from_logs(logs: Array, densities: Array | int = 0) -> Wide:
        logs = np.maximum(logs, np.where(logs > -np.inf, -DENSITY_EXPONENT / 64, -np.inf))
        whole = np.where(np.isfinite(logs), np.rint(logs / _LN2), 0)
        return Wide(np.exp(logs - whole * _LN2), whole.astype(np.int64) - densities * DENSITY_EXPONENT)

    def to_logs(self) -> tuple[Array, Array, float]:
        """Log weights less a common offset, counts of density factors, and the offset."""
        positive = self.mantissas > 0
        densities = np.where(positive, (DENSITY_EXPONENT // 2 - self.exponents) // DENSITY_EXPONENT, 0)
        exponents = self.exponents + densities * DENSITY_EXPONENT
        offset = int(exponents[positive].max()) if positive.any() else 0
        with np.errstate(divide="ignore"):
            return np.log(self.mantissas) + (exponents - offset) * _LN2, densities, offset * _LN2


class Weights:
    """A leaf of a circuit, computed when first needed. Without `make` it is a slot, filled at each evaluation."""

    __slots__ = ("exact", "make", "shape")

    def __init__(
        self,
        shape: tuple[int, ...],
        make: Callable[[], Array | Wide] | None = None,
        exact: Callable[[], Array] | None = None,
    ) -> None:
        self.shape = shape
        self.make = make
        self.exact = exact
        """Gives the entries as fractions or integers, if they are rational."""

    @staticmethod
    def ones(shape: tuple[int, ...]) -> Weights:
        return Weights(shape, partial(np.ones, shape), partial(np.ones, shape, object))


class Rows(Weights):
    """The probabilities of a table draw: one axis for each parent, then one for the outcome."""

    __slots__ = ("given",)

    def __init__(self, given: Array) -> None:
        super().__init__(given.shape, partial(normalised, given), partial(_exact_rows, given))
        self.given = given
        """As written: each row is within `ROW_TOLERANCE` of summing to 1."""


def normalised(rows: Array) -> Array:
    return np.asarray(rows / rows.sum(axis=-1, keepdims=True))


def _exact_rows(rows: Array) -> Array:
    return normalised(np.asarray(np.frompyfunc(simplest_fraction, 1, 1)(rows)))


@lru_cache(maxsize=4096)
def simplest_fraction(value: float) -> Fraction:
    """The fraction with the least denominator among those that round to `value`."""
    from fractions import Fraction

    if value < 0:
        return -simplest_fraction(-value)
    if value == int(value):
        return Fraction(int(value))
    exact = Fraction(value)
    a, b = ((exact + Fraction(math.nextafter(value, 0))) / 2).as_integer_ratio()
    c, d = ((exact + Fraction(math.nextafter(value, math.inf))) / 2).as_integer_ratio()
    # Expand a/b and c/d as continued fractions until an integer lies strictly between them.
    p, q, previous_p, previous_q = 1, 0, 0, 1
    while ((whole := a // b) + 1) * d >= c:
        p, q, previous_p, previous_q = whole * p + previous_p, whole * q + previous_q, p, q
        a, b, c, d = d, c - whole * d, b, a - whole * b
    return Fraction((whole + 1) * p + previous_p, (whole + 1) * q + previous_q)
