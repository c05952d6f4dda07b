"""Splitting targets and evidence into groups that can be solved apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from holtzen.abstraction.subquery import Target, roots_of
from holtzen.ir.node import Node, ancestors, components, is_soft, tainted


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
        homes = set(map(self._partition.find, ancestors(roots_of(targets)))) if self.observations else ()
        return [node for node in self.observations if self._partition.find(node) in homes]

    def parts(self) -> list[list[Node]]:
        """All the finite parts as one, and each other part by itself."""
        parts: dict[Node | None, list[Node]] = defaultdict(list)
        for node in self.observations:
            parts[self._partition.find(node) if self.is_soft(node) else None].append(node)
        return list(parts.values())


def groups(targets: Sequence[Target], evidence: Evidence) -> list[Group]:
    """The targets that no soft node bears on, so that they stay exact; then the others, by connected component."""
    soft = tainted(ancestors(roots_of(targets)), evidence.is_soft)
    finite = [target for target in targets if soft.isdisjoint(target.roots) and not target.moment]
    rest = [target for target in targets if target.moment or not soft.isdisjoint(target.roots)]
    observations = evidence.bearing_on(rest)
    partition = components(ancestors(roots_of(rest, observations)))
    for target in rest:
        partition.join(target.roots[0], target.roots)
    connected: dict[Node, Group] = defaultdict(lambda: Group([], []))
    for target in rest:
        connected[partition.find(target.roots[0])].targets.append(target)
    for node in observations:
        connected[partition.find(node)].observations.append(node)
    return [Group(finite, evidence.bearing_on(finite))] * bool(finite) + list(connected.values())
