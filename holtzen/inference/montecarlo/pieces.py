"""Many samples as independent pieces. Each has its own seed, so where it is drawn changes nothing."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from holtzen.inference import workers
from holtzen.inference.integrand import Evaluation
from holtzen.inference.montecarlo.model import Resources
from holtzen.inference.montecarlo.tally import Layout, Sums, summed

_WORK_PER_TASK = 100_000
_MOST_PIECES_PER_TASK = 16


class Independent:
    """A sampler that learns nothing from its draws, so that a copy of it serves as well."""

    resources: Resources
    work_per_sample: float
    start_work: float = 0
    """What a worker must spend before its first draw."""

    def draw(self, size: int) -> Evaluation:
        raise NotImplementedError


class _Order(NamedTuple):
    layouts: Sequence[Layout]
    size: int
    work: float
    """The most that one piece may spend."""


class Pieces:
    def __init__(self, sampler: Independent) -> None:
        self._sampler = sampler
        self._parcel = workers.Parcel(sampler)
        self._work_per_sample = sampler.work_per_sample
        """As timed. It decides only where the pieces are drawn."""

    def draw(self, count: int, size: int, layouts: Sequence[Layout]) -> Iterator[Sums]:
        resources = self._sampler.resources
        seeds = resources.generator.integers(1 << 62, size=count).tolist()
        for sums, work in self._drawn(_Order(layouts, size, resources.work_left), seeds):
            resources.spend(work)
            yield sums

    def _drawn(self, order: _Order, seeds: list[int]) -> Iterator[tuple[Sums, float]]:
        team, least = workers.current(), 2 * (workers.WORTH_SENDING + self._sampler.start_work)
        while seeds:
            work = self._work_per_sample * order.size
            if team.are_several and len(seeds) > 1 and work * len(seeds) > least:
                step = min(int(_WORK_PER_TASK / work) + 1, _MOST_PIECES_PER_TASK, len(seeds) // 2)
                calls = [(self._parcel, order, seeds[at : at + step]) for at in range(0, len(seeds), step)]
                for pieces in team.run(_draw, calls):
                    yield from pieces
                return
            start = time.perf_counter()
            yield from _draw(self._sampler, order, [seeds.pop(0)])
            self._work_per_sample = (time.perf_counter() - start) * 1e6 / order.size


def _draw(sampler: Independent, order: _Order, seeds: Sequence[int]) -> list[tuple[Sums, float]]:
    """Each piece, and the work that it took."""
    resources, pieces = sampler.resources, []
    before = resources.generator, resources.work_left
    try:
        for seed in seeds:
            resources.begin(seed, order.work)
            pieces.append((summed(sampler.draw(order.size), order.layouts), order.work - resources.work_left))
    finally:
        resources.generator, resources.work_left = before
    return pieces
