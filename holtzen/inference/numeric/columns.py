"""The integrals that fill a table: each cell's weight, and the powers of the queried number in it."""

import math
from collections.abc import Sequence

import numpy as np

from holtzen.abstraction.subquery import Target
from holtzen.inference.integrand import Reading
from holtzen.inference.numeric.amounts import Amounts, signed
from holtzen.inference.protocol import QUANTILE_LEVELS, Decline, Table
from holtzen.ir.weights import Array

_LARGEST = 1e280
"""Operators saturate a little above this."""
_NEGLIGIBLE = -30.0
_UNLIKELY = -50.0
_LEAST_SPREAD = 1e-3
"""A variance below this share of the second moment has lost too many digits."""
_CANCELLED = 1e-12


class Restart(Exception):
    """The columns have changed their meaning, so what was integrated so far is void."""


class Columns:
    """The integrals of one target, by cell and then by power. Its readings hold whole weights, not shares."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.cells = math.prod(target.shape)
        self.powers = 1 if target.moment is None else 2 if target.detail == "mean" else 3
        self._fewest = np.full(self.cells, np.inf)
        self._heaviest = -np.inf
        self._origins = np.zeros(self.cells)

    def at(self, reading: Reading) -> Amounts:
        """A row for each point."""
        cases, points = reading.cells.shape
        cells = np.clip(reading.cells, 0, self.cells - 1).ravel()
        logs = self._with_fewest_densities(reading.log_shares.ravel(), reading.extra_densities.ravel(), cells)
        terms = self._terms(logs, reading.moments.ravel() - self._origins[cells])
        if cases * self.cells > 1:
            live = logs > -np.inf
            owners = np.tile(np.arange(points), cases) * self.cells + cells
            terms = terms.take(live).by_owner(owners[live], points * self.cells)
        return Amounts(*(part.reshape(points, -1) for part in terms))

    def _with_fewest_densities(self, logs: Array, densities: Array, cells: Array) -> Array:
        counts = np.where(logs > -np.inf, np.rint(densities), np.inf)
        fewer = counts < self._fewest[cells]
        if fewer.any():
            outdone = np.isfinite(self._fewest[cells[fewer]]).any()
            np.minimum.at(self._fewest, cells[fewer], counts[fewer])
            if outdone:
                self._heaviest = -np.inf
                raise Restart
        return np.where(counts == self._fewest[cells], logs, -np.inf)

    def _terms(self, logs: Array, values: Array) -> Amounts:
        if self.powers == 1:
            return Amounts(logs[:, None], np.ones((len(logs), 1)))
        self._heaviest = max(self._heaviest, logs.max())
        broken = np.isnan(values)
        if np.any(logs[broken] > self._heaviest + _UNLIKELY):
            raise Decline("the queried number overflows")
        values = np.where(broken, 0, values)
        sizes, ones = np.log(np.minimum(np.abs(values), _LARGEST)), np.ones_like(logs)
        terms = np.stack([logs, logs + sizes, logs + 2 * sizes][: self.powers], axis=1)
        signs = np.stack([ones, np.sign(values), ones][: self.powers], axis=1)
        # Weight that still counts where the number has outgrown a float shows a divergence.
        huge = np.abs(values) > _LARGEST
        counts = terms[huge, 1:] > self._heaviest + _NEGLIGIBLE
        signs[huge, 1:] *= np.where(counts, np.inf, 1)
        return Amounts(terms, signs)

    def table(self, totals: Amounts) -> Table:
        """Raises `Restart` if the powers must be taken about the mean."""
        logs, ratios = (part.reshape(self.cells, self.powers).T for part in totals)
        shape, met = self.target.shape, logs[0] > -np.inf
        table = Table(logs[0].reshape(shape), 0.0, np.where(met, self._fewest, 0).astype(int).reshape(shape))
        if self.powers == 1:
            return table
        ratios = np.where(np.abs(ratios) < _CANCELLED, 0, ratios)
        sizes = np.exp(logs - logs[0])
        powers = np.where(met, signed(sizes, ratios), 0)
        means, variances = powers[1] + self._origins, np.zeros(self.cells)
        if self.powers == 3:
            variances = np.where(np.isinf(means), np.inf, powers[2] - powers[1] ** 2)
            blurred = (variances < _LEAST_SPREAD * powers[2]) & (self._origins == 0)
            if blurred.any():
                self._origins = np.where(blurred, means, self._origins)
                raise Restart
            variances = np.where(variances < (_CANCELLED * means) ** 2, 0, variances)
        return table._replace(means=means.reshape(shape), variances=variances.reshape(shape))

    def quantiles(self, readings: Sequence[Reading]) -> Array:
        """From the readings at many weighted points."""
        logs, densities, cells, values = (
            np.concatenate([part.ravel() for part in field]) for field in zip(*readings, strict=True)
        )
        result = np.zeros((self.cells, len(QUANTILE_LEVELS)))
        for cell in range(self.cells):
            own = np.flatnonzero(
                (cells == cell) & (logs > -np.inf) & (np.rint(densities) == self._fewest[cell])
            )
            if len(own):
                own = own[np.argsort(values[own])]
                mass = np.cumsum(np.exp(logs[own] - logs[own].max()))
                result[cell] = values[own[np.searchsorted(mass, QUANTILE_LEVELS * mass[-1] * (1 - 1e-12))]]
        return result.reshape(*self.target.shape, -1)
