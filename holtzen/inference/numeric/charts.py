"""Coordinates in which a draw's density is smooth, has its bulk near 0 and dies away quickly.

Each chart serves a batch of rows, with parameters of their own.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from holtzen.inference.numeric.pieces import LEAST_LOG
from holtzen.inference.numeric.values import log_density
from holtzen.ir.distributions import DISTRIBUTIONS, Distribution
from holtzen.ir.weights import Array

NEARNESS = np.array([[1e-6], [1e-8], [1e-10]])
"""Some distances from a point, at which to see whether an integral diverges there."""
_DEPTHS = np.array([[50.0], [60.0], [610.0], [620.0]])
"""The same from 0, in logs. An outer draw can be tiny, and `a / (a + b)` grows as `1 / b` until `b` is smaller."""
_HEIGHTS = np.array([[1e50], [1e55], [1e60]])

_RUNGS = np.array([1.0, 2.0, 3.0, 4.5, 7.0, 12.0, 22.0, 36.0])
_FAINT = -33.0
"""The first panels reach to where the log density has fallen to this."""


class Approach(NamedTuple):
    t: Array
    """Coordinates for each row, ever closer to a point."""
    log_steps: Array
    """Of the step in `t` that multiplies the distance to it by e."""
    shallow: bool = False
    """Whether floats keep it so far off that a pole just beyond the point can pass for one at it."""


class Chart:
    """A symmetric family, at `loc + scale * sinh(t)`."""

    bounded = False
    """Whether the draw cannot pass the limits. If it can, the integrand must be negligible there."""

    def __init__(self, family: Distribution, parameters: Sequence[Array]) -> None:
        self.family = family
        self.parameters = parameters
        self.rows = len(parameters[0])

    def place(self, rows: Array, t: Array) -> tuple[Array, Array]:
        """The draw's values, and the log of the density of `t`."""
        *shape, loc, scale = (parameter[rows] for parameter in self.parameters)
        z = np.sinh(t)
        return loc + scale * z, log_density(self.family, z, *shape, 0.0, 1.0) + np.log(np.cosh(t))

    def locate(self, x: Array) -> Array:
        """The coordinates of some values, whose last axis runs over the rows."""
        return np.asarray(np.arcsinh((x - self.parameters[-2]) / self.parameters[-1]))

    def limits(self) -> tuple[Any, Any]:
        return -340.0, 340.0

    def edges(self, least_log: float = _FAINT) -> Array:
        """The ends of the first panels: a column for each row, with NaN for none."""
        sides = []
        for rungs, limit in zip((-_RUNGS, _RUNGS), self.limits(), strict=True):
            t = np.broadcast_to(rungs[:, None], (len(rungs), self.rows))
            t = np.where(np.abs(t) < np.abs(limit), t, limit)
            logs = self.place(np.broadcast_to(np.arange(self.rows), t.shape), t)[1]
            faint = ~(logs > least_log)
            sides.append(np.where(np.cumsum(faint, axis=0) - faint > 0, np.nan, t))
        return np.concatenate([*sides, np.zeros((1, self.rows))])

    def approaches(self) -> list[Approach]:
        """To each end at which a power of the draw can diverge."""
        t = np.broadcast_to(np.arcsinh(_HEIGHTS), (len(_HEIGHTS), self.rows))
        light = self.family.tails == "light"
        return [] if light else [Approach(side * t, np.zeros_like(t)) for side in (1, -1)]


class _LogNormal(Chart):
    def __init__(self, _: Distribution, parameters: Sequence[Array]) -> None:
        super().__init__(DISTRIBUTIONS["normal"], parameters)

    def place(self, rows: Array, t: Array) -> tuple[Array, Array]:
        log, logs = super().place(rows, t)
        return np.exp(np.maximum(log, LEAST_LOG)), logs

    def locate(self, x: Array) -> Array:
        return super().locate(np.log(x))


