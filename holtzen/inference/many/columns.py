"""Rows of evidence, read into columns and checked against the values that the model knows."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from holtzen.inference.many.listing import Listing
from holtzen.ir.errors import InputError, nearest
from holtzen.ir.weights import Array

UNOBSERVED = -2
NEVER = -1
"""The code of a number that the expression cannot equal."""

_SHAPES = "Give a DataFrame, a dict of columns or a list of dicts."
_MOST_STATES_SHOWN = 12


class Columns(NamedTuple):
    cells: dict[str, list[Any]]
    """Of each column, as they were given."""
    labels: Any
    """Of the rows: a DataFrame's index, or a range."""


def read_columns(rows: Any) -> Columns:
    if hasattr(rows, "columns") and hasattr(rows, "index"):
        if len(set(rows.columns)) < len(rows.columns):
            raise InputError("two columns have the same name", advice="Drop or rename one.")
        columns = Columns({name: rows[name].tolist() for name in rows.columns}, rows.index)
    elif isinstance(rows, Mapping):
        columns = _from_columns(rows)
    else:
        columns = _from_records(rows)
    for name in columns.cells:
        if not isinstance(name, str):
            raise InputError(f"a column must be named by a variable or an expression, not by {name!r}")
    return columns


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _from_columns(columns: Mapping[str, Any]) -> Columns:
    for name, column in columns.items():
        if not _is_sequence(column):
            raise InputError(
                f"the column {name!r} must be a list, with one value for each row", advice=_SHAPES
            )
    cells = {name: list(column) for name, column in columns.items()}
    lengths = {name: len(column) for name, column in cells.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(
            f"the columns differ in length: {lengths}", advice="Write None where nothing was seen."
        )
    return Columns(cells, range(max(lengths.values(), default=0)))


def _from_records(rows: Any) -> Columns:
    if not _is_sequence(rows):
        raise InputError(f"rows cannot be a {type(rows).__name__}", advice=_SHAPES)
    records, names = list(rows), dict[str, Any]()
    for number, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(f"row {number} is a {type(record).__name__}, not a dict", advice=_SHAPES)
        names.update(record)
    return Columns({name: [record.get(name) for record in records] for name in names}, range(len(records)))


def plain(cell: Any) -> Any:
    """A Python value, and None for whatever stands for a missing one."""
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    if type(cell) in (list, tuple):
        return type(cell)(map(plain, cell))
    return None if type(cell).__name__ == "NAType" or cell != cell else cell


def codes(name: str, columns: Columns, listing: Listing) -> Array:
    """For each row, where its value stands in the listing."""
    cells = columns.cells[name]
    try:
        distinct = list(set(cells))
        known = {cell: _code(cell, listing) for cell in distinct}
        found = list(map(known.__getitem__, cells))
    except TypeError:
        found = [_code(cell, listing) for cell in cells]
    if None in found:
        row = found.index(None)
        raise unknown_state(name, columns, row, listing.values)
    return np.array(found, int)


def _code(cell: Any, listing: Listing) -> int | None:
    value = plain(cell)
    if value is None:
        return UNOBSERVED
    # Readers of CSV turn states such as "True" and "3" into Booleans and numbers.
    spellings = [str(value), format(value, "g")] if isinstance(value, int | float) else []
    for spelling in (value, *spellings):
        if (place := listing.place(spelling)) >= 0:
            return place
    kinds = {int, float, type(value)} if isinstance(value, int | float) else {type(value)} - {str}
    return NEVER if any(type(own) in kinds for own in listing.values) else None


def unknown_state(name: str, columns: Columns, row: int, values: list[Any]) -> InputError:
    value, label = plain(columns.cells[name][row]), plain(columns.labels[row])
    states = ", ".join(map(repr, values[:_MOST_STATES_SHOWN])) + ", ..." * (len(values) > _MOST_STATES_SHOWN)
    guess = nearest(str(value), [own for own in values if isinstance(own, str)])
    advice = f"{guess} Its states are {states}." if values else "It takes numbers."
    return InputError(f"row {label!r}: {name} has no state {value!r}", advice=advice.strip())
