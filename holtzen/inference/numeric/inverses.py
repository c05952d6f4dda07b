"""Solving `node == level` for an operand. A solution that does not exist is NaN, or any number."""

import heapq
import itertools
import math
from collections.abc import Callable

import numpy as np

from holtzen.inference.numeric.terms import ONE, ZERO, Number, Unfit, apply, as_number, is_known, is_zero
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node

Polynomial = list[Number]
"""Lowest degree first."""

_MOST_DEGREE = 12
_MOST_TURNS = 64


def _steps(level: Number) -> list[Number]:
    """Rounding the level keeps a whole number that came out a little low."""
    nearest = apply("floor", level + 0.5) * ONE
    return [nearest, nearest + 1]


def _roots(level: Number, exponent: Number) -> list[Number]:
    root = apply("pow", apply("abs", level) if _is_odd(exponent) else level, 1 / exponent)
    return [root, -root] + [ZERO] * (not is_known(exponent) or bool(exponent < 0))


def _is_odd(exponent: Number) -> bool:
    return not is_known(exponent) or bool(exponent % 2 == 1)


_UNARY: dict[str, Callable[[Number], list[Number]]] = {
    "neg": lambda y: [-y],
    "float": lambda y: [y],
    "abs": lambda y: [y, -y],
    "floor": _steps,
    "exp": lambda y: [apply("log", y)],
    "expm1": lambda y: [apply("log1p", y)],
    "log": lambda y: [apply("exp", y)],
    "log1p": lambda y: [apply("expm1", y)],
    "sqrt": lambda y: [y * y],
    "tanh": lambda y: [(apply("log1p", y) - apply("log1p", -y)) / 2],
    "atan": lambda y: [apply("tan", y)],
    "asin": lambda y: [apply("sin", y)],
}
_PERIODIC: dict[str, Callable[[Number], list[Number]]] = {
    "sin": lambda y: [apply("asin", y), math.pi - apply("asin", y)],
    "cos": lambda y: [apply("asin", y) - math.pi / 2, math.pi / 2 - apply("asin", y)],
    "tan": lambda y: [apply("atan", y), apply("atan", y) + math.pi, ONE * math.pi / 2, -ONE * math.pi / 2],
}
_BINARY: dict[tuple[str, int], Callable[[Number, Number], list[Number]]] = {
    ("add", 0): lambda y, c: [y - c],
    ("add", 1): lambda y, c: [y - c],
    ("sub", 0): lambda y, c: [y + c],
    ("sub", 1): lambda y, c: [c - y],
    ("mul", 0): lambda y, c: [y / c],
    ("mul", 1): lambda y, c: [y / c],
    ("div", 0): lambda y, c: [y * c],
    ("div", 1): lambda y, c: [c / y, ZERO],
    ("floordiv", 0): lambda y, c: [step * c for step in _steps(y)],
    ("pow", 0): _roots,
    ("pow", 1): lambda y, c: [apply("log", y) / apply("log", c)],
}


def preimages(graph: Graph, node: Node, place: int, level: Number) -> list[tuple[Node, Number]]:
    """The values of the operand at `place` at which `node` can pass `level`, with the other one fixed."""
    operand = node.args[place]
    if node.op in _UNARY:
        values = _UNARY[node.op](level)
    elif node.op in _PERIODIC:
        values = _repeated(_PERIODIC[node.op](level), math.tau, operand)
    elif node.op == "mod" and not place and node.args[1].op == "const":
        values = _repeated([level, ZERO], abs(node.args[1].data), operand)
    elif (node.op, place) in _BINARY:
        values = _BINARY[node.op, place](level, as_number(graph, node.args[1 - place]))
    else:
        raise Unfit
    return [(operand, value) for value in values]


def _repeated(values: list[Number], period: float, operand: Node) -> list[Number]:
    low, high = operand.domain.low / period, operand.domain.high / period
    if not high - low < _MOST_TURNS:
        raise Unfit
    return [
        value + turn * period for turn in range(math.floor(low) - 1, math.ceil(high) + 2) for value in values
    ]


def rational_roots(
    graph: Graph, node: Node, level: Number, moves: Callable[[Node], bool]
) -> list[tuple[Node, Number]]:
    """As `preimages`, for a node that is a ratio of polynomials in one earlier node."""
    *inner, base = _down_to_one(node, moves)
    ratios: dict[Node, tuple[Polynomial, Polynomial]] = {base: ([ZERO, ONE], [ONE])}
    for part in reversed(inner):
        operands = [ratios.get(arg) or ([as_number(graph, arg)], [ONE]) for arg in part.args]
        ratios[part] = _ratio(part, *operands[0], *operands[-1])
    top, bottom = ratios[node]
    return [(base, root) for side in (_sum(top, bottom, -level), bottom) for root in _zeros(side)]


def _down_to_one(node: Node, moves: Callable[[Node], bool]) -> list[Node]:
    """The moving nodes from `node` back to the first one that all their paths pass through."""
    order, frontier = [], [(-node.serial, node)]
    while True:
        order.append(heapq.heappop(frontier)[1])
        if len(order) > 1 and not frontier:
            return order
        for arg in filter(moves, order[-1].args):
            if (-arg.serial, arg) not in frontier:
                heapq.heappush(frontier, (-arg.serial, arg))


def _ratio(
    node: Node, a: Polynomial, b: Polynomial, c: Polynomial, d: Polynomial
) -> tuple[Polynomial, Polynomial]:
    """The node as a ratio, when its first operand is a/b and its last c/d."""
    if node.op in ("add", "sub"):
        return _sum(_product(a, d), _product(c, b), ONE if node.op == "add" else -ONE), _product(b, d)
    if node.op in ("mul", "div"):
        return (_product(a, c), _product(b, d)) if node.op == "mul" else (_product(a, d), _product(b, c))
    if node.op in ("neg", "float"):
        return _sum([], a, -ONE if node.op == "neg" else ONE), b
    if (
        node.op != "pow"
        or node.args[1].op != "const"
        or node.args[1].data not in range(-_MOST_DEGREE, _MOST_DEGREE)
    ):
        raise Unfit
    top = bottom = [ONE]
    for _ in range(abs(int(c[0]))):
        top, bottom = _product(top, a), _product(bottom, b)
    return (top, bottom) if c[0] > 0 else (bottom, top)


def _sum(a: Polynomial, b: Polynomial, scale: Number) -> Polynomial:
    return [x + scale * y for x, y in itertools.zip_longest(a, b, fillvalue=ZERO)]


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    if len(a) + len(b) - 2 > _MOST_DEGREE:
        raise Unfit
    result: Polynomial = []
    for degree, coefficient in enumerate(a):
        result = _sum(result, [ZERO] * degree + b, coefficient)
    return result


def _zeros(polynomial: Polynomial) -> list[Number]:
    while polynomial and is_zero(polynomial[-1]):
        polynomial = polynomial[:-1]
    if len(polynomial) < 3:
        return [-polynomial[0] / polynomial[1]] if len(polynomial) == 2 else []
    if is_zero(polynomial[0]):
        return [ZERO, *_zeros(polynomial[1:])]
    if is_known(*polynomial):
        if not np.isfinite(polynomial).all():
            return []
        found = np.roots(polynomial[::-1])
        return list(found.real[np.abs(found.imag) <= 1e-7 * np.abs(found)])
    if len(polynomial) > 3:
        raise Unfit
    c, b, a = polynomial
    root = apply("sqrt", b * b - 4 * a * c)
    roots = [(root - b) / (2 * a), (-root - b) / (2 * a)]
    return roots if is_known(a) else [*roots, -c / b]
