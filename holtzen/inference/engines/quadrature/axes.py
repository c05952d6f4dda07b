"""The points at which one variable of a grid is taken, and how they move to where its mass is."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from holtzen.ir.weights import Array

_MOST_POINTS = 600
_LEAST_GAUSS_POINTS = 8
_SLACK = 4
"""A window is cut where the log density has fallen this much further than an end of it must have."""


class Scale(NamedTuple):
    """A coordinate for a variable: itself, its log, or its logit."""

    kind: str
    walls: tuple[float, float] = (-math.inf, math.inf)
    """Where the density ends abruptly."""

    def coordinate(self, x: Any) -> Any:
        if self.kind == "plain":
            return x
        x = np.maximum(x, 1e-300)
        return np.log(x) if self.kind == "log" else np.log(x / np.maximum(1 - x, 1e-16))

    def place(self, u: Array) -> tuple[Array, Array]:
        """The values, and the logs of their slopes."""
        if self.kind == "plain":
            return u, np.zeros_like(u)
        if self.kind == "log":
            return np.exp(u), u
        return 1 / (1 + np.exp(-u)), -np.logaddexp(0, u) - np.logaddexp(0, -u)


class Axis:
    """Even steps are best for a smooth function that dies away. With a wall or a cut, it takes Gauss's rule."""

    def __init__(
        self, scale: Scale, cuts: Sequence[float], held: Sequence[float], low: float, high: float, size: float
    ):
        self.scale, self.cuts, self.held = scale, cuts, held
        self.low = max(min([low, *held]), scale.walls[0])
        self.high = min(max([high, *held]), scale.walls[1])
        self.size = size = min(math.ceil(size), _MOST_POINTS)
        edges = [self.low, *(cut for cut in cuts if self.low < cut < self.high), self.high]
        if len(edges) == 2 and self.low > scale.walls[0] and self.high < scale.walls[1]:
            self.widths = np.full(size, (self.high - self.low) / (size - 1))
            self.coordinates = self.low + self.widths * np.arange(size)
        else:
            pieces = [
                _gauss(a, b, 1.6 * size * (b - a) / (edges[-1] - edges[0]))
                for a, b in itertools.pairwise(edges)
            ]
            self.coordinates, self.widths = np.concatenate(pieces, axis=1)
        self.values, slopes = scale.place(self.coordinates)
        self.log_weights = np.log(self.widths) + slopes

    def moved(self, masses: Array, depth: float, step: float, most: float = math.inf) -> tuple[Axis, bool]:
        """One over where the log density is within `depth` of its peak, and whether this one covers that."""
        logs, u = np.log(masses / self.widths), self.coordinates
        logs -= logs.max()
        inside = np.flatnonzero(logs > -depth - _SLACK)
        first, last, span = inside[0], inside[-1], self.high - self.low
        low = u[first - 1] if first else self.low - span * _outward(logs[0], depth)
        high = u[last + 1] if last < len(u) - 1 else self.high + span * _outward(logs[-1], depth)
        ends = zip((logs[0], logs[-1]), (self.low, self.high), self.scale.walls, strict=True)
        covers = all(log < -depth or end == wall for log, end, wall in ends)
        width = min(max([high, *self.held]), self.scale.walls[1]) - max(
            min([low, *self.held]), self.scale.walls[0]
        )
        return Axis(self.scale, self.cuts, self.held, low, high, max(min(width / step, most), 12)), covers


def _outward(log: float, depth: float) -> float:
    """The share of its width by which a window grows at an end that has this log density."""
    return 0.1 + 0.6 * min(max(1 + log / depth, 0), 1)


def _gauss(low: float, high: float, count: float) -> Array:
    points, weights = _legendre(4 * math.ceil(count / 4) + _LEAST_GAUSS_POINTS)
    return np.array([low + (high - low) * (points + 1) / 2, (high - low) * weights / 2])


@lru_cache(maxsize=64)
def _legendre(count: int) -> tuple[Array, Array]:
    return np.polynomial.legendre.leggauss(count)
