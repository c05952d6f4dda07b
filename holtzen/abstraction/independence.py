"""Splitting targets and evidence into groups that can be solved apart."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from holtzen.abstraction.subquery import Target, roots_of
from holtzen.ir.node import Node, ancestors, components, is_soft, tainted

LARGE = 500
"""A finite component with this many nodes is worth an engine, and a worker, of its own."""


class Group(NamedTuple):
    targets: list[Target]
    observations: list[Node]


class Evidence:
    """Observations, in parts that share no draw."""

    def __init__(self, observations: Sequence[Node]) -> None:
        self.observations = observations
        self._nodes = ancestors(observations)
        self._partition = components(self._nodes)
        self._soft_parts = {self._partition.find(node) for node in self._nodes if is_soft(node)}

    def is_soft(self, node: Node) -> bool:
        """Whether the node is soft, or lies in a part of the evidence that holds a soft node."""
        return is_soft(node) or self._partition.find(node) in self._soft_parts

    def bearing_on(self, targets: Sequence[Target]) -> list[Node]:
        homes = (
            set(map(self._partition.find, ancestors(roots_of(targets))))
            if self.observations and targets
            else ()
        )
        return [node for node in self.observations if self._partition.find(node) in homes]

    def parts(self) -> list[list[Node]]:
        """All the finite parts as one, and each other part by itself."""
        parts: dict[Node | None, list[Node]] = defaultdict(list)
        for node in self.observations:
            parts[self._partition.find(node) if self.is_soft(node) else None].append(node)
        return list(parts.values())


def groups(targets: Sequence[Target], evidence: Evidence) -> list[Group]:
    """Targets that no soft node bears on are kept from the others, so that they stay exact."""
    soft = tainted(ancestors(roots_of(targets)), evidence.is_soft)
    finite = [target for target in targets if soft.isdisjoint(target.roots) and not target.moment]
    rest = [target for target in targets if target.moment or not soft.isdisjoint(target.roots)]
    return [*_connected(finite, evidence, LARGE), *_connected(rest, evidence, 0)]


def _connected(targets: Sequence[Target], evidence: Evidence, least: int) -> list[Group]:
    """One group for each connected component, except that those with fewer than `least` nodes share one."""
    observations = evidence.bearing_on(targets)
    if len(targets) <= 1:
        return [Group(list(targets), observations)] * len(targets)
    nodes = ancestors(roots_of(targets, observations))
    partition = components(nodes)
    for target in targets:
        partition.join(target.roots[0], target.roots)
    sizes = Counter(map(partition.find, nodes))
    connected: dict[Node | None, Group] = defaultdict(lambda: Group([], []))

    def group_of(node: Node) -> Group:
        home = partition.find(node)
        return connected[home if sizes[home] >= least else None]

    for target in targets:
        group_of(target.roots[0]).targets.append(target)
    for node in observations:
        group_of(node).observations.append(node)
    return list(connected.values())
