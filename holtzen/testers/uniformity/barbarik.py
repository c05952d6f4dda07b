"""The published loops, with fixed numbers of samples: Barbarik's, and Barbarik2's for weighted formulas."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from holtzen.testers.stopping import Exhausted, Tolerances
from holtzen.testers.uniformity.trial import Finding, Trial

Check = Callable[[float], tuple[int, float, float]]
"""From the share of x that is right: how many samples to draw, and the least and greatest share that pass."""

_E_RATIO = math.e / (math.e - 1)


def require_gap(tolerances: Tolerances, weighted: bool) -> None:
    if weighted:
        tolerances.require_eta_above(6 * tolerances.eps, "the published test for weights")
    tolerances.require_eta_above(tolerances.eps, "the published test")


def uniform_stages(eps: float, eta: float, delta: float) -> Iterator[tuple[int, int, float]]:
    """The pairs, the samples for each, and how far their share may stray from a half."""
    levels, confidence = math.log2(2 / (eta - eps)), math.log(1 / delta)
    for level in range(max(math.ceil(math.log2(2 / (eta + eps))), 0) + 1, 0, -1):
        pairs = 2**level * (eta + eps) / (eta - eps) ** 2 * levels * 4 * _E_RATIO * confidence
        half = 2 ** (level - 1)
        beta = (half + 1) * (eta + eps) / (4 + (eta + eps) * (half - 1))
        # The published code has delta - eps here, where the proof suggests eta - eps.
        log = math.log(16 * _E_RATIO * levels * confidence / ((delta - eps) or (eta - eps)) ** 2)
        yield (
            math.ceil(pairs),
            math.ceil(math.ceil(16 / (9 * (beta - eps) ** 2)) * max(log, 1)),
            (beta + eps) / 4,
        )


def _stages(weighted: bool, eps: float, eta: float, delta: float) -> Iterator[tuple[int, Check]]:
    if not weighted:
        for pairs, draws, slack in uniform_stages(eps, eta, delta):
            limits = draws, 0.5 - slack, 0.5 + slack
            yield pairs, lambda _, limits=limits: limits  # type: ignore[misc]
        return
    pairs = math.ceil(math.log(1 / delta) / math.log(10 / (10 - eta * (eta - 6 * eps))))

    def check(share: float) -> tuple[int, float, float]:
        factors = (1 + eps) / (1 - eps), 1 + (eta + 6 * eps) / 4
        low, high = (share * factor / (share * factor + 1 - share) for factor in factors)
        return math.ceil(8 * math.log(pairs / delta) * high / (high - low) ** 2), 0, (high + low) / 2

    yield pairs, check


def barbarik_test(trial: Trial, tolerances: Tolerances, false_rejection: float) -> Finding:
    pairs, done = trial.pairs(), 0
    try:
        for count, check in _stages(
            bool(trial.formula.weights), tolerances.eps, tolerances.eta, false_rejection
        ):
            for x, y in islice(pairs, count):
                done += 1
                if kernel := trial.kernel(x, y):
                    draws, least, most = check(kernel.share)
                    sides = trial.conditioned(kernel, draws)
                    if not least <= sides.mean() <= most:
                        words, evidence = trial.lopsided(x, y, kernel, sides)
                        return Finding("REJECT", [words], {"pairs": done, **evidence})
    except Exhausted:
        return Finding("UNDECIDED", [f"{done - 1:,} pairs passed"], {"pairs": done - 1})
    return Finding("ACCEPT", [f"all {done:,} pairs passed"], {"pairs": done})
