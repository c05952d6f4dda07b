"""Closed forms: linear Gaussians, conjugate pairs, and thresholds and moments of one draw."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.engines.analytic.closure import merge_draws
from holtzen.inference.engines.analytic.moments import closed_form, exact_quantiles
from holtzen.inference.numeric.problem import Problem
from holtzen.inference.numeric.reductions import reduced
from holtzen.inference.protocol import Bid, Budget, Decline, Solution, Table
from holtzen.ir.node import RANDOM_OPS, is_soft

_WORK_PER_NODE = 3
_MOST_WORK = 1e6


class _Part(NamedTuple):
    """The plan for one target."""

    solve: Callable[[], Table]
    steps: tuple[str, ...]


class Analytic:
    name = "analytic"

    def bid(self, subquery: SubQuery) -> Bid:
        if subquery.finite and not any(target.moment for target in subquery.targets):
            raise Decline("it has no continuous draw")
        problem = reduced(subquery)
        with np.errstate(all="ignore"):
            parts = [_plan(merge_draws(problem._replace(targets=(target,)))) for target in problem.targets]
        reason = ", ".join(dict.fromkeys(step for part in parts for step in part.steps)) or "a closed form"
        return Bid("numeric", _WORK_PER_NODE * len(subquery.nodes), reason, parts)

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        with np.errstate(all="ignore"):
            return [[part.solve() for part in bid.plan]]


def _plan(problem: Problem) -> _Part:
    if table := closed_form(problem):
        return _Part(partial(problem.scaled, table), problem.steps)
    nodes = problem.nodes()
    draws = [node for node in nodes if node.op in RANDOM_OPS]
    if len(draws) > 1 or not all(map(is_soft, draws)):
        raise Decline("it does not reduce to one continuous draw or count")
    if any(node.op in ("density", "plate") for node in nodes):
        raise Decline("an observation is not conjugate to its draw")
    return _on_one_line(problem)


def _on_one_line(problem: Problem) -> _Part:
    from holtzen.inference.numeric.integral import Integral

    integral = Integral(problem)
    if any(level.unsolved for level in integral.levels):
        raise Decline("a condition cannot be solved for its draw")

    def solve() -> Table:
        (table,) = integral.tables(_MOST_WORK)
        quantiles = exact_quantiles(problem)
        return table if quantiles is None else table._replace(quantiles=quantiles)

    return _Part(solve, (*problem.steps, *integral.describe()))
