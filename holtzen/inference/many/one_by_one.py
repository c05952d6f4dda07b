"""Rows that no one circuit can serve: each distinct row is a question of its own."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from holtzen.inference.many.columns import NEVER, UNOBSERVED, Columns, plain, unknown_state
from holtzen.inference.many.listing import Listing
from holtzen.inference.many.results import RowAnswer, RowResults, as_key
from holtzen.inference.protocol import METHODS
from holtzen.inference.results import Answer
from holtzen.ir.errors import HoltzenError, ImpossibleEvidence, Source
from holtzen.ir.program import Query
from holtzen.ir.weights import Array
from holtzen.system.progress import counted

if TYPE_CHECKING:
    from holtzen.inference.model import Model


def one_by_one(
    model: Model,
    queries: Sequence[Source] | None,
    given: Sequence[Source],
    columns: Columns,
    listings: Mapping[str, Listing],
    coded: Mapping[str, Array],
) -> RowResults:
    def condition(name: str, row: int) -> str:
        if name not in coded:
            return _equality(name, _number(name, columns, row))
        code = coded[name][row]
        return (
            "False"
            if code == NEVER
            else _equality(name, None if code == UNOBSERVED else listings[name].values[code])
        )

    rows = [
        tuple(filter(None, (condition(name, row) for name in columns.cells)))
        for row in range(len(columns.labels))
    ]
    solved: dict[tuple[str, ...], list[Answer] | None] = {}
    for label, row in counted("rows", zip(columns.labels, rows, strict=True), len(rows)):
        if row not in solved:
            solved[row] = _solve(model, queries, [*given, *(Source("<row>", text) for text in row)], label)
    found = [solved[row] for row in rows]
    answers = [
        _gathered(query, [own[place] if own else None for own in found])
        for place, query in enumerate(model.program(queries, given).queries)
    ]
    return RowResults(answers, np.array([own is not None for own in found], bool), columns.labels)


def _number(name: str, columns: Columns, row: int) -> Any:
    value = plain(columns.cells[name][row])
    if not isinstance(value, int | float | tuple | list | None):
        raise unknown_state(name, columns, row, [])
    return value


def _equality(name: str, value: Any) -> str:
    if value is None:
        return ""
    return f"({name}) == {f'float({str(value)!r})' if value in (math.inf, -math.inf) else repr(value)}"


def _solve(
    model: Model, queries: Sequence[Source] | None, given: Sequence[Source], label: Any
) -> list[Answer] | None:
    try:
        return model.asked(queries, given).infer().answers
    except ImpossibleEvidence:
        return None
    except HoltzenError as error:
        error.cause = f"row {plain(label)!r}: {error.cause}"
        raise


def _gathered(query: Query, answers: Sequence[Answer | None]) -> RowAnswer:
    known = {row: answer for row, answer in enumerate(answers) if answer}
    method = max((answer.method for answer in known.values()), key=METHODS.index, default="exact")
    gathered = RowAnswer(query.text, query.kind, method)
    if query.kind == "distribution" and not any(answer.summary for answer in known.values()):
        blank = np.array([0 if answer else np.nan for answer in answers], float)
        distribution: dict[Any, Array] = {}
        for row, answer in known.items():
            for outcome in answer.distribution or ():
                distribution.setdefault(as_key(outcome.value), blank.copy())[row] = outcome.probability
        return gathered._replace(distribution=distribution)
    value, low, high = (
        np.array([getattr(answer, field, None) for answer in answers], float)
        for field in ("value", "low", "high")
    )
    best = [answer and answer.most_probable for answer in answers] if query.kind == "map" else None
    return gathered._replace(value=value, low=low, high=high, most_probable=best)