class _Uniform(Chart):
    bounded = True

    def place(self, rows: Array, t: Array) -> tuple[Array, Array]:
        low, high = (parameter[rows] for parameter in self.parameters)
        return low + (high - low) * t, np.zeros_like(t)

    def locate(self, x: Array) -> Array:
        return np.asarray((x - self.parameters[0]) / (self.parameters[1] - self.parameters[0]))

    def limits(self) -> tuple[Any, Any]:
        return 0.0, 1.0

    def edges(self, least_log: float = _FAINT) -> Array:
        return np.broadcast_to([[0.0], [1.0]], (2, self.rows))

    def approaches(self) -> list[Approach]:
        """None if there are many rows, as some would then have a pole just outside their range."""
        return [Approach(t, np.log(NEARNESS)) for t in (NEARNESS, 1 - NEARNESS)] * (self.rows == 1)


class _Logarithmic(Chart):
    """A family whose log or logit is `centre + width * sinh(t)`."""

    centre: Array
    width: Array

    def _stretched(self, rows: Array, t: Array) -> tuple[Array, Array]:
        return self.centre[rows] + self.width[rows] * np.sinh(t), np.log(self.width[rows] * np.cosh(t))

    def _coordinate(self, u: Any) -> Array:
        return np.asarray(np.arcsinh((u - self.centre) / self.width))

    def limits(self) -> tuple[Any, Any]:
        return self._coordinate(LEAST_LOG), self._coordinate(-LEAST_LOG)

    def _approach(self, u: Array) -> Approach:
        t = self._coordinate(u)
        return Approach(t, -np.log(self.width * np.cosh(t)))

    def approaches(self) -> list[Approach]:
        return [self._approach(-_DEPTHS)]


class _Gamma(_Logarithmic):
    def __init__(self, _: Distribution, parameters: Sequence[Array]) -> None:
        shape = parameters[0] if len(parameters) == 2 else np.ones_like(parameters[0])
        super().__init__(DISTRIBUTIONS["gamma"], (shape, parameters[-1]))
        self.centre, self.width = np.log(np.maximum(shape, 1)), np.maximum(shape, 1) ** -0.5

    def place(self, rows: Array, t: Array) -> tuple[Array, Array]:
        u, slope = self._stretched(rows, t)
        shape, rate = (parameter[rows] for parameter in self.parameters)
        return np.exp(u) / rate, log_density(self.family, np.exp(u), shape, 1.0) + u + slope

    def locate(self, x: Array) -> Array:
        return self._coordinate(np.log(x * self.parameters[1]))


class _Beta(_Logarithmic):
    def __init__(self, family: Distribution, parameters: Sequence[Array]) -> None:
        super().__init__(family, parameters)
        a, b = (np.maximum(parameter, 1) for parameter in parameters)
        self.centre, self.width = np.log(a / b), np.sqrt(1 / a + 1 / b)

    def place(self, rows: Array, t: Array) -> tuple[Array, Array]:
        u, slope = self._stretched(rows, t)
        a, b = (parameter[rows] for parameter in self.parameters)
        # The density is taken from the nearer end, where the distance has all its digits.
        near, upper = 1 / (1 + np.exp(np.abs(u))), u > 0
        logs = log_density(self.family, near, np.where(upper, b, a), np.where(upper, a, b))
        x = np.where(upper, np.minimum(1 - near, math.nextafter(1, 0)), near)
        return x, logs + np.log(near * (1 - near)) + slope

    def locate(self, x: Array) -> Array:
        return self._coordinate(np.log(x) - np.log1p(-x))

    def approaches(self) -> list[Approach]:
        upper = self._approach(2 - np.log(NEARNESS) + np.maximum(self.centre, 0))
        return [*super().approaches(), upper._replace(shallow=True)]


_CHARTS = {
    "lognormal": _LogNormal,
    "uniform": _Uniform,
    "exponential": _Gamma,
    "gamma": _Gamma,
    "beta": _Beta,
}


def chart_of(family: Distribution, parameters: Sequence[Array]) -> Chart:
    return (Chart if family.symmetric else _CHARTS[family.name])(family, parameters)
