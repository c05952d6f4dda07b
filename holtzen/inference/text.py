"""Results as text for people."""

import ast
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from holtzen.inference.results import Answer, Outcome, Part, Result, Summary
from holtzen.ir.errors import printable as printable

_BAR = 30
_MOST_ROWS = 60
_MOST_RANGES = 6
_MOST_TABLES = 10
"""With more distributions than this, a small one gets a line in place of a table."""
_WIDTH = 100
_WIDEST_VALUE = 32

NO_ANSWERS = "The program has no random variable."


def estimate(
    method: str, value: float | None, low: Any, high: Any, fraction: Any, most_digits: int = 12
) -> str:
    if value is None:
        return f"from {low:.{min(most_digits, 10)}g} to {high:.{min(most_digits, 10)}g}"
    if method == "sampled" and 0 < high - low < math.inf:
        digits = max(
            1, math.floor(math.log10(max(abs(value), high - low))) - math.floor(math.log10(high - low)) + 2
        )
        return f"{value:.{digits}g} ± {max(high - value, value - low):.2g}"
    text = f"{value:.{min(most_digits, 7 if method == 'numeric' else 12)}g}"
    return (
        f"{fraction} = {text}" if fraction and fraction.denominator > 1 and len(str(fraction)) <= 24 else text
    )


def value_of(answer: Answer | Part) -> str:
    return estimate(answer.method, answer.value, answer.low, answer.high, answer.fraction)


def method_of(answer: Answer) -> str:
    words = ["sampled, 95%" if answer.method == "sampled" else answer.method]
    if answer.proved:
        words.append(f"proved {estimate('bounds', None, *answer.proved, None, 6)}")
    if answer.termination:
        low, high = answer.termination
        words.append(
            f"the program ends with probability {estimate('', low if high - low < 1e-9 else None, low, high, None, 9)}"
        )
    return "; ".join(words)


def subject_of(answer: Answer) -> str:
    return f"Pr({answer.query})" if answer.kind == "probability" else answer.query


def likeliest(outcomes: Sequence[Outcome], most: int) -> list[Outcome]:
    """In their own order."""
    places = sorted(range(len(outcomes)), key=lambda place: -outcomes[place].high)[:most]
    return [outcomes[place] for place in sorted(places)]


def statistics(answer: Answer, summary: Summary) -> list[str]:
    mean = "none" if answer.value is None else value_of(answer)
    deviation = "none" if summary.deviation is None else f"{summary.deviation:.4g}"
    digits = _digits(summary)
    quantiles = ", ".join(f"{level} {point:.{digits}g}" for level, point in summary.quantiles.items())
    return [f"mean {mean}, deviation {deviation}", quantiles]


def _digits(summary: Summary) -> int:
    """Enough to tell the edges apart, as for a narrow distribution far from zero."""
    distinct = len(set(summary.edges))
    return next((n for n in range(4, 17) if len({f"{edge:.{n}g}" for edge in summary.edges}) == distinct), 17)


class Row(NamedTuple):
    label: str
    probability: str
    share: float
    """Of the tallest row."""


def rows_of(answer: Answer) -> list[Row]:
    """A distribution's likeliest values, or the bins of its histogram."""
    if summary := answer.summary:
        edges = [f"{edge:.{_digits(summary)}g}" for edge in summary.edges]
        bins = zip(edges, edges[1:], summary.masses, strict=False)
        rows = [Row(f"{low} to {high}", f"{mass:5.3f}", mass) for low, high, mass in bins]
    else:
        shown = likeliest(answer.distribution or (), _MOST_ROWS)
        rows = [Row(repr(one.value), estimate(answer.method, *one[1:]), one.high) for one in shown]
    tallest = max((row.share for row in rows), default=0) or 1
    return [row._replace(share=row.share / tallest) for row in rows]


def rows_left_out(answer: Answer) -> int:
    return max(0, len(answer.distribution or ()) - _MOST_ROWS)


def _table(rows: Sequence[Row]) -> Iterator[str]:
    labels = max((len(row.label) for row in rows), default=0)
    numbers = max((len(row.probability) for row in rows), default=0)
    for label, probability, share in rows:
        if labels > _WIDEST_VALUE:
            yield f"  {probability:<{numbers}}  {label}"
        else:
            yield f"  {label:>{labels}}  {probability:<{numbers}}  {'█' * round(_BAR * share)}".rstrip()


