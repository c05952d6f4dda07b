"""A sub-query as a density over coordinates: one for each draw that the evidence depends on.

Finite draws are summed out where that is affordable. Draws that no observation depends on are simulated
forwards when the targets are read.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery, roots_of
from holtzen.inference.integrand import Evaluation, Reader, Recording, summable
from holtzen.inference.integrand.cases import TooManyCases, mixed_nodes
from holtzen.inference.montecarlo.counts import with_counts_split
from holtzen.inference.montecarlo.guidance import guidable
from holtzen.inference.montecarlo.noise import with_noise_merged
from holtzen.inference.montecarlo.sources import Draws, Guide, Simulator
from holtzen.inference.montecarlo.thresholds import with_thresholds_as_flips
from holtzen.inference.montecarlo.violations import has_moving_support, violation
from holtzen.inference.protocol import Decline
from holtzen.ir.arrays import HUGE, LOG_NEGLIGIBLE, LOG_ZERO
from holtzen.ir.node import RANDOM_OPS, WEIGHT_OPS, Node, Partition, ancestors, is_symmetric
from holtzen.ir.slopes import Slopes
from holtzen.ir.tape import Program, Tape
from holtzen.ir.weights import Array

_WIDEST_COORDINATE = 1 << 40
_MOST_DEMOTIONS = 3
_DEAREST_SLOPES = 8
_WORK_PER_COORDINATE = 0.15


class Resources:
    """The randomness of one call to an engine, and the work that it has left."""

    def __init__(self) -> None:
        self.may_sum = True
        """Whether finite draws may be summed out. Joint draws of them need each to have a value."""
        self.begin(0, 0.0)

    def begin(self, seed: int, work: float) -> None:
        self.generator = np.random.Generator(np.random.SFC64(seed))
        self.work_left = work

    def require(self, work: float) -> None:
        if work > self.work_left:
            raise Decline("the precision asked for needs more samples than the budget allows")

    def spend(self, work: float) -> None:
        self.require(work)
        self.work_left -= work

    def run(self, program: Program, points: Array) -> Array:
        self.spend(program.work(points.shape[1]) + _WORK_PER_COORDINATE * points.size)
        return program(_with_batch_row(points))

    def read(self, reader: Reader, points: Array) -> Evaluation:
        self.spend(reader.program.work(points.shape[1]))
        return reader(_with_batch_row(points), Simulator(self.generator))


def _with_batch_row(points: Array) -> Array:
    return np.concatenate([points, np.zeros((1, points.shape[1]))])


def _floored(logs: Array) -> Array:
    return np.where(logs < np.inf, np.maximum(logs, LOG_ZERO), LOG_ZERO)


class Density(NamedTuple):
    logs: Array
    """Whether or not the hard constraints hold, and with `LOG_ZERO` for -inf."""
    violations: Array
    counts: Array

    @property
    def constrained(self) -> Array:
        return np.where((self.violations > 0) | (self.logs < LOG_NEGLIGIBLE), -np.inf, self.logs)


def core_draws(observations: Sequence[Node]) -> list[Node]:
    return [node for node in ancestors(observations) if node.op in RANDOM_OPS]


def _unsigned(subquery: SubQuery) -> set[Node]:
    """The symmetric draws that are read only through `abs`."""
    folded = {node.args[0] for node in subquery.nodes if node.op == "abs" and is_symmetric(node.args[0])}
    others = (arg for node in subquery.nodes if node.op != "abs" for arg in node.args)
    return folded and folded.difference(subquery.roots, others)


def simulation(subquery: SubQuery) -> Reader:
    tape = Tape()
    draws = Draws(tape, (), Guide(()))
    return Recording(tape, subquery, (), draws).reader(draws.all_inputs)


class Model:
    def __init__(
        self, subquery: SubQuery, summed: Collection[Node], resources: Resources, guide: Guide | None = None
    ):
        self.subquery = subquery
        self.summed = summed
        self.resources = resources
        self.observations = _conjuncts(subquery.observations)
        self.coordinates = [draw for draw in core_draws(self.observations) if draw not in summed]
        if any(draw.domain.size > _WIDEST_COORDINATE for draw in self.coordinates):
            raise Decline("the evidence is rare, and depends on an integer too wide to search")
        self.dimension = len(self.coordinates)
        self.continuous = all(draw.domain.kind == "real" for draw in self.coordinates)
        self.mixed = mixed_nodes(subquery.nodes, summed)
        self.is_smooth = self.continuous and self.mixed.isdisjoint(self.coordinates)
        """A coordinate whose parameters hang on a summed draw can have a peak for each of its values."""
        self.guide = guide or Guide(guidable(self.coordinates, self.observations, self.mixed))
        self._halved = _unsigned(subquery)
        self.fewest = np.inf
        """Runs with more density factors than this count as violations."""
        self._record_density()
        self._reader = self._record_targets()

    def _record_density(self) -> None:
        self._tape = tape = Tape()
        self._draws = draws = Draws(tape, self.coordinates, self.guide, self._halved)
        plain = [node for node in self.observations if node not in self.mixed]
        hard = dict.fromkeys(node for node in plain if node.op not in WEIGHT_OPS)
        soft = SubQuery((), [node for node in self.observations if node not in hard])
        recording = Recording(tape, soft, self.summed, draws, list(hard))
        self._log, count = recording.total
        distance = violation(recording.lowering, plain, draws.margins)
        self.has_constraints = distance not in tape.values
        self.has_supports = any(map(has_moving_support, plain))
        self.has_fixed_count = count in tape.values
        self._program = tape.program(draws.all_inputs, [self._log, distance, count])
        self.work_per_point = self._program.work_per_member + _WORK_PER_COORDINATE * self.dimension

    def _record_targets(self) -> Reader:
        """Given the coordinates, only the observations that summed draws link to a target bear on it."""
        partition, roots = Partition(), roots_of(self.subquery.targets)
        for node in self.mixed:
            partition.join(node, [arg for arg in node.args if arg in self.mixed])
        linked = {partition.find(root) for root in roots if root in self.mixed}

        def bearing(nodes: Sequence[Node]) -> list[Node]:
            return [node for node in nodes if node in self.mixed and partition.find(node) in linked]

        tape = Tape()
        draws = Draws(tape, self.coordinates, self.guide, self._halved)
        asked = SubQuery(self.subquery.targets, bearing(self.observations))
        return Recording(tape, asked, self.summed, draws, bearing(self.coordinates)).reader(
            draws.all_inputs, False
        )

    @cached_property
    def log_program(self) -> Program:
        """The log density alone."""
        return self._tape.program(self._draws.all_inputs, [self._log])

    @cached_property
    def slopes(self) -> Slopes | None:
        """Where they are smooth, and cost only a few times the density."""
        if not self.is_smooth or self.has_constraints or self.log_program.constants.dtype == object:
            return None
        slopes = Slopes(self.log_program)
        return slopes if slopes.cost < _DEAREST_SLOPES else None

    def sloped(self, points: Array) -> tuple[Array, Array]:
        """The log density and its gradient."""
        assert self.slopes
        self.resources.spend(self.slopes.cost * self.log_program.work(points.shape[1]))
        logs, slopes = self.slopes(_with_batch_row(points))
        return _floored(logs), slopes[:-1]

    @cached_property
    def _value_program(self) -> Program:
        return self._tape.program(
            self._draws.all_inputs, [self._draws.values[draw] for draw in self.coordinates]
        )

    def values(self, points: Array) -> Array:
        """Of the draws that the coordinates stand for."""
        return self.resources.run(self._value_program, points)

    def density(self, points: Array) -> Density:
        logs, violations, counts = self.resources.run(self._program, points)
        violations = np.fmin(violations, HUGE) + np.maximum(counts - self.fewest, 0)
        return Density(_floored(logs), violations, counts)

    def evaluation(self, points: Array, log_weights: Array, counts: Array) -> Evaluation:
        return Evaluation(log_weights, counts, self.resources.read(self._reader, points).readings)


def summed_model(subquery: SubQuery, resources: Resources) -> Model:
    """With as many finite draws summed out as will fit."""
    if not resources.may_sum:
        return Model(subquery, (), resources)
    for form in dict.fromkeys(
        [with_counts_split(with_thresholds_as_flips(with_noise_merged(subquery))), subquery]
    ):
        summed = summable(core_draws(form.observations))
        introduced = summed.difference(subquery.draws)
        for _ in range(_MOST_DEMOTIONS):
            try:
                return Model(form, summed, resources)
            except TooManyCases as excess:
                summed = summed.difference(_kin(excess.scope, summed))
            except Decline:
                break
            if not summed >= introduced:
                break
    return Model(subquery, (), resources)


def _kin(scope: Sequence[Node], summed: set[Node]) -> set[Node]:
    """The draws behind `scope`, and the others from their lines, which would only meet the same limit next."""
    behind = summed.intersection(ancestors(scope))
    spans = {draw.span for draw in behind}
    return {draw for draw in summed if draw in behind or (draw.span and draw.span in spans)}


def _conjuncts(observations: Sequence[Node]) -> list[Node]:
    """The same evidence with each `and` taken apart. Weights keep their repeats."""
    weights = [node for node in observations if node.op in WEIGHT_OPS]
    pending = [node for node in reversed(observations) if node.op not in WEIGHT_OPS]
    seen: dict[Node, None] = {}
    while pending:
        node = pending.pop()
        if node.op == "and" and node not in seen:
            pending += node.args[::-1]
        seen[node] = None
    return [*(node for node in seen if node.op != "and"), *weights]
