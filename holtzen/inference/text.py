"""Results as text for people."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from holtzen.inference.results import Answer, Outcome, Part, Result, Summary

_BAR = 30
_MOST_ROWS = 60
_MOST_RANGES = 6


def _safe(text: str) -> str:
    """A model's text must not steer the terminal."""
    return "".join(
        letter if letter.isprintable() or letter == "\n" else repr(letter)[1:-1] for letter in text
    )


def _estimate(method: str, value: float | None, low: Any, high: Any, fraction: Any) -> str:
    if value is None:
        return f"from {low:.10g} to {high:.10g}"
    if method == "sampled" and high > low:
        digits = max(
            1, math.floor(math.log10(max(abs(value), high - low))) - math.floor(math.log10(high - low)) + 2
        )
        return f"{value:.{digits}g} ± {max(high - value, value - low):.2g}"
    text = f"{value:.{7 if method == 'numeric' else 12}g}"
    return (
        f"{fraction} = {text}" if fraction and fraction.denominator > 1 and len(str(fraction)) <= 24 else text
    )


def _bar(share: float) -> str:
    return "█" * round(_BAR * share)


def _table(method: str, outcomes: Sequence[Outcome]) -> Iterator[str]:
    likeliest = set(sorted(range(len(outcomes)), key=lambda place: -outcomes[place].high)[:_MOST_ROWS])
    shown = [outcome for place, outcome in enumerate(outcomes) if place in likeliest]
    rows = [(repr(outcome.value), _estimate(method, *outcome[1:])) for outcome in shown]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    tallest = max(outcome.high for outcome in shown) or 1
    for (value, estimate), outcome in zip(rows, shown, strict=True):
        yield f"  {value:>{widths[0]}}  {estimate:<{widths[1]}}  {_bar(outcome.high / tallest)}".rstrip()
    if len(shown) < len(outcomes):
        yield f"  and {len(outcomes) - len(shown):,} less likely values, which --json lists"


def _summary(answer: Answer, summary: Summary) -> Iterator[str]:
    mean = "none" if answer.value is None else _estimate(answer.method, *answer[2:6])
    yield f"  mean {mean}, deviation {'none' if summary.deviation is None else format(summary.deviation, '.4g')}"
    yield "  " + ", ".join(f"{level} {point:.4g}" for level, point in summary.quantiles.items())
    labels = [f"{low:.4g} to {high:.4g}" for low, high in zip(summary.edges, summary.edges[1:], strict=False)]
    for label, mass in zip(labels, summary.masses, strict=True):
        yield f"  {label:>{max(map(len, labels))}}  {mass:5.3f}  {_bar(mass / max(summary.masses))}".rstrip()


def _lines(answer: Answer) -> Iterator[str]:
    method = {"sampled": "sampled, 95%", "bounds": "bounds over adversaries"}.get(
        answer.method, answer.method
    )
    if answer.kind == "distribution":
        yield f"{answer.query}  ({method})"
        yield from (
            _summary(answer, answer.summary)
            if answer.summary
            else _table(answer.method, answer.distribution or ())
        )
        return
    subject = f"Pr({answer.query})" if answer.kind == "probability" else answer.query
    value = _estimate(answer.method, *answer[2:6])
    if answer.kind == "map":
        value = f"{answer.most_probable!r}, with probability {value}"
    yield f"{subject} {'is' if answer.value is None else '='} {value}  ({method})"


def describe_answers(answers: Sequence[Answer]) -> str:
    return (
        _safe("\n".join(line for answer in answers for line in _lines(answer)))
        or "The program has no random variable."
    )


def _ranges(lines: Sequence[int]) -> str:
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][1] == line - 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    shown = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    return ", ".join(shown if len(shown) <= _MOST_RANGES else [*shown[: _MOST_RANGES - 1], "...", shown[-1]])


def _part(part: Part) -> Iterator[str]:
    value = (
        ""
        if part.value is None
        else f" = {_estimate(part.method, part.value, part.low, part.high, part.fraction)}"
    )
    yield f"  {part.name}{value}  ({part.method})"
    yield f"    line {part.line}, from the draws at line{'s' * (len(part.lines) > 1)} {_ranges(part.lines)}"
    yield f"    {part.engine}, {part.seconds * 1000:.1f} ms: {part.reason}"


def explain(result: Result) -> str:
    lines = []
    for abstraction in result.abstractions:
        lines += ["Predicates", *(f"  {name}" for name in abstraction.predicates), ""]
        lines += ["Boolean program", *(f"  {line}" for line in abstraction.text.split("\n")), ""]
    if result.subqueries:
        lines += ["Sub-queries", *(line for part in result.subqueries for line in _part(part)), ""]
    return _safe("\n".join(lines))