def _distribution(answer: Answer) -> Iterator[str]:
    yield f"{answer.query}  ({method_of(answer)})"
    if answer.summary:
        yield from (f"  {line}" for line in statistics(answer, answer.summary))
    yield from _table(rows_of(answer))
    if rest := rows_left_out(answer):
        yield f"  and {rest:,} less likely values, which --json and to_frame() list"


def _brief_distribution(answer: Answer, indent: int) -> Iterator[str]:
    outcomes = (
        f"{one.value!r} {estimate(answer.method, one.probability, one.low, one.high, None, 6)}"
        for one in answer.distribution or ()
    )
    line = f"{answer.query:<{indent}}  {', '.join(outcomes)}  ({method_of(answer)})"
    yield from [line] if answer.distribution and len(line) <= _WIDTH + indent else _distribution(answer)


def _scalar(answer: Answer) -> Iterator[str]:
    subject, ending = subject_of(answer), f"{value_of(answer)}  ({method_of(answer)})"
    lead = f"{subject} {'is' if answer.value is None else '='}"
    if answer.kind != "map":
        yield f"{lead} {ending}"
    elif len(line := f"{lead} {answer.most_probable!r}, with probability {ending}") <= _WIDTH:
        yield line
    else:
        yield f"{subject}, with probability {ending}"
        for name, value in _named_parts(answer):
            yield from _wrapped(f"{name} = {value!r}")


def _named_parts(answer: Answer) -> list[tuple[str, Any]]:
    """The expressions inside `MAP[...]`, each with its value."""
    try:
        match ast.parse(answer.query, mode="eval").body:
            case ast.Subscript(slice=ast.Tuple(parts)) if len(parts) == len(answer.most_probable):
                return list(zip(map(ast.unparse, parts), answer.most_probable, strict=True))
            case ast.Subscript(slice=whole):
                return [(ast.unparse(whole), answer.most_probable)]
    except SyntaxError:
        pass  # The brace notation.
    return [("value", answer.most_probable)]


def _wrapped(text: str) -> Iterator[str]:
    """Broken only after commas."""
    first, *rest = text.split(", ")
    line = f"  {first}"
    for item in rest:
        if len(line) + len(item) + 3 > _WIDTH:
            yield f"{line},"
            line = f"    {item}"
        else:
            line += f", {item}"
    yield line


def describe_answers(answers: Sequence[Answer]) -> str:
    names = [answer.query for answer in answers if answer.kind == "distribution"]
    indent = min(max(map(len, names), default=0), _WIDEST_VALUE)
    lines: list[str] = []
    for answer in answers:
        if answer.kind != "distribution":
            lines += _scalar(answer)
        else:
            lines += (
                _brief_distribution(answer, indent) if len(names) > _MOST_TABLES else _distribution(answer)
            )
    return printable("\n".join(lines)) or NO_ANSWERS


def _ranges(lines: Sequence[int]) -> str:
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][1] == line - 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    shown = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    return ", ".join(shown if len(shown) <= _MOST_RANGES else [*shown[: _MOST_RANGES - 1], "...", shown[-1]])


def origin_of(part: Part) -> str:
    return f"line {part.line}, from the draws at line{'s' * (len(part.lines) > 1)} {_ranges(part.lines)}"


def _part(part: Part) -> Iterator[str]:
    value = "" if part.value is None else f" = {value_of(part)}"
    yield f"  {part.name}{value}  ({part.method})"
    yield f"    {origin_of(part)}"
    yield f"    {part.engine}, {part.seconds * 1000:.1f} ms: {part.reason}"


def explain(result: Result) -> str:
    lines = []
    for abstraction in result.abstractions:
        lines += ["Predicates", *(f"  {name}" for name in abstraction.predicates), ""]
        lines += ["Boolean program", *(f"  {line}" for line in abstraction.text.split("\n")), ""]
    if result.subqueries:
        lines += ["Sub-queries", *(line for part in result.subqueries for line in _part(part)), ""]
    return printable("\n".join(lines))
