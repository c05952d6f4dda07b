"""What the analysis finds, as answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from holtzen.analysis.bounds import Bounds, Number, logarithm
from holtzen.analysis.domains import reward
from holtzen.analysis.domains.bayes import Solved
from holtzen.analysis.findings import NEGLIGIBLE, Finding
from holtzen.analysis.findings import Analysis as Analysis
from holtzen.analysis.states.listing import Unlisted
from holtzen.inference.precision import NUMERIC_ERROR
from holtzen.inference.questions.base import short
from holtzen.inference.questions.finite import hashable
from holtzen.inference.results import Answer, Outcome
from holtzen.ir.errors import InputError, NoAnswer
from holtzen.ir.program import Query

_MOST_OUTCOMES_UNDER_AN_ADVERSARY = 2000


def _float(number: Number, towards: float | None = None) -> float:
    """The nearest float, or the next one in a direction if that is needed to keep a bound."""
    try:
        near = float(number)
    except OverflowError:
        near = math.inf if number > 0 else -math.inf
    wrong = towards is not None and near != number and (near < number) == (towards > 0)
    return (math.nextafter(near, towards) if towards and wrong else near) + 0.0


def _row(found: Finding) -> tuple[str, float | None, float, float, Fraction | None]:
    low, high = found.bounds
    if found.is_exact and found.bounds.is_within(1e-12):
        return "exact", *[_float(high)] * 3, short(high) if isinstance(high, int | Fraction) else None  # type: ignore[return-value]
    if found.is_exact:
        return "bounds", None, _float(low), _float(high), None
    if found.estimate is not None:
        value = _float(found.estimate)
        return "numeric", value, value - abs(value) * NUMERIC_ERROR, value + abs(value) * NUMERIC_ERROR, None
    ends = _float(low, -math.inf), _float(high, math.inf)
    if found.bounds.is_within(NUMERIC_ERROR):
        return "numeric", sum(ends) / 2, *ends, None
    return "bounds", None, *ends, None


def answer(analysis: Analysis, query: Query) -> tuple[Answer, Finding]:
    """Raises `NoRun` if the query is about no run."""
    if query.subject == "termination":
        found = analysis.termination()
    elif query.subject == "reward" and query.kind == "mean" and analysis.has_loops:
        found = analysis.reward(query.nodes[0])
    elif query.kind in ("probability", "mean"):
        found = analysis.mean(query.nodes[0])
    elif query.kind == "variance" and (spread := analysis.variance(query.nodes[0])):
        found = spread
    else:
        return _from_all_results(analysis, query)
    return Answer(query.text, *_row(found), kind=query.kind), found


def _from_all_results(analysis: Analysis, query: Query) -> tuple[Answer, Finding]:
    best = None
    with suppress(Unlisted):
        for reached in analysis.explorations(analysis.graph(query.nodes)):
            best = reached.solve(lambda solved: _read_off(analysis, query, solved))
            if best[0].method != "bounds":
                break
    if best:
        return best
    if query.kind == "variance":
        return Answer(query.text, "bounds", None, 0.0, math.inf, kind=query.kind), Finding(Bounds(0))
    advice = "Ask for a probability or a mean, which need no list of states."
    raise NoAnswer(f"this query needs the program's states, but {analysis.obstacle}", query.span, advice)


def _read_off(analysis: Analysis, query: Query, solved: Solved) -> tuple[Answer, Finding]:
    space, adversarial = solved.space, solved.process.is_adversarial
    if adversarial and query.kind != "distribution":
        advice = "Ask for a probability, a mean or a distribution."
        raise InputError("this query has no single meaning in a program with nondet()", query.span, advice)
    reason, exact = space.extent, space.is_complete and not space.listing.approximate
    if query.kind in ("distribution", "map"):
        rows = _outcomes(query, solved)
        settled = not adversarial and solved.endings.unexplored <= NEGLIGIBLE * solved.endings.accepted
        wide = space.was_cut and not settled
        cells = [_row(Finding(own, "", exact, own.low if settled and not exact else None)) for _, own in rows]
        method = (
            "bounds"
            if wide or any(cell[0] == "bounds" for cell in cells)
            else "exact"
            if exact
            else "numeric"
        )
        outcomes = [Outcome(value, *cell[1:]) for (value, _), cell in zip(rows, cells, strict=True)]
        table = Answer(query.text, method, None, None, None, None, outcomes, kind="distribution")
        return (table if query.kind == "distribution" else _mode(query, table)), Finding(
            Bounds(), reason, exact
        )
    endings = solved.endings
    if not endings.accepted + endings.unexplored:
        raise reward.NoRun
    negligible = endings.unexplored <= NEGLIGIBLE * endings.accepted
    if query.kind == "log_evidence":
        masses = endings.accepted, endings.accepted + endings.unexplored
        bounds = Bounds(*map(logarithm, masses))
        found = Finding(bounds, reason, exact, bounds.low if negligible and not exact else None)
    elif space.is_complete or (negligible and analysis.has_moments(query.nodes[0])):
        values = [solved.number(own[0]) for own in solved.results]
        mean = reward.mean(solved, values, Bounds()).estimate
        spread = reward.mean(solved, [(value - mean) * (value - mean) for value in values], Bounds()).estimate
        found = Finding(
            Bounds(spread, spread) if exact else Bounds(0), reason, exact, None if exact else spread
        )
    else:
        found = Finding(Bounds(0), reason)
    return Answer(query.text, *_row(found), kind=query.kind), found


def _outcomes(query: Query, solved: Solved) -> Sequence[tuple[Any, Bounds]]:
    groups: dict[Any, tuple[Any, list[int]]] = {}
    for place, row in sorted(enumerate(solved.results), key=lambda pair: _order(pair[1])):
        value = query.assemble(row)
        groups.setdefault(hashable(value), (value, []))[1].append(place)
    if solved.process.is_adversarial:
        if len(groups) > _MOST_OUTCOMES_UNDER_AN_ADVERSARY:
            raise Unlisted(
                f"it has more than {_MOST_OUTCOMES_UNDER_AN_ADVERSARY:,} outcomes under an adversary"
            )
        if not groups:
            raise reward.NoRun
        places = range(len(solved.results))
        return [
            (value, reward.mean(solved, [at in own for at in places], Bounds(0, 1)).bounds)
            for value, own in groups.values()
        ]
    exits, accepted, _, unexplored = solved.endings
    if not (total := accepted + unexplored):
        raise reward.NoRun
    masses = [(value, sum(exits[own])) for value, own in groups.values()]
    least = 0 if solved.space.is_complete else NEGLIGIBLE * accepted
    return [
        (value, Bounds(mass / total, (mass + unexplored) / total)) for value, mass in masses if mass > least
    ]


def _order(row: Sequence[Any]) -> list[tuple[bool, Any]]:
    return [(False, own) if isinstance(own, int | float) else (True, str(own)) for own in row]


def _mode(query: Query, table: Answer) -> Answer:
    first, *others = sorted(table.distribution or (), key=lambda own: -own.low) or [
        Outcome(None, None, 0, 1, None)
    ]
    if table.method == "bounds" and max([first.high - first.low, *(own.high for own in others)]) > first.low:
        raise NoAnswer("too many states are unexplored to tell which value is the most probable", query.span)
    return Answer(query.text, table.method, *first[1:], most_probable=first.value, kind="map")
