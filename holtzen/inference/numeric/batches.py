"""Batches of values of the outer draws of a nested integral."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from holtzen.inference.numeric.values import evaluate
from holtzen.ir.node import Node
from holtzen.ir.weights import Array


class Batch(NamedTuple):
    values: dict[Node, Array]
    logs: Array
    """The log of each row's prior mass or density."""

    @staticmethod
    def empty() -> Batch:
        """One row, with no draws yet."""
        return Batch({}, np.zeros(1))

    @property
    def size(self) -> int:
        return len(self.logs)

    def take(self, rows: Any) -> Batch:
        return Batch({draw: values[rows] for draw, values in self.values.items()}, self.logs[rows])

    def extended(self, rows: Array, draw: Node, values: Array, logs: Array) -> Batch:
        outer = self.take(rows)
        return Batch(outer.values | {draw: values}, outer.logs + np.where(np.isnan(logs), -np.inf, logs))

    def chunks(self, size: int) -> list[Batch]:
        return [self.take(slice(start, start + size)) for start in range(0, self.size, size)]

    def moderate(self) -> Array:
        """Whether each row's values are far from the ends of the range of floats."""
        sizes = np.abs(np.reshape(list(self.values.values()), (-1, self.size)))
        return np.asarray(((sizes == 0) | ((sizes > 1e-30) & (sizes < 1e30))).all(axis=0))

    def numbers(self, nodes: Sequence[Node]) -> Array:
        """The nodes' values, along the first axis."""
        result = np.empty((len(nodes), self.size))
        for place, value in enumerate(evaluate(nodes, self.values)):
            result[place] = value
        return result

    def points(self, nodes: Sequence[Node]) -> Array:
        """The values of some break points. One whose formula overflowed does not exist, and is NaN."""
        values = self.numbers(nodes)
        given = np.array([node.op == "const" for node in nodes], bool)[:, None]
        return np.where(np.abs(values) < np.where(given, 1e299, 1e200), values, np.nan)
