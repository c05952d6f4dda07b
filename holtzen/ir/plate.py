"""One observation repeated over many rows of data, kept as one node."""

from collections.abc import Mapping, Sequence
from typing import Any

from holtzen.ir.node import Node, ancestors
from holtzen.ir.weights import Array


class Plate:
    """A small graph of its own, with no draws, whose only sources are "parameter" and "column" nodes."""

    __slots__ = ("columns", "densities", "parameters")

    def __init__(self, parameters: Sequence[Node], columns: Mapping[Node, Array], densities: Sequence[Node]):
        self.parameters = tuple(parameters)
        """Stand-ins for the arguments of the "plate" node, in order."""
        self.columns = dict(columns)
        """One value for each row: all floats, all integers or all Booleans."""
        self.densities = tuple(densities)
        """The "density" nodes that weigh each row."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (ancestors(self.densities), self.parameters, self.columns, self.densities)


def _restore(_: list[Node], *fields: Any) -> Plate:
    """The nodes come first, oldest first, so that they keep their order."""
    return Plate(*fields)
