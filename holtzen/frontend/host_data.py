"""Data from the calling program, which may be held by NumPy or pandas. Neither is imported here."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from holtzen.frontend.values import SCALARS
from holtzen.ir.errors import InputError


def is_table(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "isna")


def is_array(value: Any) -> bool:
    """A NumPy array or scalar, or a pandas column."""
    return hasattr(type(value), "tolist")


def named_data(data: Any) -> dict[str, Any]:
    if not (isinstance(data, Mapping) or is_table(data)):
        advice = 'Name each input, as in data={"xs": xs}.'
        raise InputError(f"data must be a mapping or a DataFrame, not a {type(data).__name__}", advice=advice)
    return {name: plain_data(value) for name, value in _named(data)}


def _named(data: Any) -> Any:
    if is_table(data) and not data.columns.is_unique:
        raise InputError(
            f"the table has several columns named {data.columns[data.columns.duplicated()][0]!r}"
        )
    return data.items()


def plain_data(value: Any) -> Any:
    """Arrays and columns as lists, a table as a dict of columns, and each missing value as None."""
    if type(value) in SCALARS:
        return value if value == value else None
    if isinstance(value, list):
        simple = set(map(type, value)) <= SCALARS
        return [item if item == item else None for item in value] if simple else list(map(plain_data, value))
    if isinstance(value, tuple):
        return tuple(map(plain_data, value))
    if isinstance(value, Mapping) or is_table(value):
        return {key: plain_data(item) for key, item in _named(value)}
    if is_array(value):
        return plain_data(value.tolist())
    return None if type(value).__name__ in ("NAType", "NaTType") else value
