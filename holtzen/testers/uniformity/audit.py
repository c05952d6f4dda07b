"""The plain-sample audit: can a classifier tell the sampler's solutions from the reference's?

It needs no assumption about kernels. A classifier's advantage on new samples is at most the total variation,
which is at most eps/2 for a close sampler.
"""

from collections.abc import Callable, Iterator

import numpy as np

from holtzen.ir.weights import Array
from holtzen.testers.formulas.formula import Formula
from holtzen.testers.stopping import Exhausted, StoppingRule, Tolerances
from holtzen.testers.uniformity.trial import Finding, Trial

TRAINING = 500
_FIRST_HELD_OUT = 150
_MOST_HELD_OUT = 5000
_MOST_COLUMNS = 2000
_MOST_FEATURES = 500
_EMPHASIS = 20
_RIDGE = 1
_TELLING_GAP = 0.12
"""Between a variable's shares on the two sides. It is over four times what chance gives."""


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
    is_telling = abs(marginal["share"] - marginal["reference_share"]) > _TELLING_GAP
    return Finding(verdict, [*reasons, words] if is_telling else reasons, evidence | marginal)


def _features(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """Pairs of columns whose agreement tells the sides apart beyond chance, each with its share of the evidence.

    Column 0 is always true, so a pair with it stands for one variable.
    """
    own, other = (np.where(rows, np.float32(1), np.float32(-1)) for rows in (ours, theirs))
    first, second = own.T @ own / len(own), other.T @ other / len(other)
    variances = (2 - first**2 - second**2 + 4 / len(own)) / len(own)
    squares = np.triu((first - second) ** 2 / variances, 1)
    # Chance alone takes hardly any of them past this.
    excess = (squares - 2 * np.log(squares.size) - 2).ravel()
    best = np.flatnonzero(excess > 0)
    best = best[np.argsort(-excess[best], kind="stable")[:_MOST_FEATURES]]
    return np.array(np.unravel_index(best, squares.shape)), excess[best] / excess[best].sum(initial=1)


def _trained(ours: Array, theirs: Array) -> Callable[[Array], Array]:
    """Ridge regression. Its kernel sees all variables and pairs faintly, the telling ones clearly, and repeats."""
    columns = np.argsort(-np.abs(ours.mean(axis=0) - theirs.mean(axis=0)), kind="stable")[:_MOST_COLUMNS]

    def padded(rows: Array) -> Array:
        return np.insert(rows[:, columns], 0, True, axis=1)

    (left, right), shares = _features(padded(ours), padded(theirs))
    training = padded(np.concatenate([ours, theirs]))
    centre = training.mean(axis=0)
    variances = centre * (1 - centre)
    scale = np.sqrt(np.where(variances > 0, variances, np.inf) * max(np.count_nonzero(variances), 1))

    def points(rows: Array) -> tuple[Array, Array]:
        return (rows - centre) / scale, (rows[:, left] == rows[:, right]) * np.sqrt(_EMPHASIS * shares)

    known, known_telling = points(training)

    def similarities(rows: Array) -> Array:
        faint, telling = points(rows)
        products = faint @ known.T
        recurs = np.square(faint).sum(axis=1)[:, None] + np.square(known).sum(axis=1) - 2 * products < 1e-9
        return np.asarray(1 + products + products**2 + telling @ known_telling.T + _RIDGE * recurs)

    labels = np.repeat([1.0, -1.0], [len(ours), len(theirs)])
    weights = np.linalg.solve(similarities(training) + _RIDGE * np.eye(len(training)), labels)
    return lambda rows: similarities(padded(rows)) @ weights > 0


def _worst_variable(formula: Formula, ours: Array, theirs: Array) -> tuple[str, dict[str, float]]:
    shares = np.array([ours.mean(axis=0), theirs.mean(axis=0)])
    column = int(np.abs(shares[0] - shares[1]).argmax())
    variable, (own, right) = formula.sampling[column], shares[:, column].tolist()
    words = f"variable {variable} was true in {own:.0%} of its samples, and in {right:.0%} of the reference's"
    return words, {"variable": variable, "share": own, "reference_share": right}
