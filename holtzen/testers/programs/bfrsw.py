"""The closeness test of Batu, Fortnow, Rubinfeld, Smith and White, which needs only plain samples.

A round compares the heavy outcomes directly, and the light ones by their collisions. It errs at most a quarter
of the time, on equal and on far distributions. It is not tolerant: it may reject close ones.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from holtzen.ir.errors import InputError
from holtzen.testers.programs.ppcheck import compared
from holtzen.testers.programs.subjects import Subject, key_of
from holtzen.testers.report import Report
from holtzen.testers.stopping import Exhausted, Meter, StoppingRule, Tolerances

_AT_ONCE = 1 << 16
_LARGEST_DOMAIN = 1 << 60


class _Rounds:
    def __init__(
        self,
        subjects: tuple[Subject, Subject],
        size: int,
        eta: float,
        meter: Meter,
        generator: np.random.Generator,
    ):
        self.subjects, self.size, self.eta, self.meter, self.generator = subjects, size, eta, meter, generator
        self.reason = ""
        """Why the latest round that failed did."""

    def scores(self) -> Iterator[float]:
        if self.size > _LARGEST_DOMAIN:
            raise Exhausted
        least = min((self.eta / self.size) ** (2 / 3), 1)
        gap = (2 * self.eta / 3) ** 2 / self.size
        # No light outcome has more mass, once every one with twice the least has been found.
        mass = min(2 * least + 1 / self.size, 1)
        # By Cantelli's inequality, these draws leave the collision count a chance of 1/9 to mislead.
        draws = max(512 * mass, 23 * math.sqrt(mass)) / gap
        while True:
            self.meter.require(2 * draws)
            heavy = self._heavy(least)
            yield float(self._heavy_differ(heavy) or self._light_differ(heavy, draws, gap))

    def _counts(self, subject: Subject, count: int) -> Counter[Hashable]:
        self.meter.spend(count)
        counts: Counter[Hashable] = Counter()
        for start in range(0, count, _AT_ONCE):
            counts.update(map(key_of, subject.draws(min(_AT_ONCE, count - start))))
        if len(counts) > self.size:
            raise InputError(f"{subject.name} has more outcomes than the domain size, {self.size:,}")
        return counts

    def _heavy(self, least: float) -> set[Hashable]:
        """By Chernoff's bound, it misses an outcome with twice the least mass one time in 20 at most."""
        count = math.ceil(4 * math.log(20 / least) / least)
        tables = [self._counts(subject, count) for subject in self.subjects]
        return {key for table in tables for key, seen in table.items() if seen >= least * count}

    def _heavy_differ(self, heavy: set[Hashable]) -> bool:
        """The estimate's bias is under eta/12, and by McDiarmid's inequality so is its noise, 19 times in 20."""
        if not heavy:
            return False
        count = math.ceil(max(2 * len(heavy), 12) / (self.eta / 12) ** 2)
        first, second = (self._counts(subject, count) for subject in self.subjects)
        distance = sum(abs(first[key] - second[key]) for key in heavy) / count
        if distance > self.eta / 6:
            self.reason = f"the {len(heavy):,} heavy outcomes differ by {distance:.3g} in all"
        return distance > self.eta / 6

    def _light_differ(self, heavy: set[Hashable], draws: float, gap: float) -> bool:
        """With Poisson counts, (X - Y)^2 - X - Y is unbiased for the squared difference."""
        first, second = (self._spread(subject, heavy, draws) for subject in self.subjects)
        excess = sum((first[key] - second[key]) ** 2 for key in first.keys() | second.keys())
        estimate = (excess - first.total() - second.total()) / draws**2
        if estimate > gap / 2:
            self.reason = (
                f"the light outcomes' squared distance is {estimate:.3g}; if equal, under {gap / 2:.3g}"
            )
        return estimate > gap / 2

    def _spread(self, subject: Subject, heavy: set[Hashable], draws: float) -> Counter[Any]:
        """Draws of heavy outcomes are spread evenly over new ones."""
        counts = self._counts(subject, int(self.generator.poisson(draws)))
        moved = sum(counts.pop(key, 0) for key in heavy)
        counts.update((Ellipsis, place) for place in self.generator.integers(self.size, size=moved).tolist())
        return counts


def bfrsw(
    p: Subject, q: Subject, size: int, tolerances: Tolerances, meter: Meter, generator: np.random.Generator
) -> Report:
    tolerances.require_eta_above(tolerances.eps, "bfrsw")
    rounds = _Rounds((p, q), size, tolerances.eta, meter, generator)
    rule = StoppingRule(1 / 4, 3 / 4, tolerances.delta, tolerances.delta)
    verdict = rule.decide(rounds.scores())
    reasons = [f"{rule.scored:.0f} of {rule.rounds} rounds found a difference, on up to {size:,} outcomes"]
    if verdict == "REJECT":
        reasons += rounds.reason, "this test is not tolerant, so they may still be close"
    return compared(
        verdict,
        "bfrsw",
        p,
        q,
        reasons,
        tolerances,
        meter,
        {"rounds": rule.rounds, "failed": int(rule.scored)},
    )
