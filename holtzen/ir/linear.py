"""Nodes as linear combinations of other nodes."""

import heapq
from collections.abc import Container
from typing import Any, NamedTuple

from holtzen.ir.node import Node


class Linear(NamedTuple):
    constant: Any
    terms: dict[Node, Any]
    """Each term with its coefficient, newest first."""


def linear_form(root: Node, border: Container[Node] = ()) -> Linear:
    """Open up sums, differences and constant multiples, as far as `border`. Rounding in finite floats is ignored."""
    constant: Any = 0
    terms: dict[Node, Any] = {}
    coefficients: dict[Node, Any] = {root: 1}
    newest_first = [(-root.serial, root)]
    while newest_first:
        node = heapq.heappop(newest_first)[1]
        scale = coefficients.pop(node)
        if node.op == "const":
            constant += scale * node.data
        elif node in border or not (parts := linear_parts(node)):
            if scale:
                terms[node] = scale
        else:
            for part, weight in parts:
                if part not in coefficients:
                    heapq.heappush(newest_first, (-part.serial, part))
                coefficients[part] = coefficients.get(part, 0) + scale * weight
    return Linear(constant, terms)


def linear_parts(node: Node) -> list[tuple[Node, Any]]:
    if not all(arg.domain.numeric for arg in node.args):
        return []
    match node.op, node.args:
        case "add" | "sub", (a, b):
            return [(a, 1), (b, 1 if node.op == "add" else -1)]
        case "neg" | "float", (a,):
            return [(a, -1 if node.op == "neg" else 1)]
        case "mul", (a, b) if "const" in (a.op, b.op):
            return [(b, a.data) if a.op == "const" else (a, b.data)]
        case "div", (a, b) if b.op == "const" and b.data:
            return [(a, 1 / b.data)]
    return []
