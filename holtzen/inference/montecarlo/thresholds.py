"""Censoring, rounding and probit links: a draw that is only compared gives way to its distribution function.

Left as it is, each such draw would add a dimension and a wall. Each comparison is solved for the draw, and a coin
says on which side of that threshold it falls. The mass between the thresholds weighs the coins, which are summed out.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.numeric.inverses import preimages
from holtzen.inference.numeric.problem import copy_over
from holtzen.inference.numeric.terms import Number, apply, as_node, as_number
from holtzen.ir.arrays import LOG_ZERO
from holtzen.ir.distributions import DISTRIBUTIONS, Backend, Distribution
from holtzen.ir.equalities import is_positive, is_real, may_have_atoms
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node, ancestors, is_soft

_COMPARISONS = ("lt", "le", "eq")
_MOST_COINS = 6
_LONGEST_FLOW = 200
_MOST_PASSES = 4
_TRACEABLE = {
    "poisson",
    "geometric",
    "uniform",
    "normal",
    "lognormal",
    "exponential",
    "gamma",
    "laplace",
    "cauchy",
}
"""JAX can differentiate their tails."""


def with_thresholds_as_flips(subquery: SubQuery) -> SubQuery:
    """A comparison serves one draw in each pass, and may leave others behind, for the options of a pick."""
    for _ in range(_MOST_PASSES):
        graph, changed = Graph(), dict[Node, Node]()
        draws = [_Compared(graph, draw, flow, changed) for draw, flow in _safe(subquery).items()]
        if not draws:
            break
        tests = {node: own for own in draws for node in own.flow if node.op in _COMPARISONS}
        for node in subquery.nodes:
            if node in tests:
                changed[node] = tests[node].outcome(node)
            elif not changed.keys().isdisjoint(node.args):
                changed[node] = graph.rebuild(node, [changed.get(arg, arg) for arg in node.args])
        subquery = subquery.over(changed, [own.weight() for own in draws])
    return subquery


def _safe(subquery: SubQuery) -> dict[Node, set[Node]]:
    """Leave a draw that shares a comparison with noise of its own row, as in a rare sum of heavy tails.

    Any of the terms can be the large one, and the slope of one term's tail would lead no search to the others.
    A normal tail is steep enough to do so.
    """
    flows = dict(_flows(subquery))
    owners: dict[Node, Node | None] = {}
    """For each node under a threshold: the draw whose threshold it is, or None if there are several."""

    def claim(nodes: Iterable[Node], owner: Node | None) -> None:
        for node in nodes:
            owners[node] = owner if owners.get(node, owner) is owner else None

    for draw, flow in flows.items():
        claim(
            (arg for node in flow if node.op not in ("draw", "pick") for arg in node.args if arg not in flow),
            draw,
        )
    for node in reversed(subquery.nodes):
        if node in owners and node.op != "draw":
            claim(node.args, owners[node])
    rivalled = {owner for node, owner in owners.items() if node.op == "draw" and is_soft(node)}
    return {
        draw: flow
        for draw, flow in flows.items()
        if draw not in rivalled
        or (draw.data.name == "normal" and sum(node.op in _COMPARISONS for node in flow) == 1)
    }


def _flows(subquery: SubQuery) -> Iterator[tuple[Node, set[Node]]]:
    """The draws under the evidence that can give way, each with the nodes from it to its comparisons."""
    readers, taken = defaultdict(list), {root for root in subquery.roots if root.op not in _COMPARISONS}
    for node in subquery.nodes:
        for arg in node.args:
            readers[arg].append(node)
    for draw in reversed(ancestors(subquery.observations)):
        if draw.op == "draw" and draw.data.name in _TRACEABLE:
            flow = _flow(draw, readers)
            if flow and taken.isdisjoint(flow):
                taken |= flow
                yield draw, flow


def _flow(draw: Node, readers: Mapping[Node, list[Node]]) -> set[Node] | None:
    flow, pending, coins = {draw}, [draw], 0
    for operand in pending:
        for node in readers.get(operand, ()):
            if node in flow or len(flow) > _LONGEST_FLOW or not _can_undo(node, operand):
                return None
            flow.add(node)
            pending += [node] * (node.op not in _COMPARISONS)
            coins += {"lt": 1, "le": 1, "eq": 2, "abs": 1}.get(node.op, 0)
    return flow if coins <= _MOST_COINS else None


def _can_undo(node: Node, operand: Node) -> bool:
    """Ties must be impossible, or between whole numbers, where a threshold can lie halfway."""
    if node.op in _COMPARISONS:
        return all(arg.domain.integral for arg in node.args) or (node.op != "eq" and is_real(operand))
    if not (node.domain.integral or is_real(operand)):
        return False
    if node.op == "pick":
        return operand is not node.args[0] and (
            node.domain.integral or not any(map(may_have_atoms, node.args[1:]))
        )
    return node.op in ("abs", "floor") or _direction(node, operand) != 0


def _direction(node: Node, operand: Node) -> int:
    """1 if the node rises with the operand, -1 if it falls, and 0 if that is not known."""
    first = operand in node.args[:1]
    if node.op in ("add", "float", "exp", "log", "sqrt") or (node.op == "sub" and first):
        return 1
    if node.op in ("neg", "sub"):
        return -1
    if node.op == "mul" or (node.op in ("div", "pow") and first):
        other = node.args[first]
        if node.op == "pow":
            return int(is_positive(other) and operand.domain.low >= 0)
        return -1 if other.domain.high < 0 else int(is_positive(other))
    return 0


class _Compared:
    """One draw. `changed` holds the new form of each node that is older than the comparison in hand."""

    def __init__(
        self, graph: Graph, draw: Node, flow: Collection[Node], changed: Mapping[Node, Node]
    ) -> None:
        self.flow = flow
        self._graph, self._draw, self._changed = graph, draw, changed
        self._coins: dict[Node, Node] = {}
        """For each threshold, whether the draw is below it."""

    def outcome(self, comparison: Node) -> Node:
        graph, first = self._graph, comparison.args[0] in self.flow
        graph.span = comparison.span
        side, other = comparison.args if first else comparison.args[::-1]
        level, half = as_number(graph, self._changed.get(other, other)), side.domain.integral / 2
        if comparison.op == "eq":
            return self._within(side, level - half, level + half)
        below = self._below(side, level + (half if (comparison.op == "le") == first else -half))
        return below if first else graph.negate(below)

    def _within(self, node: Node, low: Number, high: Number) -> Node:
        return self._graph.apply("and", self._below(node, high), self._graph.negate(self._below(node, low)))

    def _below(self, node: Node, level: Number) -> Node:
        graph, bound = self._graph, as_node(self._graph, level)
        if node not in self.flow:
            return graph.apply("lt", self._changed.get(node, node), bound)
        if bound.domain.high <= node.domain.low or bound.domain.low > node.domain.high:
            return graph.node(bound.domain.low > node.domain.high)
        if node is self._draw:
            return self._coins.setdefault(bound, graph.draw(DISTRIBUTIONS["flip"], [0.5]))
        if node.op == "pick":
            selector, *options = node.args
            outcomes = [self._below(option, level) for option in options]
            return graph.rebuild(node, [self._changed.get(selector, selector), *outcomes])
        place = int(node.args[0] not in self.flow)
        operand = node.args[place]
        if node.op == "abs":
            return self._within(operand, -level, level)
        if node.op == "floor":
            return self._below(operand, apply("floor", level) + 1)
        if node.op in ("pow", "sqrt") and bound.domain.low < 0:
            level = (level + apply("abs", level)) / 2
        below = self._below(operand, preimages(graph, copy_over(node, self._changed), place, level)[0][1])
        if node.op == "exp" and bound.domain.low <= 0:
            below = graph.apply("and", graph.apply("lt", 0, bound), below)
        return below if _direction(node, operand) > 0 else graph.negate(below)

    def weight(self) -> Node:
        parameters = [self._changed.get(arg, arg) for arg in self._draw.args]
        sides = [node for pair in self._coins.items() for node in pair]
        return self._graph.density(_slab(self._draw.data.name), bool(sides), 0, *parameters, *sides)


class _Slab(Distribution):
    def __reduce__(self) -> tuple[Any, ...]:
        """It is not in the language's table, where other families are looked up."""
        return _slab, (self.name.removeprefix("slab of "),)


