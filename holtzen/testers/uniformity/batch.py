"""The sequential batch test: each round scores how lopsided the sampler is between two solutions.

A pair comes from the sampler P and the reference Q, and u compares their odds on it. A score's mean h(u) is
convex and even. Close samplers have |u| <= eps. With d = eta/2 and m = (1 + d^2)/2, Jensen's inequality over
the sides of {P > Q} gives far ones E h(u) >= m h(d/m) + (1 - m) h(0).
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from holtzen.ir.weights import Array
from holtzen.testers.stopping import StoppingRule, Tolerances
from holtzen.testers.uniformity.kernel import Kernel
from holtzen.testers.uniformity.trial import Finding, Trial

_SIZES = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 2048, 4096)
_THRESHOLDS = np.arange(24) / 24
_LEAST_MEAN = 1e-6


class Design(NamedTuple):
    size: int
    """The draws from each kernel."""
    threshold: float
    tie: float
    close: float
    far: float
    """The mean scores: of a correct sampler, at most of a close one, and at least of a far one."""


def score(count: Any, size: int, threshold: float) -> Any:
    return np.maximum(0, np.abs(2 * count / size - 1) - threshold) / (1 - threshold)


def _binomial(size: int, u: float) -> Array:
    counts = np.arange(size + 1)
    log_ways = np.cumsum([0, *np.log((size - counts[:-1]) / counts[1:])])
    logs = log_ways + counts * math.log((1 + u) / 2) + (size - counts) * math.log(max(1 - u, 1e-300) / 2)
    return np.asarray(np.exp(logs))


def _designs(eps: float, eta: float) -> Iterator[Design]:
    """Those that tell close from far."""
    mass = (1 + eta**2 / 4) / 2
    for size in _SIZES:
        laws = np.array([_binomial(size, u) for u in (0, eps, eta / 2 / mass)])
        for threshold in _THRESHOLDS.tolist():
            tie, close, extreme = (laws @ score(np.arange(size + 1), size, threshold)).tolist()
            close, far = max(close, _LEAST_MEAN), mass * extreme + (1 - mass) * tie
            if close + _LEAST_MEAN < far < 1:
                yield Design(size, threshold, tie, close, far)


def _cost(design: Design) -> float:
    """The product of the samples for a unit of evidence, on a correct, a barely far, and a stuck sampler."""
    rule = StoppingRule(design.close, design.far, 0.5, 0.5)
    return math.prod((design.size + 1) / abs(rule.step(mean)) for mean in (design.tie, design.far, 1))


@lru_cache
def design_for(tolerances: Tolerances) -> Design:
    eps, eta = tolerances.eps, tolerances.eta
    if designs := list(_designs(eps, eta)):
        return min(designs, key=_cost)
    # A gap opens where d/m passes eps, but just above that it shows in no batch of a practical size.
    start = math.floor(100 * max(eta, 2 * eps / (1 + math.sqrt(1 - eps**2)))) + 1
    enough = next((own / 100 for own in range(start, 200) if any(_designs(eps, own / 100))), 2)
    raise tolerances.too_near(enough, "the batch test")


def batch_test(trial: Trial, tolerances: Tolerances, false_rejection: float) -> Finding:
    design = design_for(tolerances)
    worst: tuple[float, str, dict[str, Any]] = (-1, "", {})

    def scores() -> Iterator[float]:
        nonlocal worst
        for x, y in trial.pairs():
            if not (kernel := trial.kernel(x, y)):
                yield design.tie
                continue
            if trial.formula.weights:
                sides, wins = _duels(trial, kernel, design.size)
            else:
                sides = wins = trial.conditioned(kernel, design.size)
            if (own := float(score(wins.sum(), design.size, design.threshold))) > worst[0]:
                worst = own, *trial.lopsided(x, y, kernel, sides)
            yield own

    rule = StoppingRule(design.close, design.far, false_rejection, tolerances.delta)
    verdict = rule.decide(scores())
    mean = rule.scored / max(rule.rounds, 1)
    reasons = [
        f"{rule.rounds} pairs had a mean imbalance of {mean:.2f}; if close, at most {design.close:.2f}"
    ]
    evidence = {"pairs": rule.rounds, "score": mean, "close": design.close, "far": design.far}
    if verdict == "REJECT":
        return Finding(verdict, [*reasons, worst[1]], evidence | worst[2])
    return Finding(verdict, reasons, evidence)


def _duels(trial: Trial, kernel: Kernel, size: int) -> tuple[Array, Array]:
    """The sampler's draws, and those that differ from a correct draw, which are x with chance (1 + u)/2."""
    sides, wins = np.zeros((2, 0), bool)
    while len(wins) < size:
        own = trial.conditioned(
            kernel, math.ceil((size - len(wins) + 4) / (2 * kernel.share * (1 - kernel.share)))
        )
        sides = np.append(sides, own)
        wins = np.append(wins, own[own != (trial.generator.random(len(own)) < kernel.share)])
    return sides, wins[:size]
