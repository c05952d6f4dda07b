"""Mixtures of Student distributions, fitted to weighted points. Points are the columns of an array."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from holtzen.ir.weights import Array

_NORMAL = 1e6
"""Degrees of freedom that make a component as good as normal."""
_EM_ROUNDS = 6
_NARROWED = 0.6
_CACHED_ENTRIES = 60_000
_MOST_FITTED_POINTS = 4000


def log_total(logs: Any, xp: Any = np) -> Any:
    """The log of the sum along the first axis."""
    top = xp.maximum(logs.max(axis=0), -1e300)
    return top + xp.log(xp.maximum(xp.exp(logs - top).sum(axis=0), 1e-300))


def shares(logs: Array) -> Array:
    weights = np.exp(logs - max(logs.max(), -1e300))
    return np.asarray(weights / max(weights.sum(), 1e-300))


def effective_size(logs: Array) -> float:
    squares = float(np.square(shares(logs)).sum())
    return 1 / squares if squares else 0.0


def resampled(weights: Array, count: int, generator: np.random.Generator) -> Array:
    """Systematically: each index appears its expected number of times, rounded up or down."""
    reached = np.cumsum(weights)
    marks = (np.arange(count) + generator.random()) / count * reached[-1]
    return np.asarray(np.minimum(np.searchsorted(reached, marks, side="right"), len(weights) - 1))


class Component(NamedTuple):
    weight: float
    centre: Array
    root: Array
    """The scale matrix is `root @ root.T`. A vector stands for a diagonal matrix."""
    inverse: Array
    log_volume: float
    freedom: float

    @staticmethod
    def around(weight: float, centre: Array, root: Array) -> Component:
        freedom = 6.0 + 2 * len(centre)
        if root.ndim == 1:
            return Component(weight, centre, root, 1 / root, float(np.log(root).sum()), freedom)
        return Component(
            weight, centre, root, np.linalg.inv(root), float(np.linalg.slogdet(root)[1]), freedom
        )

    def widened(self, weight: float, factor: float, freedom: float) -> Component:
        volume = self.log_volume + len(self.centre) * math.log(factor)
        return Component(weight, self.centre, self.root * factor, self.inverse / factor, volume, freedom)

    def whitened(self, points: Any) -> Any:
        return times(self.inverse, points - self.centre[:, None])

    @property
    def log_peak(self) -> float:
        size, freedom = len(self.centre), self.freedom
        ratio = math.lgamma((freedom + size) / 2) - math.lgamma(freedom / 2)
        return math.log(self.weight) + ratio - size / 2 * math.log(freedom * math.pi) - self.log_volume

    def offsets(self, count: int, generator: np.random.Generator, squares: Array | None = None) -> Array:
        """Normal offsets times a random scale: a fresh one, or one given a point's whitened `squares`."""
        size, freedom = len(self.centre), self.freedom
        top, shape = (freedom, freedom) if squares is None else (freedom + squares, freedom + size)
        scales = np.sqrt(top / generator.chisquare(shape, count))
        return np.asarray(times(self.root, generator.standard_normal((size, count)) * scales))


def as_matrix(root: Array) -> Array:
    return np.diag(root) if root.ndim == 1 else root


def times(matrix: Any, points: Any) -> Any:
    return matrix[:, None] * points if matrix.ndim == 1 else matrix @ points


