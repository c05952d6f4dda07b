"""Sampling one sub-query to a given effort, with ever stronger samplers until the diagnostics pass."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference import tails
from holtzen.inference.integrand import Evaluation
from holtzen.inference.montecarlo.model import Resources
from holtzen.inference.montecarlo.pieces import Independent, Pieces
from holtzen.inference.montecarlo.tally import BATCHES, Tally, TargetTally, summed
from holtzen.inference.protocol import Decline, Table
from holtzen.system.progress import counted

_MOST_DOUBLINGS = 3
_TRIAL_SIZE = 16 * BATCHES
_MOST_AT_ONCE = 1 << 16
_MOST_ENTRIES_AT_ONCE = 1 << 23
_SHARED_PIECES = 8
_PIECE_WORK = 100_000
_SMALLEST_PIECE = 256 * BATCHES
"""Smaller islands of particles would be worth less for each sample."""
_SPARE_WORK = 30_000
"""Samples this cheap are taken whether or not they were asked for."""
_TAIL_WORK = 3_000_000
_TAIL_SAMPLES = 200_000
_HEAVIEST_FOR_A_MEAN = 0.5
_HEAVIEST_FOR_A_VARIANCE = 0.3


class Unreliable(Decline):
    """A sampler failed its diagnostics. A stronger one may pass them."""


class Sampler(Protocol):
    absolute: bool
    """Whether the mean of its weights is the marginal likelihood."""
    efficiency: float
    """About how many independent samples each of its samples is worth."""
    work_per_sample: float

    def draw(self, size: int) -> Evaluation:
        """In `BATCHES` equal runs, each independent of the others."""


Ladder = Callable[[SubQuery, Resources], Iterator[Sampler]]
"""The samplers to try in turn."""


class Estimate:
    def __init__(self, subquery: SubQuery, resources: Resources, ladder: Ladder) -> None:
        self.subquery = subquery
        self._resources = resources
        self._samplers = ladder(subquery, resources)
        self._orders = [
            tails.infinite_order(target.moment, subquery.observations) if target.moment else math.inf
            for target in subquery.targets
        ]
        widths = len(subquery.draws) + 4 * len(subquery.targets)
        self._at_once = max(min(_MOST_AT_ONCE, _MOST_ENTRIES_AT_ONCE // widths) // BATCHES, 32) * BATCHES
        self._next_sampler(Decline("no sampler suits it"))

    def _next_sampler(self, failure: Decline) -> None:
        sampler = next(self._samplers, None)
        if sampler is None:
            raise failure
        self.sampler = sampler
        self._pieces = Pieces(sampler) if isinstance(sampler, Independent) else None
        self.tally = Tally(self.subquery.targets)
        self._surplus = 0.0

    def usual_densities(self) -> float:
        """The count of density factors that most of a few samples have."""
        trial = self.sampler.draw(_TRIAL_SIZE)
        counts = trial.densities[trial.log_weights > -np.inf]
        return float(np.median(counts)) if counts.size else math.inf

    def reach(self, effort: float) -> None:
        while True:
            try:
                return self._extend(effort)
            except Unreliable as failure:
                self._next_sampler(failure)

    def _extend(self, effort: float) -> None:
        """The number of samples stays in proportion to the effort, which is how the caller steers."""
        wanted = effort / self.sampler.efficiency
        work = wanted * (self.sampler.work_per_sample + 0.1 * len(self.subquery.targets))
        self._surplus = self._surplus or float(np.clip(_SPARE_WORK / (work + 1), 1, 8))
        for doublings in range(_MOST_DOUBLINGS + 1):
            self._sample(wanted * self._surplus)
            if not (fault := self.tally.fault(effort)):
                break
            if doublings == _MOST_DOUBLINGS or self.tally.effective_size < effort / 16:
                raise Unreliable(fault)
            self._surplus *= 2
        while self._tails_are_in_doubt():
            self._surplus *= 4
            self._sample(wanted * self._surplus)

    def _sample(self, count: float) -> None:
        tally, missing = self.tally, count - self.tally.count
        if missing <= 0:
            return
        self._resources.require(work := missing * self.sampler.work_per_sample)
        pieces = math.ceil(missing / self._at_once)
        # Heavy work comes in enough pieces to share out, whether or not there are workers.
        most = min(_SHARED_PIECES, work / _PIECE_WORK, missing / _SMALLEST_PIECE) if self._pieces else 1
        while 2 * pieces <= most:
            pieces *= 2
        size = max(math.ceil(missing / pieces / BATCHES), 16) * BATCHES
        drawn = (
            self._pieces.draw(pieces, size, tally.layouts)
            if self._pieces and pieces > 1
            else (summed(self.sampler.draw(size), tally.layouts) for _ in range(pieces))
        )
        for sums in counted("drawing", drawn, pieces):
            tally.add(sums)

    def _tail_index(self, own: TargetTally) -> tuple[float, float]:
        return (
            (0.0, 0.0) if own.is_light else tails.tail_index(own.unweighted_values(self._resources.generator))
        )

    def _tails_are_in_doubt(self) -> bool:
        """The further out the samples reach, the better a heavy tail is told from a merely skewed one."""
        tally = self.tally
        if tally.effective_size > _TAIL_SAMPLES or tally.count * self.sampler.work_per_sample > _TAIL_WORK:
            return False
        for own, order in zip(tally.targets, self._orders, strict=True):
            index, error = self._tail_index(own) if order > 2 else (0, 0)
            if index + 2 * error > _heaviest(own) or (order > 2 and own.has_outliers):
                return True
        return False

    def tables(self) -> list[Table]:
        """With the axes (batches, cells)."""
        return [self._table(own, order) for own, order in zip(self.tally.targets, self._orders, strict=True)]

    def _table(self, own: TargetTally, order: float) -> Table:
        table, moment = own.batches(self.tally.count), own.target.moment
        if not moment or table.means is None or table.variances is None:
            return table
        index = self._tail_index(own)[0] if order > 2 else 0.0
        # Other evidence may yet rule out the cells that make a moment infinite.
        infinite = math.nan if own.target.cells else math.inf
        if order <= 1:
            one_sided = math.isfinite(max(moment.domain.low, -moment.domain.high))
            table.means[:] = (
                (infinite if math.isfinite(moment.domain.low) else -infinite) if one_sided else math.nan
            )
            table.variances[:] = math.nan
        elif order <= 2:
            table.variances[:] = infinite
        elif own.target.detail == "variance" and (order <= 4 or index > _HEAVIEST_FOR_A_VARIANCE):
            raise Decline("the tails are too heavy for a sampled variance to have an error bar")
        elif index > _HEAVIEST_FOR_A_MEAN:
            table.variances[:] = math.nan
        return table


def _heaviest(own: TargetTally) -> float:
    return _HEAVIEST_FOR_A_VARIANCE if own.target.detail == "variance" else _HEAVIEST_FOR_A_MEAN
