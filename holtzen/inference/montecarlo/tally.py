"""Weighted samples, summed into one table for each target and batch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import Target
from holtzen.inference import tables
from holtzen.inference.integrand import Evaluation, Reading
from holtzen.inference.montecarlo.mixtures import effective_size, log_total, resampled, shares
from holtzen.inference.protocol import QUANTILE_LEVELS, Table
from holtzen.inference.tails import is_light
from holtzen.ir.weights import Array

BATCHES = 32
_MOST_KEPT = 3_000_000
_LARGEST_MOMENT = 1e140
_STEADY = 0.5
"""The batches' variances should differ by less than this share of their mean."""


Samples = tuple[Array, Array, Array]
"""Cells, log weights and values."""


class Layout(NamedTuple):
    """What summing needs to know of a target."""

    cells: int
    has_moment: bool
    keeps_samples: bool


class TargetSums(NamedTuple):
    table: Table
    """With one row for each batch and cell."""
    log_squares: Array
    samples: Samples | None


class Sums(NamedTuple):
    """Of one piece of samples. Its weights are those of the runs with the `fewest` density factors."""

    size: int
    fewest: float
    batch_logs: Array
    log_squares: float
    largest: float
    targets: list[TargetSums]


def summed(evaluation: Evaluation, layouts: Sequence[Layout]) -> Sums:
    logs, counts, readings = evaluation
    if logs.max() == -np.inf:
        return Sums(len(logs), math.inf, np.full(BATCHES, -np.inf), -math.inf, -math.inf, [])
    fewest = counts[logs > -np.inf].min()
    leading = np.where(counts == fewest, logs, -np.inf)
    targets = [_target_sums(logs, counts, *pair) for pair in zip(readings, layouts, strict=True)]
    batch_logs = log_total(leading.reshape(BATCHES, -1).T)
    return Sums(len(logs), fewest, batch_logs, float(log_total(2 * leading)), leading.max(), targets)


def _target_sums(log_weights: Array, densities: Array, reading: Reading, layout: Layout) -> TargetSums:
    logs, size = log_weights + reading.log_shares, BATCHES * layout.cells
    alive = logs > -np.inf
    batches = np.arange(len(log_weights)) // (len(log_weights) // BATCHES)
    places = (np.clip(reading.cells, 0, layout.cells - 1) + batches * layout.cells)[alive]
    logs, counts = logs[alive], np.rint(densities + reading.extra_densities)[alive].astype(int)
    values = np.clip(reading.moments[alive], -_LARGEST_MOMENT, _LARGEST_MOMENT)
    samples = None
    if layout.keeps_samples and logs.size:
        samples = places % layout.cells, np.where(counts == counts.min(), logs, -np.inf), values
    fewest, peaks = np.full(size, counts.max(initial=0)), np.full(size, -1e300)
    if counts.size and counts.min() < counts.max():
        np.minimum.at(fewest, places, counts)
        logs = np.where(counts == fewest[places], logs, -np.inf)
    np.maximum.at(peaks, places, logs)
    weights = np.exp(logs - peaks[places])
    totals = np.bincount(places, weights, size)
    with np.errstate(divide="ignore"):
        table = Table((peaks + np.log(totals))[:, None], 0.0, fewest[:, None])
        squares = (2 * peaks + np.log(np.bincount(places, weights**2, size))).reshape(BATCHES, -1)
    if layout.has_moment:
        weights /= np.maximum(totals, 1)[places]
        means = np.bincount(places, weights * values, size)
        variances = np.bincount(places, weights * (values - means[places]) ** 2, size)
        table = table._replace(means=means[:, None], variances=variances[:, None])
    return TargetSums(table, np.logaddexp.reduce(squares), samples)


