"""A query as the targets that it needs, and as numbers read off their tables."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from holtzen.abstraction.subquery import Target
from holtzen.inference import tables
from holtzen.inference.precision import Measure, Scenarios
from holtzen.inference.protocol import Table
from holtzen.inference.results import Answer
from holtzen.inference.runs import Derived, Scenario, derive
from holtzen.inference.solver import Joint, Posterior
from holtzen.ir.errors import Span
from holtzen.ir.program import Query
from holtzen.ir.weights import Array, simplest_fraction

if TYPE_CHECKING:
    from fractions import Fraction

_LONGEST_FRACTION_BITS = 200
_RELATIVE = 10
"""A probability's half-width is at most this many tolerances, times the probability."""
DEVIATIONS = 5
"""A moment's half-width is at most this many tolerances, times the posterior deviation."""
CUT_OFF, NEGLIGIBLE_IF_SAMPLED = "cut off", 1e-4
"""The text of the query for the runs that a cut loses. To know that their chance is below this is enough."""


def short(fraction: Fraction | int | None) -> Fraction | None:
    if (
        fraction is None
        or fraction.numerator.bit_length() + fraction.denominator.bit_length() > _LONGEST_FRACTION_BITS
    ):
        return None
    return simplest_fraction(1.0) * fraction if isinstance(fraction, int) else fraction


class Question(ABC):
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

    @abstractmethod
    def numbers(self, *solved: Table) -> Array:
        """One row for each number of the answer, and one column for each scenario."""

    @abstractmethod
    def widest(self, values: Array, *solved: Table) -> Array | float:
        """The half-width that sampling must reach for each number."""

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

    @classmethod
    def of(cls, joint: Joint, span: Span, tolerance: float) -> Probability:
        """The chance of a θ."""
        question = cls(Query("", "probability", (), span), tolerance)
        question.joints = [joint]
        return question

    def widest(self, values: Array, *solved: Table) -> Array | float:
        enough = NEGLIGIBLE_IF_SAMPLED / 2 if self.query.text == CUT_OFF else 0
        return np.asarray(np.maximum(self.tolerance * np.minimum(1, _RELATIVE * values), enough))

    def exactly(self, *solved: Table) -> Sequence[Any] | None:
        exact = tables.exact_probabilities(solved[0])
        return None if exact is None else [exact[1]]


class LogEvidence(Question):
    def bind(self, posterior: Posterior) -> None:
        self.joints = posterior.evidence(True)

    def numbers(self, *solved: Table) -> Array:
        total = tables.product(tables.CERTAIN, *solved)
        if total.fractions is not None and 2 * total.fractions.item() > 1:
            return np.array([[math.log1p(total.fractions.item() - 1)]])
        return np.asarray(total.log_weights + total.log_scale)[None]

    def widest(self, values: Array, *solved: Table) -> Array | float:
        return DEVIATIONS * self.tolerance
