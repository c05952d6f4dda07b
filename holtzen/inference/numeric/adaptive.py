"""Adaptive Gauss-Kronrod integration along one coordinate, for many rows and integrands at once."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from holtzen.inference.numeric.amounts import Amounts, ranges, shares, signed
from holtzen.inference.protocol import Decline
from holtzen.ir.weights import Array

Integrand = Callable[[Array, Array], Amounts]
"""From rows and coordinates to the values there."""


def _mirrored(half: list[float], sign: int = 1) -> Array:
    return np.array([*(sign * value for value in half[:-1]), *reversed(half)])


# fmt: off
_NODES = _mirrored([
    0.991455371120812639, 0.949107912342758525, 0.864864423359769073, 0.741531185599394440,
    0.586087235467691130, 0.405845151377397167, 0.207784955007898468, 0.0], -1) / 2 + 0.5
_KRONROD = _mirrored([
    0.022935322010529225, 0.063092092629978553, 0.104790010322250184, 0.140653259715525919,
    0.169004726639267903, 0.190350578064785410, 0.204432940075298892, 0.209482141084727828]) / 2
_GAUSS = _mirrored([
    0.0, 0.129484966168869693, 0.0, 0.279705391489276668,
    0.0, 0.381830050505118945, 0.0, 0.417959183673469388]) / 2
# fmt: on

_MOST_ROUNDS = 80
_ROUNDING = 1e-14
"""Of a log weight, relatively. No accuracy is asked beyond it."""
_SHARP = 2.0
"""A local maximum that stands this far above a neighbour, in logs, has not been resolved."""
_NARROWEST_PEAK = 1e-10
"""What is still sharp in a panel this narrow is a jump."""
_SLOWING = 1e-6
"""A slope that shrinks by a smaller share than this may only have been rounded."""
_TAIL_MARGIN = math.log(1e-3)


class Accuracy(NamedTuple):
    tolerance: float
    """For each panel's error, relative to its row's total. The estimate is that of the 7-point rule, and the
    15-point rule that gives the result is far better wherever the integrand is smooth."""
    suspicion: float
    """How high a peak may hide beside a sharp maximum, as a multiple of its drop to a neighbour, in logs."""
    first_splits: int
    splits: int
    """Into how many panels one that fails is divided."""


class Panels(NamedTuple):
    rows: Array
    low: Array
    high: Array
    logs: Array
    ratios: Array
    errors: Array
    """Logs."""
    beyond: Array
    """For the low and the high end: the log of the integrand there, or infinity if it is still rising."""

    def take(self, index: Any) -> Panels:
        return Panels(*(field[index] for field in self))

    def totals(self, rows: int) -> Amounts:
        return Amounts(self.logs, self.ratios).by_owner(self.rows, rows)


def _gathered(parts: list[Panels]) -> Panels:
    return Panels(*map(np.concatenate, zip(*parts, strict=True)))


class Line:
    """The integrals of `integrand` for each row. They reach as far towards the `limits` as they must.

    An error is also allowed if it is below what `floor` gives for the current totals.
    """

    def __init__(
        self,
        integrand: Integrand,
        limits: tuple[Any, Any],
        accuracy: Accuracy,
        floor: Callable[[Amounts], Array],
    ) -> None:
        self._integrand = integrand
        self._limits = limits
        self._accuracy = accuracy
        self._floor = floor

    def integrate(self, edges: Array, bounded: bool, diverging: Amounts | None) -> tuple[Amounts, Panels]:
        """`edges` has the ends of the first panels: a column for each row, with NaN for none."""
        count = edges.shape[1]
        edges = np.sort(edges, axis=0)
        window = np.stack([edges[0], np.nanmax(edges, axis=0)], axis=1)
        places, rows = np.nonzero(edges[1:] > edges[:-1])
        new = _split(rows, edges[places, rows], edges[places + 1, rows], self._accuracy.first_splits)
        kept: list[Panels] = []
        for _ in range(_MOST_ROUNDS):
            panels = _gathered([*kept, self._measure(*new)])
            totals = panels.totals(count)
            if diverging is not None:
                totals = totals.plus(diverging)
            rounding = _ROUNDING * np.abs(np.nan_to_num(totals.logs, neginf=0))
            relative = np.log(np.maximum(self._accuracy.tolerance, rounding)) + rounding
            allowed = np.maximum(totals.logs + relative, self._floor(totals))
            allowed = np.where(np.isfinite(totals.ratios), allowed, np.inf)[panels.rows]
            failed = (panels.errors > allowed).any(axis=1)
            parts = [_split(*panels.take(failed)[:3], self._accuracy.splits)]
            parts += [] if bounded else [self._widen(panels, allowed, window, side) for side in (0, 1)]
            new = tuple(map(np.concatenate, zip(*parts, strict=True)))
            if not len(new[0]):
                return totals, panels
            kept = [panels.take(~failed)]
        raise Decline("the integral does not settle")

    def _widen(self, panels: Panels, allowed: Array, window: Array, side: int) -> tuple[Array, ...]:
        """New panels beyond the ends at which the integrand still counts. Moves the window's ends."""
        outermost = (panels.high if side else panels.low) == window[panels.rows, side]
        alive = panels.beyond[:, side] > allowed + _TAIL_MARGIN
        wanted = outermost & alive.any(axis=1)
        rows = panels.rows[wanted]
        end, limit = window[rows, side], np.broadcast_to(self._limits[side], len(window))[rows]
        if (end == limit).any():
            raise Decline("the integrand does not die away in a tail")
        step = np.maximum(np.abs(end) / 2, 0.5)
        window[rows, side] = further = (
            np.minimum(end + step, limit) if side else np.maximum(end - step, limit)
        )
        return (rows, end, further) if side else (rows, further, end)

    def _measure(self, rows: Array, low: Array, high: Array) -> Panels:
        width = high - low
        values = self._integrand(np.tile(rows, len(_NODES)), (low + _NODES[:, None] * width).ravel())
        logs, ratios = (part.reshape(len(_NODES), len(rows), -1) for part in values)
        if not np.isfinite(ratios).all():
            _require_rise_to_infinity(logs, np.isfinite(ratios))
        largest = logs.max(axis=0)
        sizes = shares(logs, largest)
        terms = signed(sizes, ratios)
        size = np.maximum(np.tensordot(_KRONROD, sizes, 1), 1e-300)
        error = np.log(np.abs(np.tensordot(_KRONROD - _GAUSS, terms, 1))) + largest
        wide = (width > _NARROWEST_PEAK * np.abs(low))[:, None]
        error = np.fmax(error, np.where(wide, _hidden_peaks(logs, self._accuracy.suspicion), -np.inf))
        ends, inside = logs[[0, -1]], logs[[1, -2]]
        beyond = np.where((ends > inside) & (inside > -np.inf), np.inf, ends).swapaxes(0, 1)
        log_width = np.log(width)[:, None]
        ratio = np.tensordot(_KRONROD, terms, 1) / size
        return Panels(rows, low, high, np.log(size) + largest + log_width, ratio, error + log_width, beyond)