class Tally:
    """Samples come in equal runs, one for each batch. The mean of their weights is the estimate."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self.count = 0
        self.fewest = math.inf
        self.targets = [TargetTally(target, _MOST_KEPT // len(targets)) for target in targets]
        self._forget_weights()

    def _forget_weights(self) -> None:
        self._batch_logs = np.full(BATCHES, -np.inf)
        self._log_squares = self._largest = -math.inf

    @property
    def layouts(self) -> list[Layout]:
        return [target.layout for target in self.targets]

    def add(self, sums: Sums) -> None:
        self.count += sums.size
        if sums.fewest < self.fewest:
            self.fewest = sums.fewest
            self._forget_weights()
        if sums.fewest == self.fewest:
            self._batch_logs = np.logaddexp(self._batch_logs, sums.batch_logs)
            self._log_squares = float(np.logaddexp(self._log_squares, sums.log_squares))
            self._largest = max(self._largest, sums.largest)
        for target, own in zip(self.targets, sums.targets, strict=False):
            target.add(own)

    @property
    def log_mean(self) -> float:
        return float(log_total(self._batch_logs)) - math.log(self.count)

    @property
    def effective_size(self) -> float:
        return (
            math.exp(2 * log_total(self._batch_logs) - self._log_squares) if self.fewest < math.inf else 0.0
        )

    def fault(self, effort: float) -> str:
        """Why the spread of the batches cannot be trusted yet, or nothing."""
        if self.effective_size < effort / 2:
            return f"{self.count:,} samples were worth only {self.effective_size:,.0f} independent ones"
        if 2 * self._largest - self._log_squares > math.log(0.15):
            return "a few samples carry too much of the weight"
        if effective_size(self._batch_logs) < 0.75 * BATCHES:
            return "independent runs disagree about the weight of the evidence"
        return ""


class TargetTally:
    def __init__(self, target: Target, most_kept: int) -> None:
        self.target = target
        self.cells = math.prod(target.shape)
        nothing = np.zeros((BATCHES * self.cells, 1))
        moments = nothing if target.moment else None
        self.sums = Table(nothing - np.inf, 0.0, nothing.astype(int), None, moments, moments)
        """With one row for each batch and cell."""
        self._log_squares = np.full(self.cells, -np.inf)
        self._kept: list[Samples] = []
        self.is_light = not target.moment or is_light(target.moment)
        self._room = most_kept if target.detail == "quantiles" or not self.is_light else 0

    @property
    def layout(self) -> Layout:
        return Layout(self.cells, bool(self.target.moment), self._room > 0)

    def add(self, fresh: TargetSums) -> None:
        self.sums = tables.collapsed(tables.stacked([self.sums, fresh.table], (2,)), (0,))
        self._log_squares = np.logaddexp(self._log_squares, fresh.log_squares)
        if self._room > 0 and fresh.samples:
            self._kept.append(fresh.samples)
            self._room -= len(fresh.samples[0])

    @property
    def cell_logs(self) -> Array:
        return np.asarray(np.logaddexp.reduce(self.sums.log_weights.reshape(BATCHES, -1)))

    @property
    def hits(self) -> Array:
        """The effective sample size in each cell."""
        log_squares = np.maximum(self._log_squares, -1e300)
        logs = 2 * self.cell_logs - log_squares
        return np.asarray(np.exp(logs))

    @property
    def has_outliers(self) -> bool:
        """Whether a few samples hold much of a moment's variance, which leaves its error bar too narrow."""
        if self.sums.variances is None:
            return False
        logs = self.sums.log_weights.reshape(BATCHES, -1)
        heaviest = int(np.argmax(self.cell_logs))
        variances = self.sums.variances.reshape(logs.shape)[:, heaviest]
        return bool(variances.std() > _STEADY * variances.mean())

    def _samples(self) -> tuple[Array, ...]:
        return tuple(np.concatenate(column) for column in zip(*self._kept, strict=True))

    def unweighted_values(self, generator: np.random.Generator) -> Array:
        _, logs, values = self._samples()
        return np.asarray(values[resampled(shares(logs), max(int(effective_size(logs)), 1), generator)])

    def batches(self, count: int) -> Table:
        """A table with the axes (batches, cells). Its quantiles are those of all batches together."""

        def shaped(array: Array | int | None) -> Array | None:
            return None if array is None else np.array(array).reshape(BATCHES, self.cells)

        logs = self.sums.log_weights.reshape(BATCHES, -1) - math.log(count / BATCHES)
        quantiles = self._quantiles() if self.target.detail == "quantiles" else None
        densities = np.array(self.sums.densities).reshape(BATCHES, -1)
        return Table(
            logs, 0.0, densities, None, shaped(self.sums.means), shaped(self.sums.variances), quantiles
        )

    def _quantiles(self) -> Array:
        result = np.zeros((self.cells, len(QUANTILE_LEVELS)))
        cells, logs, values = self._samples()
        for cell in np.unique(cells):
            own = np.flatnonzero(cells == cell)
            own = own[np.argsort(values[own])]
            reached = np.searchsorted(np.cumsum(shares(logs[own])), QUANTILE_LEVELS)
            result[cell] = values[own[np.minimum(reached, len(own) - 1)]]
        return result