@cache
def _slab(name: str) -> Distribution:
    """A weight. Its parameters are the family's, and then each threshold with its coin."""
    return _Slab(
        f"slab of {name}",
        {},
        kind="int",
        tails=DISTRIBUTIONS[name].tails,
        ends=lambda *_: (0, 0),
        log_density=partial(_log_mass, DISTRIBUTIONS[name]),
        sample=NotImplemented,
        moments=NotImplemented,
    )


def _log_mass(family: Distribution, b: Backend, _: Any, *operands: Any) -> Any:
    """Of the values on the coins' sides, over the chance of the coins. It is a difference of the smaller tails."""
    assert family.log_tails_on
    xp, parameters, sides = b.xp, operands[: len(family.parameters)], operands[len(family.parameters) :]
    if len(sides) == 2:
        return xp.where(sides[1] != 0, *family.log_tails_on(b, sides[0], *parameters)) + math.log(2)
    below_top = above_bottom = 0.0
    below_bottom = above_top = LOG_ZERO
    for threshold, coin in zip(sides[::2], sides[1::2], strict=True):
        below, above = (xp.maximum(log, LOG_ZERO) for log in family.log_tails_on(b, threshold, *parameters))
        below_top = xp.minimum(below_top, xp.where(coin != 0, below, 0.0))
        above_top = xp.maximum(above_top, xp.where(coin != 0, above, LOG_ZERO))
        below_bottom = xp.maximum(below_bottom, xp.where(coin != 0, LOG_ZERO, below))
        above_bottom = xp.minimum(above_bottom, xp.where(coin != 0, 0.0, above))
    whole, part = (
        xp.minimum(below_top, above_bottom),
        xp.where(below_top < above_bottom, below_bottom, above_top),
    )
    return whole + xp.log(-xp.expm1(xp.minimum(part - whole, 0))) + len(sides) // 2 * math.log(2)
