"""The two kinds of step on plain arrays. Every array has one more axis at the end, for a batch."""

import math
from functools import lru_cache
from string import ascii_letters
from typing import Any

import numpy as np

from holtzen.inference.circuits.circuit import Axes, Contract, Shape
from holtzen.ir.weights import Array

_SMALL = 2000


@lru_cache(maxsize=4096)
def subscripts(left: Axes, right: Axes, result: Axes) -> str:
    return "{}...,{}...->{}...".format(
        *("".join(ascii_letters[axis] for axis in axes) for axes in (left, right, result))
    )


def contract(step: Contract, left: Array, right: Array, terms: int) -> Array:
    result: Array
    if step.maximise:
        a, b, summed = aligned(step, left, right)
        result = (a * b).max(axis=summed)
    elif terms < _SMALL or left.shape[-1] > 1 or right.shape[-1] > 1 or left.dtype == object:
        result = np.einsum(subscripts(*step[2:5]), left, right)
    else:
        result = _by_matrices(step, left[..., 0], right[..., 0])[..., None]
    return result


def aligned(step: Contract, left: Any, right: Any) -> tuple[Any, Any, Axes]:
    """Both operands broadcast over the summed axes and then the result's, and the positions of the former."""
    summed = [axis for axis in dict.fromkeys(step.left_axes + step.right_axes) if axis not in step.axes]
    order = [*summed, *step.axes]

    def spread(array: Any, axes: Axes) -> Any:
        moved = array.transpose([*(axes.index(axis) for axis in order if axis in axes), len(axes)])
        return moved[tuple(slice(None) if axis in axes else None for axis in order)]

    return spread(left, step.left_axes), spread(right, step.right_axes), tuple(range(len(summed)))


def _by_matrices(step: Contract, left: Array, right: Array) -> Array:
    """One batched matrix product. Grouping the axes keeps NumPy's inner loops long."""
    left_axes, right_axes, kept = step.left_axes, step.right_axes, step.axes
    sizes = dict(zip(left_axes + right_axes, left.shape + right.shape, strict=True))

    def grouped(array: Array, axes: Axes, *groups: list[int]) -> Array:
        order = [axes.index(axis) for group in groups for axis in group]
        alone = [place for place in range(len(axes)) if place not in order]
        shape = [math.prod(sizes[axis] for axis in group) for group in groups]
        moved = array.transpose(order + alone)
        return np.asarray(moved.reshape(*shape, -1).sum(axis=-1)) if alone else moved.reshape(shape)

    shared = [
        axis
        for axis in (left_axes if left.size >= right.size else right_axes)
        if axis in left_axes and axis in right_axes
    ]
    batch, inner = [axis for axis in shared if axis in kept], [axis for axis in shared if axis not in kept]
    rows = [axis for axis in left_axes if axis in kept and axis not in shared]
    columns = [axis for axis in right_axes if axis in kept and axis not in shared]
    a, b = grouped(left, left_axes, batch, rows, inner), grouped(right, right_axes, batch, inner, columns)
    order = batch + rows + columns
    product = (a @ b if inner else a * b).reshape([sizes[axis] for axis in order])
    return np.asarray(product.transpose([order.index(axis) for axis in kept]))


def gather(array: Any, indices: Array) -> Any:
    return array.reshape(-1, array.shape[-1])[indices]


def accumulate(terms: Array, indices: Array, shape: Shape, maximise: bool = False, empty: Any = 0) -> Array:
    """Sum, or maximise, the terms into the flat positions `indices` of a new array."""
    size, batch = math.prod(shape), terms.shape[-1]
    if terms.dtype == float and not maximise:
        flat = indices if batch == 1 else (indices[:, None] * batch + np.arange(batch)).ravel()
        return np.bincount(flat, terms.ravel(), size * batch).reshape(*shape, batch)
    result = np.full((size, batch), empty, terms.dtype)
    (np.maximum if maximise else np.add).at(result, indices, terms)
    return result.reshape(*shape, batch)
