"""What every domain proves about a number."""

from __future__ import annotations

import math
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

    def is_within(self, relative: float) -> bool:
        return bool(
            self.low == self.high or self.high - self.low <= relative * min(abs(self.low), abs(self.high))
        )
