"""Shrinking integers of which only a part matters.

Under `% m` a partial sum matters only modulo m, and under `>= k` only until it is sure to pass k or to miss it.
That holds through `max` and `min` too, since they keep the order of values.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from holtzen.ir.graph import Graph, is_extremum
from holtzen.ir.node import Node

_ARITHMETIC = ("add", "sub", "neg", "mul", "pick")
_SMALL = 4


class _Window(NamedTuple):
    """Values past an end are as good as that end."""

    low: float
    high: float


_Demand = int | _Window | None
"""A modulus, a window, or None for the value itself."""


def shrunk(nodes: Sequence[Node], roots: Iterable[Node]) -> dict[Node, Node]:
    """The new form of each node that changes. The roots keep their values and domains."""
    if not any(map(_forgets, nodes)):
        return {}
    demands: dict[Node, _Demand] = dict.fromkeys(roots)
    orderings = {node.args[0] for node in nodes if is_extremum(node)}.difference(
        arg for node in nodes for arg in node.args[is_extremum(node) :]
    )
    for node in reversed(nodes):
        own = demands[node]
        if node.op not in _ARITHMETIC or not _on_integers(node):
            demands[node] = None
            own = own if node in orderings else None
        elif isinstance(own, _Window):
            # The windows of its siblings count on its staying within its bounds.
            own = demands[node] = _Window(min(own.low, node.domain.high), max(own.high, node.domain.low))
        for arg, demand in zip(node.args, _passed_on(node, own), strict=False):
            demands[arg] = _both(demands[arg], demand) if arg in demands else demand
    graph = Graph()
    changed: dict[Node, Node] = {}
    for node in nodes:
        new, demand, graph.span = node, demands[node], node.span
        if not changed.keys().isdisjoint(node.args):
            args = tuple([changed.get(arg, arg) for arg in node.args])
            new = (
                graph.rebuild(node, args)
                if demand
                else Node(node.op, args, node.data, node.domain, node.span)
            )
        if (new := _reduced(graph, new, demand)) is not node:
            changed[node] = new
    return changed


def _on_integers(node: Node) -> bool:
    return all(arg.domain.integral and arg.domain.size for arg in node.args[node.op == "pick" :])


def _forgets(node: Node) -> bool:
    if node.op not in ("mod", "lt", "le", "eq") or not _on_integers(node):
        return False
    number, constant = node.args[::-1] if node.op != "mod" and node.args[0].op == "const" else node.args
    fits = constant.op == "const" and (node.op != "mod" or constant.data > 0)
    return fits and number.op in _ARITHMETIC and number.domain.size > _SMALL


def _passed_on(node: Node, demand: _Demand) -> Iterator[_Demand]:
    """The demand on each argument in turn."""
    if _forgets(node):
        constant = next(arg.data for arg in node.args if arg.op == "const")
        demand = int(constant) if node.op == "mod" else _Window(constant - 1, constant + 1)
    elif node.op == "pick":
        yield demand if isinstance(demand, _Window) and is_extremum(node) else None
    elif isinstance(demand, _Window) and node.op in ("add", "sub"):
        (low, high), (a, b) = demand, (arg.domain for arg in node.args)
        if node.op == "add":
            yield from (_Window(low - b.high, high - b.low), _Window(low - a.high, high - a.low))
        else:
            yield from (_Window(low + b.low, high + b.high), _Window(a.low - high, a.high - low))
    elif isinstance(demand, _Window) and node.op not in ("lt", "le"):
        demand = None
    while True:
        yield demand


def _both(a: _Demand, b: _Demand) -> _Demand:
    if isinstance(a, _Window) and isinstance(b, _Window):
        return _Window(min(a.low, b.low), max(a.high, b.high))
    return math.lcm(a, b) if isinstance(a, int) and isinstance(b, int) else None


def _reduced(graph: Graph, node: Node, demand: _Demand) -> Node:
    """A window is applied only once the values have spread well past it, as that takes nodes too."""
    if isinstance(demand, int):
        return graph.apply("mod", node, demand) if node.domain.size > demand else node
    if demand:
        low, high = (min(max(end, node.domain.low), node.domain.high) for end in demand)
        slack = (high - low) // 2
        if node.domain.high > high + slack:
            node = graph.select(graph.apply("lt", high, node), high, node)
        if node.domain.low < low - slack:
            node = graph.select(graph.apply("lt", node, low), low, node)
    return node
