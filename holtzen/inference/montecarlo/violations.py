"""How far a run is from meeting its hard constraints: 0 where it meets them, and falling as it comes nearer."""

from collections.abc import Mapping, Sequence
from typing import Any

from holtzen.ir.arrays import TINY, total
from holtzen.ir.distributions import Backend, Distribution
from holtzen.ir.linear import linear_form
from holtzen.ir.lowering import Lowering, is_coded, is_wide
from holtzen.ir.node import Node, ancestors

_Sides = tuple[int, int]
"""The rows of a Boolean node's distances from being false, and from being true."""


def violation(lowering: Lowering, observations: Sequence[Node], margins: Mapping[Node, int]) -> int:
    """The row for some Boolean observations, and for the supports of some densities."""
    conditions = [node for node in observations if node.domain.kind == "bool"]
    distances = _Distances(lowering, conditions, margins)
    rows = [distances.of(node)[1] for node in conditions]
    for node in filter(has_moving_support, observations):
        rows.append(lowering.tape.emit((_outside, node.data), *map(lowering.number, node.args)))
    return lowering.combination(0, dict.fromkeys(rows, 1))


def has_moving_support(node: Node) -> bool:
    if node.op != "density" or node.data.name in ("flip", "categorical"):
        return False
    _, point, *parameters = node.args
    low = node.data.ends(*(own.domain.high for own in parameters))[0]
    high = node.data.ends(*(own.domain.low for own in parameters))[1]
    return bool(point.domain.low < low or point.domain.high > high)


class _Distances:
    def __init__(self, lowering: Lowering, roots: Sequence[Node], margins: Mapping[Node, int]) -> None:
        self._lowering = lowering
        self._emit = lowering.tape.emit
        self._margins = margins
        self._sides: dict[Node, _Sides] = {}
        for node in ancestors(roots):
            if node.domain.kind == "bool":
                self._sides[node] = self._measure(node)

    def of(self, node: Node) -> _Sides:
        return self._sides.get(node) or self._floored(node, self._lowering.one, self._lowering.one)

    def _floored(self, node: Node, to_false: int, to_true: int) -> _Sides:
        holds = self._lowering.row(node)
        return self._emit((_unless, 0), holds, to_false), self._emit((_unless, 1), holds, to_true)

    def _measure(self, node: Node) -> _Sides:
        if node.op == "not" and node.args[0].domain.kind == "bool":
            no, yes = self.of(node.args[0])
            return yes, no
        if node.op in ("and", "or"):
            to_false, to_true = zip(*map(self.of, node.args), strict=True)
            kernels = (_least, total) if node.op == "and" else (total, _least)
            return self._emit((kernels[0],), to_false), self._emit((kernels[1],), to_true)
        if node.op == "pick" and node.args[0].domain.kind == "bool":
            selector, *options = map(self.of, node.args)
            ways = [
                [self._emit((total,), (selector[at], options[at][side])) for at in (0, 1)] for side in (0, 1)
            ]
            return self._emit((_least,), tuple(ways[0])), self._emit((_least,), tuple(ways[1]))
        if node in self._margins:
            distance = self._lowering.apply("abs", self._margins[node])
            return self._floored(node, distance, distance)
        if node.op in ("lt", "le", "eq") and not any(
            is_coded(a.domain) or is_wide(a.domain) for a in node.args
        ):
            return self._compared(node)
        return self.of(node)

    def _compared(self, node: Node) -> _Sides:
        a, b = node.args
        if node.op == "eq":
            apart = self._emit((total,), (self._excess(a, b, False), self._excess(b, a, False)))
            return self._floored(node, self._lowering.one, apart)
        return self._floored(node, self._excess(b, a, node.op == "le"), self._excess(a, b, node.op == "lt"))

    def _excess(self, a: Node, b: Node, strict: bool) -> int:
        """From `a < b`, or `a <= b`. A count of Booleans gets credit for the one that is nearest to helping."""
        lowering, whole = self._lowering, a.domain.integral and b.domain.integral
        gap = lowering.apply("sub", lowering.number(a), lowering.number(b))
        gap = lowering.combination(float(strict and whole), {gap: 1})
        helpers = [
            self._sides[term][scale * sign < 0]
            for side, sign in ((a, 1), (b, -1))
            for term, scale in (linear_form(side).terms.items() if whole else ())
            if term in self._sides
        ]
        return (
            self._emit((_shortfall,), gap, tuple(helpers)) if helpers else self._emit((_positive_part,), gap)
        )


def _unless(b: Backend, wanted: int, holds: Any, distance: Any) -> Any:
    return b.xp.where(holds == wanted, 0.0, b.xp.fmax(distance, TINY))


def _least(b: Backend, distances: Any) -> Any:
    return distances.min(axis=1)


def _positive_part(b: Backend, gap: Any) -> Any:
    return b.xp.maximum(gap, 0)


def _shortfall(b: Backend, gap: Any, helpers: Any) -> Any:
    nearest = b.xp.where(helpers > 0, helpers, b.xp.inf).min(axis=1)
    return b.xp.maximum(gap - 1 / (1 + nearest), 0)


def _outside(b: Backend, family: Distribution, guard: Any, point: Any, *parameters: Any) -> Any:
    low, high = family.ends(*parameters)
    return b.xp.where(guard != 0, b.xp.maximum(low - point, 0) + b.xp.maximum(point - high, 0), 0.0)
