"""Rewriting a finite graph so that all its chance lies in independent sources, and ordering their bits."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.circuits import tabulation
from holtzen.inference.protocol import Decline
from holtzen.ir.domain import BOOLEAN, Domain, integers
from holtzen.ir.graph import Graph
from holtzen.ir.node import WEIGHT_OPS, Node, Partition, ancestors, graft, is_uniform
from holtzen.ir.weights import Weights

_MOST_ROWS = 1 << 14
_WIDEST_BLOCK = 16
"""A uniform integer with more values than this becomes fair bits, which can be interleaved with others."""


class Row(NamedTuple):
    """The data of a "source" node, whose value at position k has the weight at `offset + k`."""

    weights: Weights
    offset: int


class Block(NamedTuple):
    """Variables that lie together and code one choice: a source, or one bit of a "word"."""

    node: Node
    bit: int

    @property
    def width(self) -> int:
        return (self.node.domain.size - 1).bit_length() if self.node.op == "source" else 1


def is_word(node: Node) -> bool:
    return is_uniform(node) and node.domain.size > _WIDEST_BLOCK


class Sources:
    """A "word" node is uniform over a power of two values."""

    def __init__(self, subquery: SubQuery) -> None:
        self.graph = Graph()
        self.observations: list[Node] = []
        self.word_values = 1
        """The number of joint values of the words, each of which has weight 1."""
        self._weights: dict[object, Weights] = {}
        changed = graft(subquery.nodes, self._replace)
        self.observations += [changed.get(node, node) for node in subquery.observations]
        self.targets: list[Target] = [target.over(changed) for target in subquery.targets]
        self.roots = [*self.observations, *(cell for target in self.targets for cell in target.cells)]
        self.nodes = ancestors(self.roots)

    def _replace(self, node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op not in ("draw", "table") and node.op not in WEIGHT_OPS:
            return None
        self.graph.span = node.span
        shape = tuple(arg.domain.size for arg in args)
        if math.prod(shape) > _MOST_ROWS:
            raise Decline(
                f"the parameters at line {node.span.line if node.span else '?'} take too many values"
            )
        if is_word(node):
            bounds = list(itertools.product(*(arg.domain.values for arg in args)))
            return self._by_row(node.domain, args, lambda row: self._uniform(*bounds[row]))
        if not node.domain.listed and node.op not in WEIGHT_OPS:
            raise Decline(f"the draw at line {node.span.line if node.span else '?'} takes too many values")
        weights = node.data if node.op in ("table", "factor") else self._tabulate(node, shape)
        if node.op not in WEIGHT_OPS:
            size = node.domain.size
            return self._by_row(node.domain, args, lambda row: self._source(weights, row * size, node.domain))
        # A source that is made to equal the row contributes that row's weight.
        rows = self._source(weights, 0, integers(0, math.prod(shape) - 1))
        return self._by_row(
            BOOLEAN, args, lambda row: Node("eq", (rows, self.graph.node(row)), None, BOOLEAN, None)
        )

    def _tabulate(self, node: Node, shape: tuple[int, ...]) -> Weights:
        key = (node.op, node.data, node.domain, *(arg.domain for arg in node.args))
        if key not in self._weights:
            grids = np.indices(shape, sparse=True)
            values = [
                tabulation.values_at(arg.domain, grid) for arg, grid in zip(node.args, grids, strict=True)
            ]
            tabulate = tabulation.draw_weights if node.op == "draw" else tabulation.observed_weights
            self._weights[key] = tabulate(node, values, shape)
        return self._weights[key]

    def _source(self, weights: Weights, offset: int, domain: Domain) -> Node:
        return Node("source", (), Row(weights, offset), domain, self.graph.span)

    def _by_row(
        self, domain: Domain, args: Sequence[Node], make: Callable[[int], Node], row: int = 0
    ) -> Node:
        if not args:
            return make(row)
        size = args[0].domain.size
        options = [self._by_row(domain, args[1:], make, row * size + position) for position in range(size)]
        return options[0] if size == 1 else Node("pick", (args[0], *options), None, domain, None)

    def _uniform(self, low: int, high: int) -> Node:
        """Fair bits, with the values past the end observed away."""
        count = max(high - low + 1, 1)
        span = 1 << (count - 1).bit_length()
        word = Node("word", (), None, integers(0, span - 1), self.graph.span)
        if count < span:
            self.observations.append(Node("lt", (word, self.graph.node(count)), None, BOOLEAN, None))
        self.word_values *= count
        return Node("add", (word, self.graph.node(low)), None, integers(low, low + count - 1), None)

    def orders(self) -> Iterator[list[Block]]:
        """Orders to try, top of the diagram first."""
        by_use = _by_first_use(self.nodes)
        yield self._blocks(by_use)
        for other in (_by_distance(self.nodes), _depth_first(self.roots)):
            if other != by_use:
                yield self._blocks(other)

    def _blocks(self, oldest_first: list[Node]) -> list[Block]:
        """New variables go on top, where adding one is cheap. Words that meet have their bits interleaved."""
        related = Partition()
        for node in self.nodes:
            related.join(node, [arg for arg in node.args if arg.domain.kind != "bool"])
        groups: dict[tuple[str, Node], list[Block]] = defaultdict(list)
        for node in oldest_first:
            if node.op == "source":
                groups["source", node].append(Block(node, 0))
            else:
                bits = range((node.domain.size - 1).bit_length())
                groups["word", related.find(node)] += [Block(node, bit) for bit in bits]
        return [block for group in groups.values() for block in sorted(group, key=lambda block: block.bit)][
            ::-1
        ]


def _is_source(node: Node) -> bool:
    return node.op in ("source", "word")


def _by_first_use(nodes: list[Node]) -> list[Node]:
    """Sources that first meet on the side keep together, and go where they join a larger part."""
    used = dict.fromkeys(arg for node in nodes for arg in node.args[::-1])
    first_use, partition = {node: place for place, node in enumerate(used)}, Partition()
    parts = {node: [node] for node in nodes if _is_source(node)}
    for node in nodes:
        met = [parts.pop(root) for arg in node.args[::-1] if (root := partition.find(arg)) in parts]
        if met:
            largest = max(met, key=lambda part: (len(part), -first_use[part[0]]))
            largest += [source for part in met if part is not largest for source in part]
            partition.join(node, node.args)
            parts[partition.find(node)] = largest
    return [source for part in parts.values() for source in part]


def _depth_first(roots: list[Node]) -> list[Node]:
    """Keeps each subtree's sources together, which suits fault trees."""
    seen: dict[Node, None] = {}
    pending = roots[::-1]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen[node] = None
            pending += node.args[::-1]
    return list(filter(_is_source, seen))


def _by_distance(nodes: list[Node]) -> list[Node]:
    """Breadth first from one end, which finds the layout of a network however its links were listed."""
    neighbours: dict[Node, list[Node]] = {
        node: [arg for arg in node.args if arg.op != "const"] for node in nodes
    }
    for node in nodes:
        for arg in node.args:
            if arg.op != "const":
                neighbours[arg].append(node)

    def spread(start: Node) -> list[Node]:
        order, seen = [start], {start}
        for node in order:
            fresh = [other for other in dict.fromkeys(neighbours[node]) if other not in seen]
            seen.update(fresh)
            order += fresh
        return list(filter(_is_source, order))

    result: dict[Node, None] = {}
    for source in _by_first_use(nodes):
        if source not in result:
            result.update(dict.fromkeys(spread(spread(spread(source)[-1])[-1])))
    return list(result)
