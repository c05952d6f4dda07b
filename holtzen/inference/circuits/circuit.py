"""Arithmetic circuits over tensors. Both discrete engines make them, and one evaluator runs them."""

import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

from holtzen.ir.weights import Array, Weights, Wide

Axes = tuple[int, ...]
Shape = tuple[int, ...]
Bindings = Mapping[Weights, Wide]
"""Values for slots, each with one more axis at the end: a batch of scenarios."""


class Contract(NamedTuple):
    """Multiply two tensors with labelled axes, and sum over the labels that the result lacks."""

    left: int
    right: int
    left_axes: Axes
    right_axes: Axes
    axes: Axes
    maximise: bool


class Indices(NamedTuple):
    left: Array
    right: Array
    result: Array


class Scatter(NamedTuple):
    """For each k, add left[i[k]] * right[j[k]] to result[o[k]]. All indices are flat."""

    left: int
    right: int
    indices: Callable[[], Indices]
    maximise: bool


class Arithmetic[T](Protocol):
    def leaf(self, weights: Weights) -> T: ...

    def contract(self, step: Contract, left: T, right: T, terms: int) -> T: ...

    def scatter(self, step: Scatter, left: T, right: T, shape: Shape) -> T: ...


PRODUCTS_PER_WORK = 300

ONE = 0
"""The register that holds the scalar 1."""


class Circuit:
    """Steps in order, each known by its index, or register. Equal steps are made once."""

    def __init__(self) -> None:
        self.steps: list[Weights | Contract | Scatter] = []
        self.shapes: list[Shape] = []
        self.terms: list[int] = []
        """How many products each step forms."""
        self.products = 0
        self.largest = 1
        self._registers: dict[Hashable, int] = {}
        self.add(Weights.ones(()), (), 1)

    def add(self, step: Weights | Contract | Scatter, shape: Shape, terms: int) -> int:
        register = self._registers.get(step)
        if register is None:
            register = self._registers[step] = len(self.steps)
            self.steps.append(step)
            self.shapes.append(shape)
            self.terms.append(terms)
            # Indexed steps cost several times as much for each term as dense ones, in time and memory.
            indexed = 6 * terms if type(step) is Scatter else 0
            self.products += indexed + terms
            self.largest = max(self.largest, math.prod(shape), indexed // 2)
        return register

    def leaf(self, weights: Weights) -> int:
        return self._registers.get(weights) or self.add(weights, weights.shape, math.prod(weights.shape))

    def absorb(self, other: Circuit, outputs: Sequence[int]) -> list[int]:
        """Take in the steps of another circuit. Gives the registers that its `outputs` have here."""
        moved = [ONE]
        for step, shape, terms in zip(other.steps[1:], other.shapes[1:], other.terms[1:], strict=True):
            if isinstance(step, tuple):
                step = step._replace(left=moved[step.left], right=moved[step.right])
            moved.append(self.add(step, shape, terms))
        return [moved[register] for register in outputs]

    @property
    def overhead(self) -> float:
        return 6 * len(self.steps)

    @property
    def work(self) -> float:
        return self.overhead + self.products / PRODUCTS_PER_WORK

    @property
    def entries(self) -> int:
        return sum(map(math.prod, self.shapes))

    def last_uses(self, outputs: Sequence[int]) -> dict[int, int]:
        """For each register that the outputs need, the last step that reads it."""
        last_use = dict.fromkeys(outputs, len(self.steps))
        for register in range(max(outputs, default=0), -1, -1):
            step = self.steps[register]
            if register in last_use and isinstance(step, tuple):
                last_use.setdefault(step.left, register)
                last_use.setdefault(step.right, register)
        return last_use

    def peak(self, outputs: Sequence[int]) -> int:
        """The most entries that an evaluation holds at once, for each member of the batch."""
        changes = [0] * (len(self.steps) + 2)
        for register, last in self.last_uses(outputs).items():
            changes[register] += math.prod(self.shapes[register])
            changes[last + 1] -= math.prod(self.shapes[register])
        return max(itertools.accumulate(changes)) + self.largest

    def evaluate[T](self, arithmetic: Arithmetic[T], outputs: Sequence[int]) -> list[T]:
        last_use = self.last_uses(outputs)
        values: dict[int, T] = {}
        for register in sorted(last_use):
            step = self.steps[register]
            if isinstance(step, Weights):
                values[register] = arithmetic.leaf(step)
                continue
            left, right = values[step.left], values[step.right]
            if isinstance(step, Contract):
                values[register] = arithmetic.contract(step, left, right, self.terms[register])
            else:
                values[register] = arithmetic.scatter(step, left, right, self.shapes[register])
            for operand in step[:2]:
                if last_use[operand] == register:
                    values.pop(operand, None)
        return [values[register] for register in outputs]
