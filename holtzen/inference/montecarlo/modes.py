"""Finding peaks by Newton's method from many starts at once, with curvatures by finite differences."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from holtzen.inference.montecarlo.ascent import USUAL_STEPS, Sloped, ascend
from holtzen.inference.montecarlo.mixtures import Component, Mixture, shares
from holtzen.inference.montecarlo.model import Density
from holtzen.ir.weights import Array

_STEP = 2e-3
"""Of the finite differences, in posterior deviations once those are known."""
_STRIDES = np.array([1, 3, 0.5, 0.2, 0.05, 0.01, 1e-3])
_SETTLED = 0.02
_USUAL_ROUNDS = 10
_MOST_ROUNDS = 40
_WIDEST = 2.0
_NEGLIGIBLE_SHARE = 1e-9
MOST_MODES = 32
_SIGNIFICANT_SHARE = 1e-4
_BETWEEN = (0.25, 0.5, 0.75)
_VALLEY = 3.0
_SAME_SUMMIT = 0.02
_ROUNDS_AT_A_SUMMIT = 3
_WORK_PER_CUBED_DIMENSION = 0.002


class Peak(NamedTuple):
    point: Array
    height: float
    root: Array
    """A square root of the inverse curvature."""
    settled: bool = False
    hits: int = 1
    """How many starts have led here."""


def work_per_start(dimension: int, work_per_point: float) -> float:
    return _USUAL_ROUNDS * (dimension * (dimension + 3) // 2 + len(_STRIDES) + 1) * work_per_point


def starting_at(points: Array, heights: Array) -> list[Peak]:
    return [Peak(point, height, np.eye(len(point))) for point, height in zip(points.T, heights, strict=True)]


def work_per_ascent(dimension: int, work_per_slope: float) -> float:
    each_round = dimension * work_per_slope + _WORK_PER_CUBED_DIMENSION * dimension**3
    return USUAL_STEPS * work_per_slope + _ROUNDS_AT_A_SUMMIT * each_round


def summits(sloped: Sloped, points: Array) -> list[Peak]:
    """Where the slopes lead. Most starts meet there, and share the cost of the curvature."""
    ends = starting_at(*ascend(sloped, points))
    met = _distinct([end._replace(root=_SAME_SUMMIT * end.root) for end in ends])
    return [peak._replace(root=ends[0].root) for peak in met]


def climb(density: Callable[[Array], Density], peaks: list[Peak], sloped: Sloped | None = None) -> list[Peak]:
    """The distinct peaks that the starts lead to, highest first. No step crosses a hard constraint."""
    for _ in range(_MOST_ROUNDS):
        moving = [peak for peak in peaks if not peak.settled]
        if not moving:
            break
        peaks = _distinct([*(peak for peak in peaks if peak.settled), *_advanced(density, moving, sloped)])
    return peaks


def _from_heights(density: Callable[[Array], Density], peaks: list[Peak]) -> Iterator[tuple[Array, Array]]:
    """Each peak's slope and curvature, along the columns of its root."""
    size = len(peaks[0].point)
    unit, (first, second) = np.eye(size), np.triu_indices(size, 1)
    stencil = _STEP * np.hstack([unit, -unit, unit[:, first] + unit[:, second]])
    logs = density(np.hstack([peak.point[:, None] + peak.root @ stencil for peak in peaks])).logs
    for peak, own in zip(peaks, logs.reshape(len(peaks), -1), strict=True):
        up, down, pairs = np.split(own - peak.height, [size, 2 * size])
        curvature = np.diag(up + down)
        curvature[first, second] = curvature[second, first] = pairs - up[first] - up[second]
        yield (up - down) / (2 * _STEP), curvature / _STEP**2


def _from_slopes(sloped: Sloped, peaks: list[Peak]) -> Iterator[tuple[Array, Array]]:
    for peak in peaks:
        slopes = peak.root.T @ sloped(peak.point[:, None] + _STEP * np.pad(peak.root, ((0, 0), (1, 0))))[1]
        changes = slopes[:, 1:] - slopes[:, :1]
        yield slopes[:, 0], (changes + changes.T) / (2 * _STEP)


