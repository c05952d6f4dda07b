"""Drawing one term of a circuit's total, in proportion to its weight, by walking back from the output."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from holtzen.inference.circuits.arithmetics import evaluate_floats
from holtzen.inference.circuits.circuit import Axes, Circuit, Contract, Indices, Scatter, Shape
from holtzen.ir.weights import Array, Weights, Wide

_MOST_TERMS_AT_ONCE = 1 << 21


def draw_positions(
    circuit: Circuit, total: int, slots: Sequence[Weights], count: int, generator: np.random.Generator
) -> list[Array] | None:
    """For each slot, the flat position of the entry that is in each term drawn. None if the total is 0.

    Each slot must be a factor of every term exactly once. It is filled with ones.
    """
    leaves = list(map(circuit.leaf, slots))
    steps = _steps_above(circuit, leaves, total)
    registers = [total, *(operand for step in steps.values() for operand in step[:2])]
    ones = {slot: Wide(np.ones((*slot.shape, 1)), np.zeros((*slot.shape, 1), int)) for slot in slots}
    values = dict(zip(registers, evaluate_floats(circuit, registers, ones), strict=True))
    if not values[total].mantissas.any():
        return None
    positions = {total: np.zeros(count, int)}
    for register, step in reversed(steps.items()):
        results = positions.pop(register)
        chosen = [
            _choose(terms, values[step.left], values[step.right], own, generator)
            for terms, own in _candidates(circuit, register, step, results)
        ]
        positions[step.left], positions[step.right] = np.concatenate(chosen, axis=1)
    return [positions[leaf] for leaf in leaves]


def _steps_above(circuit: Circuit, leaves: Sequence[int], total: int) -> dict[int, Contract | Scatter]:
    """The steps between the leaves and the total, in order. They form a tree."""
    marked, steps = set(leaves), {}
    for register in sorted(circuit.last_uses([total])):
        step = circuit.steps[register]
        if isinstance(step, tuple) and not marked.isdisjoint(step[:2]):
            marked.add(register)
            steps[register] = step
    return steps


def _candidates(
    circuit: Circuit, register: int, step: Contract | Scatter, results: Array
) -> Iterator[tuple[Indices, Array]]:
    """Runs of the `results`, each with the terms that add to them, sorted by result."""
    if isinstance(step, Scatter):
        left, right, result = np.broadcast_arrays(*step.indices())
        wanted = np.flatnonzero(np.isin(result, results))
        wanted = wanted[np.argsort(result[wanted], kind="stable")]
        yield Indices(left[wanted], right[wanted], result[wanted]), results
        return
    shapes = circuit.shapes[step.left], circuit.shapes[step.right]
    sizes = dict(zip(step.left_axes + step.right_axes, shapes[0] + shapes[1], strict=True))
    summed = tuple(axis for axis in sizes if axis not in step.axes)
    inner = np.arange(math.prod(sizes[axis] for axis in summed))
    at_once = (
        len(results)
        if circuit.terms[register] <= _MOST_TERMS_AT_ONCE
        else _MOST_TERMS_AT_ONCE // len(inner) + 1
    )
    for start in range(0, len(results), at_once):
        own = results[start : start + at_once]
        outer = np.unique(own)
        grids = _unravelled(outer[:, None], step.axes, sizes) | _unravelled(inner, summed, sizes)
        left, right, result = (
            np.broadcast_to(_ravelled(grids, axes, sizes), (len(outer), len(inner))).ravel()
            for axes in (step.left_axes, step.right_axes, step.axes)
        )
        yield Indices(left, right, result), own


def _unravelled(flat: Array, axes: Axes, sizes: dict[int, int]) -> dict[int, Array]:
    shape: Shape = tuple(sizes[axis] for axis in axes)
    return dict(zip(axes, np.unravel_index(flat, shape), strict=True)) if axes else {}


def _ravelled(grids: dict[int, Array], axes: Axes, sizes: dict[int, int]) -> Array:
    flat = np.zeros((), int)
    for axis in axes:
        flat = flat * sizes[axis] + grids[axis]
    return flat


def _choose(terms: Indices, left: Wide, right: Wide, results: Array, generator: np.random.Generator) -> Array:
    """One term for each result: a row of positions in the left operand, and a row in the right."""
    (a, i), (b, j) = _entries(left, terms.left), _entries(right, terms.right)
    alive = np.flatnonzero(a * b)
    keys, starts, groups = np.unique(terms.result[alive], return_index=True, return_inverse=True)
    exponents = (i + j)[alive]
    exponents -= np.maximum.reduceat(exponents, starts)[groups]
    weights = (a * b)[alive] * np.exp2(np.maximum(exponents, -1000))
    # Each result's terms share one unit of the running total.
    reached = np.cumsum(weights / np.add.reduceat(weights, starts)[groups])
    group = np.searchsorted(keys, results)
    found = np.searchsorted(reached, group + generator.random(len(results)), side="right")
    chosen = alive[np.clip(found, starts[group], np.append(starts[1:], len(alive))[group] - 1)]
    return np.stack([terms.left[chosen], terms.right[chosen]])


def _entries(values: Wide, positions: Array) -> tuple[Array, Array]:
    mantissas, shifts = np.frexp(values.mantissas.flat[positions])
    return mantissas, values.exponents.flat[positions] + shifts
