"""A finite expression as a table of its values."""

import itertools
import math
from typing import Any

import numpy as np

from holtzen.inference.questions.finite import MOST_TABLE_CELLS, hashable
from holtzen.ir.node import Node
from holtzen.ir.program import Query


def is_listable(query: Query) -> bool:
    sizes = [node.domain.size for node in set(query.nodes)]
    return all(node.domain.listed for node in query.nodes) and math.prod(sizes) <= MOST_TABLE_CELLS


def value_of(query: Query, scalars: Any) -> Any:
    """From one scalar for each of its nodes."""
    return query.assemble(scalars) if query.kind in ("distribution", "map") else scalars[0]


class Listing:
    def __init__(self, query: Query) -> None:
        self.cells: tuple[Node, ...] = tuple(
            node for node in dict.fromkeys(query.nodes) if node.op != "const"
        )
        self.values: list[Any] = []
        """The distinct values of the expression."""
        self._places: dict[Any, int] = {}
        joint = itertools.product(*(cell.domain.values for cell in self.cells))
        self.places = np.array([self._add(query, dict(zip(self.cells, row, strict=True))) for row in joint])
        """Which of them it takes at each joint value of the cells."""

    def _add(self, query: Query, scalars: dict[Node, Any]) -> int:
        value = (
            value_of(query, [scalars.get(node, node.data) for node in query.nodes])
            if query.kind != "log_evidence"
            else None
        )
        place = self._places.setdefault(hashable(value), len(self.values))
        if place == len(self.values):
            self.values.append(value)
        return place

    def place(self, value: Any) -> int:
        """Where the value stands, or -1."""
        return self._places.get(hashable(value), -1)
