"""Circuits in logarithms, written onto a tape entry by entry, so that NumPy and JAX can run them on batches.

Entries that are always 0 or 1 cost nothing, which removes most of the work in tables of logic.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from holtzen.inference.circuits.circuit import Axes, Contract, Scatter, Shape
from holtzen.ir.arrays import LOG_NEGLIGIBLE, LOG_ZERO, OPERATIONS
from holtzen.ir.distributions import Backend
from holtzen.ir.lowering import Lowering, constant_logs
from holtzen.ir.weights import Weights

Entry = tuple[int, int]
"""The rows of a log weight and of its count of density factors."""
Tensor = tuple[Shape, Sequence[Entry]]

_ADD = (OPERATIONS["add"],)


class Logarithms:
    """An arithmetic for `Circuit.evaluate`."""

    def __init__(self, lowering: Lowering) -> None:
        self.slots: Mapping[Weights, Sequence[Entry]] = {}
        self._lowering = lowering
        self._tape = lowering.tape
        self._nothing = self._tape.constant(LOG_ZERO)

    def leaf(self, weights: Weights) -> Tensor:
        if weights.make is None:
            return weights.shape, self.slots[weights]
        constant = self._tape.constant
        return weights.shape, [
            (constant(a), constant(b)) for a, b in zip(*constant_logs(weights), strict=True)
        ]

    def contract(self, step: Contract, left: Tensor, right: Tensor, terms: int) -> Tensor:
        shape, indices = _contraction(step.left_axes, left[0], step.right_axes, right[0], step.axes)
        return self._gathered(shape, left[1], right[1], indices)

    def scatter(self, step: Scatter, left: Tensor, right: Tensor, shape: Shape) -> Tensor:
        indices = np.transpose(np.broadcast_arrays(*step.indices())).tolist()
        return self._gathered(shape, left[1], right[1], indices)

    def _gathered(
        self, shape: Shape, left: Sequence[Entry], right: Sequence[Entry], indices: list[list[int]]
    ) -> Tensor:
        sums: list[list[Entry]] = [[] for _ in range(math.prod(shape))]
        nothing, add = self._nothing, self._add
        for i, j, result in indices:
            a, b = left[i], right[j]
            if a[0] != nothing and b[0] != nothing:
                sums[result].append((add(a[0], b[0]), add(a[1], b[1])))
        return shape, list(map(self.sum, sums))

    def _add(self, a: int, b: int) -> int:
        zero, values = self._lowering.zero, self._tape.values
        if a == zero or b == zero:
            return a + b - zero
        if a in values and b in values:
            return self._tape.constant(values[a] + values[b])
        return self._tape.emit(_ADD, min(a, b), max(a, b))

    def sum(self, entries: Sequence[Entry]) -> Entry:
        """Only the terms with the fewest density factors count."""
        if len(entries) < 2:
            return entries[0] if entries else (self._nothing, self._lowering.zero)
        tape, (logs, counts) = self._tape, zip(*entries, strict=True)
        if len(set(counts)) > 1:
            fewest = tape.emit((_fewest,), logs, counts)
            return tape.emit((_log_sum_of_fewest,), logs, counts, fewest), fewest
        if all(row in tape.values for row in logs):
            return tape.constant(float(np.logaddexp.reduce([tape.values[row] for row in logs]))), counts[0]
        return tape.emit((_log_add,), *logs) if len(logs) == 2 else tape.emit((_log_sum,), logs), counts[0]

    def product(self, entries: Iterable[Entry]) -> Entry:
        listed = list(entries)
        logs, counts = (dict[int, float](Counter(entry[part] for entry in listed)) for part in (0, 1))
        return self._lowering.combination(0, logs), self._lowering.combination(0, counts)


@lru_cache(maxsize=256)
def _contraction(
    left: Axes, left_shape: Shape, right: Axes, right_shape: Shape, result: Axes
) -> tuple[Shape, list[list[int]]]:
    """The result's shape, and the flat positions in both operands and the result of each product."""
    sizes = dict(zip(left + right, left_shape + right_shape, strict=True))
    count = math.prod(sizes.values())
    grids = dict(zip(sizes, np.indices(tuple(sizes.values())).reshape(len(sizes), count), strict=True))
    flat = np.zeros((3, count), int)
    for positions, axes in zip(flat, (left, right, result), strict=True):
        for axis in axes:
            positions[:] = positions * sizes[axis] + grids[axis]
    return tuple(sizes[axis] for axis in result), flat.T.tolist()


def _log_add(b: Backend, x: Any, y: Any) -> Any:
    top = b.xp.maximum(x, y)
    return top + b.xp.log1p(b.xp.exp(b.xp.maximum(b.xp.minimum(x, y) - top, -700.0)))


def _log_sum(b: Backend, logs: Any) -> Any:
    top = logs.max(axis=1)
    return top + b.xp.log(b.xp.exp(b.xp.maximum(logs - top[:, None], -700.0)).sum(axis=1))


def _fewest(b: Backend, logs: Any, counts: Any) -> Any:
    return b.xp.where(logs > LOG_NEGLIGIBLE, counts, counts.max(axis=1, keepdims=True)).min(axis=1)


def _log_sum_of_fewest(b: Backend, logs: Any, counts: Any, fewest: Any) -> Any:
    return _log_sum(b, b.xp.where(counts == fewest[:, None], logs, LOG_ZERO))
