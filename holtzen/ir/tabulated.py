"""Exact domains for nodes that depend on one finite node alone.

Bounds forget that `n // 2` and `3 * n + 1` come from the same `n`, so a loop over them would grow without end.
Such a node cannot have more values than its base, and once its bounds say so, it is tabulated.
"""

from collections.abc import Sequence
from typing import Any

from holtzen.ir.domain import Domain, of_values
from holtzen.ir.node import Node, ancestors
from holtzen.ir.operators import FAILURES, OPERATORS

_FAILED = object()
_SLACK = 4


class Tabulated:
    def __init__(self) -> None:
        self._bases: dict[Node, Node] = {}
        self._columns: dict[Node, Sequence[Any]] = {}

    def tightened(self, node: Node) -> Domain:
        """The domain of a new operator or pick."""
        base = None
        for arg in node.args:
            if arg.op != "const":
                own = self._bases.get(arg, arg)
                if base is not None and own is not base:
                    return node.domain
                base = own
        if base is None or not base.domain.listed:
            return node.domain
        self._bases[node] = base
        if 0 < node.domain.size <= _SLACK * base.domain.size:
            return node.domain
        self._columns[base] = base.domain.values
        for step in ancestors([node], self._columns):
            self._columns[step] = self._column(step, base.domain.size)
        return of_values([value for value in self._columns[node] if value is not _FAILED] or [0])

    def _column(self, node: Node, size: int) -> list[Any]:
        columns = [[arg.data] * size if arg.op == "const" else self._columns[arg] for arg in node.args]
        return [value_at(node, row) for row in zip(*columns, strict=True)]


def value_at(node: Node, row: tuple[Any, ...]) -> Any:
    """Of an operator or pick, given its arguments' values. Where Python fails, it lies in no domain."""
    if node.op == "pick":
        position = -1 if row[0] is _FAILED else node.args[0].domain.position(row[0])
        return _FAILED if position < 0 else row[1 + position]
    if node.op in ("and", "or") and (node.op == "or") in row:
        return node.op == "or"
    try:
        return _FAILED if _FAILED in row else OPERATORS[node.op].function(*row)
    except FAILURES:
        return _FAILED
