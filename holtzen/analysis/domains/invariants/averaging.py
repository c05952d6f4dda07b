"""Averages over a draw that later tests read."""

import itertools
import math
from collections.abc import Container, Sequence

from holtzen.analysis.domains.invariants.draws import HALF_NORMAL_MEAN, Draw, tail_excess
from holtzen.analysis.domains.invariants.polynomials import (
    ZERO,
    Fact,
    Facts,
    Poly,
    atom,
    between,
    combination,
    ratio,
)

_LOG_CONCAVE = ("normal", "laplace", "exponential", "uniform", "unif", "poisson", "geometric", "binomial")
_FINENESS = 100


def cell_means(draw: Draw, guard: Facts, integers: Container[int]) -> list[Facts]:
    """Regions, one of which holds the mean of the draw given the guard.

    Two affine functions of the draw compare on average over the guard's interval as they do at this mean. That bounds
    an overshoot even where the draw has no bound.
    """
    if not draw.family:
        return [()]
    own = atom(draw.symbol)
    lows: list[Poly] = []
    highs: list[Poly] = []
    for form, strict in dict.fromkeys(guard + draw.support):
        if scale := form.coefficient(draw.symbol):
            end = own - form * ratio(1, scale)
            whole = all(s in integers for s in end.symbols) and all(
                c.denominator == 1 for c in end.terms.values()
            )
            if not draw.family.continuous and (strict or not whole):
                return [()]
            (lows if scale > 0 else highs).append(end)
    tightest_lows = [(low, tuple([Fact(low - other) for other in lows])) for low in lows]
    if draw.is_flat:
        return [
            (*greatest, *(Fact(other - high) for other in highs), *between(low + high, own * 2, low + high))
            for (low, greatest), high in itertools.product(tightest_lows, highs)
        ]
    if not highs and (tail := tail_excess(draw, True)):
        centre, excess = tail
        if draw.family.name in ("exponential", "geometric"):
            return [(*greatest, *between(low + excess, own, low + excess)) for low, greatest in tightest_lows]
        return [(Fact(low + excess - own),) for low in (*lows, centre)]
    if not lows and (tail := tail_excess(draw, False)):
        return [(Fact(own - high + tail[1]),) for high in (*highs, tail[0])]
    return [()]


def have_one_law(draws: Sequence[Draw]) -> bool:
    """Whether the draws are independent, log-concave and alike in kind, with some unbounded."""
    symbols = {own.symbol for own in draws}
    return (
        all(
            _is_log_concave(own) and own.variance is not None and symbols.isdisjoint(own.reads)
            for own in draws
        )
        and len({own.family and own.family.continuous for own in draws}) == 1
        and any(len(own.support) < 2 for own in draws)
    )


def joint_cell_means(draws: Sequence[Draw], guard: Facts, integers: Container[int]) -> list[Facts]:
    """As `cell_means`, where the guard puts floors under one combination Z of draws that have one law.

    Z is log-concave, so its mean residual life falls. By Cantelli's inequality that is at most 2 sd at mean - sd.
    """
    floors: dict[Poly, list[Poly]] = {}
    for form, strict in guard:
        total = combination((form.coefficient(own.symbol), atom(own.symbol)) for own in draws)
        if total.terms:
            whole = not strict and all(own in integers for own in form.symbols)
            if draws[0].symbol in integers and not (whole and all(abs(c) == 1 for c in total.terms.values())):
                return [()]
            floors.setdefault(total, []).append(total - form)
    if len(floors) != 1:
        return [()]
    ((total, lows),) = floors.items()
    mean = total.substituted({own.symbol: own.mean or ZERO for own in draws})
    variance = sum(total.coefficient(own.symbol) ** 2 * own.variance for own in draws)
    deviation = ratio(math.isqrt(math.ceil(variance * _FINENESS**2)) + 1, _FINENESS)
    if all(own.family and own.family.name == "normal" for own in draws):
        return [(Fact(low + deviation * HALF_NORMAL_MEAN - total),) for low in (*lows, mean)]
    return [(Fact(low + 2 * deviation - total),) for low in (*lows, mean - deviation)]


def _is_log_concave(draw: Draw) -> bool:
    name = draw.family.name if draw.family else ""
    return name in _LOG_CONCAVE or (name == "gamma" and draw.parameters[0].offset >= 1)


def average(value: Poly, draw: Draw) -> Poly | None:
    """The mean of a polynomial of degree 2 at most, if the draw's moments are known."""
    if draw.mean is None:
        return None
    mean = value.substituted({draw.symbol: draw.mean})
    square = Poly({own[:-2]: scale for own, scale in value.terms.items() if own[-2:] == (draw.symbol,) * 2})
    if not square.terms:
        return mean
    return None if (variance := draw.variance) is None else mean + square * variance


def far_side(draw: Draw, upper: bool) -> Facts:
    """A fixed stretch on one side of the mean that has positive probability, if one is known."""
    sign = 1 if upper else -1
    if draw.family and draw.mean and draw.variance and not draw.support:
        return between(1, (atom(draw.symbol) - draw.mean) * sign, 2)
    if not (draw.family and draw.constants and draw.mean and draw.mean.is_constant and draw.variance):
        return ()
    mean = sign * draw.mean.offset
    end = min(mean + 2, sign * draw.ends[upper])
    if draw.family.continuous:
        return between(ratio(mean + end, 2), atom(draw.symbol) * sign, end)
    if draw.family.name == "categorical":
        return ()
    return between(math.floor(end), atom(draw.symbol) * sign, math.floor(end))
