"""Censoring and probit links: a draw that is only compared with something becomes a flip, to be summed out.

Left as it is, each such draw would add a dimension and a wall.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from holtzen.abstraction.subquery import SubQuery
from holtzen.ir.arrays import TINY
from holtzen.ir.distributions import NUMPY, Backend, Distribution
from holtzen.ir.graph import Graph
from holtzen.ir.linear import linear_form, linear_parts
from holtzen.ir.node import Node, ancestors, use_counts


class _Tail(Distribution):
    def __reduce__(self) -> tuple[Any, ...]:
        """It is not in the language's table, where other families are looked up."""
        return _named, (self.name,)


def _named(name: str) -> Distribution:
    return _NORMAL if name == _NORMAL.name else _EXPONENTIAL


def _exceeding(name: str, log_tails: Callable[[Backend, Any], tuple[Any, Any]], sample: str) -> Distribution:
    """Whether a standard draw exceeds a threshold."""
    return _Tail(
        name,
        {"threshold": "real"},
        kind="bool",
        ends=lambda threshold: (0, 1),
        log_density=lambda b, x, threshold: b.xp.where(x == 0, *log_tails(b, threshold)),
        sample=lambda g, size, threshold: getattr(g, sample)(size) > threshold,
        moments=lambda threshold: (math.nan, math.nan),
        masses=lambda threshold: [math.exp(log) for log in log_tails(NUMPY, float(threshold))],
    )


def _normal_log_tails(b: Backend, threshold: Any) -> tuple[Any, Any]:
    far = b.special.log_ndtr(b.xp.where(threshold < 0, threshold, -threshold))
    near = b.xp.log1p(-b.xp.exp(far))
    return b.xp.where(threshold < 0, far, near), b.xp.where(threshold < 0, near, far)


def _exponential_log_tails(b: Backend, threshold: Any) -> tuple[Any, Any]:
    return b.xp.log(-b.xp.expm1(-b.xp.maximum(threshold, TINY))), -threshold


_NORMAL = _exceeding("normal tail", _normal_log_tails, "standard_normal")
_EXPONENTIAL = _exceeding("exponential tail", _exponential_log_tails, "standard_exponential")


def with_thresholds_as_flips(subquery: SubQuery) -> SubQuery:
    graph, uses = Graph(), use_counts(subquery.nodes, subquery.roots)
    observed = set(ancestors(subquery.observations))

    def rule(old: Node, new: Node) -> Node:
        if old.op not in ("lt", "le") or old not in observed or not (draw := _private_draw(old, uses)):
            return new
        return _as_flip(graph, new, latest.get(draw, draw)) or new

    latest: dict[Node, Node] = {}
    changed = graph.rewrite(subquery.nodes, lambda old, new: latest.setdefault(old, rule(old, new)))
    return subquery.over(changed)


def _private_draw(comparison: Node, uses: Counter[Node]) -> Node | None:
    """The newest draw that is added into one side, and read nowhere else."""
    pending, found = list(comparison.args), []
    while pending:
        node = pending.pop()
        if node.domain.kind == "real" and uses[node] == 1:
            pending += [part for part, _ in linear_parts(node)]
            if node.op == "draw" and node.data.name in ("normal", "exponential"):
                found.append(node)
    return max(found, key=lambda node: node.serial, default=None)


def _as_flip(graph: Graph, comparison: Node, draw: Node) -> Node | None:
    if comparison.op not in ("lt", "le"):
        return None
    constant, terms = linear_form(graph.apply("sub", *comparison.args))
    if not (scale := terms.pop(draw, 0)):
        return None
    threshold = graph.node(-constant / scale)
    for term, coefficient in reversed(terms.items()):
        threshold = graph.apply("add", threshold, graph.apply("mul", -coefficient / scale, term))
    if draw.data.name == "normal":
        above = graph.draw(
            _NORMAL, [graph.apply("div", graph.apply("sub", threshold, draw.args[0]), draw.args[1])]
        )
    elif threshold.domain.low >= 0:
        above = graph.draw(_EXPONENTIAL, [graph.apply("mul", threshold, draw.args[0])])
    else:
        return None
    return graph.negate(above) if scale > 0 else above
