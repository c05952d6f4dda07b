"""Diagrams as a circuit, with one layer for each block of variables."""

from functools import partial
from typing import NamedTuple

import numpy as np

from holtzen.inference.circuits.circuit import ONE, Circuit, Indices, Scatter
from holtzen.inference.circuits.compiled import Compiled
from holtzen.inference.engines.sdd.bits import Diagram
from holtzen.inference.engines.sdd.diagrams import Diagrams
from holtzen.ir.weights import Array, Weights, Wide, simplest_fraction

_FALSE, _TRUE = 0, 1


class _Branching(NamedTuple):
    """On a right-linear vtree each decision tests one variable."""

    variable: int
    low: int
    high: int


def _read(roots: list[Diagram]) -> tuple[list[int], dict[int, _Branching]]:
    def number(diagram: Diagram) -> int:
        return _FALSE if diagram.is_false() else _TRUE if diagram.is_true() else int(diagram.id) + 2

    branchings = {_FALSE: _Branching(0, _FALSE, _FALSE), _TRUE: _Branching(0, _TRUE, _TRUE)}
    numbers = list(map(number, roots))
    pending = list(zip(numbers, roots, strict=True))
    while pending:
        own, diagram = pending.pop()
        if own in branchings:
            continue
        if diagram.is_literal():
            literal, first, second = diagram.literal, _TRUE, _FALSE
        else:
            (prime, one), (_, other) = diagram.elements()
            literal, first, second = prime.literal, number(one), number(other)
            pending += ((first, one), (second, other))
        branchings[own] = (
            _Branching(literal, second, first) if literal > 0 else _Branching(-literal, first, second)
        )
    return numbers, branchings


def _indices(left: list[int], right: list[int], result: list[int]) -> partial[Indices]:
    return partial(Indices, np.array(left, int), np.array(right, int), np.array(result, int))


def _reciprocal(count: int) -> Weights:
    def floats() -> Wide:
        shift = count.bit_length()
        return Wide(np.array((1 << shift) / count), np.array(-shift))

    def exact() -> Array:
        return np.array(simplest_fraction(1.0) / count, object)

    return Weights((), floats, exact)


def export(diagrams: Diagrams) -> Compiled:
    """A node that skips a block passes through its layer under every value, so no weights need sum to 1."""
    numbers, branchings = _read([cell for cells in diagrams.outputs for cell in cells])
    circuit, bit = Circuit(), Weights.ones((2,))
    top = {number: place for place, number in enumerate(dict.fromkeys(n for n in numbers if n != _FALSE))}
    layers, live = [], list(top)
    for block in diagrams.blocks:
        weights, offset = block.node.data if block.node.op == "source" else (bit, 0)
        size, first = (
            block.node.domain.size if block.node.op == "source" else 2,
            diagrams.first_variable[block],
        )
        reached = [(place, 0, number) for place, number in enumerate(live)]
        for variable in range(first, first + block.width):
            reached = [
                (place, 2 * code + side, child)
                for place, code, number in reached
                for side, child in enumerate(
                    branchings[number][1:] if branchings[number][0] == variable else (number, number)
                )
                if child != _FALSE
            ]
        below: dict[int, int] = {}
        reached = [entry for entry in reached if entry[1] < size]
        children = [below.setdefault(child, len(below)) for _, _, child in reached]
        layers.append(
            (
                weights,
                _indices(children, [offset + e[1] for e in reached], [e[0] for e in reached]),
                len(live),
                len(reached),
            )
        )
        live = list(below)
    register = circuit.leaf(_reciprocal(diagrams.sources.word_values))
    for weights, indices, size, terms in reversed(layers):
        register = circuit.add(
            Scatter(register, circuit.leaf(weights), indices, False), (max(size, 1),), terms
        )
    outputs, cells = [], iter(numbers)
    for target, diagram_list in zip(diagrams.sources.targets, diagrams.outputs, strict=True):
        filled = [
            (top[number], place)
            for place, number in zip(range(len(diagram_list)), cells, strict=False)
            if number != _FALSE
        ]
        step = Scatter(register, ONE, _indices([e[0] for e in filled], [0], [e[1] for e in filled]), False)
        outputs.append(circuit.add(step, target.shape, len(filled)))
    return Compiled(circuit, outputs)
