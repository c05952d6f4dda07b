"""Draws from a sampler: its survivors if it only rejects, and otherwise its weighted draws, resampled."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.integrand import Evaluation, Reading
from holtzen.inference.montecarlo.campaign import Campaign
from holtzen.inference.montecarlo.direct import Rejection
from holtzen.inference.montecarlo.estimation import Ladder, Sampler
from holtzen.inference.montecarlo.mixtures import effective_size, resampled, shares
from holtzen.inference.montecarlo.model import Resources
from holtzen.inference.montecarlo.tally import BATCHES
from holtzen.inference.planner import FIRST_EFFORT, MOST_SAMPLING_WORK
from holtzen.inference.protocol import Budget, Decline, Engine
from holtzen.ir.node import Node
from holtzen.ir.weights import Array

_SURPLUS = 4
"""Resampling adds noise of its own, and repeats draws, unless there are several to choose from."""
_MOST_ROUNDS = 4
_MOST_ENTRIES = 1 << 27
_LARGEST_WHOLE_FLOAT = 1 << 53


class Sample(NamedTuple):
    columns: list[Array]
    """For each node: positions in its domain if `is_coded`, and otherwise its values."""
    exact: bool
    effective_size: float


class _NotJoint(Exception):
    """Several nodes hang on draws that are summed out, so each is known only by its own distribution."""


def is_coded(node: Node) -> bool:
    return node.domain.listed and (node.domain.kind != "int" or node.domain.size <= 2 or _is_huge(node))


def _is_huge(node: Node) -> bool:
    return bool(node.domain.size and max(-node.domain.low, node.domain.high) > _LARGEST_WHOLE_FLOAT)


class _Recorder:
    """A sampler that keeps what it draws."""

    def __init__(self, sampler: Sampler, targets: Sequence[Target], generator: np.random.Generator) -> None:
        self.sampler = sampler
        self.absolute, self.efficiency = sampler.absolute, sampler.efficiency
        self.work_per_sample = sampler.work_per_sample
        self._targets = targets
        self._generator = generator
        self._kept: list[Array] = []
        self._entries = 0

    def draw(self, size: int) -> Evaluation:
        evaluation = self.sampler.draw(size)
        self.work_per_sample = self.sampler.work_per_sample
        if sum(len(reading.cells) > 1 for reading in evaluation.readings) > 1:
            raise _NotJoint
        alive = np.flatnonzero(evaluation.log_weights > -np.inf)
        rows = [evaluation.log_weights[alive], evaluation.densities[alive], alive // (size // BATCHES)]
        rows += [self._read(*pair, alive) for pair in zip(self._targets, evaluation.readings, strict=True)]
        self._kept.append(np.array(rows, float))
        self._entries += len(rows) * len(alive)
        if self._entries > _MOST_ENTRIES:
            raise Decline("so many draws of so many values would not fit in memory")
        return evaluation

    def _read(self, target: Target, reading: Reading, alive: Array) -> Array:
        """Of the cases of the summed draws, one is picked by the Gumbel-max trick."""
        values = reading.moments if target.moment else reading.cells
        if len(values) == 1:
            return np.asarray(values[0, alive])
        logs = np.where(reading.extra_densities > 0.5, -np.inf, reading.log_shares)[:, alive]
        return np.asarray(values[(logs + self._generator.gumbel(size=logs.shape)).argmax(axis=0), alive])

    def pool(self) -> tuple[Array, Array, Array]:
        """Log weights, batches, and a row of values for each target."""
        whole = np.concatenate(self._kept, axis=1)
        whole = whole[:, whole[1] == whole[1].min(initial=np.inf)]
        return whole[0], whole[2].astype(int), whole[3:]


def draw(
    engine: Engine,
    nodes: Sequence[Node],
    evidence: Sequence[Node],
    count: int,
    generator: np.random.Generator,
) -> Sample | None:
    """None if the evidence is impossible."""
    if any(_is_huge(node) and not node.domain.listed for node in nodes):
        raise Decline("an integer is too wide to be drawn exactly: ask for its digits or its remainders")
    targets = [Target((node,)) if is_coded(node) else Target((), node, "mean") for node in nodes]
    try:
        return _draw(engine, SubQuery(targets, evidence), count, generator, sums=True)
    except _NotJoint:
        return _draw(engine, SubQuery(targets, evidence), count, generator, sums=False)


def _draw(
    engine: Engine, subquery: SubQuery, count: int, generator: np.random.Generator, sums: bool
) -> Sample | None:
    bid, recorders = engine.bid(subquery), list[_Recorder]()
    if not isinstance(bid.plan, Campaign):
        raise Decline("it does not give out its draws")
    bid.plan.stratified = False
    bid.plan.ladder = _recording(bid.plan.ladder, subquery.targets, recorders, generator, sums)
    effort = float(max(count, FIRST_EFFORT))
    for remaining in range(_MOST_ROUNDS, -1, -1):
        engine.solve(subquery, bid, Budget(MOST_SAMPLING_WORK, int(generator.integers(1 << 31)), effort))
        if not recorders:
            return None
        logs, batches, values = recorders[-1].pool()
        if isinstance(recorders[-1].sampler, Rejection):
            if len(logs) >= count:
                return Sample(list(values[:, :count]), True, count)
            effort *= 2
            continue
        size = _effective_size(logs, batches, values)
        if size >= _SURPLUS * count / 2 or (size >= count and remaining < _MOST_ROUNDS):
            chosen = generator.permutation(resampled(shares(logs), count, generator))
            return Sample(list(values[:, chosen]), False, size)
        effort *= min(max(_SURPLUS * count / size, 1.5), 16)
    raise Decline(f"its draws were not worth {count:,} independent ones")


def _recording(
    ladder: Ladder,
    targets: Sequence[Target],
    recorders: list[_Recorder],
    generator: np.random.Generator,
    sums: bool,
) -> Ladder:
    def samplers(subquery: SubQuery, resources: Resources) -> Iterator[Sampler]:
        resources.may_sum = sums
        for sampler in ladder(subquery, resources):
            # A campaign also samples other sub-queries, to look into rare cells.
            if subquery.targets == targets:
                recorders.append(sampler := _Recorder(sampler, targets, generator))
            yield sampler

    return samplers


def _effective_size(logs: Array, batches: Array, values: Array) -> float:
    """The least of what the weights allow, and what the spread of each column's mean rank over batches shows.

    The latter sees the correlation within a chain or an island, which the weights do not.
    """
    weights, least = shares(logs), effective_size(logs)
    for column in values:
        ranks = np.searchsorted(np.sort(column), column)
        deviations = ranks - weights @ ranks
        error = np.square(np.bincount(batches, weights * deviations)).sum() * BATCHES / (BATCHES - 1)
        if ranks.any() and error:
            least = min(least, float(weights @ deviations**2 / error))
    return least
