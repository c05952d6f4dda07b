"""Finding peaks by Newton's method from many starts at once, with derivatives by finite differences."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from holtzen.inference.montecarlo.mixtures import Component, Mixture, shares
from holtzen.inference.montecarlo.model import Density
from holtzen.ir.weights import Array

_STEP = 2e-3
"""Of the finite differences, in posterior deviations once those are known."""
_STRIDES = np.array([1, 3, 0.5, 0.2, 0.05, 0.01, 1e-3])
_SETTLED = 0.02
_MOST_ROUNDS = 40
_WIDEST = 2.0
_NEGLIGIBLE_SHARE = 1e-9
_MOST_MODES = 24


class Peak(NamedTuple):
    point: Array
    height: float
    root: Array
    """A square root of the inverse curvature."""
    settled: bool = False


def points_per_round(dimension: int) -> int:
    return dimension * (dimension + 3) // 2 + len(_STRIDES)


def starting_at(points: Array, heights: Array) -> list[Peak]:
    return [Peak(point, height, np.eye(len(point))) for point, height in zip(points.T, heights, strict=True)]


def climb(density: Callable[[Array], Density], peaks: list[Peak]) -> list[Peak]:
    """The distinct peaks that the starts lead to, highest first. No step crosses a hard constraint."""
    for _ in range(_MOST_ROUNDS):
        moving = [peak for peak in peaks if not peak.settled]
        if not moving:
            break
        peaks = _distinct([*(peak for peak in peaks if peak.settled), *_advanced(density, moving)])
    return peaks


def _advanced(density: Callable[[Array], Density], peaks: list[Peak]) -> list[Peak]:
    size = len(peaks[0].point)
    unit, (first, second) = np.eye(size), np.triu_indices(size, 1)
    stencil = _STEP * np.hstack([unit, -unit, unit[:, first] + unit[:, second]])
    logs = density(np.hstack([peak.point[:, None] + peak.root @ stencil for peak in peaks])).logs
    steps = [
        _newton(peak, own - peak.height)
        for peak, own in zip(peaks, logs.reshape(len(peaks), -1), strict=True)
    ]
    trials = [
        peak.point[:, None] + step[:, None] * _STRIDES for peak, (step, _) in zip(peaks, steps, strict=True)
    ]
    heights = density(np.hstack(trials)).constrained.reshape(len(peaks), -1)
    moved = []
    for peak, (_, root), points, own in zip(peaks, steps, trials, heights, strict=True):
        gain = own.max() - peak.height
        reshaped = abs(np.linalg.slogdet(root)[1] - np.linalg.slogdet(peak.root)[1]) > 1 + size / 4
        point, height = (points[:, own.argmax()], own.max()) if gain > 0 else peak[:2]
        moved.append(Peak(point, height, root, gain < _SETTLED and not reshaped))
    return moved


def _newton(peak: Peak, rises: Array) -> tuple[Array, Array]:
    """The step and the new root. Taking each curvature by its size makes saddles repel."""
    size = len(peak.point)
    if np.abs(rises).max() > 1e100:
        return np.zeros(size), peak.root
    up, down, pairs = rises[:size], rises[size : 2 * size], rises[2 * size :]
    first, second = np.triu_indices(size, 1)
    curvature = np.diag(up + down)
    curvature[first, second] = curvature[second, first] = pairs - up[first] - up[second]
    sizes, axes = np.linalg.eigh(curvature / _STEP**2)
    left, spreads, _ = np.linalg.svd(peak.root @ axes / np.sqrt(np.maximum(np.abs(sizes), 1e-4)))
    root = left * np.clip(spreads, 1e-12, _WIDEST)
    step = root @ (root.T @ np.linalg.solve(peak.root.T, (up - down) / (2 * _STEP)))
    return step / max(1, np.abs(step).max() / 3), root


def _distinct(peaks: list[Peak]) -> list[Peak]:
    kept: list[tuple[Peak, Array]] = []
    for peak in sorted(peaks, key=lambda own: -own.height):
        if all(np.square(inverse @ (peak.point - other.point)).sum() > 1 for other, inverse in kept):
            kept.append((peak, np.linalg.inv(peak.root)))
    return [peak for peak, _ in kept]


def masses(peaks: list[Peak]) -> Array:
    return shares(np.array([peak.height + np.linalg.slogdet(peak.root)[1] for peak in peaks]))


def laplace(peaks: list[Peak]) -> Mixture:
    weights = masses(peaks)
    heaviest = [at for at in np.argsort(-weights)[:_MOST_MODES] if weights[at] > _NEGLIGIBLE_SHARE]
    return Mixture([Component.around(weights[at], peaks[at].point, peaks[at].root) for at in heaviest])
