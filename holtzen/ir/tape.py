"""Straight-line programs over batches of numbers, in which like operations run as one array operation.

A row holds one number for each member of a batch. A kernel is a tuple: a function, then its fixed arguments.
It is called as `function(backend, *fixed, *operands)` for a whole group of rows at once. An operand has the
axes (group, batch), or (group, items, batch) if it was given as a tuple of rows. Either end may have length 1.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from holtzen.ir.distributions import NUMPY, Backend
from holtzen.ir.domain import identity
from holtzen.ir.weights import Array

Kernel = tuple[Any, ...]
Operand = int | tuple[int, ...]


_MOST_ENTRIES = 12_000_000
_CACHED_ENTRIES = 400_000
_WORK_PER_STAGE = 8.0
_WORK_PER_ENTRY = 0.004
_WIDE_SLOWDOWN = 30


def keeps_wide_integers[F: Callable[..., Any]](function: F) -> F:
    """Marks a kernel that takes Python integers as they are. Others get floats."""
    function.__dict__["wide"] = True
    return function


class Read(NamedTuple):
    """An operand of a stage: the places of its rows, or its values if they are all constant."""

    places: Array | None
    values: Array | None = None


class Stage(NamedTuple):
    kernel: Kernel
    reads: tuple[Read, ...]
    start: int
    stop: int
    hidden_entries: int

    @property
    def entries(self) -> int:
        """The numbers that it reads and writes for each member of a batch."""
        read = sum(read.places.size for read in self.reads if read.places is not None)
        return self.stop - self.start + read + self.hidden_entries


class Tape:
    """Records operations. Equal ones are recorded once."""

    def __init__(self) -> None:
        self.wide = False
        """Whether some integers are too wide for floats."""
        self.values: dict[int, Any] = {}
        """Of the constant rows."""
        self.hidden_entries: dict[Kernel, int] = {}
        """For kernels that do much more than read their operands: as if they read this many more."""
        self._levels: list[int] = []
        self._operations: dict[int, tuple[Kernel, tuple[Operand, ...]]] = {}
        self._known: dict[Hashable, int] = {}

    def input(self) -> int:
        self._levels.append(0)
        return len(self._levels) - 1

    def constant(self, value: Any) -> int:
        key = identity(value)
        row = self._known.get(key)
        if row is None:
            row = self._known[key] = self.input()
            self.values[row] = value
        return row

    def emit(self, kernel: Kernel, *operands: Operand) -> int:
        levels, key = self._levels, (kernel, operands)
        row = self._known.get(key)
        if row is None:
            row = self._known[key] = len(levels)
            levels.append(1 + max([levels[source] for source in _flat(operands)]))
            self._operations[row] = key
        return row

    def program(self, inputs: Sequence[int], outputs: Sequence[int]) -> Program:
        """What `outputs` need, in stages."""
        groups = self._groups(outputs)
        places = np.full(len(self._levels), -1)
        constant = np.zeros(len(places), bool)
        constant[list(self.values)] = True
        pool = np.zeros(len(places), object if self.wide else float)
        pool[constant] = list(self.values.values())
        operands = [
            [
                _shared(np.array(column))
                for column in zip(*(self._operations[row][1] for row in rows), strict=True)
            ]
            for _, rows in groups
        ]
        read = [
            np.array(outputs, int),
            *(a.ravel() for own in operands for a in own if not constant[a].all()),
        ]
        stored = np.flatnonzero(constant & (np.bincount(np.concatenate(read), minlength=len(places)) > 0))
        size = len(inputs) + len(stored)
        places[[*inputs, *stored]] = np.arange(size)
        stages = []
        for (kernel, rows), own in zip(groups, operands, strict=True):
            places[rows] = np.arange(size, size + len(rows))
            reads = [Read(None, pool[a][..., None]) if constant[a].all() else Read(places[a]) for a in own]
            hidden = self.hidden_entries.get(kernel, 0) * len(rows)
            stages.append(Stage(kernel, tuple(reads), size, size + len(rows), hidden))
            size += len(rows)
        return Program(pool[stored], stages, places[list(outputs)], size)

    def _groups(self, outputs: Sequence[int]) -> list[tuple[Kernel, list[int]]]:
        live = set(outputs)
        groups: dict[tuple[int, Kernel, tuple[int, ...]], list[int]] = defaultdict(list)
        for row, (kernel, operands) in reversed(self._operations.items()):
            if row in live:
                live.update(_flat(operands))
                widths = tuple([len(operand) if isinstance(operand, tuple) else 0 for operand in operands])
                groups[self._levels[row], kernel, widths].append(row)
        # One order of kernels at every level lets a chain show as a repeating pattern of stages.
        ranks = {kind: rank for rank, kind in enumerate(dict.fromkeys(key[1:] for key in groups))}
        return [
            (key[1], groups[key][::-1]) for key in sorted(groups, key=lambda key: (key[0], ranks[key[1:]]))
        ]


def _flat(operands: Sequence[Operand]) -> list[int]:
    rows: list[int] = []
    for operand in operands:
        rows += operand if isinstance(operand, tuple) else (operand,)
    return rows


def _shared(rows: Array) -> Array:
    return rows[:1] if len(rows) > 1 and (rows == rows[0]).all() else rows


class Program:
    """Its rows lie in order: the inputs, the `constants` that are read beside other rows, then each stage's."""

    def __init__(self, constants: Array, stages: list[Stage], outputs: Array, size: int) -> None:
        self.constants = constants
        self.stages = stages
        self.outputs = outputs
        self.size = size
        self.inputs = (stages[0].start if stages else size) - len(constants)
        self._wide = constants.dtype == object
        self._indices = [[_index(read.places) for read in stage.reads] for stage in stages]
        reads = [sum(read.places.size for read in stage.reads if read.places is not None) for stage in stages]
        self.entries = size + sum(reads) + sum(stage.hidden_entries for stage in stages)
        self.work_per_call = _WORK_PER_STAGE * (len(stages) + 4)
        self.work_per_member = _WORK_PER_ENTRY * self.entries * (_WIDE_SLOWDOWN if self._wide else 1)
        # Narrow batches stay in the cache, and wide ones spread the cost of each call.
        balanced = max(
            _CACHED_ENTRIES // (size + 1), int(8 * self.work_per_call / (self.work_per_member + 1e-3))
        )
        self._chunk = max(1, min(max(balanced, 128), _MOST_ENTRIES // (size + max(reads, default=0) + 1)))

    def work(self, batch: int) -> float:
        return self.work_per_call * -(-batch // self._chunk) + self.work_per_member * batch

    def __call__(self, inputs: Array, backend: Backend = NUMPY) -> Array:
        """With NumPy: from an array (inputs, batch) to an array (outputs, batch)."""
        results = np.empty((len(self.outputs), inputs.shape[1]))
        with np.errstate(all="ignore"):
            for at, rows in enumerate(self.runs(inputs, backend)):
                results[:, at * self._chunk : (at + 1) * self._chunk] = rows[self.outputs]
        return results

    def runs(self, inputs: Array, backend: Backend = NUMPY) -> Iterator[Array]:
        """All the rows for one part of the batch after another. Each overwrites the last."""
        count, batch = inputs.shape
        rows = np.empty((self.size, min(batch, self._chunk)), self.constants.dtype)
        rows[count : count + len(self.constants)] = self.constants[:, None]
        for start in range(0, batch, self._chunk):
            part = rows[:, : min(self._chunk, batch - start)]
            part[:count] = inputs[:, start : start + self._chunk]
            self._run(part, backend)
            yield part

    def _run(self, rows: Array, backend: Backend) -> None:
        for (kernel, reads, start, stop, _), indices in zip(self.stages, self._indices, strict=True):
            operands = [
                read.values if at is None else rows[at] for read, at in zip(reads, indices, strict=True)
            ]
            if self._wide and not hasattr(kernel[0], "wide"):
                operands = [np.asarray(operand, float) for operand in operands]
            rows[start:stop] = kernel[0](backend, *kernel[1:], *operands)


def _index(places: Array | None) -> Any:
    """A slice where one will do, since it copies nothing."""
    if places is None or places.ndim > 1:
        return places
    listed = places.tolist()
    step = listed[1] - listed[0] if len(listed) > 1 else 1
    if step > 0 and listed == list(range(listed[0], listed[-1] + 1, step)):
        return slice(listed[0], listed[-1] + 1, step)
    return places
