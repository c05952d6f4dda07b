"""Finding the cuts: the continuous regions of a graph, which the rest sees only through finite nodes."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from holtzen.abstraction.subquery import SubQuery
from holtzen.ir.node import RANDOM_OPS, WEIGHT_OPS, Node, Partition, ancestors, by_age, is_soft

MOST_ROWS = 1024
MOST_CELLS = 256


class Region(NamedTuple):
    """For each joint value of the inputs (a row), a problem of its own that weighs the outputs."""

    inputs: tuple[Node, ...]
    outputs: tuple[Node, ...]
    observations: tuple[Node, ...]
    members: frozenset[Node]

    @property
    def border(self) -> tuple[Node, ...]:
        return (*self.inputs, *self.outputs)

    @property
    def rows(self) -> int:
        return _count(self.inputs)


def _count(nodes: Iterable[Node]) -> int:
    return math.prod(node.domain.size for node in nodes)


def find_regions(subquery: SubQuery, units: Iterable[set[Node]] = ()) -> list[Region]:
    """The regions, or nothing if there is no cut, or one too wide to tabulate.

    Each of the `units` lies within one region, whether or not it is continuous.
    """
    if not any(node.domain.size for node in subquery.nodes):
        return []
    partition, inside = _grow(subquery.nodes, units)
    members, inputs, outputs = (defaultdict[Node, dict[Node, None]](dict) for _ in range(3))
    for node in subquery.nodes:
        home = partition.find(node) if node in inside else None
        if home:
            members[home][node] = None
        for arg in node.args:
            source = partition.find(arg) if arg in inside else None
            if source is not home and arg.op != "const":
                if source:
                    outputs[source][arg] = None
                if home:
                    inputs[home][arg] = None
    for cell in (cell for target in subquery.targets for cell in target.cells if cell in inside):
        outputs[partition.find(cell)][cell] = None
    weighing: dict[Node, list[Node]] = defaultdict(list)
    for observation in filter(inside.__contains__, subquery.observations):
        weighing[partition.find(observation)].append(observation)
    regions = [
        Region(
            _narrowest(inputs[home], inside), tuple(outputs[home]), tuple(weighing[home]), frozenset(nodes)
        )
        for home, nodes in members.items()
    ]
    whole = len(regions) == 1 and not regions[0].inputs and inside.issuperset(subquery.draws)
    too_wide = any(region.rows > MOST_ROWS or _count(region.outputs) > MOST_CELLS for region in regions)
    return [] if whole or too_wide else regions


def _grow(nodes: list[Node], units: Iterable[set[Node]]) -> tuple[Partition, set[Node]]:
    """Soft nodes join their soft arguments. A finite function of one region alone joins that region."""
    partition, inside = Partition(), set()
    for unit in units:
        partition.join(min(unit, key=by_age), unit)
        inside |= unit
    for node in nodes:
        soft = list(filter(is_soft, node.args))
        if soft or is_soft(node):
            partition.join(node, soft)
            inside.add(node)
    for node in nodes:
        args = [arg for arg in node.args if arg.op != "const"]
        determined = node not in inside and node.op not in RANDOM_OPS and inside.issuperset(args)
        if determined and len(set(map(partition.find, args))) == 1:
            partition.join(node, args)
            inside.add(node)
    return partition, inside


def _narrowest(inputs: Iterable[Node], inside: set[Node]) -> tuple[Node, ...]:
    """The inputs, or what they are computed from, whichever makes fewer rows."""
    direct = sorted(inputs, key=by_age)
    bases = {_base(node, inside): None for node in direct}
    candidates = [direct, list(bases)]
    if _count(bases) > 2:
        cone = ancestors(direct)
        if inside.isdisjoint(cone) and not any(node.op in WEIGHT_OPS for node in cone):
            candidates.append([node for node in cone if node.op in RANDOM_OPS])
    return tuple(min(candidates, key=_count))


def _base(node: Node, inside: set[Node]) -> Node:
    while node.op not in RANDOM_OPS and node not in inside:
        args = {arg for arg in node.args if arg.op != "const"}
        if len(args) > 1:
            break
        (node,) = args
    return node
