"""The small inference problems that engines solve."""

import zlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from holtzen.ir.node import RANDOM_OPS, WEIGHT_OPS, Node, ancestors, is_soft, shape_key
from holtzen.ir.program import Call

Detail = Literal["weights", "mean", "variance", "quantiles", "best"]


class Target(NamedTuple):
    """One table to fill: the weight of the runs in each cell, that is, at each joint value of `cells`.

    With a `moment`, also that node's mean and variance in each cell, and for "quantiles" its quantiles.
    For "mean" the variance only sets the precision of sampling. For "best", only the heaviest cell is wanted.
    """

    cells: tuple[Node, ...]
    moment: Node | None = None
    detail: Detail = "weights"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(cell.domain.size for cell in self.cells)

    @property
    def roots(self) -> tuple[Node, ...]:
        return (*self.cells, self.moment) if self.moment else self.cells

    def over(self, replacements: Mapping[Node, Node]) -> Target:
        cells = tuple(replacements.get(cell, cell) for cell in self.cells)
        return Target(cells, self.moment and replacements.get(self.moment, self.moment), self.detail)


def roots_of(targets: Iterable[Target], observations: Iterable[Node] = ()) -> list[Node]:
    return [*(root for target in targets for root in target.roots), *observations]


class SubQuery:
    """Some targets, and the observations that weigh each run. `ir/node.py` lists the kinds of node.

    An engine gets cells that are distinct and listed, and moments that are not listed.
    """

    def __init__(self, targets: Sequence[Target], observations: Sequence[Node], needs_evidence: bool = False):
        self.targets = tuple(targets)
        self.observations = tuple(observations)
        self.needs_evidence = needs_evidence
        """Whether the weights must be absolute. If not, each batch may be off by any common factor."""
        self.roots = roots_of(targets, observations)
        self.call: Call | None = None
        """Set if all its draws come from one call of a function that some engine lists in `functions`."""

    @cached_property
    def nodes(self) -> list[Node]:
        """Everything that the sub-query depends on, each node after its arguments."""
        return ancestors(self.roots)

    @cached_property
    def draws(self) -> list[Node]:
        return [node for node in self.nodes if node.op in RANDOM_OPS]

    @cached_property
    def finite(self) -> bool:
        return not any(map(is_soft, self.nodes))

    @cached_property
    def lines(self) -> list[int]:
        """The source lines of its draws and densities."""
        return sorted({node.span.line for node in self.nodes if node.span and node.op in _PLACED})

    def over(self, changed: Mapping[Node, Node], weights: Iterable[Node] = ()) -> SubQuery:
        """The same with some nodes rewritten, unless that would change the layout of a table."""
        if not changed or any(
            changed.get(cell, cell).domain is not cell.domain for t in self.targets for cell in t.cells
        ):
            return self
        observations = [*(changed.get(node, node) for node in self.observations), *weights]
        return SubQuery([target.over(changed) for target in self.targets], observations, self.needs_evidence)

    def key(self) -> Hashable:
        """Equal for sub-queries that must have equal solutions."""
        layout = tuple((target.shape, target.detail) for target in self.targets)
        return shape_key(self.nodes, self.roots), layout, self.needs_evidence, self.call and self.call[:2]

    @cached_property
    def digest(self) -> int:
        """A number that depends on the structure alone, and is the same in every process."""
        place = {node: index for index, node in enumerate(self.nodes)}
        digest = zlib.crc32(repr([place.get(root, root) for root in self.roots]).encode())
        for node in self.nodes:
            described = node.op, getattr(node.data, "name", ""), [place.get(arg, arg) for arg in node.args]
            digest = zlib.crc32(repr(described).encode(), digest)
            for array in (
                [node.data.given]
                if node.op == "table"
                else node.data.columns.values()
                if node.op == "plate"
                else ()
            ):
                digest = zlib.crc32(array.tobytes(), digest)
        return digest

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled oldest first, each node finds its arguments done, and the new serial numbers keep their order.
        return _restore, (self.nodes, self.call, self.targets, self.observations, self.needs_evidence)


_PLACED = RANDOM_OPS | WEIGHT_OPS


def _restore(_: list[Node], call: Call | None, *fields: Any) -> SubQuery:
    subquery = SubQuery(*fields)
    subquery.call = call
    return subquery
