"""Reconstructions of PPCHECK's 16 benchmarks, each as a program and as a table that can only be sampled."""

import bisect
import math
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

EPS, ETA, DELTA = 0.3, 0.85, 0.2

# The base-10 logarithms of the samples that PPCHECK's authors report.
PUBLISHED = {
    "discrete_normal_close": {4: 7.046, 6: 7.655, 8: 8.349, 10: 7.676},
    "discrete_normal_far": {4: 5.802, 6: 5.755, 8: 5.963, 10: 5.794},
    "uniform_eps_close": {12: 7.573, 14: 7.583, 16: 7.577, 18: 7.585},
    "uniform_eta_far": {12: 6.200, 14: 6.172, 16: 6.184, 18: 6.114},
}


class Side:
    def __init__(self, program: str, weights: np.ndarray) -> None:
        self.program = f"{program}\n"
        self.masses = weights / weights.sum()
        self.cumulative = np.cumsum(self.masses)[:-1].tolist()


class Sampled:
    """Hides everything about a side but its draws."""

    def __init__(self, side: Side, seed: str) -> None:
        self._side, self._random = side, random.Random(seed).random

    def sample(self) -> int:
        return bisect.bisect(self._side.cumulative, self._random())

    def sample_pair(self, x: int, y: int) -> int:
        masses = self._side.masses
        return x if self._random() * (masses[x] + masses[y]) < masses[x] else y


class Case(NamedTuple):
    name: str
    published: float
    p: Side
    q: Side

    @property
    def guaranteed(self) -> str | None:
        if np.abs(self.p.masses / self.q.masses - 1).max() <= EPS + 1e-9:
            return "ACCEPT"
        return "REJECT" if np.abs(self.p.masses - self.q.masses).sum() >= ETA - 1e-9 else None


def _normal(n: int, is_far: bool) -> tuple[Side, Side]:
    mean, deviation = n / 2 + is_far * 0.75 * math.sqrt(n), math.sqrt(n) / 2
    rounded = np.diff(stats.norm.cdf(np.arange(n + 2) - 0.5, mean, deviation))
    return (
        Side(f"x = round(normal({mean}, {deviation}))\nobserve(0 <= x <= {n})", rounded),
        Side(f"x = binomial({n}, 0.5)", stats.binom.pmf(np.arange(n + 1), n, 0.5)),
    )


def _uniform(bits: int, is_far: bool) -> tuple[Side, Side]:
    """The two-level distributions that are hardest for the test."""
    size = 1 << bits
    cut = round(size * (1 - ETA / 2) / 2) if is_far else size // 2
    mass = cut / size + (ETA if is_far else EPS) / 2
    levels = np.repeat([mass / cut, (1 - mass) / (size - cut)], [cut, size - cut])
    return (
        Side(f"x = unif(0, {cut - 1}) if flip({mass}) else unif({cut}, {size - 1})", levels),
        Side(f"x = unif(0, {size - 1})", np.ones(size)),
    )


def cases() -> Iterator[Case]:
    for family, sizes in PUBLISHED.items():
        make = _normal if "normal" in family else _uniform
        for size, log_samples in sizes.items():
            yield Case(f"{family} {size}", 10**log_samples, *make(size, family.endswith("far")))
