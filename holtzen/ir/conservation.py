"""Sums that no branch changes, such as the balls in an urn, or wins and losses so far.

Bounds cannot see that one term grows just when the other does not. But a sum of counters is a polynomial in the
conditions that they were updated under, and a polynomial that has a small value at a random point of a large field
is constant: one of degree d that is not has a chance of d in 2**127 for each such value.
"""

import random

from holtzen.ir.domain import BOOLEAN
from holtzen.ir.node import Node

_PRIME = (1 << 127) - 1
_LARGEST = 1 << 32


class Fingerprints:
    def __init__(self) -> None:
        self._values: dict[Node, int] = {}
        self._generator = random.Random(0)

    def constant(self, op: str, a: Node, b: Node) -> int | None:
        """The sum or difference of two integers, if it is the same on every run."""
        value = (self._value(a) + self._value(b) * (1 if op == "add" else -1) + _LARGEST) % _PRIME - _LARGEST
        return value if value < _LARGEST else None

    def _value(self, root: Node) -> int:
        values, pending = self._values, [root]
        while pending:
            node = pending.pop()
            if node not in values:
                args = node.args if _is_polynomial(node) else ()
                if missing := [arg for arg in args if arg not in values]:
                    pending += [node, *missing]
                else:
                    values[node] = self._evaluated(node, [values[arg] for arg in args]) % _PRIME
        return values[root]

    def _evaluated(self, node: Node, args: list[int]) -> int:
        if not args:
            known = node.op == "const" and abs(node.data) < _LARGEST
            return int(node.data) if known else self._generator.randrange(_PRIME)
        if node.op == "pick":
            return args[1] + args[0] * (args[2] - args[1])
        return args[0] + args[1] if node.op == "add" else args[0] - args[1]


def _is_polynomial(node: Node) -> bool:
    opens = node.op in ("add", "sub") or (node.op == "pick" and node.args[0].domain is BOOLEAN)
    return opens and all(arg.domain.integral for arg in node.args)
