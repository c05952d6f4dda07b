"""A hybrid sub-query as a function of some of its draws, with the other, finite, draws summed out exactly.

integrand = Integrand(subquery)
evaluation = integrand(values)    # values: an array (len(integrand.draws), batch)
"""

import itertools
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.circuits.logarithms import Entry, Logarithms
from holtzen.inference.integrand.cases import Separation
from holtzen.inference.integrand.summing import Sums
from holtzen.inference.protocol import Decline
from holtzen.ir import arrays
from holtzen.ir.distributions import NUMPY, Backend
from holtzen.ir.lowering import Lowering
from holtzen.ir.node import RANDOM_OPS, Node, ancestors
from holtzen.ir.tape import Program, Tape
from holtzen.ir.weights import Array

_MOST_SUMMED_VALUES = 4096


class Source(Protocol):
    """Where the draws that are not summed out get their values."""

    def __call__(self, lowering: Lowering, draw: Node, origin: Node) -> tuple[int, int]:
        """The rows of the value and of its log weight. `draw` is `origin` in one case of the summed draws."""


class GivenValues:
    """Each draw takes the value of an input, and is weighed by its density there, or by 1."""

    def __init__(self, tape: Tape, draws: Sequence[Node], weighed: bool = True) -> None:
        self.inputs = {draw: tape.input() for draw in draws}
        self._weighed = weighed

    def __call__(self, lowering: Lowering, draw: Node, origin: Node) -> tuple[int, int]:
        value, parameters = self.inputs[origin], map(lowering.number, draw.args)
        if not self._weighed:
            return value, lowering.zero
        return value, lowering.tape.emit((arrays.log_density, draw.data), value, *parameters)


class Reading(NamedTuple):
    """One target, given the draws. Each array has the axes (cases, batch). Cases may fall in the same cell."""

    log_shares: Array
    """Of the whole weight. They sum to 1 over the cases that have no extra density factors."""
    extra_densities: Array
    cells: Array
    """Flat positions in the target's table."""
    moments: Array
    """The value of the target's moment node, or 0."""


class Evaluation(NamedTuple):
    log_weights: Array
    densities: Array
    readings: list[Reading]


def summable(draws: Sequence[Node]) -> set[Node]:
    return {draw for draw in draws if 0 < draw.domain.size <= _MOST_SUMMED_VALUES}


