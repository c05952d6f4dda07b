"""What the analysis finds, as answers."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from holtzen.analysis.bounds import Bounds, Number, logarithm
from holtzen.analysis.domains import reward
from holtzen.analysis.domains.bayes import Solved
from holtzen.analysis.findings import NEGLIGIBLE, Analysis, Finding
from holtzen.analysis.states.listing import Unlisted
from holtzen.inference.precision import NUMERIC_ERROR
from holtzen.inference.questions.base import short
from holtzen.inference.questions.finite import hashable
from holtzen.inference.results import Answer, Outcome
from holtzen.ir.errors import InputError, NoAnswer
from holtzen.ir.program import Query

_MOST_OUTCOMES_UNDER_AN_ADVERSARY = 2000


def _float(number: Number) -> float:
    try:
        return float(number) + 0.0
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _outward(bounds: Bounds) -> tuple[float, float]:
    """Floats that are bounds too."""
    low, high = map(_float, bounds)
    return (
        math.nextafter(low, -math.inf) if low > bounds.low else low,
        math.nextafter(high, math.inf) if high < bounds.high else high,
    )


class _Row(NamedTuple):
    method: str
    value: float | None
    low: float
    high: float
    fraction: Fraction | None = None


def _row(found: Finding) -> _Row:
    low, high = found.bounds
    if found.is_exact and found.bounds.is_within(1e-12):
        value = _float(high)
        return _Row("exact", value, value, value, short(high) if isinstance(high, int | Fraction) else None)
    if found.is_exact:
        return _Row("bounds", None, _float(low), _float(high))
    if found.estimate is not None:
        value = _float(found.estimate)
        return _Row("numeric", value, value - abs(value) * NUMERIC_ERROR, value + abs(value) * NUMERIC_ERROR)
    low, high = _outward(found.bounds)
    if found.bounds.is_within(NUMERIC_ERROR):
        return _Row("numeric", (low + high) / 2, low, high)
    return _Row("bounds", None, low, high)


def as_answer(query: Query, found: Finding) -> Answer:
    return Answer(query.text, *_row(found), kind=query.kind)


def answer(analysis: Analysis, query: Query) -> tuple[Answer, Finding]:
    """Raises `NoRun` if the query is about no run."""
    if query.subject == "termination":
        found = analysis.termination()
    elif query.subject == "reward" and analysis.has_loops:
        if query.kind != "mean":
            advice = "Add the rewards up in a variable, and ask about that."
            raise NoAnswer("only the mean of the reward can be bounded in this program", query.span, advice)
        found = analysis.reward(query.nodes[0])
    elif query.kind in ("probability", "mean"):
        found = analysis.mean(query.nodes[0])
    elif query.kind == "variance" and (spread := analysis.variance(query.nodes[0])):
        found = spread
    else:
        return _from_all_results(analysis, query)
    return as_answer(query, found), found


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
        return as_answer(query, found := Finding(Bounds(0))), found
    advice = "Ask for a probability or a mean, which need no list of states."
    raise NoAnswer(f"this query needs the program's states, but {analysis.obstacle}", query.span, advice)


def _read_off(analysis: Analysis, query: Query, solved: Solved) -> tuple[Answer, Finding]:
    if solved.process.is_adversarial and query.kind != "distribution":
        advice = "Ask for a probability, a mean or a distribution."
        raise InputError("this query has no single meaning in a program with nondet()", query.span, advice)
    if query.kind in ("distribution", "map"):
        table = _table(query, solved)
        return table if query.kind == "distribution" else _mode(query, table), _of_states(solved, Bounds())
    accepted, unexplored = solved.endings.accepted, solved.endings.unexplored
    if not accepted + unexplored:
        raise reward.NoRun
    if query.kind == "log_evidence":
        found = _of_states(solved, Bounds(logarithm(accepted), logarithm(accepted + unexplored)))
    elif (spread := _variance(analysis, query, solved)) is not None:
        found = _of_states(solved, Bounds(spread, spread))
    else:
        found = Finding(Bounds(0), solved.space.extent)
    return as_answer(query, found), found


def _variance(analysis: Analysis, query: Query, solved: Solved) -> Number | None:
    if not (solved.space.is_complete or (_is_nearly_whole(solved) and analysis.has_moments(query.nodes[0]))):
        return None
    values = [solved.number(own[0]) for own in solved.results]
    if (mean := reward.mean(solved, values, Bounds()).estimate) is None:
        return None
    return reward.mean(solved, [(value - mean) * (value - mean) for value in values], Bounds()).estimate


def _is_nearly_whole(solved: Solved) -> bool:
    if solved.process.is_adversarial:
        return False
    return bool(solved.endings.unexplored <= NEGLIGIBLE * solved.endings.accepted)


def _of_states(solved: Solved, bounds: Bounds) -> Finding:
    if solved.space.is_exact:
        return Finding(bounds, solved.space.extent, True)
    return Finding(bounds, solved.space.extent, estimate=bounds.low if _is_nearly_whole(solved) else None)


def _table(query: Query, solved: Solved) -> Answer:
    rows = [(value, _row(_of_states(solved, bounds))) for value, bounds in _outcomes(query, solved)]
    lacks_rows = solved.space.was_cut and not _is_nearly_whole(solved)
    if lacks_rows or any(row.method == "bounds" for _, row in rows):
        method = "bounds"
    else:
        method = "exact" if solved.space.is_exact else "numeric"
    outcomes = [Outcome(value, *row[1:]) for value, row in rows]
    return Answer(query.text, method, None, None, None, None, outcomes, kind="distribution")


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
