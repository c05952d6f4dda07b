"""Each kind of query: the targets that it needs, and its answer from their tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from holtzen.abstraction.subquery import Target
from holtzen.inference import tables
from holtzen.inference.precision import Measure, Scenarios
from holtzen.inference.protocol import QUANTILE_LEVELS, Table
from holtzen.inference.results import Answer, Outcome, Summary
from holtzen.inference.runs import Derived, Scenario, derive
from holtzen.inference.solver import Joint, Posterior
from holtzen.ir.domain import MOST_LISTED, identity
from holtzen.ir.errors import InputError, NoAnswer
from holtzen.ir.graph import Graph
from holtzen.ir.linear import linear_form
from holtzen.ir.node import Node, ancestors, components
from holtzen.ir.program import Query
from holtzen.ir.weights import Array, simplest_fraction

if TYPE_CHECKING:
    from fractions import Fraction

MOST_TABLE_CELLS = 1 << 20
_LONGEST_FRACTION_BITS = 200
_RELATIVE = 10
"""A probability's half-width is at most this many tolerances, times the probability."""
_DEVIATIONS = 5
"""A moment's half-width is at most this many tolerances, times the posterior deviation."""
_SHOWN_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
_BINS = 12


def short(fraction: Fraction | int | None) -> Fraction | None:
    if (
        fraction is None
        or fraction.numerator.bit_length() + fraction.denominator.bit_length() > _LONGEST_FRACTION_BITS
    ):
        return None
    return fraction * simplest_fraction(1.0)


class Question:
    """The base: one number. `preferred` targets are used if none needs sampling, and `fallback` ones otherwise."""

    least, most = -math.inf, math.inf

    def __init__(self, query: Query, tolerance: float) -> None:
        self.query = query
        self.tolerance = tolerance
        self.preferred: list[Target] = []
        self.fallback: list[Target] = []
        self.joints: list[Joint] = []

    def chosen(self, posterior: Posterior) -> list[Target]:
        return (
            self.preferred
            if self.preferred and all(map(posterior.is_solved, self.preferred))
            else self.fallback
        )

    def bind(self, posterior: Posterior) -> None:
        self.joints = [posterior.joint(target) for target in self.chosen(posterior)]

    def numbers(self, *solved: Table) -> Array:
        raise NotImplementedError

    def widest(self, values: Array, *solved: Table) -> Array | float:
        raise NotImplementedError

    def exactly(self, *solved: Table) -> Sequence[Any] | None:
        return None

    def measure(self) -> Measure:
        numbers = derive(self.numbers, *self.joints)

        def tolerance(estimate: Scenario) -> Array | float:
            return self.widest(estimate(numbers)[:, 0], *map(estimate, self.joints))

        return Measure(numbers, tolerance, self.query.span)

    def rows(
        self, numbers: Derived[Array], scenarios: Scenarios
    ) -> list[tuple[float, float, float, Fraction | None]]:
        """Each number with its interval and its fraction."""
        values, halves = scenarios.estimate(numbers)[:, 0].tolist(), scenarios.half_widths(numbers).tolist()
        fractions = self.exactly(*map(scenarios.estimate, self.joints)) or [None] * len(values)
        rows = []
        for value, half, fraction in zip(values, halves, fractions, strict=True):
            value = min(max(value, self.least), self.most) if fraction is None else float(fraction)
            rows.append((value, max(value - half, self.least), min(value + half, self.most), short(fraction)))
        return rows

    def answer(self, numbers: Derived[Array], scenarios: Scenarios) -> Answer:
        return Answer(
            self.query.text, numbers.method, *self.rows(numbers, scenarios)[0], kind=self.query.kind
        )


class Probability(Question):
    """Its one table comes from a Boolean program."""

    least, most = 0.0, 1.0

    def numbers(self, *solved: Table) -> Array:
        return tables.probabilities(solved[0])[1:]

    def widest(self, values: Array, *solved: Table) -> Array | float:
        return np.asarray(self.tolerance * np.minimum(1, _RELATIVE * values))

    def exactly(self, *solved: Table) -> Sequence[Any] | None:
        exact = tables.exact_probabilities(solved[0])
        return None if exact is None else [exact[1]]


