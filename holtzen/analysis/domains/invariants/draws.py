"""What the proofs need to know about a value that is drawn, or that is too hard to follow."""

import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from holtzen.analysis.bounds import Bounds, Number
from holtzen.analysis.domains.invariants.polynomials import (
    Facts,
    Poly,
    atom,
    between,
    constant,
    ratio,
    symbols_of,
)
from holtzen.ir.distributions import Distribution
from holtzen.ir.domain import Domain
from holtzen.ir.weights import simplest_fraction

MOST_OUTCOMES = 12
_GRID = 10**9
_MOST_PLAIN_DENOMINATOR = 10**6
_HALF = Fraction(1, 2)
HALF_NORMAL_MEAN = Fraction(4, 5)
"""Above sqrt(2 / pi)."""
_CHANCE = Bounds(0, 1)
_LEAST_MASS = 1e-3
"""Dividing by less would magnify rounding too much."""
_SCORES = (-0.7, 0, 0.7, 1.5)


class Draw(NamedTuple):
    """Without a mean, it is as if an adversary chose the value."""

    symbol: int
    support: Facts
    mean: Poly | None = None
    deviation: Literal["light", "integrable", "unknown"] = "unknown"
    """What holds of its distance from the mean, uniformly over all states. Light tails are exponential."""
    family: Distribution | None = None
    parameters: tuple[Poly, ...] = ()
    """With the family, where they still describe it."""
    within: Bounds | None = None
    """Set if tests have confined a draw of that family to an interval."""
    outcomes: Sequence[tuple[Number, Number]] = ()
    """Each value with its weight, if they are few."""

    @property
    def reads(self) -> set[int]:
        return (symbols_of(self.support) | (self.mean.symbols if self.mean else set())) - {self.symbol}

    @property
    def constants(self) -> list[Number] | None:
        """The parameters, if none depends on the state."""
        if self.family and all(own.is_constant for own in self.parameters):
            return [Fraction(own.offset) for own in self.parameters]
        return None

    @property
    def is_flat(self) -> bool:
        return self.family is not None and self.family.name in ("unif", "uniform")

    @property
    def ends(self) -> Bounds:
        """Of a draw with constant parameters."""
        assert self.family
        return self.within or Bounds(*self.family.ends(*self.constants or ()))

    @property
    def variance(self) -> Number | None:
        if not self.family or self.within or self.family.tails == "heavy" or not self.mean:
            return None
        if self.family.name in ("normal", "laplace") and self.parameters[1].is_constant:
            return self.family.moments(0, self.parameters[1].offset)[1]
        variance = self.family.moments(*self.constants)[1] if self.constants else None
        return variance if isinstance(variance, Fraction) else None


def exact(value: Number) -> Number:
    if not isinstance(value, float):
        return int(value)
    return ratio(*simplest_fraction(value).as_integer_ratio())


def outward(low: Number, high: Number) -> Bounds:
    """Rational ends for an interval whose ends floats may have rounded."""
    return Bounds(_below(low), -_below(-high))


def _below(value: Number) -> Number:
    if isinstance(value, float) and not math.isfinite(value):
        return -math.inf
    rational = exact(value)
    if not isinstance(value, float) or (
        rational.denominator <= _MOST_PLAIN_DENOMINATOR and abs(value) < _GRID
    ):
        return rational
    padded = rational - Fraction(abs(rational), _GRID)
    return ratio(math.floor(padded * _GRID), _GRID)


def ends_of(domain: Domain) -> Bounds:
    return outward(domain.low, domain.high)


def support(family: Distribution, symbol: int, parameters: Sequence[Poly]) -> Facts:
    low, high = family.ends(*parameters)
    return between(low, atom(symbol), high)


def affine_mean(family: Distribution, parameters: Sequence[Poly]) -> Poly | None:
    """The mean, if it is an exact affine form."""
    fixed = [own.is_constant for own in parameters]
    match family.name:
        case "unif" | "uniform":
            return (parameters[0] + parameters[1]) * _HALF
        case "normal" | "laplace" | "poisson" | "flip":
            return parameters[0]
        case "student_t":
            return parameters[1] if fixed[0] and parameters[0].offset > 1 else None
        case "binomial" if any(fixed):
            return parameters[0] * parameters[1]
        case "gamma" if fixed[1]:
            return parameters[0] * Fraction(1, parameters[1].offset)
    if family.tails != "light" or not all(fixed):
        return None
    mean = family.moments(*(Fraction(own.offset) for own in parameters))[0]
    return constant(mean) if isinstance(mean, Fraction) else None


def mean_range(family: Distribution, ranges: Sequence[Bounds]) -> Bounds | None:
    """Finite bounds on the mean of a family where it is monotone in each parameter."""
    if family.tails == "power" or family.name == "categorical":
        return None
    signed = [own in ("real", "integer") for own in family.parameters.values()]
    ranges = [own if free else own.meet(Bounds(0)) for own, free in zip(ranges, signed, strict=True)]
    with np.errstate(all="ignore"):
        means = [float(family.moments(*map(np.float64, row))[0]) for row in itertools.product(*ranges)]
    return outward(min(means), max(means)) if all(map(math.isfinite, means)) else None


