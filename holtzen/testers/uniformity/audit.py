"""The plain-sample audit: can a classifier tell the sampler's solutions from the reference's?

It needs no assumption about kernels. A classifier's advantage on new samples is at most the total variation,
which is at most eps/2 for a close sampler.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from holtzen.ir.weights import Array
from holtzen.testers.formulas.formula import Formula
from holtzen.testers.stopping import Exhausted, StoppingRule, Tolerances
from holtzen.testers.uniformity.trial import Finding, Trial

TRAINING = 500
_FIRST_HELD_OUT = 150
_MOST_HELD_OUT = 5000
_RIDGE = 0.1


def audit(trial: Trial, tolerances: Tolerances, false_rejection: float) -> Finding:
    try:
        ours, theirs = trial.plain(TRAINING + _FIRST_HELD_OUT)
    except Exhausted:
        return Finding("UNDECIDED", [], {})
    classify = _trained(ours[:TRAINING], theirs[:TRAINING])

    def scores(own: Array, reference: Array) -> Iterator[float]:
        while True:
            yield from ((1 + classify(own).astype(int) - classify(reference)) / 2).tolist()
            own, reference = trial.plain(min(2 * len(own), _MOST_HELD_OUT))

    close, far = 0.5 + tolerances.eps / 4, 0.5 + tolerances.eta / 4
    rule = StoppingRule(close, far, false_rejection, tolerances.delta)
    verdict = rule.decide(scores(ours[TRAINING:], theirs[TRAINING:]))
    accuracy = rule.scored / rule.rounds
    reasons = [
        f"a classifier placed {accuracy:.0%} of {2 * rule.rounds} new samples; if close, at most {close:.0%}"
    ]
    evidence = {"held_out": rule.rounds, "advantage": 2 * accuracy - 1, "close": tolerances.eps / 2}
    if verdict != "REJECT":
        return Finding(verdict, reasons, evidence)
    words, marginal = _worst_variable(trial.formula, ours, theirs)
    return Finding(verdict, [*reasons, words], evidence | marginal)


def _trained(ours: Array, theirs: Array) -> Callable[[Array], Array]:
    """Ridge regression. Its kernel sees single variables, pairs of them, and whole solutions that recur."""
    rows = np.concatenate([ours, theirs])
    varying = rows.any(axis=0) & ~rows.all(axis=0)
    centre, width = rows[:, varying].mean(axis=0), max(int(varying.sum()), 1)
    scale = np.sqrt(centre * (1 - centre) * width)
    known = (rows[:, varying] - centre) / scale
    lengths = np.square(known).sum(axis=1)

    def similarities(new: Array) -> Array:
        points = (new[:, varying] - centre) / scale
        products = points @ known.T
        distances = np.square(points).sum(axis=1)[:, None] + lengths - 2 * products
        return np.asarray(1 + products + products**2 + _RIDGE * (distances < 1e-9))

    labels = np.repeat([1.0, -1.0], [len(ours), len(theirs)])
    weights = np.linalg.solve(similarities(rows) + _RIDGE * np.eye(len(rows)), labels)
    return lambda new: similarities(new) @ weights > 0


def _worst_variable(formula: Formula, ours: Array, theirs: Array) -> tuple[str, dict[str, float]]:
    shares = np.array([ours.mean(axis=0), theirs.mean(axis=0)])
    column = int(np.abs(shares[0] - shares[1]).argmax())
    variable, (own, right) = formula.sampling[column], shares[:, column].tolist()
    words = f"variable {variable} was true in {own:.0%} of its samples, and in {right:.0%} of the reference's"
    return words, {"variable": variable, "share": own, "reference_share": right}
