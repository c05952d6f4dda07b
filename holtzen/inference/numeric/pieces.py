"""The masses of the pieces into which some points cut a draw's line."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holtzen.inference.numeric.values import log_density
from holtzen.ir.distributions import Distribution
from holtzen.ir.weights import Array

_SAME = 4e-15
"""Points closer than this, relatively, are one point that was computed in two ways."""
_THIN = 1e-6
"""A piece with less than this share of its tail is weighed by its density, as the tails would cancel."""
LEAST_LOG = -700.0
_TAILS_IN_LOGS = ("normal", "lognormal", "exponential", "laplace", "geometric")


class Pieces(NamedTuple):
    """The first axis runs over the pieces, and the second over the rows."""

    inside: Array
    """A value in each piece."""
    log_masses: Array
    lost: Array
    """Where a mass is positive, but too small for the family's distribution function."""


def distinct(points: Array) -> Array:
    """Sorted along the first axis, with NaN in the place of repeats."""
    points = np.sort(points, axis=0)
    points[1:][np.diff(points, axis=0) <= _SAME * np.abs(points[1:])] = np.nan
    return points


def cut_up(family: Distribution, parameters: Sequence[Array], points: Array) -> Pieces:
    """`points` has a column for each row, with NaN for none."""
    assert family.log_tails
    low, high = (
        np.broadcast_to(np.asarray(end, float), (1, points.shape[1])) for end in family.ends(*parameters)
    )
    if not family.continuous:
        # A piece holds the counts above one edge, up to the next. The count nearest each point stands alone.
        low, points = low - 1, np.concatenate([np.rint(points) - 1, np.rint(points)])
    points = distinct(np.where((points > low) & (points < high), points, np.nan))
    edges = np.sort(np.concatenate([low, np.where(np.isnan(points), high, points), high]), axis=0)
    start, stop = edges[:-1], edges[1:]
    inside = _between(start, stop) if family.continuous else start + 1
    if not len(points):
        return Pieces(inside, np.zeros_like(inside), np.zeros(inside.shape, bool))
    below, above = family.log_tails(np.clip(edges, -1e308, 1e308), *parameters)
    below, above = np.where(edges == high, 0, below), np.where(edges == high, -np.inf, above)
    below[0], above[0] = -np.inf, 0
    from_below = below[1:] <= above[:-1]
    whole, part = np.where(from_below, below[1:], above[:-1]), np.where(from_below, below[:-1], above[1:])
    share = -np.expm1(np.fmin(part - whole, 0))
    logs = np.where(whole > -np.inf, whole + np.log(share), -np.inf)
    thin = (whole > -np.inf) & (share < _THIN) if family.continuous else stop == inside
    if thin.any():
        logs = np.where(thin, log_density(family, inside, *parameters) + np.log(stop - start), logs)
    logs = np.where(stop > start, logs, -np.inf)
    lost = (stop > start) & ~thin & (logs < LEAST_LOG) & (family.name not in _TAILS_IN_LOGS)
    return Pieces(inside, logs, lost)


def _between(start: Array, stop: Array) -> Array:
    outer = np.where(np.isfinite(start), start + np.abs(start) / 2 + 1, stop - np.abs(stop) / 2 - 1)
    middle = np.where(np.isfinite(stop - start), start / 2 + stop / 2, outer)
    return np.asarray(np.nan_to_num(middle, nan=0.0))
