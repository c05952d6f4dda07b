"""What every domain proves about a number."""

import math
import sys
from typing import Any, NamedTuple

Number = Any
"""A fraction or an integer where it is exact, and otherwise a float, which may be infinite."""


class Bounds(NamedTuple):
    """The number lies between these under every adversary."""

    low: Number = -math.inf
    high: Number = math.inf

    def meet(self, other: Bounds) -> Bounds:
        low, high = max(self.low, other.low), min(self.high, other.high)
        # Rounding can leave two tight bounds just out of order.
        return Bounds(min(low, high), high)

    def padded(self, relative: float) -> Bounds:
        """With room for rounding."""
        low, high = self
        return Bounds(low * (1 - math.copysign(relative, low)), high * (1 + math.copysign(relative, high)))

    def is_within(self, relative: float) -> bool:
        if self.low == self.high:
            return True
        least, most = sorted(map(abs, self))
        return bool(most <= sys.float_info.max and self.high - self.low <= relative * least)


def logarithm(chance: Number) -> float:
    """Also of one that is too small for a float."""
    if chance > 0.5:
        return math.log1p(chance - 1)
    top, bottom = chance.as_integer_ratio()
    return math.log(top) - math.log(bottom) if top else -math.inf
