"""Data from the calling program, which may be held by NumPy or pandas. Neither is imported here."""

from collections.abc import Iterator, Mapping
from typing import Any

from holtzen.frontend.values import SCALARS
from holtzen.ir.errors import InputError


def is_table(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "isna")


def is_array(value: Any) -> bool:
    """A NumPy array or scalar, or a pandas column."""
    return hasattr(type(value), "tolist")


class Inputs(Mapping[str, Any]):
    """A mapping or a table. Only the inputs that a model reads are converted, or can fail."""

    def __init__(self, data: Any) -> None:
        if not (isinstance(data, Mapping) or is_table(data)):
            cause = f"data must be a mapping or a DataFrame, not a {type(data).__name__}"
            raise InputError(cause, advice='Name each input, as in data={"xs": xs}.')
        self._data: Mapping[str, Any] = _with_unique_names(data)

    def __getitem__(self, name: str) -> Any:
        return plain_data(self._data[name])

    def __contains__(self, name: object) -> bool:
        return name in self._data

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data.keys())


def _with_unique_names(data: Any) -> Any:
    if is_table(data) and not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()][0]
        raise InputError(f"the table has several columns named {repeated!r}")
    return data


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
        return dict(Inputs(value))
    if is_array(value):
        return plain_data(value.tolist())
    return None if type(value).__name__ in ("NAType", "NaTType") else value
