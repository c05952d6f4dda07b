"""Many like values as one value whose numbers are columns."""

from collections.abc import Sequence

import numpy as np

from holtzen.frontend.values import Choice, Dict, Entries, List, Value
from holtzen.ir.domain import BOOLEAN, Domain, integers
from holtzen.ir.linear import linear_form
from holtzen.ir.node import Node
from holtzen.ir.weights import Array


class NotUniform(Exception):
    """The rows of a loop cannot be treated as one."""


class Columns:
    def __init__(self) -> None:
        self.arrays: dict[Node, Array] = {}

    def of(self, values: Sequence[Value]) -> Value:
        first, types = values[0], set(map(type, values))
        if type(None) in types and len(types) > 1:
            filler = next(value for value in values if value is not None)
            filled = self.of([filler if value is None else value for value in values])
            return Choice(self.of([value is not None for value in values]), [None, filled], True)
        if len(types) == 1 and values.count(first) == len(values):
            return first
        if types <= {int, float} or types == {bool}:
            return self._column(np.array(values))
        if types == {tuple}:
            return self._fields(values)
        if types in ({List}, {Dict}) and not any(value.value.ragged for value in values):
            # Older than any fork, so that a change to a row is noticed.
            return type(first)(Entries(self._fields([value.value for value in values])), -1)
        raise NotUniform

    def _fields(self, rows: Sequence[Sequence[Value]]) -> tuple[Value, ...]:
        if len(set(map(len, rows))) > 1:
            raise NotUniform
        return tuple(self.of(field) for field in zip(*rows, strict=True))

    def _column(self, array: Array) -> Node:
        if array.dtype.kind not in "bif" or not np.abs(array).max() < 2**31 * (
            1e200 if array.dtype == float else 1
        ):
            raise NotUniform
        low, high = array.min().item(), array.max().item()
        domain = (
            BOOLEAN
            if array.dtype == bool
            else Domain("float", low, high)
            if array.dtype == float
            else integers(low, high)
        )
        node = Node("column", (), None, domain, None)
        self.arrays[node] = array
        return node

    def take(self, entries: Entries, index: Node) -> Value | None:
        """The items at an index that is a column plus a constant. None for a table of random values."""
        constant, terms = linear_form(index)
        if entries.ragged or not entries or type(entries[0]) is Node or list(terms.values()) != [1]:
            return None
        (column,) = terms
        if column not in self.arrays or index.domain.kind != "int":
            return None
        places = self.arrays[column].astype(int) + constant
        if not -len(entries) <= places.min() <= places.max() < len(entries):
            raise NotUniform
        return self.of(list(map(entries.__getitem__, places.tolist())))
