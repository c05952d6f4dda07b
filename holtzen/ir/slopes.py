"""The gradient of a tape's program in NumPy, by one backward pass over its stages.

A stage treats each of its rows alone, so one nudge of an operand gives the kernel's derivative in all of them.
No kernel needs a rule of its own. The slopes have about seven digits, and may only steer what is checked.
"""

from typing import Any

import numpy as np

from holtzen.ir import arrays
from holtzen.ir.distributions import NUMPY
from holtzen.ir.tape import Program, Stage
from holtzen.ir.weights import Array

_NUDGE = 3e-8
_SMALL = 1e-2
_LINEAR = (arrays.total, arrays.combination, arrays.pick)


class _Scatter:
    """Adds to the rows that an operand was read from, which may repeat."""

    def __init__(self, places: Array) -> None:
        flat = places.ravel()
        self._order = np.argsort(flat, kind="stable")
        self._rows, self._starts = np.unique(flat[self._order], return_index=True)
        if len(self._rows) == len(flat):
            self._rows = flat
        self._shape = places.shape

    def __call__(self, sums: Array, terms: Array) -> None:
        if self._shape[0] < len(terms):
            terms = terms.sum(axis=0, keepdims=True)
        terms = np.broadcast_to(terms, (*self._shape, sums.shape[1])).reshape(-1, sums.shape[1])
        repeats = len(self._rows) < len(terms)
        sums[self._rows] += np.add.reduceat(terms[self._order], self._starts) if repeats else terms


class Slopes:
    """Of the program's first output."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._scatters = [
            [(at, _Scatter(read.places)) for at, read in enumerate(stage.reads) if read.places is not None]
            for stage in program.stages
        ]
        self.cost = 1 + sum(stage.entries * _nudges(stage) for stage in program.stages) / program.entries
        """Relative to that of the program alone."""

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        """From an array (inputs, batch) to the output, and its slopes in the same shape."""
        values, slopes = [], []
        with np.errstate(all="ignore"):
            for rows in self._program.runs(inputs):
                values.append(rows[self._program.outputs[0]].copy())
                slopes.append(self._backwards(rows)[: len(inputs)].copy())
        return np.concatenate(values), np.nan_to_num(np.hstack(slopes), posinf=0, neginf=0)

    def _backwards(self, rows: Array) -> Array:
        program, sums = self._program, np.zeros_like(rows)
        sums[program.outputs[0]] = 1
        for stage, scatters in zip(reversed(program.stages), reversed(self._scatters), strict=True):
            outer, function = sums[stage.start : stage.stop], stage.kernel[0]
            if function is arrays.total:
                scatters[0][1](sums, outer[:, None])
            elif function is arrays.combination:
                scatters[0][1](sums, outer[:, None] * stage.reads[1].values)
            else:
                operands = [read.values if read.places is None else rows[read.places] for read in stage.reads]
                for at, scatter in scatters:
                    scatter(sums, _weighted(stage, operands, at, rows[stage.start : stage.stop], outer))
        return sums


def _nudges(stage: Stage) -> int:
    if stage.kernel[0] in _LINEAR:
        return 1
    return sum(read.places[0].size for read in stage.reads if read.places is not None)


def _weighted(stage: Stage, operands: list[Any], at: int, result: Array, outer: Array) -> Any:
    """The kernel's derivative in one operand, times `outer`."""
    (function, *fixed), operand = stage.kernel, operands[at]
    if function is arrays.pick:
        chosen = operands[0][:, None] == np.arange(operands[1].shape[1])[:, None]
        return outer[:, None] * chosen if at else 0 * outer
    nudges = _NUDGE * (np.abs(operand) + _SMALL)

    def rise(moved: Array) -> Any:
        return (function(NUMPY, *fixed, *operands[:at], moved, *operands[at + 1 :]) - result) * outer

    if operand.ndim == 2:
        return rise(operand + nudges) / nudges
    return np.stack([rise(operand + nudges * unit[:, None]) for unit in np.eye(operand.shape[1])], 1) / nudges
