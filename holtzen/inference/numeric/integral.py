"""A reduced problem as a nested integral: its plan, its expected cost, and its tables."""

import math
from collections import Counter
from functools import cached_property

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.integrand import Integrand, summable
from holtzen.inference.numeric.adaptive import Accuracy
from holtzen.inference.numeric.levels import Kind, Level, dimensions, plan_levels
from holtzen.inference.numeric.nest import FRUGAL, THOROUGH, WORK_PER_CALL, Nest, Underflow, work_per_point
from holtzen.inference.numeric.problem import Problem, draws_in, soft_draws
from holtzen.inference.protocol import Decline, Table
from holtzen.ir.graph import Graph
from holtzen.ir.lowering import is_coded
from holtzen.ir.node import Node
from holtzen.ir.weights import Rows

_EXPECTED_ROUNDS = 6
_WORK_PER_CUT = 2.0
_AMPLE_WORK = 150_000
"""A single line is integrated with a fine first grid if that costs less than this."""
_SPARING = THOROUGH._replace(tolerance=1e-8, first_splits=1, splits=2)

_WORDS: dict[Kind, str] = {
    "line": "integrated",
    "counts": "summed with the tails cut",
    "pieces": "weighed by the distribution function",
    "moments": "replaced by moments",
    "values": "enumerated",
}


def outer_draws(problem: Problem) -> list[Node]:
    """The draws that the integrand cannot sum out, and those that set their parameters."""
    return list(draws_in(soft_draws(problem.nodes())))


class Integral:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._subquery = SubQuery(problem.targets, problem.observations, True)
        draws = outer_draws(problem)
        self._summed = set(self._subquery.draws).difference(draws)
        if summable(self._subquery.draws) != {draw for draw in self._subquery.draws if draw.domain.size}:
            raise Decline("an integer takes too many values to sum")
        if not all(map(_can_be_listed, draws)):
            raise Decline("a continuous draw's parameters come from a table that it cannot enumerate")
        self.levels = plan_levels(problem, draws, Graph())

    @cached_property
    def _integrand(self) -> Integrand:
        return Integrand(self._subquery, self._summed, priors=False)

    @cached_property
    def _accuracy(self) -> Accuracy:
        if dimensions(self.levels) > 1:
            return FRUGAL
        return THOROUGH if self._points(THOROUGH) * self._work_per_point < _AMPLE_WORK else _SPARING

    @cached_property
    def _work_per_point(self) -> float:
        columns = sum(math.prod(t.shape) * (3 if t.moment else 1) for t in self._problem.targets)
        return self._integrand.work(4096) / 4096 + work_per_point(columns) + self._work_on_pieces

    @cached_property
    def _work_on_pieces(self) -> float:
        """Censored rows add no points, but each cuts up its draw at every one."""
        return _WORK_PER_CUT * max(sum(level.kind == "pieces" for level in self.levels) - 2, 0)

    def _points(self, accuracy: Accuracy) -> float:
        return math.prod(_expected_points(level, accuracy) for level in self.levels)

    def least_work(self) -> float:
        """A bound on `work` that needs no compiling."""
        return self._points(FRUGAL) * (work_per_point(1) + self._work_on_pieces)

    def work(self) -> float:
        return self._points(self._accuracy) * self._work_per_point + _EXPECTED_ROUNDS * WORK_PER_CALL * len(
            self.levels
        )

    def describe(self) -> list[str]:
        counts = Counter(level.kind for level in self.levels)
        phrases = [
            f"{counts[kind]} draw{'s' * (counts[kind] > 1)} {_WORDS[kind]}" for kind in _WORDS if counts[kind]
        ]
        return phrases + [f"{len(self._summed):,} finite summed out"] * bool(self._summed)

    def tables(self, most_work: float) -> list[Table]:
        try:
            return self._tables(self.levels, most_work)
        except Underflow:
            return self._tables(list(map(_by_density, self.levels)), most_work)

    def _tables(self, levels: list[Level], most_work: float) -> list[Table]:
        tables = Nest(levels, self._problem.targets, self._integrand, self._accuracy, most_work).tables()
        return list(map(self._problem.scaled, tables))


def _can_be_listed(draw: Node) -> bool:
    if draw.op == "table":
        return isinstance(draw.data, Rows) and not any(is_coded(node.domain) for node in (draw, *draw.args))
    return draw.op == "draw"


def _by_density(level: Level) -> Level:
    return (
        level._replace(kind="line" if level.draw.data.continuous else "counts")
        if level.kind == "pieces"
        else level
    )


def _expected_points(level: Level, accuracy: Accuracy) -> float:
    if level.kind == "line":
        first = 2 if level.draw.data.name == "uniform" else 6
        panels = first + (len(level.points) + len(level.landmarks)) / 2
        return 15 * panels * (accuracy.first_splits + 1)
    if level.kind == "pieces":
        return max(1, len(level.points) + 1 - len(level.filters))
    return {"counts": 80, "moments": 2, "values": level.draw.domain.size}[level.kind]
