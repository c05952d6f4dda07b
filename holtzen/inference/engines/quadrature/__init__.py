"""Adaptive integration over a few continuous draws and counts, with the finite draws summed out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.numeric.integral import Integral, outer_draws
from holtzen.inference.numeric.problem import Problem, soft_draws
from holtzen.inference.numeric.reductions import reduced
from holtzen.inference.protocol import Bid, Budget, Decline, Solution, Table
from holtzen.ir.node import Node

_FEW_DRAWS = 3
_MOST_DRAWS = 100
_MOST_WORK = 1e6
"""Beyond this, a sampled answer serves better."""
_LEAST_ALLOWANCE = 400_000
_OVERRUN = 6
"""An integral may take this many times its expected work before it is given up."""


class _Part(NamedTuple):
    """Targets that depend on the same draws, and so share one integral."""

    places: list[int]
    integral: Integral


class Quadrature:
    name = "quadrature"

    def bid(self, subquery: SubQuery) -> Bid:
        if subquery.finite:
            raise Decline("it has no continuous draw")
        draws = soft_draws(subquery.nodes)
        ways: list[Callable[[SubQuery], Bid]] = [self._nested]
        if draws and not any(draw.data.continuous for draw in draws):
            ways.insert(len(draws) <= _FEW_DRAWS, _truncated)
        elif len(draws) > _FEW_DRAWS and subquery.observations:
            ways.append(_on_grids)
        reasons = []
        for way in ways:
            try:
                with np.errstate(all="ignore"):
                    return way(subquery)
            except Decline as reason:
                reasons.append(str(reason))
        raise Decline("; ".join(dict.fromkeys(reasons)))

    def _nested(self, subquery: SubQuery) -> Bid:
        problem, parts, work = reduced(subquery), [], 0.0
        with np.errstate(all="ignore"):
            for places in _groups(problem):
                integral = Integral(
                    problem._replace(targets=tuple(problem.targets[place] for place in places))
                )
                if work + integral.least_work() > _MOST_WORK or (work := work + integral.work()) > _MOST_WORK:
                    raise Decline(f"integrating would take too long, with {', '.join(integral.describe())}")
                parts.append(_Part(places, integral))
        steps = [*problem.steps, *max((part.integral for part in parts), key=Integral.work).describe()]
        return Bid("numeric", work, ", ".join(steps), parts)

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        tables: dict[int, Table] = {}
        with np.errstate(all="ignore"):
            if not isinstance(bid.plan, list):
                return [bid.plan.tables()]
            for places, integral in bid.plan:
                allowance = min(max(_OVERRUN * integral.work(), _LEAST_ALLOWANCE), 1.5 * _MOST_WORK)
                tables.update(zip(places, integral.tables(allowance), strict=True))
        return [[tables[place] for place in range(len(tables))]]


def _truncated(subquery: SubQuery) -> Bid:
    from holtzen.inference.engines.quadrature.truncation import Truncated

    plan = Truncated(subquery)
    return Bid("numeric", plan.work, "the tails of its counts cut, and then elimination", plan)


def _on_grids(subquery: SubQuery) -> Bid:
    from holtzen.inference.engines.quadrature.grids import Grids

    plan = Grids(subquery)
    return Bid("numeric", plan.work, "few of its draws meet at once, so each is eliminated on a grid", plan)


def _groups(problem: Problem) -> list[list[int]]:
    groups: dict[tuple[frozenset[Node], bool], list[int]] = {}
    for place, target in enumerate(problem.targets):
        draws = outer_draws(problem._replace(targets=(target,)))
        if len(draws) > _MOST_DRAWS:
            raise Decline(f"it has {len(draws):,} draws to integrate over")
        groups.setdefault((frozenset(draws), target.detail == "quantiles"), []).append(place)
    return list(groups.values())
