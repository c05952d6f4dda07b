"""Any number of counts and no continuous draw: with their tails cut, the rest is elimination.

The tails are cut at one depth and then at a greater, until that no longer changes the answer.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference import tables
from holtzen.inference.circuits import tabulation
from holtzen.inference.engines.elimination import Elimination
from holtzen.inference.numeric.agreement import agree
from holtzen.inference.numeric.values import log_density
from holtzen.inference.protocol import Budget, Decline, Table
from holtzen.ir.distributions import Distribution
from holtzen.ir.domain import Domain, integers
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node, is_soft
from holtzen.ir.weights import Array

_LOG_TAILS = (-25, -34, -60, -120)
_LOG_MARGIN = 16
_MOST_ENTRIES = 1 << 20
"""In the table of one draw."""
_MOST_WORK = 3e6


class Truncated:
    def __init__(self, subquery: SubQuery) -> None:
        if subquery.targets[0].detail == "best":
            raise Decline("it does not search for the most probable value")
        self._subquery = subquery
        self._first = _Cut(subquery, _LOG_TAILS[0])
        self.work = 3 * self._first.bid.work

    def tables(self) -> list[Table]:
        previous = self._first.tables()
        for log_tail in _LOG_TAILS[1:]:
            current = _Cut(self._subquery, log_tail).tables()
            if all(map(agree, previous, current, strict=True)) and all(
                _is_above(table, log_tail) for table in current
            ):
                return current
            previous = current
        raise Decline("the answer hangs on the far tails of its counts")


def _is_above(table: Table, log_tail: float) -> bool:
    """An event that is hardly likelier than a tail, or was not met at all, may lie mostly past the cut."""
    logs = table.log_weights
    return bool((logs.min() if logs.size <= 2 else logs.max()) > logs.max() + log_tail + _LOG_MARGIN)


class _Cut:
    def __init__(self, subquery: SubQuery, log_tail: float) -> None:
        graph = Graph()
        changed = graph.rewrite(subquery.nodes, lambda _, node: _finite(graph, node, log_tail))
        self._targets = [(target, target.over(changed)) for target in subquery.targets]
        self._finite = SubQuery(
            [Target(_distinct(target.roots)) for _, target in self._targets],
            [changed.get(node, node) for node in subquery.observations],
        )
        if max(math.prod(target.shape) for target in self._finite.targets) > _MOST_ENTRIES:
            raise Decline("the queried number takes too many values to list")
        self._engine = Elimination(_MOST_WORK)
        self.bid = self._engine.bid(self._finite)
        if self.bid.work > _MOST_WORK:
            raise Decline("summing over its counts would take too long")

    def tables(self) -> list[Table]:
        (solved,) = self._engine.solve(self._finite, self.bid, Budget(_MOST_WORK, 0, 0))
        return [_restored(table, *pair) for table, pair in zip(solved, self._targets, strict=True)]


def _distinct(nodes: Sequence[Node]) -> tuple[Node, ...]:
    return tuple(node for node in dict.fromkeys(nodes) if node.op != "const")


def _restored(table: Table, original: Target, target: Target) -> Table:
    table = tables.with_scenario_axis(table._replace(fractions=None))
    wanted = original._replace(moment=target.moment).roots
    table = tables.relaid(table, _distinct(target.roots), target.roots, wanted)
    if target.moment:
        table = tables.with_listed_moment(table, target.moment, target.detail == "quantiles")
    return tables.without_scenario_axis(table)


def _finite(graph: Graph, node: Node, log_tail: float) -> Node:
    if not is_soft(node):
        return node
    if node.op != "draw" or not node.args[0].domain.listed:
        raise Decline("a value that depends on its counts takes too many values")
    (parameter,) = node.args
    rows, domain = _masses(node.data, parameter.domain, log_tail)
    graph.span = node.span
    return graph.table(rows, [parameter], domain)


@lru_cache(maxsize=16)
def _masses(family: Distribution, parameter: Domain, log_tail: float) -> tuple[Array, Domain]:
    """A row for each value of the parameter. The masses fall at least geometrically once they are faint."""
    values = tabulation.values_at(parameter, np.arange(parameter.size), float)[:, None]
    width = 64
    while width * parameter.size <= _MOST_ENTRIES:
        logs = log_density(family, np.arange(width, dtype=float), values)
        kept = np.flatnonzero((logs > log_tail).any(axis=0))
        rows = np.exp(logs[:, kept[0] : kept[-1] + 1]) if len(kept) else np.zeros((1, 1))
        if rows.sum(axis=1).min() > 1 - 1e-7 and kept[-1] < width - 1:
            return rows, integers(int(kept[0]), int(kept[-1]))
        width *= 2
    raise Decline("a count takes too many values to list")