def _advanced(density: Callable[[Array], Density], peaks: list[Peak], sloped: Sloped | None) -> list[Peak]:
    size = len(peaks[0].point)
    derivatives = _from_slopes(sloped, peaks) if sloped else _from_heights(density, peaks)
    steps = [_newton(peak, *own) for peak, own in zip(peaks, derivatives, strict=True)]
    trials = [peak.point[:, None] + _along(step) for peak, (step, _) in zip(peaks, steps, strict=True)]
    heights = density(np.hstack(trials)).constrained.reshape(len(peaks), -1)
    moved = []
    for peak, (_, root), points, own in zip(peaks, steps, trials, heights, strict=True):
        gain = own.max() - peak.height
        reshaped = abs(np.linalg.slogdet(root)[1] - np.linalg.slogdet(peak.root)[1]) > 1 + size / 4
        point, height = (points[:, own.argmax()], own.max()) if gain > 0 else peak[:2]
        moved.append(Peak(point, height, root, gain < _SETTLED and not reshaped, peak.hits))
    return moved


def _newton(peak: Peak, slope: Array, curvature: Array) -> tuple[Array, Array]:
    """The step and the new root. Taking each curvature by its size makes saddles repel."""
    if not max(np.abs(curvature).max(), np.abs(slope).max()) < 1e100:
        return np.zeros(len(slope)), peak.root
    sizes, axes = np.linalg.eigh(curvature)
    left, spreads, _ = np.linalg.svd(peak.root @ axes / np.sqrt(np.maximum(np.abs(sizes), 1e-4)))
    root = left * np.clip(spreads, 1e-12, _WIDEST)
    step = root @ (root.T @ np.linalg.solve(peak.root.T, slope))
    return step, root


def _along(step: Array) -> Array:
    """The whole step, and multiples of it once it is cut to a few prior deviations."""
    return np.outer(step, [1, *_STRIDES / max(1, np.abs(step).max() / 3)])


def _distinct(peaks: list[Peak]) -> list[Peak]:
    """Each peak absorbs the lower ones within one deviation of it."""
    kept, pending = [], sorted(peaks, key=lambda own: -own.height)
    while pending:
        top = pending[0]
        offsets = np.linalg.solve(top.root, np.array([own.point - top.point for own in pending]).T)
        near = np.square(offsets).sum(axis=0) < 1
        kept.append(top._replace(hits=sum(own.hits for own in itertools.compress(pending, near))))
        pending = list(itertools.compress(pending, ~near))
    return kept


def hits_by_mode(density: Callable[[Array], Density], peaks: list[Peak]) -> list[int]:
    """How many starts have led to each mode of some weight. Peaks with no valley between them are one mode."""
    pending = [peak for peak, share in zip(peaks, masses(peaks), strict=True) if share > _SIGNIFICANT_SHARE]
    hits = []
    while pending:
        top, *others = pending
        lines = [top.point[:, None] + np.outer(own.point - top.point, _BETWEEN) for own in others]
        lows: Iterable[float] = (
            density(np.hstack(lines)).constrained.reshape(len(others), -1).min(axis=1) if others else []
        )
        pending = [own for own, low in zip(others, lows, strict=True) if low < own.height - _VALLEY]
        hits.append(top.hits + sum(own.hits for own in others) - sum(own.hits for own in pending))
    return hits


def masses(peaks: list[Peak]) -> Array:
    return shares(np.array([peak.height + np.linalg.slogdet(peak.root)[1] for peak in peaks]))


def laplace(peaks: list[Peak]) -> Mixture:
    weights = masses(peaks)
    heaviest = [at for at in np.argsort(-weights)[:MOST_MODES] if weights[at] > _NEGLIGIBLE_SHARE]
    return Mixture([Component.around(weights[at], peaks[at].point, peaks[at].root) for at in heaviest])
