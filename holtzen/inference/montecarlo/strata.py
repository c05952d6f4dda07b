"""A branch that is rarely taken can hold most of a mean, so the branches under a moment become cells."""

from collections import defaultdict
from typing import Any

import numpy as np

from holtzen.abstraction.subquery import Target
from holtzen.inference import tables
from holtzen.inference.protocol import Table
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.errors import Span
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node, by_age, is_soft

_MOST_BRANCHES = 4


class Strata:
    """Many copies of one branch share a cell, for whether they go different ways. Only that side can hide."""

    def __init__(self, target: Target, wanted: bool) -> None:
        copies = _branches(target.moment) if wanted and target.moment and target.detail != "quantiles" else []
        graph = Graph()
        self._original = target
        self._sides: dict[Node, tuple[int, ...]] = {}
        for tests in copies:
            disagree = graph.apply("and", graph.any_of(tests), graph.negate(graph.all_of(tests)))
            few = len(tests) * len(copies) <= _MOST_BRANCHES
            self._sides |= dict.fromkeys(tests, (0, 1)) if few else {disagree: (1,)}
        self._sides = {test: sides for test, sides in self._sides.items() if test.domain is BOOLEAN}
        self.target = target._replace(cells=(*target.cells, *self._sides))

    def hidden(self, hits: np.ndarray, enough: float) -> list[int]:
        """The flat positions of the cells on each side of a branch that too few samples have taken."""
        hits, found = hits.reshape(self.target.shape), np.zeros(self.target.shape, bool)
        for axis, sides in enumerate(self._sides.values(), len(self._original.cells)):
            for side in sides:
                index: Any = (*[slice(None)] * axis, side)
                found[index] |= hits[index].sum() < enough
        return list(np.flatnonzero(found).tolist())

    def merged(self, table: Table) -> Table:
        """One batch's table, for the original target."""
        if not self._sides:
            return table
        axes = tuple(range(len(self._original.cells), len(self.target.cells)))
        whole = tables.without_scenario_axis(tables.collapsed(tables.with_scenario_axis(table), axes))
        return whole._replace(
            unseen=None
            if table.unseen is None
            else np.logaddexp.reduce(table.unseen.reshape(*self._original.shape, -1), axis=-1)
        )


def _branches(moment: Node) -> list[list[Node]]:
    """The tests that choose among the moment's values, or scale them, by their place in the source."""
    tests: dict[Node, None] = {}
    seen: set[Node] = set()
    pending = [moment]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            if node.domain is BOOLEAN:
                tests[node] = None
            elif is_soft(node) or node.op not in ("draw", "table"):
                pending += node.args
    places: dict[Span | None, list[Node]] = defaultdict(list)
    for test in sorted(tests, key=by_age, reverse=True):
        places[test.span].append(test)
    return list(places.values())[:_MOST_BRANCHES]
