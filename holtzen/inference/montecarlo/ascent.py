"""Following the slope uphill from many starts at once, by limited-memory BFGS. Points are columns."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from holtzen.ir.weights import Array

Sloped = Callable[[Array], tuple[Array, Array]]
"""From points to their heights and slopes."""

USUAL_STEPS = 50
_MOST_STEPS = 300
_MEMORY = 8
_LEAST_GAIN = 1e-7


def ascend(sloped: Sloped, points: Array) -> tuple[Array, Array]:
    """The points reached, and their heights. A start whose step fails tries a shorter one in the next round."""
    heights, slopes = sloped(points)
    history: deque[tuple[Array, Array, Array]] = deque(maxlen=_MEMORY)
    scales, strides = 1 / (1 + np.abs(slopes).max(axis=0)), np.ones(len(heights))
    for _ in range(_MOST_STEPS):
        steps = strides * _direction(slopes, history, scales)
        steps /= np.maximum(np.abs(steps).max(axis=0) / 2, 1)
        if not (_dot(steps, slopes) > _LEAST_GAIN).any():
            break
        new_heights, new_slopes = sloped(points + steps)
        falls, better = slopes - new_slopes, new_heights > heights
        bends = _dot(steps, falls)
        concave = better & (bends > 1e-12)
        history.append((steps, falls, concave / np.where(concave, bends, 1)))
        scales = np.where(concave, bends / np.maximum(_dot(falls, falls), 1e-300), scales * (1 + better))
        points, slopes = np.where(better, points + steps, points), np.where(better, new_slopes, slopes)
        heights, strides = np.maximum(heights, new_heights), np.where(better, 1, strides / 4)
    return points, heights


def _dot(a: Array, b: Array) -> Any:
    return np.einsum("dn,dn->n", a, b)


def _direction(slopes: Array, history: deque[tuple[Array, Array, Array]], scales: Array) -> Any:
    shares = []
    for step, fall, weight in reversed(history):
        shares.append(weight * _dot(step, slopes))
        slopes = slopes - shares[-1] * fall
    direction = scales * slopes
    for step, fall, weight in history:
        direction += (shares.pop() - weight * _dot(fall, direction)) * step
    return direction