def deviation(
    family: Distribution, parameters: Sequence[Poly], ranges: Sequence[Bounds]
) -> Literal["light", "integrable", "unknown"]:
    """For a draw that has a mean."""
    if family.name in ("unif", "uniform") and (parameters[1] - parameters[0]).is_constant:
        return "light"
    place = len(ranges) - 2 if family.symmetric else None
    if all(
        low > 0 if at == family.rate else at == place or (-math.inf < low and high < math.inf)
        for at, (low, high) in enumerate(ranges)
    ):
        return "light" if family.tails == "light" else "integrable"
    return "unknown"


def outcomes(family: Distribution, parameters: Sequence[Number]) -> list[tuple[Number, Number]]:
    low, high = family.ends(*parameters)
    if not family.masses or high - low >= MOST_OUTCOMES:
        return []
    masses = family.masses(*(int(own) if own == int(own) else own for own in parameters))
    return [(int(low) + place, mass) for place, mass in enumerate(masses) if mass]


def tail_excess(draw: Draw, upper: bool) -> tuple[Poly, Number] | None:
    """A centre c and an excess e such that E[X | X >= a] <= max(a, c) + e for all a; mirrored for the lower tail.

    A log-concave law has a falling mean residual life, and a gamma of shape below 1 has one that rises to 1/rate.
    """
    if not draw.family:
        return None
    name, parameters = draw.family.name, draw.parameters
    if name in ("normal", "laplace") and parameters[1].is_constant:
        return parameters[0], parameters[1].offset * (HALF_NORMAL_MEAN if name == "normal" else 1)
    if upper and name in ("exponential", "geometric", "poisson", "gamma") and (values := draw.constants):
        least = draw.family.ends(*values)[0]
        mean = max(values[0], 1) / values[1] if name == "gamma" else draw.family.moments(*values)[0]
        return constant(least), mean - least
    return None


def heavy_pieces(draw: Draw) -> list[Facts]:
    """Ranges to tell apart in a positive draw whose overshoot has no bound. The least value of each shows progress."""
    if not (draw.family and draw.family.name == "lognormal" and draw.constants) or draw.within:
        return []
    mu, sigma = draw.constants
    cuts = [exact(float(f"{math.exp(mu + sigma * score):.2g}")) for score in _SCORES]
    return [between(low, atom(draw.symbol), high) for low, high in itertools.pairwise([0, *cuts, math.inf])]


def chance_within(draw: Draw, part: Bounds, whole: Bounds) -> Bounds:
    """Bounds on P(part) / P(whole), for closed intervals and constant parameters."""
    assert draw.family
    if draw.is_flat:
        step = int(not draw.family.continuous)
        chance = ratio(part.high - part.low + step, whole.high - whole.low + step)
        return Bounds(chance, chance)
    mass = _increase(draw, whole, _mass_below)
    return _around(_increase(draw, part, _mass_below) / mass).meet(_CHANCE) if mass > _LEAST_MASS else _CHANCE


def mean_within(draw: Draw, part: Bounds) -> Bounds:
    """Bounds on the mean given a closed interval, for constant parameters."""
    assert draw.family
    if draw.family.name in _PARTIAL_MEANS and (mass := _increase(draw, part, _mass_below)) > _LEAST_MASS:
        return _around(_increase(draw, part, _mean_below) / mass).meet(part)
    low, high = part
    if upper := tail_excess(draw, True):
        high = min(high, max(part.low, upper[0].offset) + upper[1])
    if lower := tail_excess(draw, False):
        low = max(low, min(part.high, lower[0].offset) - lower[1])
    return Bounds(low, high)


def _increase(draw: Draw, part: Bounds, below: Callable[..., float]) -> float:
    assert draw.family
    parameters = list(map(float, draw.constants or ()))
    before = part.low - int(not draw.family.continuous)
    return below(draw.family, float(part.high), *parameters) - below(draw.family, float(before), *parameters)


def _mass_below(family: Distribution, end: float, *parameters: float) -> float:
    assert family.log_tails
    with np.errstate(all="ignore"):
        return float(
            end > 0 if math.isinf(end) else np.exp(family.log_tails(np.float64(end), *parameters)[0])
        )


def _mean_below(family: Distribution, end: float, *parameters: float) -> float:
    """E[X; X <= end]."""
    mean = float(family.moments(*parameters)[0])
    if math.isinf(end):
        return mean * (end > 0)
    return float(_PARTIAL_MEANS[family.name](partial(_mass_below, family), mean, end, *parameters))


def _waiting_time_below(below: Callable[..., float], mean: float, end: float, rate: float) -> float:
    return mean * below(end, rate) - end * (1 - below(end, rate))


_PARTIAL_MEANS: dict[str, Callable[..., float]] = {
    "normal": lambda below, mean, end, mu, sigma: (
        mean * below(end, mu, sigma)
        - sigma * math.exp(-(((end - mu) / sigma) ** 2) / 2) / math.sqrt(math.tau)
    ),
    "poisson": lambda below, mean, end, rate: mean * below(end - 1, rate),
    "gamma": lambda below, mean, end, shape, rate: mean * below(end, shape + 1, rate),
    "exponential": _waiting_time_below,
    "geometric": _waiting_time_below,
}


def _around(value: float) -> Bounds:
    """An interval far wider than the error of the special functions."""
    nearest, slack = round(value * _GRID), math.ceil(abs(value)) + 1
    return Bounds(Fraction(nearest - slack, _GRID), Fraction(nearest + slack, _GRID))
