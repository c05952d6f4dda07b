"""What makes a draw's parameters valid, for simulation and inference alike."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from holtzen.ir.distributions import Constraint, Distribution
from holtzen.ir.weights import ROW_TOLERANCE


class Requirement(NamedTuple):
    wording: str
    low: float = -math.inf
    high: float = math.inf
    excludes_low: bool = False
    integral: bool = False

    def admits(self, value: Any) -> bool:
        if not isinstance(value, int if self.integral else (int, float)):
            return False
        if abs(value) > sys.float_info.max and self is not REQUIREMENTS["integer"]:
            return False
        return bool(self.low <= value <= self.high and not (self.excludes_low and value == self.low))


REQUIREMENTS: dict[Constraint, Requirement] = {
    "real": Requirement("a finite number"),
    "positive": Requirement("a number above 0", 0, excludes_low=True),
    "non-negative": Requirement("a number, 0 or more", 0),
    "probability": Requirement("a probability, from 0 to 1", 0, 1),
    "chance": Requirement("a probability above 0", 0, 1, excludes_low=True),
    "integer": Requirement("an integer", integral=True),
    "count": Requirement("an integer, 0 or more", 0, integral=True),
}

INTERVAL_FAMILIES = ("unif", "uniform")
"""Their first parameter may not exceed their second."""


def demand(family: Distribution, parameter: str) -> str:
    return f"{family.name}(): {parameter} must be {REQUIREMENTS[family.parameters[parameter]].wording}"


def order_demand(family: Distribution) -> str:
    return "{}(): {} must not exceed {}".format(family.name, *family.parameters)


def parameter_fault(family: Distribution, values: Sequence[Any]) -> str:
    """What is wrong with these parameters, or nothing."""
    for (name, constraint), value in zip(family.parameters.items(), values, strict=True):
        if not REQUIREMENTS[constraint].admits(value):
            return f"{demand(family, name)}, not {value!r:.40}"
    if family.name in INTERVAL_FAMILIES and values[0] > values[1]:
        return f"{order_demand(family)}, but {values[0]!r} > {values[1]!r}"
    return ""


def weights_fault(weights: Sequence[Any]) -> str:
    """What is wrong with the weights of a categorical draw, or nothing."""
    for weight in weights:
        if not REQUIREMENTS["non-negative"].admits(weight):
            return f"categorical(): each weight must be a number, 0 or more, not {weight!r:.40}"
    total = math.fsum(weights)
    return "" if abs(total - 1) <= ROW_TOLERANCE else f"categorical(): the weights sum to {total:.8g}, not 1"
