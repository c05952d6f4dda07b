"""Inputs for `data()`: CSV columns, JSON keys, and NAME=VALUE."""

from __future__ import annotations

import ast
import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from holtzen.frontend.syntax import read_source
from holtzen.ir.errors import InputError, Source, Span, nearest

_INTEGER = re.compile(r"[-+]?\d{1,4000}")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_COMMA_DECIMAL = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '\u00a0\u202f]\d{3})+([.,]\d+)?")
_DRESSED = re.compile(r"[-+(\u2212]?[$€£]?\s*[-\u2212]?[\d.,]*\d\s*[%$€£)]?")
_TRUTHS = {"true": True, "false": False}
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})

Row = tuple[int, list[str]]


def missing_data(name: str, inputs: Mapping[str, Any]) -> tuple[str, str]:
    """The cause and the advice for a `data()` call that finds nothing."""
    known = f" The data holds: {', '.join(list(inputs)[:20])}." if inputs else ""
    return f"there is no data named {name!r}", nearest(
        name, inputs, f"Give it with --data FILE or --data {name}=VALUE.{known}"
    )


def read_data(items: Iterable[str]) -> dict[str, Any]:
    """Later items override earlier ones."""
    inputs: dict[str, Any] = {}
    for item in items:
        name, equals, text = item.partition("=")
        if equals and name.strip() and (name.strip().isidentifier() or not Path(item).is_file()):
            inputs[name.strip()] = _literal(item, text.strip())
        else:
            source = read_source(Path(item))
            inputs.update(
                _json(source) if item.lower().removesuffix(".gz").endswith(".json") else _columns(source)
            )
    return inputs


def _literal(item: str, text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if text.startswith(("[", "(", "{", '"', "'")):
            span = Span(Source("--data", item), 1, len(item) - len(text) + 1)
            raise InputError(
                "the value is not a Python literal", span, "For example: --data 'xs=[1, 2, 3]'"
            ) from None
        return _TRUTHS.get(text.lower(), int(text) if _INTEGER.fullmatch(text) else text)


def _json(source: Source) -> dict[str, Any]:
    import json

    try:
        value = json.loads(source.text)
    except (ValueError, RecursionError) as error:
        span = source.span_at(getattr(error, "pos", 0))
        raise InputError(f"this is not valid JSON: {getattr(error, 'msg', error)}", span) from None
    if isinstance(value, list) and value and all(isinstance(record, dict) for record in value):
        return {
            key: [record.get(key) for record in value]
            for key in {key: None for record in value for key in record}
        }
    if not isinstance(value, dict):
        raise InputError(
            "expected a JSON object, or a list of them", Span(source, 1, 1), 'For example: {"n": 3}'
        )
    return value


def _columns(source: Source) -> dict[str, list[Any]]:
    delimiter, rows = _table(source)
    (line, header), body = rows[0], rows[1:]
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"two columns are named {name!r}", Span(source, line, 1), "Rename one.")
    for line, cells in body:
        if any(cells[len(header) :]) or (len(cells) < len(header) and any(header[len(cells) :])):
            cause = f"this row has {len(cells)} cells, but the header has {len(header)}"
            raise InputError(cause, Span(source, line, 1), f"Quote any cell that holds {delimiter!r}.")
    return {
        name: _typed(source, name, [(line, cells[place]) for line, cells in body], delimiter)
        for place, name in enumerate(header)
        if name
    }


def _table(source: Source) -> tuple[str, list[Row]]:
    """The delimiter, and the rows from the header on. A header is the first row as wide as the table."""
    candidates = []
    for delimiter in "\t;,":
        rows = _rows(source, delimiter)
        widths = sorted(len(cells) for _, cells in rows)
        width = widths[len(widths) // 2] if widths else 0
        start = next(
            (at for at, (_, cells) in enumerate(rows) if sum(map(bool, cells)) >= min(width, 2)), len(rows)
        )
        if start < len(rows) and not all(_DRESSED.fullmatch(cell) for cell in rows[start][1]):
            candidates.append((width > 1, delimiter, rows[start:]))
    if not candidates:
        raise InputError("expected a header row that names the columns", Span(source, 1, 1))
    _, delimiter, rows = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, rows


def _rows(source: Source, delimiter: str) -> list[Row]:
    import csv

    reader = csv.reader(io.StringIO(source.text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"this is not valid CSV: {error}", Span(source, reader.line_num, 1)) from None
    return [row for row in rows if any(row[1]) and not row[1][0].startswith(("# ", "sep="))]


def _typed(source: Source, name: str, cells: list[tuple[int, str]], delimiter: str) -> list[Any]:
    """A column is numeric, Boolean or text as a whole, so that a typing slip cannot turn one number to text."""
    filled = [(line, text) for line, text in cells if text.lower() not in _MISSING]
    if filled and all(text.lower() in _TRUTHS for _, text in filled):
        return [_TRUTHS.get(text.lower()) for _, text in cells]
    if 2 * sum(
        bool(_DECIMAL.fullmatch(text) or _DRESSED.fullmatch(text) or _GROUPED.fullmatch(text))
        for _, text in filled
    ) <= len(filled):
        return [text or None for _, text in cells]
    commas = [text for _, text in filled if _COMMA_DECIMAL.fullmatch(text)]
    # 1,234 alone could be either a thousand or a decimal; one 1,5 in the column settles it.
    decimal_comma = any(not _GROUPED.fullmatch(text) for text in commas) or (
        delimiter == ";" and bool(commas)
    )

    def number(line: int, text: str) -> Any:
        if text.lower() in _MISSING:
            return None
        if _INTEGER.fullmatch(text):
            return int(text)
        if (_COMMA_DECIMAL if decimal_comma else _DECIMAL).fullmatch(text):
            return float(text.replace(",", "."))
        column = source.text.split("\n")[line - 1].find(text) + 1
        advice = "Write numbers with one kind of decimal mark, and no units or thousands separators."
        raise InputError(
            f"{text!r} in column {name!r} is not a plain number", Span(source, line, max(column, 1)), advice
        )

    return [number(line, text) for line, text in cells]
