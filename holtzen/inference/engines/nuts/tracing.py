"""Running a tape's program under JAX. XLA's compile time grows with each stage, so repeats become one scan."""

import bisect
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from holtzen.inference.protocol import Decline
from holtzen.ir.distributions import Backend
from holtzen.ir.tape import Program, Read, Stage
from holtzen.ir.weights import Array

JAX = Backend("jax.numpy", "jax.scipy.special")

_LONGEST_PERIOD = 32
_FEWEST_REPEATS = 4
_MOST_TRACED_STAGES = 1200


@jax.custom_vjp
def _shielded(value: Any) -> Any:
    """In a branch that is not taken, a zero can meet an infinite slope. Their product is taken as 0."""
    return value


_shielded.defvjp(lambda value: (value, None), lambda _, slope: (jnp.where(jnp.isfinite(slope), slope, 0.0),))


def log_density(program: Program) -> Callable[[Any], Any]:
    """From points, an array (coordinates, batch), to the program's first output."""
    runs = list(_runs(program.stages))
    if program.constants.dtype == object:
        raise Decline("the evidence depends on integers too wide for JAX")
    if sum(period for _, period in runs) > _MOST_TRACED_STAGES:
        raise Decline("its operations are too many and too irregular to compile")

    def evaluate(points: Any) -> Any:
        batch = points.shape[1]
        # Inputs past the coordinates are never read.
        unread = np.zeros(program.inputs - len(points))
        constants = np.append(unread, program.constants)[:, None]
        rows = _Rows([points, jnp.broadcast_to(constants, (len(constants), batch))])
        for stages, period in runs:
            if len(stages) > period:
                rows.append(_scanned(stages, period, rows, batch))
            else:
                operands = [
                    read.values if read.places is None else rows[read.places] for read in stages[0].reads
                ]
                rows.append(_applied(stages[0], operands, batch))
        return rows[program.outputs[:1]][0]

    return evaluate


class _Rows:
    """Blocks of rows, indexed as if they were one array."""

    def __init__(self, blocks: Sequence[Any]) -> None:
        self._blocks: list[Any] = []
        self._starts = [0]
        for block in blocks:
            self.append(block)

    def append(self, block: Any) -> None:
        self._blocks.append(block)
        self._starts.append(self._starts[-1] + len(block))

    def __getitem__(self, places: Array) -> Any:
        pieces, moved, size = [], np.empty_like(places), 0
        remaining = np.unique(places)
        while remaining.size:
            at = bisect.bisect_right(self._starts, remaining[0]) - 1
            own, remaining = np.split(remaining, [np.searchsorted(remaining, self._starts[at + 1])])
            pieces.append(self._blocks[at][own[0] - self._starts[at] : own[-1] + 1 - self._starts[at]])
            np.putmask(moved, (places >= own[0]) & (places <= own[-1]), places + size - own[0])
            size += len(pieces[-1])
        joined = jnp.concatenate(pieces)
        in_order = np.array_equal(moved.ravel(), np.arange(size))
        return joined.reshape(*places.shape, -1) if in_order else joined[moved]


def _applied(stage: Stage, operands: Sequence[Any], batch: int) -> Any:
    guarded = [
        own if read.places is None else _shielded(own)
        for own, read in zip(operands, stage.reads, strict=True)
    ]
    result = stage.kernel[0](JAX, *stage.kernel[1:], *guarded)
    return jnp.broadcast_to(jnp.asarray(result, float), (stage.stop - stage.start, batch))


def _runs(stages: Sequence[Stage]) -> Iterator[tuple[Sequence[Stage], int]]:
    """Stretches of stages that repeat one pattern, each with the pattern's length."""
    kinds: dict[Hashable, int] = {}
    marks = [kinds.setdefault(_pattern(stage), len(kinds)) for stage in stages]
    start = 0
    while start < len(stages):
        length, period = 1, 1
        for trial in range(1, _LONGEST_PERIOD + 1):
            end = start + trial
            while end < len(marks) and marks[end] == marks[end - trial]:
                end += 1
            repeats = (end - start) // trial
            if repeats >= _FEWEST_REPEATS and repeats * trial > length:
                length, period = repeats * trial, trial
        yield stages[start : start + length], period
        start += length


def _pattern(stage: Stage) -> Hashable:
    shapes = tuple([None if array is None else array.shape for read in stage.reads for array in read])
    return stage.kernel, stage.stop - stage.start, shapes


def _scanned(stages: Sequence[Stage], period: int, rows: _Rows, batch: int) -> Any:
    """The carry is a window on the latest repeats. Rows from before the stretch are gathered ahead of it."""
    first, width = stages[0].start, stages[period].start - stages[0].start
    reads = [
        [[stage.reads[at] for stage in stages[phase::period]] for at in range(len(stages[phase].reads))]
        for phase in range(period)
    ]
    feeds = [[_feed(column, rows, first, width) for column in own] for own in reads]
    reach = -min([0, *(int(feed["offsets"].min()) for own in feeds for feed in own if "offsets" in feed)])

    def step(window: Any, fed: list[list[dict[str, Any]]]) -> tuple[Any, Any]:
        for stage, own in zip(stages, fed, strict=False):
            window = jnp.concatenate(
                [window, _applied(stage, [_operand(feed, window, reach) for feed in own], batch)]
            )
        return window[width:], window[reach:]

    return jax.lax.scan(step, jnp.zeros((reach, batch)), feeds)[1].reshape(-1, batch)


def _feed(reads: Sequence[Read], rows: _Rows, first: int, width: int) -> dict[str, Any]:
    """One operand for every repeat: values known ahead, offsets from the repeat's first row, or some of each."""
    if reads[0].places is None:
        return {"known": np.array([read.values for read in reads])}
    places = np.array([read.places for read in reads])
    inside = places >= first
    origins = first + width * np.arange(len(reads)).reshape(-1, *[1] * (places.ndim - 1))
    feed: dict[str, Any] = {} if inside.all() else {"known": rows[np.where(inside, places.min(), places)]}
    if inside.any():
        feed["offsets"] = np.where(inside, places - origins, (places - origins)[inside].max().clip(None, -1))
    return {**feed, "inside": inside[..., None]} if len(feed) == 2 else feed


def _operand(feed: dict[str, Any], window: Any, reach: int) -> Any:
    if "offsets" not in feed:
        return feed["known"]
    recent = window[feed["offsets"] + reach]
    return jnp.where(feed["inside"], recent, feed["known"]) if "known" in feed else recent
