"""Integrating over one continuous draw, for each row of a batch."""

import numpy as np

from holtzen.inference.numeric.adaptive import Integrand
from holtzen.inference.numeric.amounts import Amounts, joined
from holtzen.inference.numeric.batches import Batch
from holtzen.inference.numeric.charts import NEARNESS, Approach, chart_of
from holtzen.inference.numeric.levels import Level
from holtzen.inference.numeric.pieces import LEAST_LOG
from holtzen.inference.numeric.roots import find_roots
from holtzen.inference.protocol import Decline
from holtzen.ir.weights import Array

_CLOSEST = 1e-12
"""The least relative distance between two edges of panels."""
_ONE_SIGNED = 0.999
_LEVEL = -2e-3
"""If the log of the integral over a decade of distance falls by less than this on the way, it diverges."""
_SLOWEST = 0.047
"""An integrand that falls only as this power of the queried number still counts where that overflows."""


class Course:
    """A level's chart, with its break points."""

    def __init__(self, level: Level, batch: Batch) -> None:
        self._level, self.batch = level, batch
        self.chart = chart_of(level.draw.data, list(batch.numbers(level.draw.args)))

    def at(self, rows: Array, t: Array) -> Batch:
        return self.batch.extended(rows, self._level.draw, *self.chart.place(rows, t))

    def edges(self) -> Array:
        """The ends of the first panels, with a column for each row and NaN for none."""
        edges, (low, high) = self.chart.edges(), self.chart.limits()
        points = self.chart.locate(self.batch.points((*self._level.points, *self._level.landmarks)))
        points = np.where((points > low) & (points < high), points, np.nan)
        if self._level.unsolved:
            searched = np.sort(np.vstack([self.chart.edges(LEAST_LOG), points]), axis=0)
            points = np.vstack([points, find_roots(self._unsolved, searched)])
        if len(points) and not self.chart.bounded:
            # Something may begin at the outermost break point, so a panel must lie beyond it.
            least, most = np.fmin.reduce(points), np.fmax.reduce(points)
            is_first, is_last = least <= np.fmin.reduce(edges), most >= np.fmax.reduce(edges)
            before, after = np.maximum(least - 0.25, low), np.minimum(most + 0.25, high)
            before, after = np.where(is_first, before, np.nan), np.where(is_last, after, np.nan)
            edges = np.vstack([edges, before, after])
        edges = np.vstack([edges, points])
        edges = np.sort(edges, axis=0)
        edges[1:][np.diff(edges, axis=0) <= _CLOSEST * np.abs(edges[1:])] = np.nan
        return edges

    def _unsolved(self, rows: Array, t: Array) -> Array:
        return np.nan_to_num(self.at(rows, t).numbers(self._level.unsolved))

    def divergences(self, integrand: Integrand, weight_columns: Array) -> Amounts | None:
        """Infinite where a moment's integrand does not fall away towards an end or a pole, else zero.

        `weight_columns` has, for each column, the one that holds the weight of the same cell.
        """
        approaches, (low, high) = self.chart.approaches(), self.chart.limits()
        for pole in self.chart.locate(self.batch.points(self._level.poles)):
            distances = NEARNESS * np.maximum(np.abs(pole), 1)
            pole = np.where((pole >= low) & (pole <= high), pole, np.nan)
            approaches += [Approach(pole + side * distances, np.log(distances)) for side in (-1, 1)]
        found, owners, powers = [], [], np.arange(len(weight_columns)) - weight_columns
        for t, log_steps, shallow in approaches:
            rows = np.flatnonzero(((t > low) & (t < high)).all(axis=0))
            if len(rows):
                values = integrand(np.tile(rows, len(t)), t[:, rows].ravel()).times(
                    log_steps[:, rows].ravel()
                )
                logs, ratios = (part.reshape(len(t), len(rows), -1) for part in values)
                rises = np.diff(logs, axis=0)
                # One rise alone could come from a zero of the queried number at the farther point.
                growth = rises - rises[..., weight_columns]
                rising = (rises > _LEVEL) & (growth > 0.1)
                if ((rises <= _LEVEL) & (rises * powers > -_SLOWEST * growth)).any(axis=0).all(axis=0).any():
                    raise Decline("a moment converges too slowly for floats to hold its tail")
                endless = rising[0] & (rising[1:] | ~np.isfinite(ratios[2:])).all(axis=0)
                if shallow and (endless.any(axis=0) & (~endless & np.isfinite(rises[0])).any(axis=0)).any():
                    raise Decline("it cannot tell whether a moment diverges")
                signs = np.where(np.abs(ratios[1]) > _ONE_SIGNED, ratios[1], np.nan)
                found.append(Amounts(np.full(endless.shape, -np.inf), np.where(endless, signs * np.inf, 0)))
                owners.append(rows)
        return joined(found).by_owner(np.concatenate(owners), self.batch.size) if found else None