class Distribution(Question):
    least, most = 0.0, 1.0

    def __init__(self, query: Query, tolerance: float) -> None:
        super().__init__(query, tolerance)
        self.fallback = [Target(query.nodes)]
        if math.prod(self.fallback[0].shape) > MOST_TABLE_CELLS:
            advice = "Ask about fewer variables at once, or use MAP[...] for the most probable value."
            raise InputError(
                f"this table would pass the limit of {MOST_TABLE_CELLS:,} cells", query.span, advice
            )
        self._fractions: list[Any] | None = None

    def _outcomes(self, table: Table) -> tuple[list[Any], Array, Array]:
        """The distinct values, the cells that have weight, and which value each of those is."""
        cells = np.flatnonzero(table.log_weights[..., 0].ravel() > -np.inf)
        positions = np.unravel_index(cells, table.log_weights.shape[:-1] or (1,))
        columns = [
            [node.domain.values[at] for at in column.tolist()]
            for node, column in zip(self.query.nodes, positions, strict=False)
        ]
        distinct: dict[Any, tuple[int, Any]] = {}
        values = (self.query.assemble(row) for row in (zip(*columns, strict=True) if columns else [()]))
        places = [distinct.setdefault(_hashable(value), (len(distinct), value))[0] for value in values]
        return [value for _, value in distinct.values()], cells, np.array(places, int)

    def numbers(self, *solved: Table) -> Array:
        return tables.probabilities(solved[0]).reshape(-1, solved[0].log_weights.shape[-1])

    def widest(self, values: Array, *solved: Table) -> Array | float:
        return self.tolerance

    def outcomes(self, scenarios: Scenarios) -> list[Outcome]:
        table = scenarios.estimate(self.joints[0])
        values, cells, places = self._outcomes(table)

        def summed(per_cell: Array) -> Array:
            totals = np.zeros((len(values), *per_cell.shape[1:]), per_cell.dtype)
            np.add.at(totals, places, per_cell[cells])
            return totals

        exact = tables.exact_probabilities(table)
        self._fractions = None if exact is None else summed(exact.ravel()).tolist()
        rows = self.rows(derive(lambda solved: summed(self.numbers(solved)), self.joints[0]), scenarios)
        return [
            Outcome(value, *row) for value, row in zip(values, rows, strict=True) if row[2] > 0 or row[3] != 0
        ]

    def exactly(self, *solved: Table) -> Sequence[Any] | None:
        return self._fractions

    def answer(self, numbers: Derived[Array], scenarios: Scenarios) -> Answer:
        return Answer(
            self.query.text,
            numbers.method,
            None,
            None,
            None,
            None,
            self.outcomes(scenarios),
            kind="distribution",
        )


def _hashable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value), *map(_hashable, value)
    if isinstance(value, dict | set):
        return type(value), frozenset(map(_hashable, value.items() if isinstance(value, dict) else value))
    return value if value == value else identity(value)


class Mode(Distribution):
    """The most probable value, from the whole table."""

    def answer(self, numbers: Derived[Array], scenarios: Scenarios) -> Answer:
        best = max(self.outcomes(scenarios), key=lambda outcome: outcome.probability or 0)
        return Answer(self.query.text, numbers.method, *best[1:], most_probable=best.value, kind="map")


class WideMode(Probability):
    """The most probable value, where the table is too large to list."""

    def __init__(self, query: Query, tolerance: float) -> None:
        super().__init__(query, tolerance)
        self.fallback = [Target(query.nodes, None, "best")]

    def answer(self, numbers: Derived[Array], scenarios: Scenarios) -> Answer:
        positions = scenarios.estimate(self.joints[0]).best
        values = [node.domain.values[at] for node, at in zip(self.query.nodes, positions, strict=True)]
        return super().answer(numbers, scenarios)._replace(most_probable=self.query.assemble(values))


def _moments(target: Target, table: Table) -> tuple[Array, Array]:
    if target.cells:
        table = tables.with_listed_moment(table, target.cells[0], False)
    assert table.means is not None and table.variances is not None
    return table.means, table.variances


def _target_for(node: Node, detail: Any) -> Target:
    return Target((node,)) if node.domain.listed else Target((), node, detail)


