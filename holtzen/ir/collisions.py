"""Uniform draws that are only ever checked for repeats, as birthdays and hashes are.

Their values do not matter then. After k distinct values out of n, the next draw is a repeat with probability k / n.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holtzen.ir.domain import BOOLEAN
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, Node, Partition, is_uniform, use_counts


class _Matches(NamedTuple):
    """`rest`, or some draw equals one of some that came before it. If `negated`, the opposite."""

    earlier: dict[Node, int]
    """For each draw, those others as bits. Once it has them all, it moves to `rest` as a repeat."""
    rest: Node
    negated: bool


class _ValuesMatter(Exception):
    pass


def with_repeats(nodes: Sequence[Node], roots: Sequence[Node]) -> dict[Node, Node]:
    """The new form of each node that changes. There is none unless all such draws can go."""
    try:
        return _Rewriter(nodes, roots).changed
    except _ValuesMatter:
        return {}


def _compares_draws(node: Node) -> bool:
    if node.op != "eq" or not all(map(is_uniform, node.args)):
        return False
    a, b = node.args
    return a is not b and a.domain is b.domain and all(end.op == "const" for end in a.args + b.args)


class _Rewriter:
    def __init__(self, nodes: Sequence[Node], roots: Sequence[Node]) -> None:
        self.changed: dict[Node, Node] = {}
        self._graph, self._uses = Graph(), use_counts(nodes, roots)
        self._places: dict[Node, int] = {}
        self._repeats: dict[Node, Node] = {}
        self._open: dict[Node, _Matches] = {}
        comparisons = list(filter(_compares_draws, nodes))
        if any(self._uses[draw] != count for draw, count in use_counts(comparisons).items()):
            raise _ValuesMatter
        self._draw_repeats(nodes, comparisons)
        for node in nodes:
            self._graph.span = node.span
            self._rewrite(node)
        if not self._open.keys().isdisjoint(roots):
            raise _ValuesMatter

    def _draw_repeats(self, nodes: Sequence[Node], comparisons: Sequence[Node]) -> None:
        partition, compared = Partition(), use_counts(comparisons)
        for node in comparisons:
            partition.join(node.args[0], node.args)
        groups: dict[Node, list[Node]] = defaultdict(list)
        for node in filter(compared.__contains__, nodes):
            groups[partition.find(node)].append(node)
        graph = self._graph
        for group in groups.values():
            distinct = graph.node(0)
            for place, draw in enumerate(group):
                graph.span, size = draw.span, draw.domain.size
                counts = [min(count, size) for count in distinct.domain.values]
                rows = np.array([[(size - count) / size, count / size] for count in counts])
                self._places[draw] = place
                self._repeats[draw] = graph.table(rows, [distinct], BOOLEAN) if place else FALSE
                distinct = graph.apply("add", distinct, graph.negate(self._repeats[draw]))

    def _rewrite(self, node: Node) -> None:
        pending = [arg for arg in node.args if arg in self._open]
        if _compares_draws(node):
            first, second = sorted(node.args, key=self._places.__getitem__)
            self._settle(node, _Matches({}, FALSE, False), {second: 1 << self._places[first]})
        elif not pending:
            if not self.changed.keys().isdisjoint(node.args):
                args = tuple([self.changed.get(arg, arg) for arg in node.args])
                negates = node.op == "not"
                new = (
                    self._graph.negate(*args)
                    if negates
                    else Node(node.op, args, node.data, node.domain, node.span)
                )
                self.changed[node] = new
        elif node.op == "not":
            matches = self._taken(pending[0])
            self._open[node] = matches._replace(negated=not matches.negated)
        elif node.op == "and" and self._is_first_occurrence(*node.args):
            self._open[node] = self._taken(node.args[1])
        elif node.op in ("and", "or") and all(
            self._open[arg].negated == (node.op == "and") for arg in pending
        ):
            a, b = (self._taken(arg, node.op == "and") for arg in node.args)
            self._settle(node, a._replace(rest=self._graph.apply("or", a.rest, b.rest)), b.earlier)
        else:
            raise _ValuesMatter

    def _taken(self, node: Node, negated: bool = False) -> _Matches:
        """One that the caller may change."""
        if node not in self._open:
            new = self.changed.get(node, node)
            return _Matches({}, self._graph.negate(new) if negated else new, negated)
        matches = self._open[node]
        return matches if self._uses[node] == 1 else matches._replace(earlier=dict(matches.earlier))

    def _is_first_occurrence(self, guard: Node, match: Node) -> bool:
        """A set compares only with the draws that it kept. Among all earlier draws, that makes no difference."""
        if not _compares_draws(match) or match not in self._open:
            return False
        first = min(match.args, key=self._places.__getitem__)
        return self.changed.get(guard) is self._graph.negate(self._repeats[first])

    def _settle(self, node: Node, matches: _Matches, more: dict[Node, int]) -> None:
        earlier, rest, negated = matches
        for draw, others in more.items():
            earlier[draw] = earlier.get(draw, 0) | others
            if earlier[draw] == (1 << self._places[draw]) - 1:
                del earlier[draw]
                rest = self._graph.apply("or", rest, self._repeats[draw])
        if earlier:
            self._open[node] = _Matches(earlier, rest, negated)
        else:
            self.changed[node] = self._graph.negate(rest) if negated else rest
