"""A nested integral over the draws of some levels, with all that is inside them left to the integrand."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from holtzen.abstraction.subquery import Target
from holtzen.inference.integrand import Integrand, Reading
from holtzen.inference.numeric import rules
from holtzen.inference.numeric.adaptive import Accuracy, Line, Panels, spread
from holtzen.inference.numeric.amounts import Amounts, joined
from holtzen.inference.numeric.batches import Batch
from holtzen.inference.numeric.columns import Columns, Restart
from holtzen.inference.numeric.levels import Level, dimensions
from holtzen.inference.numeric.lines import Course
from holtzen.inference.protocol import Decline, Table
from holtzen.ir.weights import Array

THOROUGH = Accuracy(1e-9, 10.0, 4, 4)
FRUGAL = Accuracy(1e-8, 2.0, 1, 2)
_ROUGH = Accuracy(1e-4, 2.0, 1, 2)

_FLOOR = math.log(1e-11)
"""Of the heaviest row of a level: the error that any other row may have."""
_TAIL = math.log(1e-10)
WORK_PER_CALL = 250.0
_WORK_PER_BREAK = 0.15
_POINTS_PER_FIRST_PANEL = 30
_SINGULAR = 1e8
"""No log weight this large in size can be trusted."""
_MOST_ENTRIES = 1 << 16
_MOST_ROWS = 1 << 10
_SCATTERED = {1: 16_000, 2: 300, 3: 40}
"""How many points along each line the quantiles are taken from, by the number of dimensions."""


def work_per_point(columns: int) -> float:
    """Of placing a point and adding up its values, beside the integrand's own work."""
    return 0.08 + 0.05 * columns


