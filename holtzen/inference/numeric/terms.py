"""Arithmetic that is the same on known numbers and on nodes, so that one formula serves both."""

from collections.abc import Callable
from typing import Any

import numpy as np

from holtzen.inference.numeric.values import operate
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node

Number = Any
"""A NumPy float, an array with one entry for each row of a plate, or a `Term`."""

REGULAR = "no pole"
"""The data of a "div" node made by `regular_quotient`."""

ZERO, ONE = np.float64(0), np.float64(1)


class Unfit(Exception):
    """An expression does not have the form that a method needs."""


def _method(op: str, swapped: bool = False) -> Callable[[Number, Number], Number]:
    return (lambda a, b: apply(op, b, a)) if swapped else (lambda a, b: apply(op, a, b))


class Term:
    """A number that is not known yet. Arithmetic on it builds nodes."""

    __slots__ = ("graph", "node")
    __array_ufunc__ = None

    def __init__(self, graph: Graph, node: Node) -> None:
        self.graph = graph
        self.node = node

    __add__, __radd__ = _method("add"), _method("add", True)
    __sub__, __rsub__ = _method("sub"), _method("sub", True)
    __mul__, __rmul__ = _method("mul"), _method("mul", True)
    __truediv__, __rtruediv__ = _method("div"), _method("div", True)
    __pow__ = _method("pow")

    def __neg__(self) -> Number:
        return apply("neg", self)


def apply(op: str, *operands: Number) -> Number:
    """An operator of the graph."""
    for operand in operands:
        if type(operand) is Term:
            graph = operand.graph
            return as_number(graph, graph.apply(op, *[as_node(graph, item) for item in operands]))
    return operate(op, *operands)


def regular_quotient(a: Number, b: Number) -> Number:
    """By a divisor that is known never to vanish. Its node says so, as no bounds could."""
    result = a / b
    if type(b) is not Term or type(result) is not Term or result.node.op != "div":
        return result
    return Term(b.graph, Node("div", result.node.args, REGULAR, result.node.domain, None))


def as_number(graph: Graph, node: Node) -> Number:
    if node.op != "const":
        return Term(graph, node)
    if not node.domain.numeric or (type(node.data) is int and node.data.bit_length() > 1023):
        raise Unfit
    return np.float64(node.data)


def as_node(graph: Graph, number: Number) -> Node:
    if type(number) is Term:
        return number.node
    if isinstance(number, np.ndarray) and number.ndim:
        raise Unfit
    return graph.node(float(number))


def is_known(*numbers: Number) -> bool:
    return Term not in map(type, numbers)


def is_zero(number: Number) -> bool:
    return isinstance(number, float | int) and number == 0
