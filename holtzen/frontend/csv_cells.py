"""The values in a CSV file. A column has one type, so that a typing slip cannot turn a number into text."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from holtzen.frontend.csv_layout import MISSING, Table
from holtzen.ir.errors import InputError, Source

_TRUTHS = {"true": True, "false": False}
_NUMBER_CHARACTERS = re.compile(r"[-+.0-9eE]*")
_PLAIN = r"[-+\u2212]?(?:\d{1,4000}+(?:MARK\d*+)?|MARK\d++)(?:[eE][-+]?\d++)?|[-+]?(?ai:inf|infinity)"
_NUMBER = {mark: re.compile(_PLAIN.replace("MARK", f"[{mark}]")) for mark in ".,"}
# 1,234 and 1.234 may each be a thousand, so they do not tell which mark is the decimal one.
_TELLING_MARK = re.compile(r"[-+\u2212]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*+([.,])\d+(?:[eE][-+]?\d+)?")
_DRESSED_NUMBER = re.compile(r"[-+(\u2212]?[$€£]?\s*-?(\d{1,3}([,.'\s]\d{3})+|\d+)([.,]\d+)?\s*[-%$€£)]?")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_NUMBER_RULES = (
    "Write numbers with one decimal mark and no units or thousands separators, under one header row.\n"
    "Leave a missing value empty."
)


class _Misfit(Exception):
    """A cell that is not of its column's type: its text, that type, and advice."""


def read_cell(text: str) -> Any:
    """A value that stands alone, outside any column."""
    if text.lower() in MISSING:
        return None
    return _number(text) if _NUMBER["."].fullmatch(text) else _TRUTHS.get(text.lower(), text)


def read_columns(source: Source) -> dict[str, list[Any] | InputError]:
    """Each named column's values, or the reason that it cannot be read."""
    table = Table(source)
    texts = list(zip(*(row.cells for row in table.rows), strict=False)) or [()] * table.header.width
    mark = _usual_mark(table, texts)
    columns = {
        name: _column(table, at, texts[at], mark) for at, name in enumerate(table.header.cells) if name
    }
    _refuse_totals(table, columns.values())
    return columns


def _number(text: str) -> int | float:
    if text.isdecimal():
        return int(text)
    text = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    return int(text) if text[1:].isdecimal() and text[0] != "." else float(text)


def _telling_mark(cells: Iterable[str]) -> str | None:
    return next((match[1] for match in map(_TELLING_MARK.fullmatch, cells) if match), None)


def _usual_mark(table: Table, texts: Sequence[Sequence[str]]) -> str:
    """The decimal mark for a column whose own cells leave it open."""
    with_commas = [cells for cells in texts if "," in "".join(cells)]
    if not any(map(_NUMBER[","].fullmatch, (cell for cell in chain(*with_commas) if "," in cell))):
        return "."
    return _telling_mark(chain(*texts)) or ("," if table.delimiter == ";" else ".")


def _column(table: Table, place: int, cells: Sequence[str], usual_mark: str) -> list[Any] | InputError:
    try:
        return (usual_mark == "." and _plain_numbers(cells)) or _values(cells, usual_mark)
    except _Misfit as misfit:
        cell, kind, advice = misfit.args
        cause = f"{cell!r} in column {table.header.cells[place]!r} is not {kind}"
        return InputError(cause, table.span(table.rows[cells.index(cell)], place), advice)


def _plain_numbers(cells: Sequence[str]) -> list[Any] | None:
    """A shortcut for the usual column of a large file."""
    text = "".join(cells)
    if _NUMBER_CHARACTERS.fullmatch(text):
        with suppress(ValueError):
            if text.count(".") == len(cells):
                return list(map(float, cells))
            return [_number(cell) if cell else None for cell in cells]
    return None


def _values(cells: Sequence[str], usual_mark: str) -> list[Any]:
    """The type that at least half of the filled cells have is the one that all must have."""
    filled = {cell: count for cell, count in Counter(cells).items() if cell.lower() not in MISSING}
    pattern = _NUMBER[_telling_mark(filled) or usual_mark]
    values: dict[str, Any] = {cell: _number(cell) for cell in filled if pattern.fullmatch(cell)}
    numbers = sum(
        count for cell, count in filled.items() if cell in values or _DRESSED_NUMBER.fullmatch(cell)
    )
    truths = {cell: _TRUTHS[cell.lower()] for cell in filled if cell.lower() in _TRUTHS}
    if 2 * numbers >= sum(filled.values()):
        kind, advice = "a plain number", _NUMBER_RULES
    elif 2 * sum(filled[cell] for cell in truths) > sum(filled.values()):
        values, kind, advice = truths, "true or false", "Correct it, or leave a missing value empty."
    else:
        return [cell or None for cell in cells]
    if len(values) < len(filled):
        raise _Misfit(next(cell for cell in filled if cell not in values), kind, advice)
    return list(map(values.get, cells))


def _refuse_totals(table: Table, columns: Iterable[list[Any] | InputError]) -> None:
    """A spreadsheet's last row of totals would pass for one more observation."""
    if not table.rows or not any(map(_TOTAL.fullmatch, table.rows[-1].cells)):
        return
    for column in columns:
        if isinstance(column, list) and type(column[-1]) in (int, float) and _ends_in_its_sum(column):
            span = table.span(table.rows[-1], 0)
            raise InputError("this row holds the totals of the rows above", span, "Delete it.")


def _ends_in_its_sum(column: list[Any]) -> bool:
    try:
        return math.isclose(sum(filter(None, column[:-1])), column[-1], rel_tol=0.01)
    except OverflowError:
        return False