def _require_rise_to_infinity(logs: Array, finite: Array) -> None:
    """A value that overflows shows a divergence only if the integrand grows on the way there, and ever faster."""
    for ahead in (slice(None), slice(None, None, -1)):
        known = finite[ahead]
        slopes = np.diff(logs[ahead], axis=0) / np.diff(_NODES)[:, None, None]
        last = known[:-2] & known[1:-1] & ~known[2:]
        # Past the overflow the values are capped, and finite again once their weight is negligible.
        is_before = logs[ahead][2:-1] > 0
        slows = known[:-3] & is_before & (slopes[1:-1] < (1 - _SLOWING) * slopes[:-2])
        if (last & (slopes[:-1] < 0)).any() or (last[1:] & slows).any():
            raise Decline("a moment rests on values too large for a float")


def _hidden_peaks(logs: Array, suspicion: float) -> Array:
    """How high the log of the integrand may rise between the nodes of each panel."""
    rises = np.diff(logs, axis=0, prepend=logs[:1], append=logs[-1:])
    rises[~np.isfinite(rises)] = 0
    drop = np.maximum(rises[:-1], -rises[1:])
    sharp = (drop > _SHARP) & (rises[:-1] >= 0) & (rises[1:] <= 0)
    return np.asarray(np.where(sharp, logs + suspicion * drop, -np.inf).max(axis=0))


def _split(rows: Array, low: Array, high: Array, parts: int) -> tuple[Array, ...]:
    edges = low + np.linspace(0, 1, parts + 1)[:, None] * (high - low)
    edges[-1] = high
    if parts > 1 and not (edges[1:] > edges[:-1]).all():
        raise Decline("the integrand changes faster than floats can follow")
    return np.tile(rows, parts), edges[:-1].ravel(), edges[1:].ravel()


def spread(panels: Panels, log_totals: Array, count: int) -> tuple[Array, Array, Array]:
    """About `count` points for each row, evenly spaced in each panel and dense where the integrand is large.

    Returns their rows, their coordinates and the logs of their widths.
    """
    share = shares(panels.logs, log_totals[panels.rows]).max(axis=1)
    sizes = np.where(share > 1e-7, np.ceil(count * share), 0).astype(int)
    owners, steps = ranges(sizes)
    rows, width = panels.rows[owners], (panels.high - panels.low)[owners] / sizes[owners]
    # Each row has an offset of its own, so that together they fill the gaps.
    offsets = (0.5 + rows * (math.sqrt(5) - 1) / 2) % 1
    return rows, panels.low[owners] + (steps + offsets) * width, np.log(width)