class Recording:
    """A sub-query written onto a tape. `extra` nodes are lowered too, and the draws among them are weighed."""

    def __init__(
        self,
        tape: Tape,
        subquery: SubQuery,
        summed: Collection[Node],
        source: Source,
        extra: Sequence[Node] = (),
    ) -> None:
        nodes = ancestors([*subquery.roots, *extra]) if extra else subquery.nodes
        if any(node.op == "nondet" for node in nodes):
            raise Decline("an adversary's choice has no distribution")
        self._source = source
        self._separation = separation = Separation(nodes, subquery.observations, summed)
        self._draw_weights: dict[Node, int] = {}
        self.mixed = separation.mixed
        plain = [node for node in subquery.observations if node not in self.mixed]
        given = [node for node in nodes if node.op in RANDOM_OPS and node not in self.mixed]
        layouts = [self._layout(target) for target in subquery.targets]
        roots = [*plain, *given, *(node for node in extra if node not in self.mixed)]
        roots += itertools.chain(*separation.slots.values(), *(row for _, rows in layouts for row in rows))
        self.lowering = Lowering(tape, roots, self._value)
        arithmetic = Logarithms(self.lowering)
        slots = {slot: list(map(self._entry, entries)) for slot, entries in separation.slots.items()}
        sums = Sums(arithmetic, slots, separation.observations, [scope for scope, _ in layouts])
        priors = [(self._draw_weights[draw], self.lowering.zero) for draw in given]
        self.total = arithmetic.product([*priors, *map(self.lowering.log_weight, plain), *sums.totals])
        self.readings = [
            self._reading(target, rows, *sums.tables.get(scope, ([self.total], self.total)))
            for target, (scope, rows) in zip(subquery.targets, layouts, strict=True)
        ]
        """For each target, the rows of each field of a `Reading`."""

    def _layout(self, target: Target) -> tuple[tuple[Node, ...], list[tuple[Node, ...]]]:
        scope, rows = self._separation.jointly(target.roots)
        return tuple(map(self._separation.variable, scope)), rows

    def _value(self, lowering: Lowering, draw: Node) -> int:
        value, self._draw_weights[draw] = self._source(
            lowering, draw, self._separation.origins.get(draw, draw)
        )
        return value

    def _entry(self, node: Node) -> Entry:
        if node.op in RANDOM_OPS:
            return self._draw_weights[node], self.lowering.zero
        return self.lowering.log_weight(node)

    def _reading(
        self, target: Target, cases: list[tuple[Node, ...]], weights: Sequence[Entry], total: Entry
    ) -> list[list[int]]:
        lowering = self.lowering

        def less(a: int, b: int) -> int:
            return lowering.zero if a == b else lowering.combination(0, {a: 1, b: -1})

        return [
            [less(log, total[0]) for log, _ in weights],
            [less(count, total[1]) for _, count in weights],
            [self._cell(target.cells, case) for case in cases],
            [lowering.number(case[-1]) if target.moment else lowering.zero for case in cases],
        ]

    def _cell(self, cells: Sequence[Node], case: Sequence[Node]) -> int:
        lowering, flat = self.lowering, self.lowering.zero
        for cell, own in zip(cells, case, strict=False):
            position = lowering.position(own)
            if own.domain is not cell.domain:
                position = lowering.lookup(
                    position, [max(cell.domain.position(v), 0) for v in own.domain.values]
                )
            terms = {flat: float(cell.domain.size)}
            flat = lowering.combination(0, {**terms, position: terms.get(position, 0) + 1})
        return flat

    def reader(self, inputs: Sequence[int], weighed: bool = True) -> Reader:
        """Unless `weighed`, it gives only the readings, beside log weights of 0."""
        total = self.total if weighed else (self.lowering.zero,) * 2
        rows = [*total, *(row for reading in self.readings for field in reading for row in field)]
        return Reader(
            self.lowering.tape.program(inputs, rows), [len(reading[0]) for reading in self.readings]
        )


class Reader(NamedTuple):
    program: Program
    cases: list[int]

    def __call__(self, inputs: Array, backend: Backend = NUMPY) -> Evaluation:
        rows = self.program(inputs, backend)
        readings, start = [], 2
        for count in self.cases:
            shares, extra, cells, moments = rows[start : start + 4 * count].reshape(4, count, -1)
            readings.append(Reading(true_logs(shares), extra, np.nan_to_num(cells).astype(np.int64), moments))
            start += 4 * count
        return Evaluation(true_logs(rows[0]), rows[1], readings)


def true_logs(logs: Array) -> Array:
    """With -inf where the weight is 0."""
    return np.where(logs > arrays.LOG_NEGLIGIBLE, logs, -np.inf)


class Integrand:
    """A function of the values of `draws`: the continuous draws, and the counts that are not summed out.

    The weights include those draws' own densities or masses, unless `priors` is false.
    """

    def __init__(
        self, subquery: SubQuery, summed: Collection[Node] | None = None, priors: bool = True
    ) -> None:
        summed = summable(subquery.draws) if summed is None else summed
        self.draws = [draw for draw in subquery.draws if draw not in summed]
        tape = Tape()
        self._source = GivenValues(tape, self.draws, priors)
        self._recording = Recording(tape, subquery, summed, self._source)

    @cached_property
    def reader(self) -> Reader:
        return self._recording.reader(list(self._source.inputs.values()))

    def work(self, batch: int) -> float:
        return self.reader.program.work(batch)

    def __call__(self, values: Array) -> Evaluation:
        return self.reader(values)
