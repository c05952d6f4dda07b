"""A sub-query on its way through the reductions, and the edits that they make."""

from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from holtzen.abstraction.subquery import Target, roots_of
from holtzen.inference.numeric.values import evaluate, log_density
from holtzen.inference.protocol import Table
from holtzen.ir.distributions import Distribution
from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, TRUE, Node, ancestors, is_soft
from holtzen.ir.weights import Array


class Problem(NamedTuple):
    """Each target has its right law jointly with the observations, but not jointly with the other targets."""

    targets: tuple[Target, ...]
    observations: tuple[Node, ...]
    log_scale: float = 0.0
    densities: int = 0
    """With `log_scale`, the factor that the reductions took out of every run's weight."""
    steps: tuple[str, ...] = ()
    """What was done to it, in words."""

    def nodes(self) -> list[Node]:
        return ancestors(roots_of(self.targets, self.observations))

    def replaced(self, replacements: Mapping[Node, Node]) -> Problem:
        changed = dict(replacements)
        carry(changed, roots_of(self.targets, self.observations))
        return self._replace(
            targets=tuple(target.over(changed) for target in self.targets),
            observations=tuple(changed.get(node, node) for node in self.observations),
        )

    def scaled(self, table: Table) -> Table:
        """The table for the sub-query, from one for this problem."""
        densities = table.densities + self.densities
        if self.log_scale == -np.inf:
            return table._replace(log_weights=table.log_weights - np.inf, densities=densities)
        return table._replace(log_scale=table.log_scale + self.log_scale, densities=densities)


def copy_over(node: Node, changed: Mapping[Node, Node]) -> Node:
    """`node` over new arguments. Nothing is folded, so a cell keeps its domain and its table's shape."""
    if not any(arg in changed for arg in node.args):
        return node
    return Node(
        node.op, tuple([changed.get(arg, arg) for arg in node.args]), node.data, node.domain, node.span
    )


def carry(changed: MutableMapping[Node, Node], roots: Iterable[Node]) -> None:
    """Extend some replacements to all that depends on them, up to the roots."""
    for node in ancestors(roots, changed):
        if (copy := copy_over(node, changed)) is not node:
            changed[node] = copy


def descendants(nodes: Iterable[Node], sources: Iterable[Node]) -> set[Node]:
    """The sources, and those of `nodes`, given oldest first, that depend on them."""
    found = set(sources)
    for node in nodes:
        if not found.isdisjoint(node.args):
            found.add(node)
    return found


def draws_in(roots: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(node for node in ancestors(roots) if node.op in RANDOM_OPS)


def finite_draws(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.op in RANDOM_OPS and not is_soft(node)]


def soft_draws(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.op == "draw" and is_soft(node)]


def log_factor(graph: Graph, formula: Any, *arguments: Node) -> Node:
    """An observation that adds `formula(backend, *arguments)` to the log weight, and counts as no density."""
    family = Distribution(
        "factor",
        {},
        kind="int",
        tails="light",
        smooth=True,
        ends=lambda *_: (0, 0),
        log_density=lambda backend, _, *values: formula(backend, *values),
        sample=NotImplemented,
        moments=NotImplemented,
    )
    return graph.density(family, TRUE, 0, *arguments)


class Sheet(NamedTuple):
    """Some observations as "density" nodes that weigh each row of some columns."""

    sources: Sequence[Node]
    densities: Sequence[Node]
    columns: Mapping[Node, Array]

    @property
    def rows(self) -> int:
        return max(map(len, self.columns.values()), default=1)

    def total(self, values: Array) -> float:
        """Over the rows, of one value for each or one for all."""
        return float(values.sum()) * (self.rows // values.size)

    def log_weight(self, given: Mapping[Node, Any]) -> tuple[float, int]:
        """The log weight of all rows at some values of the draws, and the count of densities in it."""
        total, count = 0.0, 0
        for node in self.densities:
            guard, *values = evaluate(node.args, {**given, **self.columns})
            total += self.total(np.where(guard, log_density(node.data, *values), 0.0))
            count += node.data.continuous * np.count_nonzero(guard) * self.rows // np.size(guard)
        return total, int(count)


def opened(plate: Node) -> Sheet:
    """A plate with its arguments in the place of its parameters."""
    arguments = dict(zip(plate.data.parameters, plate.args, strict=True))
    densities = Graph().substitute(plate.data.densities, arguments)
    return Sheet([plate], [node for node in densities if node is not TRUE], plate.data.columns)


def sheets(observations: Iterable[Node]) -> list[Sheet]:
    """The plates and densities. Densities that differ only in the point that they see share a sheet."""
    found: list[Sheet] = []
    alike: dict[tuple[Any, ...], list[Node]] = {}
    for node in observations:
        if node.op == "plate":
            found.append(opened(node))
        elif node.op == "density" and node.args[0] is TRUE and node.args[1].op == "const":
            alike.setdefault((node.data, node.args[2:]), []).append(node)
        elif node.op == "density":
            found.append(Sheet([node], [node], {}))
    for first, *others in alike.values():
        column = Node("column", (), None, first.domain, None)
        points = np.array([node.args[1].data for node in (first, *others)], float)
        density = Node("density", (TRUE, column, *first.args[2:]), first.data, first.domain, first.span)
        found.append(Sheet([first, *others], [density], {column: points}))
    return found
