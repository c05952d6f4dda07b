"""Error bars, and sampling until they are narrow enough."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from holtzen.inference.runs import Derived, Run, Scenario
from holtzen.inference.workers import Workers
from holtzen.ir.errors import NoAnswer, Span
from holtzen.ir.weights import Array

NUMERIC_ERROR = 1e-6
_ROUNDING = 1e-9
_MOST_ROUNDS = 10
_MOST_GROWTH = 64
_MARGIN = 1.3


class Measure(NamedTuple):
    numbers: Derived[Array]
    """One row for each number, one column for each scenario."""
    tolerance: Callable[[Scenario], Array | float]
    """The widest half-interval that is good enough for each number."""
    span: Span


class Scenarios:
    """The estimates as they stand, and their variations."""

    def __init__(self) -> None:
        self.estimate = Scenario()
        self._varied: dict[Run, Scenario] = {}

    def _errors(self, numbers: Derived[Array], run: Run) -> tuple[Array, Array]:
        """The half-width from the run's batches, by the jackknife, and the shift that its unseen cells could make."""
        scenario = self._varied.setdefault(run, Scenario(run, self.estimate))
        count = len(run.solution)
        columns = np.broadcast_to(scenario(numbers), (len(self.estimate(numbers)), count + 1))
        with np.errstate(invalid="ignore", over="ignore"):
            deviations = columns - self.estimate(numbers)
            largest = np.maximum(np.abs(deviations[:, :-1]).max(axis=1, keepdims=True), 1e-300)
            spread = largest[:, 0] * np.std(deviations[:, :-1] / largest, axis=1) * math.sqrt(count - 1)
        # Student's 97.5% point, to within 0.5% from 10 batches up.
        student = 1.96 + 2.4 / (count - 1) + 3 / (count - 1) ** 2
        finite = np.isfinite(self.estimate(numbers)[:, 0])
        return tuple(
            np.where(finite, np.nan_to_num(e, nan=np.inf), 0)
            for e in (student * spread, np.abs(deviations[:, -1]))
        )

    def errors(self, numbers: Derived[Array]) -> dict[Run, tuple[Array, Array]]:
        return {run: self._errors(numbers, run) for run in numbers.sampled}

    def half_widths(self, numbers: Derived[Array]) -> Array:
        values = self.estimate(numbers)[:, 0]
        if (method := numbers.method) == "numeric":
            return np.asarray(np.nan_to_num(np.abs(values), posinf=0) * NUMERIC_ERROR)
        if method != "sampled":
            return np.zeros(len(values))
        # Where every draw was summed out, the batches agree, and only rounding is left.
        rounding = np.nan_to_num(np.abs(values), posinf=0) * _ROUNDING
        return np.asarray(np.maximum(_combined(list(self.errors(numbers).values())), rounding))


def _combined(errors: Sequence[tuple[Array, Array]]) -> Array:
    """Runs are independent, so their errors add in quadrature."""
    spread: Array = np.hypot.reduce([own for own, _ in errors])
    shift: Array = np.sum([own for _, own in errors], axis=0)
    total: Array = spread + shift
    return total


def refine(measures: Sequence[Measure], workers: Workers) -> Scenarios:
    """Sample until every measure is within its tolerance, spending on the runs that contribute most error."""
    for remaining in range(_MOST_ROUNDS, -1, -1):
        scenarios = Scenarios()
        growths: dict[Run, tuple[float, bool]] = {}
        for measure in (measure for measure in measures if measure.numbers.sampled):
            for run, (growth, rare) in _shortfall(measure, scenarios).items():
                if not remaining:
                    advice = "The event may be too rare, or the tails too heavy. Try a larger --tolerance."
                    raise NoAnswer(
                        "sampling did not reach the promised precision for this query", measure.span, advice
                    )
                before = growths.get(run, (1, False))
                growths[run] = max(growth, before[0]), rare or before[1]
        if not growths:
            break
        workers.map(lambda request: request[0].refine(*request[1]), list(growths.items()))
    return scenarios


def _shortfall(measure: Measure, scenarios: Scenarios) -> dict[Run, tuple[float, bool]]:
    errors = scenarios.errors(measure.numbers)
    widths = _combined(list(errors.values()))
    tolerances = np.broadcast_to(measure.tolerance(scenarios.estimate), widths.shape)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        excess = np.where(widths > tolerances, widths / tolerances, 0)
    worst = int(excess.argmax())
    if not excess[worst]:
        return {}
    shares = {run: spread[worst] + shift[worst] for run, (spread, shift) in errors.items()}
    needed = min(float(excess[worst]), 1e6) ** 2 * _MARGIN
    requests = {}
    for run, (spread, shift) in errors.items():
        if shares[run] >= max(shares.values()) / (2 * math.sqrt(len(errors))):
            rare = (
                bool(shift[worst] > spread[worst]) or needed > 4 * _MOST_GROWTH and tolerances[worst] < 1e-4
            )
            requests[run] = (2.0 if rare else min(max(needed, 1.5), _MOST_GROWTH), bool(rare))
    return requests