class Nest:
    def __init__(
        self,
        levels: Sequence[Level],
        targets: Sequence[Target],
        integrand: Integrand,
        accuracy: Accuracy,
        most_work: float,
    ) -> None:
        self._levels, self._integrand, self._accuracy = levels, integrand, accuracy
        self._dimensions = dimensions(levels)
        self._work_left = most_work
        self._calls = 0
        self._columns = [Columns(target) for target in targets]
        self._starts = np.cumsum([0, *(part.cells * part.powers for part in self._columns)])
        powers = np.concatenate([np.tile(np.arange(part.powers), part.cells) for part in self._columns])
        self._weight_columns = np.arange(len(powers)) - powers
        self._unbounded = any(
            t.moment and math.isinf(t.moment.domain.high - t.moment.domain.low) for t in targets
        )
        # A mean of 0 in each row would hide that the deviations grow too fast for a mean to exist.
        self._needs_spread = self._dimensions > 0 or any(part.powers == 3 for part in self._columns)
        self._peaks = np.full((len(levels), self._starts[-1]), -np.inf)
        """For each level, the heaviest of the rows so far."""
        self._lost = self._peaks.copy()
        """For each level, a bound on what each row can have lost to underflow."""
        self._diverged = np.zeros(self._starts[-1], bool)
        """The columns that have diverged in a moderate row."""
        self._probing = False
        self._outermost: tuple[Amounts, Panels] | None = None

    def tables(self) -> list[Table]:
        while True:
            try:
                return self._tables()
            except Restart:
                self._peaks[:] = self._lost[:] = -np.inf
                self._probing = False

    def _tables(self) -> list[Table]:
        if self._dimensions > 1 and self._levels[0].kind == "line":
            self._try_few_rows()
        totals = self._total(0, Batch.empty())
        if np.any((totals.logs < -_SINGULAR) & (totals.logs > -np.inf)):
            raise Decline("a weight is too small for its log to keep enough digits")
        if np.any(self._lost > totals.logs + _TAIL):
            raise Underflow("a tail is too far out for the distribution function")
        parts = zip(*(np.split(part[0], self._starts[1:-1]) for part in totals), strict=True)
        tables = [columns.table(Amounts(*part)) for columns, part in zip(self._columns, parts, strict=True)]
        unsearched = any(level.unsolved and level.kind == "counts" for level in self._levels)
        if unsearched and any(np.isinf(table.log_weights).any() for table in tables):
            raise Decline("it cannot tell whether an outcome is impossible or was missed")
        wanted = [place for place, part in enumerate(self._columns) if part.target.detail == "quantiles"]
        readings = list(map(self._read, self._scatter())) if wanted else []
        for place in wanted if readings else ():
            quantiles = self._columns[place].quantiles([found[place] for found in readings])
            tables[place] = tables[place]._replace(quantiles=quantiles)
        return tables

    def _try_few_rows(self) -> None:
        """Give up early if one point of each outermost panel takes more than its share of the work."""
        course = Course(self._levels[0], Batch.empty())
        edges = np.unique(course.edges())
        middles = (edges[1:] + edges[:-1])[~np.isnan(edges[1:])] / 2
        work, calls = self._work_left, self._calls
        self._work_left = share = work / 5
        self._total(1, course.at(np.zeros(len(middles), int), middles))
        spent = share - self._work_left - (self._calls - calls) * WORK_PER_CALL
        self._work_left = work
        if spent * _POINTS_PER_FIRST_PANEL > work:
            raise Decline("the integral needs too many points")

    def _total(self, depth: int, batch: Batch) -> Amounts:
        """For each row, its prior times the integral over the levels from `depth` inwards."""
        live = batch.logs > -np.inf
        if depth and self._levels[depth - 1].filters:
            live &= batch.numbers(self._levels[depth - 1].filters).all(axis=0)
        if live.all() and batch.size:
            size = _MOST_ENTRIES // self._starts[-1] + 1
            if dimensions(self._levels[depth:]):
                size = min(size, _MOST_ROWS)
            return joined([self._sum(depth, chunk) for chunk in batch.chunks(size)])
        shape = batch.size, self._starts[-1]
        result = Amounts(np.full(shape, -np.inf), np.zeros(shape))
        if live.any():
            result.logs[live], result.ratios[live] = self._total(depth, batch.take(live))
        return result

    def _spend(self, work: float) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise Decline("the integral needs too many points")

    def _sum(self, depth: int, batch: Batch) -> Amounts:
        self._calls += 1
        self._spend(WORK_PER_CALL + batch.size * work_per_point(self._starts[-1]))
        if depth == len(self._levels):
            return self._innermost(batch)
        kind = self._levels[depth].kind
        self._spend(batch.size * len(self._levels[depth].points) * _WORK_PER_BREAK)
        if kind == "line":
            totals = self._integrate(depth, Course(self._levels[depth], batch))[0]
        elif kind == "counts":
            totals = self._count(depth, batch)[0]
        else:
            return self._apply(depth, batch, self._fixed_rule(depth, batch))
        if not self._probing:
            self._peaks[depth] = np.maximum(self._peaks[depth], totals.logs.max(axis=0))
        return totals

    def _innermost(self, batch: Batch) -> Amounts:
        self._spend(self._integrand.work(batch.size))
        readings = zip(self._columns, self._read(batch), strict=True)
        parts = [columns.at(reading) for columns, reading in readings]
        return Amounts(*map(np.hstack, zip(*parts, strict=True)))

    def _read(self, batch: Batch) -> list[Reading]:
        """Each target's cases, with their whole log weights and counts of densities."""
        logs, densities, readings = self._integrand.reader(batch.numbers(self._integrand.draws))
        if np.any(logs > _SINGULAR):
            raise Decline("a density is infinite at the observed point")
        logs = logs + batch.logs
        return [
            own._replace(log_shares=own.log_shares + logs, extra_densities=own.extra_densities + densities)
            for own in readings
        ]

    def _apply(self, depth: int, batch: Batch, rule: rules.Rule) -> Amounts:
        inner = batch.extended(rule.rows, self._levels[depth].draw, rule.values, rule.logs)
        return self._total(depth + 1, inner).by_owner(rule.rows, batch.size)

    def _fixed_rule(self, depth: int, batch: Batch) -> rules.Rule:
        level = self._levels[depth]
        if level.kind == "values":
            return rules.by_values(level, batch)
        if level.kind == "moments":
            return rules.by_moments(level, batch, self._needs_spread)
        rule, lost = rules.by_pieces(level, batch)
        if len(lost.rows):
            self._lost[depth] = np.maximum(
                self._lost[depth], self._apply(depth, batch, lost).logs.max(axis=0)
            )
        return rule

    def _floor(self, depth: int, totals: Amounts) -> Array:
        return np.asarray(np.maximum(self._peaks[depth], totals.logs.max(axis=0)) + _FLOOR)

    def _count(self, depth: int, batch: Batch) -> tuple[Amounts, rules.Window]:
        """Widen each row's window until doubling it adds nothing."""
        window, rows = rules.Window(self._levels[depth], batch), np.arange(batch.size)
        totals = self._apply(depth, batch, window.all())
        while len(rows):
            added = self._apply(depth, batch, window.widen(rows))
            totals = totals.plus(added)
            matters = added.logs > np.maximum(totals.logs + _TAIL, self._floor(depth, totals))
            rows = np.flatnonzero((matters & np.isfinite(totals.ratios)).any(axis=1))
        return totals, window

    def _integrate(self, depth: int, course: Course) -> tuple[Amounts, Panels]:
        def integrand(rows: Array, t: Array) -> Amounts:
            return self._total(depth + 1, course.at(rows, t))

        diverging, probing = None, self._probing
        if self._unbounded:
            self._probing = True
            diverging = course.divergences(integrand, self._weight_columns)
            self._probing = probing
        if diverging is not None:
            # Where `a` is smaller than any `b` that is tried, even `a / (a + b)` seems to diverge.
            self._diverged |= ~np.isfinite(diverging.ratios[course.batch.moderate()]).all(axis=0)
            diverging.ratios[:, ~self._diverged] = 0
        accuracy = _ROUGH if probing else self._accuracy
        line = Line(integrand, course.chart.limits(), accuracy, partial(self._floor, depth))
        result = line.integrate(course.edges(), course.chart.bounded, diverging)
        if not depth:
            self._outermost = result
        return result

    def _scatter(self) -> list[Batch]:
        """Many weighted points that follow the posterior."""
        batch = Batch.empty()
        self._probing, self._unbounded = True, False
        for depth, level in enumerate(self._levels):
            if level.kind == "line":
                batch = self._scatter_along(depth, Course(level, batch))
            else:
                counted = level.kind == "counts"
                rule = self._count(depth, batch)[1].all() if counted else self._fixed_rule(depth, batch)
                batch = batch.extended(rule.rows, level.draw, rule.values, rule.logs)
            batch = batch.take(batch.numbers(level.filters).all(axis=0))
            if not batch.size:
                break
        return batch.chunks(_MOST_ENTRIES)

    def _scatter_along(self, depth: int, course: Course) -> Batch:
        totals, panels = self._outermost if self._outermost and not depth else self._integrate(depth, course)
        weights = np.unique(self._weight_columns)
        panels, count = panels._replace(logs=panels.logs[:, weights]), _SCATTERED[min(self._dimensions, 3)]
        rows, t, log_widths = spread(panels, totals.logs[:, weights], count)
        batch = course.at(rows, t)
        return batch._replace(logs=batch.logs + log_widths)


class Underflow(Decline):
    """The masses of some pieces are out of range. Integrating the density would find them."""
