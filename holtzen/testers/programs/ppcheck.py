"""The pair-conditioning test, as a sequence of duels.

A round draws x from P and y from Q, and then from each program given {x, y} until the two draws differ. P wins
if its draw is x. It wins at most 1/2 + eps^2/4 of the time if they are close, and with d = eta/2, at least
1/2 + d^2/(1 + d^2) if they are far. Ties count as half: drawing again would reject close programs.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np

from holtzen.testers.programs.subjects import Subject, key_of
from holtzen.testers.report import Report, shown, tested
from holtzen.testers.stopping import Meter, StoppingRule, Tolerances, Verdict

_ROUNDING = 1e-5
"""Of log odds, which numeric engines give to 1e-6."""
_SHOWN_PAIRS = 3


def require_gap(tolerances: Tolerances) -> None:
    tolerances.require_eta_above(tolerances.eps / math.sqrt(1 - tolerances.eps**2 / 4), "ppcheck")


def _chance(log_odds: float) -> float:
    return float(np.exp(-np.logaddexp(0, -log_odds)))


class _Refuted(Exception):
    """One pair's odds differ by more than close programs' can."""


class _Duels:
    def __init__(
        self, p: Subject, q: Subject, eps: float, meter: Meter, generator: np.random.Generator
    ) -> None:
        self.p, self.q, self.meter, self.generator = p, q, meter, generator
        self.allowed = math.log((1 + eps) / (1 - eps))
        self.widest: tuple[float, dict[str, Any]] | None = None
        """Among pairs whose odds the engines computed: the greatest log of a ratio of odds, and that pair."""
        self.records: dict[Hashable, tuple[Any, Any, Counter[str]]] = {}

    def scores(self) -> Iterator[float]:
        while True:
            self.meter.spend(2)
            (x,), (y,) = self.p.draws(1), self.q.draws(1)
            if key_of(x) == key_of(y):
                yield 0.5
                continue
            first, second = self.p.log_odds(x, y), self.q.log_odds(y, x)
            second = None if second is None else -second
            if first is not None and second is not None:
                yield self._computed(x, y, first, second)
            else:
                yield self._fought(x, y, self._coin(self.p, x, y, first), self._coin(self.q, x, y, second))

    def _computed(self, x: Any, y: Any, first: float, second: float) -> float:
        """The chance of winning has the same mean as the duel, and costs one query to each program."""
        self.meter.spend(2)
        if self.widest is None or abs(first - second) > self.widest[0]:
            self.widest = abs(first - second), {"x": x, "y": y, "p": _chance(first), "q": _chance(second)}
        if abs(first - second) > self.allowed + _ROUNDING:
            raise _Refuted
        return _chance(first - second)

    def _coin(self, subject: Subject, x: Any, y: Any, log_odds: float | None) -> Callable[[], bool]:
        if log_odds is None:
            return partial(subject.gives_first, x, y)
        chance = _chance(log_odds)
        return lambda: self.generator.random() < chance

    def _fought(self, x: Any, y: Any, first: Callable[[], bool], second: Callable[[], bool]) -> float:
        tally = self.records.setdefault((key_of(x), key_of(y)), (x, y, Counter()))[2]
        while True:
            self.meter.spend(2)
            own, other = first(), second()
            tally.update(draws=1, p=own, q=other)
            if own != other:
                return float(own)

    def fought_pairs(self) -> list[dict[str, Any]]:
        """Those on which the programs differed most."""
        records = sorted(self.records.values(), key=lambda record: record[2]["q"] - record[2]["p"])
        return [
            {"x": x, "y": y, **{name: int(tally[name]) for name in ("draws", "p", "q")}}
            for x, y, tally in records[:_SHOWN_PAIRS]
        ]


def ppcheck(
    p: Subject, q: Subject, tolerances: Tolerances, meter: Meter, generator: np.random.Generator
) -> Report:
    require_gap(tolerances)
    eps, d, delta = tolerances.eps, tolerances.eta / 2, tolerances.delta
    rule = StoppingRule(0.5 + eps**2 / 4, 0.5 + d**2 / (1 + d**2), delta, delta)
    duels, reasons = _Duels(p, q, eps, meter, generator), []
    try:
        verdict = rule.decide(duels.scores())
        share = rule.scored / max(rule.rounds, 1)
        evidence: dict[str, Any] = {"duels": rule.rounds, "won": share, "close": rule.close, "far": rule.far}
        reasons.append(
            f"{p.name} won {share:.1%} of {rule.rounds:,} duels; if close, at most {rule.close:.1%}"
        )
    except _Refuted:
        verdict, evidence = "REJECT", {"duels": rule.rounds + 1}
    if duels.widest and duels.widest[0] > _ROUNDING:
        evidence["pair"] = pair = duels.widest[1]
        ratio = math.exp(duels.widest[0]) if duels.widest[0] < 700 else math.inf
        evidence["odds_ratio"], allowed = ratio, math.exp(duels.allowed)
        reasons += [
            *(f"{name} = {shown(pair[name])}" for name in "xy"),
            f"given x or y, x has probability {pair['p']:.4g} in {p.name} and {pair['q']:.4g} in {q.name}",
            f"so they are not equal: the odds differ by a factor of {ratio:.4g}, and eps allows {allowed:.4g}",
        ]
    elif verdict == "REJECT":
        evidence["pairs"] = duels.fought_pairs()
        for pair in evidence["pairs"]:
            counts = f"{p.name} gave the first {pair['p']} times in {pair['draws']}, and {q.name} {pair['q']}"
            reasons.append(f"offered {shown(pair['x'])} or {shown(pair['y'])}, {counts}")
    return compared(verdict, "ppcheck", p, q, reasons, tolerances, meter, evidence)


def compared(
    verdict: Verdict,
    method: str,
    p: Subject,
    q: Subject,
    reasons: list[str],
    tolerances: Tolerances,
    meter: Meter,
    evidence: dict[str, Any],
) -> Report:
    if p.approximate or q.approximate:
        reasons = [*reasons, "some draws were resampled from weighted ones, so delta is approximate"]
    findings = "no sign that the distributions are far apart", "the distributions differ"
    return tested(verdict, method, findings, reasons, tolerances, meter, {"evidence": evidence})