class Mixture:
    def __init__(self, components: Sequence[Component]) -> None:
        total = sum(component.weight for component in components)
        self.components = [component._replace(weight=component.weight / total) for component in components]

    @staticmethod
    def standard(dimension: int) -> Mixture:
        return Mixture(
            [Component.around(1, np.zeros(dimension), np.ones(dimension))._replace(freedom=_NORMAL)]
        )

    def parts(self, points: Any, xp: Any = np) -> Any:
        """The log of each component's weighted density."""
        inverses, shifts, peaks, freedoms = self._stacked
        step = max(64, _CACHED_ENTRIES // max(shifts.size, 1))
        if xp is np and points.shape[1] > step:
            return np.hstack(
                [self.parts(points[:, at : at + step]) for at in range(0, points.shape[1], step)]
            )
        whitened = inverses * points if inverses.ndim == 3 else inverses @ points
        whitened = whitened.reshape(len(peaks), *points.shape) - shifts
        squares = xp.einsum("kdn,kdn->kn", whitened, whitened)
        return peaks - (freedoms + len(points)) / 2 * xp.log(1 + squares / freedoms)

    @cached_property
    def _stacked(self) -> tuple[Array, Array, Array, Array]:
        own = self.components
        if all(component.inverse.ndim == 1 for component in own):
            inverses = np.array([component.inverse[:, None] for component in own])
        else:
            inverses = np.concatenate([as_matrix(component.inverse) for component in own])
        shifts = np.array([times(component.inverse, component.centre[:, None]) for component in own])
        peaks, freedoms = np.array([(component.log_peak, component.freedom) for component in own]).T[
            ..., None
        ]
        return inverses, shifts, peaks, freedoms

    def log_density(self, points: Any, xp: Any = np) -> Any:
        parts = self.parts(points, xp)
        return parts[0] if len(parts) == 1 else log_total(parts, xp)

    def sample(self, count: int, generator: np.random.Generator) -> Array:
        chosen = generator.choice(len(self.components), count, p=[own.weight for own in self.components])
        points = np.empty((len(self.components[0].centre), count))
        for place, component in enumerate(self.components):
            own = np.flatnonzero(chosen == place)
            points[:, own] = component.centre[:, None] + component.offsets(len(own), generator)
        return points

    def scaled(self, weight: float) -> list[Component]:
        return [component._replace(weight=component.weight * weight) for component in self.components]

    @cached_property
    def defended(self) -> Mixture:
        """With wider copies and the prior beside it, which bound the weights where the fit is too thin.

        Light components get more than their share, since their cells may be what is asked about.
        """
        size, count = len(self.components[0].centre), len(self.components)
        own = [c._replace(weight=0.9 * c.weight + 0.1 / count) for c in self.components]
        wide = [c.widened(0.08 * c.weight, 1 + 1.5 / math.sqrt(size), 3) for c in own]
        stretched = [c for c in map(_stretched, own) if c]
        return Mixture([*own, *wide, *stretched, *Mixture.standard(size).scaled(0.03)])


def _stretched(component: Component) -> Component | None:
    """Wider along the few axes that the evidence narrows, which widening all axes alike hardly covers."""
    if component.root.ndim == 1:
        return None
    axes, spreads, _ = np.linalg.svd(component.root)
    narrow = spreads < _NARROWED
    if not 0 < np.count_nonzero(narrow) <= len(spreads) / 3:
        return None
    return Component.around(
        0.06 * component.weight, component.centre, axes * np.where(narrow, 2.5, 1) * spreads
    )


def gaussian(points: Array, weights: Array, count: float) -> Component:
    """Fitted to `count` effective points. Correlations that sampling noise could explain are dropped."""
    total, size = float(weights.sum()), len(points)
    centre = points @ weights / total
    offsets = (points - centre[:, None]) * np.sqrt(weights / total)
    spreads = np.sqrt(np.square(offsets).sum(axis=1)) + 1e-13 * (np.abs(centre) + 1e-3)
    if size == 1 or count < 1.5 * size:
        return Component.around(total, centre, spreads)
    offsets /= spreads[:, None]
    variances, axes = np.linalg.eigh(offsets @ offsets.T)
    noise = np.abs(np.sqrt(np.abs(variances)) - 1) < math.sqrt(size / count)
    if noise.any():
        variances[noise] = variances[noise].mean()
    return Component.around(total, centre, spreads[:, None] * axes * np.sqrt(np.maximum(variances, 1e-14)))


def fit(points: Array, logs: Array, most: int, worth: float = 1.0) -> Mixture:
    """Components are split while that pays for their parameters. Each point is `worth` an independent one."""
    weights, count, size = shares(logs), effective_size(logs) * worth, len(points)
    kept = np.flatnonzero(weights > 1e-4 / len(weights))
    best = Mixture([gaussian(points[:, kept], weights[kept], count)])
    kept = kept[:: -(-len(kept) // _MOST_FITTED_POINTS)]
    points, weights = points[:, kept], weights[kept] / weights[kept].sum()
    count = min(count, 1 / np.square(weights).sum())
    price = (size * (size + 3) / 2 + 1) * 2 / count
    score = float(best.log_density(points) @ weights) - price
    while len(best.components) < most and 2 * len(best.components) * 4 * (size + 3) < count and price < 2:
        trial = _improved(_split(best, points, weights), points, weights, count)
        gained = float(trial.log_density(points) @ weights) - price * len(trial.components)
        if gained < score + 0.01 or len(trial.components) <= len(best.components):
            return trial if gained > score else best
        best, score = trial, gained
    return best


def _memberships(mixture: Mixture, points: Array) -> Array:
    parts = mixture.parts(points)
    return np.asarray(np.exp(parts - log_total(parts)))


def _split(mixture: Mixture, points: Array, weights: Array) -> Array:
    """Each component's members in two, across the axis along which they look most like two clusters."""
    halves = []
    for component, members in zip(mixture.components, _memberships(mixture, points), strict=True):
        own = members * weights / max(members @ weights, 1e-300)
        axes = np.concatenate([component.whitened(points), points])
        axes -= (axes @ own)[:, None]
        squares = axes * axes
        spread = np.maximum(squares @ own, 1e-100)
        # Kurtosis less squared skewness is 1 for two points, and more for all else.
        side = (
            axes[np.argmin((squares * squares) @ own / spread**2 - ((squares * axes) @ own) ** 2 / spread**3)]
            > 0
        )
        halves += [members * side, members * ~side]
    return np.array(halves)


def _improved(memberships: Array, points: Array, weights: Array, count: float) -> Mixture:
    for _ in range(_EM_ROUNDS):
        masses = memberships * weights
        enough = [own for own in masses if own.sum() * count > len(points) + 3] or [weights]
        mixture = Mixture([gaussian(points, own, own.sum() * count) for own in enough])
        memberships = _memberships(mixture, points)
    return mixture
