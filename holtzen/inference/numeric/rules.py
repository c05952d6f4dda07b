"""The points at which the levels that need no adaptation are evaluated."""

from typing import NamedTuple

import numpy as np

from holtzen.inference.numeric.amounts import ranges
from holtzen.inference.numeric.batches import Batch
from holtzen.inference.numeric.levels import Level
from holtzen.inference.numeric.pieces import LEAST_LOG, cut_up
from holtzen.inference.numeric.values import log_density
from holtzen.inference.protocol import Decline
from holtzen.ir.weights import Array, normalised

_MOST_TERMS = 2_000_000


class Rule(NamedTuple):
    """For each point: its row of the batch, the draw's value, and its log weight."""

    rows: Array
    values: Array
    logs: Array


def _flattened(values: Array, logs: Array) -> Rule:
    places, rows = np.nonzero(logs > -np.inf)
    return Rule(rows, np.broadcast_to(values, logs.shape)[places, rows], logs[places, rows])


def by_moments(level: Level, batch: Batch, with_variance: bool) -> Rule:
    """The mean, or two points a deviation from it, are exact for a polynomial of degree one, or two."""
    mean, variance = level.draw.data.moments(*batch.numbers(level.draw.args))
    # A variance overflows before its mean does, and must not give a positive draw two signs.
    deviation = np.where(np.isinf(variance) & (level.draw.domain.low >= 0), mean, np.sqrt(variance))
    values = mean + deviation * np.array([[-1], [1]] if with_variance else [[0]])
    return _flattened(values, np.full(values.shape, -np.log(len(values))))


def by_pieces(level: Level, batch: Batch) -> tuple[Rule, Rule]:
    """The pieces, and those among them whose masses underflow, with an upper bound in their place."""
    pieces = cut_up(level.draw.data, list(batch.numbers(level.draw.args)), batch.points(level.points))
    lost = _flattened(pieces.inside, np.where(pieces.lost, LEAST_LOG, -np.inf))
    return _flattened(pieces.inside, np.where(pieces.lost, -np.inf, pieces.log_masses)), lost


def by_values(level: Level, batch: Batch) -> Rule:
    draw = level.draw
    values = np.array(draw.domain.values)[:, None]
    if draw.op == "draw":
        logs = log_density(draw.data, values * 1.0, *batch.numbers(draw.args))
    else:
        parents = zip(draw.args, batch.numbers(draw.args), strict=True)
        rows = normalised(draw.data.given)[
            tuple(np.searchsorted(arg.domain.values, at) for arg, at in parents)
        ]
        logs = np.log(np.atleast_2d(rows).T)
    return _flattened(values, np.broadcast_to(logs, (len(values), batch.size)))


class Window:
    """For each row, the counts that have been summed so far."""

    def __init__(self, level: Level, batch: Batch) -> None:
        self._family = level.draw.data
        self._parameters = parameters = batch.numbers(level.draw.args)
        self._least, self._most = (np.broadcast_to(end, batch.size) for end in self._family.ends(*parameters))
        mean, variance = self._family.moments(*parameters)
        points = batch.points(level.points)
        points = np.where((points >= self._least - 1) & (points <= self._most + 1), points, mean)
        margin = 6 * np.sqrt(variance) + 8
        self._low = np.maximum(np.floor(np.vstack([mean - margin, points - 2]).min(axis=0)), self._least)
        self._high = np.minimum(np.ceil(np.vstack([mean + margin, points + 2]).max(axis=0)), self._most)

    def all(self) -> Rule:
        return self._terms(np.arange(len(self._low)), self._low, self._high)

    def widen(self, rows: Array) -> Rule:
        """Add half the window's width on each side, in some rows."""
        low, high = self._low[rows], self._high[rows]
        step = np.ceil((high - low + 1) / 2)
        self._low[rows] = np.maximum(low - step, self._least[rows])
        self._high[rows] = np.minimum(high + step, self._most[rows])
        return self._terms(
            np.tile(rows, 2), np.append(self._low[rows], high + 1), np.append(low - 1, self._high[rows])
        )

    def _terms(self, rows: Array, first: Array, last: Array) -> Rule:
        if not (last - first).sum() < _MOST_TERMS:
            raise Decline("a count takes too many values to sum")
        owners, steps = ranges((last - first + 1).astype(int))
        rows, values = rows[owners], first[owners] + steps
        return Rule(rows, values, log_density(self._family, values, *self._parameters[:, rows]))
