"""Means, variances, and the summary of a number with too many values to list."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from holtzen.abstraction.subquery import Target
from holtzen.inference import tables
from holtzen.inference.precision import Scenarios
from holtzen.inference.protocol import QUANTILE_LEVELS, Table
from holtzen.inference.questions.base import DEVIATIONS, Question
from holtzen.inference.results import Answer, Summary
from holtzen.inference.runs import Derived
from holtzen.inference.solver import Posterior
from holtzen.ir.domain import MOST_LISTED
from holtzen.ir.errors import NoAnswer
from holtzen.ir.graph import Graph
from holtzen.ir.linear import linear_form
from holtzen.ir.node import Node, ancestors, components
from holtzen.ir.program import Query
from holtzen.ir.weights import Array, simplest_fraction

_SHOWN_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
_BINS = 12


def _moments(target: Target, table: Table) -> tuple[Array, Array]:
    if target.cells:
        table = tables.with_listed_moment(table, target.cells[0], False)
    assert table.means is not None and table.variances is not None
    return table.means, table.variances


def _target_for(node: Node, detail: Any) -> Target:
    return Target((node,)) if node.domain.listed else Target((), node, detail)


class Moment(Question):
    """A mean is the sum of its terms' means. So is a variance, where the terms are independent."""

    def __init__(self, query: Query, tolerance: float, evidence: Sequence[Node]) -> None:
        super().__init__(query, tolerance)
        self._evidence = evidence
        (node,), self.order = query.nodes, 1 if query.kind == "mean" else 2
        self.fallback = [_target_for(node, query.kind)]
        # A sum that the evidence reads, such as the state of a filter, is no easier term by term.
        seen = () if node.domain.size else {own for own in ancestors(evidence) if not own.domain.size}
        self.constant, self.terms = linear_form(node, seen)
        if self.order == 1:
            self._split_wide_terms()
        else:
            partition = components(ancestors(self.terms))
            if evidence or len(set(map(partition.find, self.terms))) < len(self.terms):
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
        parts = zip(self.terms.values(), map(_moments, self.preferred, solved, strict=False), strict=True)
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
        return DEVIATIONS * self.tolerance * float(max(variance ** (self.order / 2), 1e-12 * abs(values[0])))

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
        answer, (node,) = super().answer(numbers, scenarios), self.query.nodes
        advice = "Its tails are too heavy. Ask for its distribution, whose quantiles exist."
        if answer.method == "numeric" and not node.domain.size:
            from holtzen.inference.tails import infinite_order

            # An integral can look finished in a deep valley, or endless where only its floats overflow.
            least, is_finite = infinite_order(node, self._evidence), math.isfinite(answer.value or 0)
            if is_finite and least == 0:
                value = math.inf if self.order == 1 and node.domain.low > -math.inf else math.nan
                answer = answer._replace(value=value, low=value, high=value)
            elif (least <= self.order) if is_finite else (self.order < least < math.inf):
                cause = f"floats cannot tell whether this {self.query.kind} is finite"
                raise NoAnswer(cause, self.query.span, advice)
        if answer.value != answer.value:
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
            DEVIATIONS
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
        below[0] = QUANTILE_LEVELS[0]
        quantiles = {
            f"{level:.1%}".replace(".0%", "%"): float(np.interp(level, QUANTILE_LEVELS, points))
            for level in _SHOWN_LEVELS
        }
        deviation = None if math.isnan(variance) else math.sqrt(variance)
        summary = Summary(row[0], deviation, quantiles, edges.tolist(), np.diff(below).tolist())
        return Answer(self.query.text, numbers.method, *row)._replace(summary=summary, kind="distribution")
