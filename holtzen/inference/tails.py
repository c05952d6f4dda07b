"""Whether a moment exists. Samples always have one, so this is settled from the graph where it can be."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.prover import Prover
from holtzen.ir.graph import Graph
from holtzen.ir.linear import linear_form
from holtzen.ir.node import RANDOM_OPS, WEIGHT_OPS, Node, ancestors
from holtzen.ir.weights import Array

_SLOWER_THAN_NORMAL = ("exponential", "gamma", "laplace", "lognormal", "cauchy", "student_t")
_SIZE_PRESERVING = ("add", "sub", "neg", "abs", "float", "floor")
_MOST_TAIL_POINTS = 500
_FURTHEST_CAP = 1e4
"""Samples seldom reach a cap further out than this, so it does not make their mean any steadier."""


class _Heavy(NamedTuple):
    order: float
    """Moments of this order and above are infinite."""
    cause: Node


def is_light(root: Node) -> bool:
    """Whether all moments are sure to exist, with no sign of trouble in samples."""
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if node not in seen and not _is_bounded(node, _FURTHEST_CAP):
            if _may_be_heavy(node):
                return False
            seen.add(node)
            pending += node.args
    return True


def _is_bounded(node: Node, width: float = math.inf) -> bool:
    return node.op == "const" or bool(node.domain.size) or node.domain.high - node.domain.low < width


def _may_be_heavy(node: Node) -> bool:
    if node.op == "draw":
        at = node.data.rate
        return node.data.tails != "light" or (
            at is not None and _nears_zero(node.args[at], 1 / _FURTHEST_CAP)
        )
    if node.op == "pow":
        return node.args[1].op != "const" or node.args[1].data < 0
    return node.op in ("exp", "expm1", "tan", "lshift") or (
        node.op in ("div", "floordiv") and _nears_zero(node.args[1], 1 / _FURTHEST_CAP)
    )


def _nears_zero(node: Node, gap: float = 0) -> bool:
    domain = node.domain
    return not domain.integral and not domain.size and domain.low - gap <= 0 <= domain.high + gap


def infinite_order(root: Node, observations: Sequence[Node]) -> float:
    """An order from which the posterior moments of `root` are known to be infinite."""
    return math.inf if is_light(root) else _Orders(observations).of(root)


class _Orders:
    def __init__(self, observations: Sequence[Node]) -> None:
        self._observed = set(ancestors(observations))
        smooth = [
            n for n in observations if n.op == "density" and (n.data.symmetric or n.data.name == "lognormal")
        ]
        rough = set(observations).difference(smooth) - _plates(observations)
        self._restricted = set(ancestors(rough))
        self._weighed = set(ancestors(node for node in rough if node.op in WEIGHT_OPS))
        self._constraints = [node for node in observations if node.op not in WEIGHT_OPS]
        self._heavy: dict[Node, _Heavy] = {}

    def of(self, root: Node) -> float:
        for node in ancestors([root]):
            if not _is_bounded(node) and node.op not in WEIGHT_OPS and (found := self._causes(node)):
                self._heavy[node] = min(found, key=lambda own: own.order)
        return self._heavy[root].order if root in self._heavy else math.inf

    def _causes(self, node: Node) -> list[_Heavy]:
        op, args, heavy = node.op, node.args, self._heavy
        if op == "draw":
            return [] if node in self._observed else self._of_draw(node)
        if op == "pick":
            free = args[0].op == "eq" or args[0] not in self._observed
            return self._passed(args[1:], () if args[0].op == "eq" else args[:1]) if free else []
        power = 2 if op == "mul" and args[0] is args[1] else 0.5 if op == "sqrt" else 0
        power = args[1].data if op == "pow" and args[1].op == "const" else power
        if power:
            found = self._passed(args[:1]) if power > 0 else self._pole(args[0])
            return [own._replace(order=own.order / abs(power)) for own in found]
        if op in ("exp", "expm1"):
            return self._exponentiated(args[0])
        if op in _SIZE_PRESERVING:
            causes = [heavy[arg].cause for arg in args if arg in heavy]
            return self._passed(args) if len(set(causes)) == len(causes) else []
        if op == "mul":
            return [*self._passed(args[:1], args[1:]), *self._passed(args[1:], args[:1])]
        if op in ("div", "floordiv"):
            return [*self._passed(args[:1], args[1:]), *self._pole(args[1], args[0])]
        return []

    def _passed(self, operands: Sequence[Node], others: Sequence[Node] = ()) -> list[_Heavy]:
        """The tails of the operands, unless `others` depend on their cause and so could tame them."""
        found = [self._heavy[operand] for operand in operands if operand in self._heavy]
        return [own for own in found if own.cause not in ancestors(others)]

    def _of_draw(self, draw: Node) -> list[_Heavy]:
        name, args = draw.data.name, draw.args
        if draw.data.rate is not None:
            return self._pole(args[draw.data.rate])
        if name == "lognormal" and self._outgrows_normal(args[1]):
            return [_Heavy(0, draw)]
        found = self._passed(args[1:] if name == "student_t" else args)
        if name == "student_t" and (args[0].op == "const" or args[0] not in self._restricted):
            found.append(_Heavy(args[0].domain.low, draw))
        return [*found, _Heavy(1, draw)] if name == "cauchy" else found

    def _outgrows_normal(self, deviation: Node) -> bool:
        """Whether exp(deviation**2) has no mean. Readings make a large deviation only polynomially less likely."""
        inner = deviation.args[0] if deviation.op == "abs" else deviation
        if inner.op != "draw" or inner.data.name not in _SLOWER_THAN_NORMAL or inner in self._restricted:
            return False
        own = {inner, deviation}
        readers = [node for node in self._observed - own if not own.isdisjoint(node.args)]
        return all(node.op in ("density", "draw") and own.isdisjoint(node.args[:-1]) for node in readers)

    def _exponentiated(self, exponent: Node) -> list[_Heavy]:
        if exponent in self._heavy and (exponent.op == "draw" or exponent.domain.low > -math.inf):
            return [self._heavy[exponent]._replace(order=0)]
        terms = list(linear_form(exponent).terms.items())
        if len(terms) == 1 and (draw := terms[0][0]).op == "draw" and draw not in self._observed:
            scale, last = terms[0][1], draw.args[-1]
            if draw.data.name in ("exponential", "gamma") and last.op == "const" and scale > 0:
                return [_Heavy(last.data / scale, draw)]
            if (draw.data.name == "lognormal" and scale > 0) or (
                draw.data.name == "normal" and self._outgrows_normal(last)
            ):
                return [_Heavy(0, draw)]
            if draw.data.name == "laplace" and last.op == "const":
                return [_Heavy(1 / abs(last.data * scale), draw)]
        return []

    def _may_vanish(self, divisor: Node) -> bool:
        graph = Graph()
        return bool(
            Prover().possible_cells(
                (), [graph.apply("lt", graph.apply("abs", divisor), 1e-100), *self._constraints]
            )
        )

    def _pole(self, divisor: Node, dividend: Node | None = None) -> list[_Heavy]:
        """The tail of a quotient whose divisor has a density at 0."""
        inner = divisor.args[0] if divisor.op == "abs" else divisor
        constant, terms = linear_form(inner)
        draw = next(iter(terms), inner)
        if (
            draw.op != "draw"
            or not draw.data.continuous
            or draw in self._weighed
            or not _nears_zero(inner)
            or (draw in self._restricted and not self._may_vanish(inner))
        ):
            return []
        if dividend and draw in ancestors([dividend]) and not _differs(dividend, terms, constant):
            return []
        if draw.data.symmetric:
            return [_Heavy(1, draw)]
        if len(terms) > 1 or draw in self._observed or any(arg.op != "const" for arg in draw.args):
            return []
        if draw.data.name == "uniform" or inner.domain.low < 0 < inner.domain.high:
            return [_Heavy(1, draw)]
        shape = {"exponential": 1, "gamma": draw.args[0].data, "beta": draw.args[bool(constant) * -1].data}
        return [_Heavy(shape[draw.data.name], draw)] if draw.data.name in shape else []


def _plates(observations: Collection[Node]) -> set[Node]:
    return {node for node in observations if node.op == "plate"}


def _differs(dividend: Node, terms: Collection[Node], constant: float) -> bool:
    """Whether the dividend is a sum of draws that cannot vanish wherever the divisor does."""
    own = linear_form(dividend)
    return all(term.op in RANDOM_OPS for term in own.terms) and (
        set(own.terms) != set(terms) or bool(own.constant) != bool(constant)
    )


def tail_index(values: Array) -> tuple[float, float]:
    """The extreme-value index of unweighted values, and its standard error. Moments exist below its inverse.

    This is the moment estimator of Dekkers, Einmahl and de Haan.
    """
    sizes = np.sort(np.abs(values - np.median(values)))
    count = min(len(sizes) // 10, _MOST_TAIL_POINTS)
    if count < 10 or sizes[-count - 1] == 0:
        return 0.0, 1.0
    logs = np.log(sizes[-count:]) - np.log(sizes[-count - 1])
    first, second = float(logs.mean()), float(np.square(logs).mean())
    index = first + 1 - 0.5 / max(1 - first**2 / second, 1e-3) if second else 0.0
    return index, math.sqrt((1 + max(index, 0) ** 2) / count)
