"""Separating a hybrid graph into a finite graph with slots, and the nodes that fill the slots.

The summed draws are to be summed out, and the other draws are given. A node that depends on a summed draw is
mixed. It becomes a variable of the finite graph, or is written out for each case of the variables it reads.
"""

import itertools
import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from holtzen.inference.protocol import Decline
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, RANDOM_OPS, TRUE, WEIGHT_OPS, Node, by_age
from holtzen.ir.weights import Weights

_MOST_CASES = 1024
_MOST_ENTRIES = 400_000
_SMALL_BASE = 16


class TooManyCases(Decline):
    def __init__(self, scope: Sequence[Node]) -> None:
        super().__init__("a continuous value depends on too many finite ones to sum them out")
        self.scope = scope


class Cases(NamedTuple):
    """One unmixed node for each joint value of `scope`, in row-major order."""

    scope: tuple[Node, ...]
    nodes: Sequence[Node]


def mixed_nodes(nodes: Iterable[Node], summed: Collection[Node]) -> set[Node]:
    mixed: set[Node] = set()
    for node in nodes:
        if node in summed or not mixed.isdisjoint(node.args):
            mixed.add(node)
    return mixed


class Separation:
    def __init__(self, nodes: Sequence[Node], observations: Iterable[Node], summed: Collection[Node]) -> None:
        self.graph = Graph()
        self.mixed = mixed_nodes(nodes, summed)
        self.slots: dict[Weights, Sequence[Node]] = {}
        """The entries of each: observations, or given draws, which stand for their own weight."""
        self.origins: dict[Node, Node] = {}
        """For each case of a given draw, that draw."""
        self.observations: list[Node] = []
        """Of the finite graph."""
        self._variables: dict[Node, Node] = {}
        self._cases: dict[Node, Cases] = {}
        self._shared: dict[Hashable, Weights] = {}
        self._entries = 0
        for node in filter(self.mixed.__contains__, nodes):
            self._separate(node, node in summed)
        self.observations += [self.variable(node) for node in observations if node in self.mixed]

    def _separate(self, node: Node, summed: bool) -> None:
        finite = all(arg.domain.listed for arg in node.args)
        if summed and node.op == "draw" and not all(self._is_finite_input(arg) for arg in node.args):
            self._variables[node] = self._slotted_draw(node)
        elif summed or node.op == "factor" or (finite and node.domain.listed and node.op not in RANDOM_OPS):
            args = tuple(map(self.variable, node.args))
            self._variables[node] = Node(node.op, args, node.data, node.domain, node.span)
        elif node.op in WEIGHT_OPS:
            self._variables[node] = self._factor(self._expanded(node))
        else:
            cases = self._cases[node] = self._expanded(node)
            if node.op in RANDOM_OPS:
                self.origins.update({own: node for own in cases.nodes if own.op != "const"})
                self.observations.append(
                    self._factor(cases._replace(nodes=[_own_weight(n) for n in cases.nodes]))
                )

    def _is_finite_input(self, node: Node) -> bool:
        return node.op == "const" or (node in self.mixed and node.domain.listed)

    def variable(self, node: Node) -> Node:
        """What stands for a listed node, or a mixed observation, in the finite graph."""
        if node.op != "const" and node not in self._variables:
            scope, nodes = self._cases.get(node) or Cases((), [node])
            entries = (self._indicator(own, value) for own in nodes for value in node.domain.values)
            self._variables[node] = self._table(node, scope, ("is", node.domain, *nodes), entries)
        return self._variables.get(node, node)

    def _indicator(self, node: Node, value: object) -> Node:
        position = node.domain.position(value)
        if position < 0 or node.op == "const":
            return FALSE if position < 0 else TRUE
        return self.graph.weight(self.graph.at_position(node, position))

    def _slotted_draw(self, node: Node) -> Node:
        scope, rows = self.jointly(node.args)
        entries = (
            self.graph.density(node.data, True, value, *row) for row in rows for value in node.domain.values
        )
        return self._table(node, scope, (node.data, node.domain, *rows), entries)

    def _table(self, node: Node, scope: Sequence[Node], key: Hashable, entries: Iterable[Node]) -> Node:
        shape = (*(own.domain.size for own in scope), node.domain.size)
        return self.graph.weighted(
            self._slot(shape, key, entries), list(map(self.variable, scope)), node.domain
        )

    def _factor(self, cases: Cases) -> Node:
        shape = tuple(own.domain.size for own in cases.scope)
        key = tuple([own if own.op in RANDOM_OPS else (own.op, own.data, own.args) for own in cases.nodes])
        return self.graph.factor(self._slot(shape, key, cases.nodes), list(map(self.variable, cases.scope)))

    def _slot(self, shape: tuple[int, ...], key: Hashable, entries: Iterable[Node]) -> Weights:
        if (shape, key) not in self._shared:
            self._spend(math.prod(shape))
            self._shared[shape, key] = Weights(shape)
            self.slots[self._shared[shape, key]] = list(entries)
        return self._shared[shape, key]

    def _spend(self, entries: int) -> None:
        self._entries += entries
        if self._entries > _MOST_ENTRIES:
            raise Decline("its finite draws have too many cases to sum them out")

    def _expanded(self, node: Node) -> Cases:
        scope, rows = self.jointly(node.args)
        self._spend(len(rows))
        built = {row: self.graph.rebuild(node, row) for row in dict.fromkeys(rows)}
        return Cases(scope, [built[row] for row in rows])

    def jointly(self, nodes: Sequence[Node]) -> tuple[tuple[Node, ...], list[tuple[Node, ...]]]:
        """The variables that the nodes read, and the nodes in each case of those."""
        parts = list(map(self._cases_of, nodes))
        scope = tuple(sorted({own for part in parts for own in part.scope}, key=by_age))
        count = math.prod(own.domain.size for own in scope)
        if count > _MOST_CASES and len(scope) > 1:
            raise TooManyCases(scope)
        columns = [_spread(part, scope, count) for part in parts]
        return scope, list(zip(*columns, strict=True)) if parts else [()]

    def _cases_of(self, node: Node) -> Cases:
        if node not in self.mixed:
            return Cases((), [node])
        found = self._cases.get(node)
        if found and not (node.domain.listed and len(found.nodes) > max(node.domain.size, _SMALL_BASE)):
            return found
        # Tests of one small variable are read from it, or each test would double the number of cases.
        bases = {arg for arg in node.args if arg.op != "const"}
        if not found and node.op not in RANDOM_OPS and len(bases) == 1:
            (base,) = bases
            if base.domain.size <= _SMALL_BASE:
                rows = [[own if arg is base else arg for arg in node.args] for own in self._constants(base)]
                return Cases((base,), [self.graph.rebuild(node, row) for row in rows])
        return Cases((node,), self._constants(node))

    def _constants(self, node: Node) -> list[Node]:
        return list(map(self.graph.node, node.domain.values))


def _own_weight(draw: Node) -> Node:
    return TRUE if draw.op == "const" else draw


def _spread(part: Cases, scope: tuple[Node, ...], count: int) -> Sequence[Node]:
    if part.scope == scope or not part.scope:
        return part.nodes if part.scope else list(part.nodes) * count
    strides, stride = {}, 1
    for own in reversed(part.scope):
        strides[own], stride = stride, stride * own.domain.size
    offsets = [[strides.get(own, 0) * at for at in range(own.domain.size)] for own in scope]
    return [part.nodes[sum(offset)] for offset in itertools.product(*offsets)]
