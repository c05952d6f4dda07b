"""Signed numbers far outside a float's range, and their sums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holtzen.ir.weights import Array


class Amounts(NamedTuple):
    """The numbers `exp(logs) * ratios`, with one column for each integral that is being computed.

    In a sum, `logs` measures the terms' absolute values, which is the scale of its error when they cancel.
    A ratio is infinite where the integral diverges, and NaN where it does so in both directions.
    """

    logs: Array
    ratios: Array

    def take(self, index: Array) -> Amounts:
        return Amounts(self.logs[index], self.ratios[index])

    def times(self, logs: Array) -> Amounts:
        """Each row times `exp(logs)`."""
        return Amounts(self.logs + logs[:, None], self.ratios)

    def plus(self, other: Amounts) -> Amounts:
        return joined([self, other]).by_owner(np.tile(np.arange(len(self.logs)), 2), len(self.logs))

    def by_owner(self, owners: Array, count: int) -> Amounts:
        """The sum of the rows of each of `count` owners."""
        logs = np.full((count, self.logs.shape[1]), -np.inf)
        ratios = np.zeros_like(logs)
        if len(owners):
            order = np.argsort(owners, kind="stable")
            terms, owners = self.take(order), owners[order]
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            present = owners[starts]
            logs[present] = np.maximum.reduceat(terms.logs, starts)
            sizes = shares(terms.logs, logs[owners])
            totals = np.maximum(np.add.reduceat(sizes, starts), 1)
            ratios[present] = np.add.reduceat(signed(sizes, terms.ratios), starts) / totals
            logs[present] += np.log(totals)
        return Amounts(logs, ratios)


def joined(parts: Sequence[Amounts]) -> Amounts:
    return Amounts(*map(np.concatenate, zip(*parts, strict=True)))


def shares(logs: Array, largest: Array) -> Array:
    return np.asarray(np.exp(logs - np.where(largest > -np.inf, largest, 0)))


def signed(sizes: Array, ratios: Array) -> Array:
    """The product, in which a divergence survives however small its weight."""
    return np.where(np.isfinite(ratios), sizes * ratios, ratios)


def ranges(sizes: Array) -> tuple[Array, Array]:
    """`range(size)` for each size, end to end: the place of each number's size, and the number."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
