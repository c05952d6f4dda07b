"""A draw as a few Boolean features, each a flip whose chance is conditional on those before it."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from holtzen.abstraction.prover import Cell
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node
from holtzen.ir.operators import OPERATORS
from holtzen.ir.weights import simplest_fraction

_MOST_CASES = 6
_MOST_COMPARISONS = 4
_MOST_SPELLED_OUT = 32
_MOST_NAMED = 4
_MOST_VALUES = 10_000
_MOST_TRIALS = 200


def _exact(number: Any) -> Fraction:
    return simplest_fraction(float(number)) if isinstance(number, float) else Fraction(number)


def flip(chance: Fraction) -> bool | str:
    if chance in (0, 1):
        return bool(chance)
    return f"flip({chance if chance.denominator < 10**9 else float(chance)})"


def between_flips(draw: Node) -> str:
    """A flip whose chance is known only to lie in a range is a mixture of the flips at its ends."""
    chance = draw.args[0].domain
    low, high = (str(flip(_exact(end))).lower() for end in (max(chance.low, 0), min(chance.high, 1)))
    return "*" if (low, high) == ("false", "true") else f"(* ? {low} : {high})"


class Flips:
    def __init__(self, graph: Graph, draw: Node, readers: Sequence[Node]) -> None:
        self.draw = draw
        self._parameters = list(dict.fromkeys(arg for arg in draw.args if arg.op != "const"))
        self._compared = [
            own
            for own in readers
            if own.op in ("lt", "le", "eq") and any(arg.op == "const" for arg in own.args)
        ]
        self.features: dict[str, Node] = {}
        """By a suffix for the draw's name. There are none if its masses are not a few rational numbers."""
        self.cases: list[Node] = []
        """The conditions that settle its parameters."""
        if not (
            0 < math.prod(own.domain.size for own in self._parameters) <= _MOST_CASES and self._is_listed()
        ):
            return
        self.cases = [
            graph.at_position(own, place) for own in self._parameters for place in range(1, own.domain.size)
        ]
        few = len(readers) == len(self._compared) <= _MOST_COMPARISONS
        if draw.domain.kind == "bool":
            self.features = {"": draw}
        elif few or not 0 < draw.domain.size <= _MOST_SPELLED_OUT:
            self.features = {_comparison(own): own for own in self._compared[:_MOST_COMPARISONS]}
        else:
            self.features = dict(_bits(graph, draw))

    def _is_listed(self) -> bool:
        draw = self.draw
        if draw.op == "table":
            return True
        most = _MOST_TRIALS if draw.data.name == "binomial" else _MOST_VALUES
        return draw.data.name == "uniform" or (bool(draw.data.masses) and 0 < draw.domain.size <= most)

    def _outcomes(self, arguments: Sequence[Any]) -> Iterator[tuple[Any, Fraction]]:
        """Values with their weights. One value stands for a stretch that no feature divides."""
        draw = self.draw
        if draw.op == "table":
            row = draw.data.given[
                tuple(own.domain.position(at) for own, at in zip(draw.args, arguments, strict=True))
            ]
            yield from zip(draw.domain.values, map(_exact, row.tolist()), strict=True)
            return
        low, high = draw.data.ends(*arguments)
        if draw.data.continuous:
            levels = {arg.data for own in self._compared for arg in own.args if arg is not draw}
            edges = sorted({low, high, *(level for level in levels if low < level < high)})
            for a, b in itertools.pairwise(edges):
                yield (Fraction(a) + Fraction(b)) / 2, _exact(b) - _exact(a)
        elif low <= high:
            yield from zip(
                range(int(low), int(high) + 1), draw.data.masses(*map(_exact, arguments)), strict=True
            )

    def _holds(self, feature: Node, value: Any) -> bool:
        if feature is self.draw:
            return bool(value)
        if feature.op == "pick":
            return bool(feature.args[1 + self.draw.domain.position(value)].data)
        return bool(
            OPERATORS[feature.op].function(*(value if arg is self.draw else arg.data for arg in feature.args))
        )

    def tables(self) -> list[dict[Cell, bool | str]]:
        """For each feature: its flip, by the values of the cases and of the earlier features."""
        masses: dict[Cell, Fraction] = defaultdict(Fraction)
        for row in itertools.product(*(range(own.domain.size) for own in self._parameters)):
            places = dict(zip(self._parameters, row, strict=True))
            case = tuple([at == place for own, at in places.items() for place in range(1, own.domain.size)])
            for value, mass in self._outcomes(
                [arg.domain.values[places.get(arg, 0)] for arg in self.draw.args]
            ):
                cell = (*case, *(self._holds(own, value) for own in self.features.values()))
                for end in range(len(case), len(cell) + 1):
                    masses[cell[:end]] += mass
        return [
            {
                cell: flip(masses.get((*cell, True), Fraction()) / mass)
                for cell, mass in masses.items()
                if mass and len(cell) == len(self.cases) + place
            }
            for place in range(len(self.features))
        ]


def _comparison(node: Node) -> str:
    first, second = node.args
    if first.op == "const":
        return f" { {'lt': '>', 'le': '>=', 'eq': '=='}[node.op] } {first.data}"
    return OPERATORS[node.op].form.format("", second.data)


def _bits(graph: Graph, draw: Node) -> Iterator[tuple[str, Node]]:
    values = draw.domain.values
    for bit in reversed(range((len(values) - 1).bit_length())):
        marks = [bool(place >> bit & 1) for place in range(len(values))]
        chosen = [str(value) for value in itertools.compress(values, marks)]
        name = f" is {' or '.join(chosen)}" if len(chosen) <= _MOST_NAMED else f", bit {bit}"
        yield name, graph.pick(draw, marks)
