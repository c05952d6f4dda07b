"""What a test promises, and the one rule by which every test stops."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np

from holtzen.ir.errors import InputError
from holtzen.system.progress import Activity

Verdict = Literal["ACCEPT", "REJECT", "UNDECIDED"]


@dataclass(frozen=True)
class Tolerances:
    """P is close to Q if every P(x)/Q(x) is within `eps` of 1, and far if the sum of |P(x) - Q(x)| is at least `eta`.

    A test accepts if they are close and rejects if they are far, and errs with probability at most `delta`.
    """

    eps: float
    eta: float
    delta: float

    def __post_init__(self) -> None:
        if not (isinstance(self.eps, Real) and 0 <= self.eps < 1):
            raise InputError(f"eps must be at least 0 and below 1, not {self.eps!r}")
        if not (isinstance(self.eta, Real) and 0 < self.eta < 2):
            raise InputError(f"eta must lie between 0 and 2, not {self.eta!r}")
        if not (isinstance(self.delta, Real) and 0 < self.delta < 0.5):
            raise InputError(f"delta must lie between 0 and 0.5, not {self.delta!r}")

    def require_eta_above(self, least: float, test: str) -> None:
        if self.eta <= least:
            raise self.too_near(least, test)

    def too_near(self, least: float, test: str) -> InputError:
        cause = f"eta = {self.eta:g} is too near eps = {self.eps:g}: {test} needs eta above {least:.4g}"
        return InputError(cause, advice="Raise --eta, or lower --eps.")


class StoppingRule:
    """For scores in [0, 1] whose mean is at most `close` on close inputs and at least `far` on far ones.

    By convexity in the score, exp(total) is a supermartingale on close inputs, and exp(-total) on far ones.
    Ville's inequality then bounds the chance that either ever reaches its threshold.
    """

    def __init__(self, close: float, far: float, false_rejection: float, false_acceptance: float) -> None:
        self.close, self.far = close, far
        self._thresholds = math.log(false_acceptance), -math.log(false_rejection)
        self._total = 0.0
        self.rounds = 0
        self.scored = 0.0

    def step(self, score: float) -> float:
        return score * math.log(self.far / self.close) + (1 - score) * math.log(
            (1 - self.far) / (1 - self.close)
        )

    def decide(self, scores: Iterable[float]) -> Verdict:
        with suppress(Exhausted), Activity("testing", 100) as activity:
            for score in scores:
                self.rounds, self.scored = self.rounds + 1, self.scored + score
                self._total += self.step(score)
                activity.done = 100 * max(self._total / threshold for threshold in self._thresholds)
                if activity.done >= 100:
                    return "REJECT" if self._total > 0 else "ACCEPT"
        return "UNDECIDED"


class Exhausted(Exception):
    pass


class Meter:
    """Counts samples against a budget."""

    def __init__(self, most: int) -> None:
        if not (isinstance(most, int | float | np.integer) and most >= 1):
            raise InputError(f"the budget of samples must be at least 1, not {most!r}")
        self.most: int = most
        self.used = 0

    def require(self, count: float) -> None:
        if self.used + count > self.most:
            raise Exhausted

    def spend(self, count: int) -> None:
        """Called before the samples are drawn."""
        self.require(count)
        self.used += count


def generator_for(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % (1 << 64))