class Moment(Question):
    """A mean is the sum of its terms' means. So is a variance, where the terms are independent."""

    def __init__(self, query: Query, tolerance: float, has_evidence: bool) -> None:
        super().__init__(query, tolerance)
        (node,), self.order = query.nodes, 1 if query.kind == "mean" else 2
        self.fallback = [_target_for(node, query.kind)]
        self.constant, self.terms = linear_form(node)
        if self.order == 1:
            self._split_wide_terms()
        else:
            partition = components(ancestors(self.terms))
            if has_evidence or len(set(map(partition.find, self.terms))) < len(self.terms):
                self.constant, self.terms = 0, {node: 1}
        self.preferred = [_target_for(term, query.kind) for term in self.terms]

    def _split_wide_terms(self) -> None:
        graph = Graph()
        for term in [term for term in self.terms if term.domain.size > MOST_LISTED and term.domain.integral]:
            coefficient, excess = self.terms.pop(term), graph.apply("sub", term, term.domain.low)
            self.constant += coefficient * term.domain.low
            for bit in range((term.domain.size - 1).bit_length()):
                digit = graph.apply("bitand", graph.apply("rshift", excess, bit), 1)
                self.terms[digit] = self.terms.get(digit, 0) + coefficient * (1 << bit)

    def bind(self, posterior: Posterior) -> None:
        super().bind(posterior)
        if self.chosen(posterior) is self.fallback:
            self.constant, self.terms, self.preferred = 0, {self.query.nodes[0]: 1}, self.fallback

    def numbers(self, *solved: Table) -> Array:
        parts = zip(self.terms.values(), map(_moments, self.preferred, solved), strict=True)
        with np.errstate(invalid="ignore"):
            total = sum(float(scale) ** self.order * moments[self.order - 1] for scale, moments in parts)
        return np.asarray(total + float(self.constant) * (self.order == 1))[None]

    def widest(self, values: Array, *solved: Table) -> Array | float:
        variance = float(_moments(self.preferred[0], solved[0])[1][0])
        if not math.isfinite(variance) and math.isfinite(values[0]):
            advice = "Ask for its distribution, whose quantiles exist, or for the probability of a threshold."
            raise NoAnswer(
                "this value's tails are too heavy for a sampled mean to have an error bar",
                self.query.span,
                advice,
            )
        return _DEVIATIONS * self.tolerance * max(variance ** (self.order / 2), 1e-12 * abs(values[0]))

    def exactly(self, *solved: Table) -> Sequence[Any] | None:
        total = _rational(self.constant) * (self.order == 1)
        for (term, scale), table in zip(self.terms.items(), solved, strict=True):
            exact = tables.exact_probabilities(table)
            if (
                exact is None
                or not term.domain.listed
                or term.domain.size > 4096
                or not math.isfinite(term.domain.high - term.domain.low)
            ):
                return None
            pairs = list(zip(exact.tolist(), map(_rational, term.domain.values), strict=True))
            mean = sum(probability * value for probability, value in pairs)
            moment = (
                mean
                if self.order == 1
                else sum(probability * (value - mean) ** 2 for probability, value in pairs)
            )
            total += _rational(scale) ** self.order * moment
        return [total]

    def answer(self, numbers: Derived[Array], scenarios: Scenarios) -> Answer:
        answer = super().answer(numbers, scenarios)
        if answer.value != answer.value:
            advice = "Its tails are too heavy. Ask for its distribution, whose quantiles exist."
            raise NoAnswer(f"this {self.query.kind} does not exist", self.query.span, advice)
        return answer


def _rational(value: Any) -> Any:
    return simplest_fraction(value) if isinstance(value, float) and math.isfinite(value) else value


class Spread(Question):
    """The distribution of a number with too many values to list."""

    def __init__(self, query: Query, tolerance: float) -> None:
        super().__init__(query, tolerance)
        self.fallback = [Target((), query.nodes[0], "quantiles")]

    def numbers(self, *solved: Table) -> Array:
        means, variances = _moments(self.fallback[0], solved[0])
        return np.where(np.isfinite(variances) | (not self.joints[0].sampled), means, np.nan)[None]

    def widest(self, values: Array, *solved: Table) -> Array | float:
        return (
            _DEVIATIONS
            * self.tolerance
            * max(math.sqrt(_moments(self.fallback[0], solved[0])[1][0]), 1e-12 * abs(values[0]))
        )

    def answer(self, numbers: Derived[Array], scenarios: Scenarios) -> Answer:
        table = scenarios.estimate(self.joints[0])
        assert table.quantiles is not None
        points, variance = table.quantiles, float(_moments(self.fallback[0], table)[1][0])
        row: Any = self.rows(numbers, scenarios)[0]
        if math.isnan(row[0]):
            row = (None,) * 4
        edges = np.linspace(points[0], points[-1], _BINS + 1 if points[0] < points[-1] else 2)
        below = np.interp(edges, points, QUANTILE_LEVELS)
        below[0], below[-1] = 0, 1
        quantiles = {
            f"{level:.1%}".replace(".0%", "%"): float(np.interp(level, QUANTILE_LEVELS, points))
            for level in _SHOWN_LEVELS
        }
        deviation = None if math.isnan(variance) else math.sqrt(variance)
        summary = Summary(row[0], deviation, quantiles, edges.tolist(), np.diff(below).tolist())
        return Answer(self.query.text, numbers.method, *row, summary=summary, kind="distribution")


class LogEvidence(Question):
    def bind(self, posterior: Posterior) -> None:
        self.joints = posterior.evidence(True)

    def numbers(self, *solved: Table) -> Array:
        total = tables.product(tables.CERTAIN, *solved)
        if total.fractions is not None and 2 * total.fractions.item() > 1:
            return np.array([[math.log1p(total.fractions.item() - 1)]])
        return np.asarray(total.log_weights + total.log_scale)[None]

    def widest(self, values: Array, *solved: Table) -> Array | float:
        return _DEVIATIONS * self.tolerance


def question_for(query: Query, tolerance: float, has_evidence: bool) -> Question:
    if query.kind in ("mean", "variance"):
        return Moment(query, tolerance, has_evidence)
    if query.kind == "map":
        return (WideMode if math.prod(node.domain.size for node in query.nodes) > 4096 else Mode)(
            query, tolerance
        )
    if query.kind == "distribution":
        return (Spread if len(query.nodes) == 1 and not query.nodes[0].domain.listed else Distribution)(
            query, tolerance
        )
    return (Probability if query.kind == "probability" else LogEvidence)(query, tolerance)
