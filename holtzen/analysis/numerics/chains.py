"""Solving a Markov chain by eliminating its states.

Each round removes a set of states with no edge between them, as array operations on floats or on fractions.
A pivot is the sum of the chances of leaving, not 1 less the chance of staying, so nothing is ever subtracted and
each result has a small relative error (Grassmann, Taksar and Heyman).
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from holtzen.ir.weights import Array

_MOST_EXACT_EDGES = 60_000
_MOST_BITS = 3000
_EDGES_BEFORE_LU = 100_000
_DEGREE_BEFORE_LU = 7
_MOST_EDGES = 100_000_000
_MOST_LU_STEPS = 2e6
"""The relative error of LU is about the expected number of steps times the rounding of one."""


class Imprecise(Exception):
    """This kind of number will not do: fractions grow too long, or floats run out of range."""


class Edges(NamedTuple):
    sources: Array
    targets: Array
    chances: Array

    def where(self, kept: Array) -> Edges:
        return Edges(self.sources[kept], self.targets[kept], self.chances[kept])

    def reversed(self) -> Edges:
        return Edges(self.targets, self.sources, self.chances)


class _Round(NamedTuple):
    states: Array
    pivots: Array
    """Zero for the last state of a class that no run leaves."""
    inward: Edges
    outward: Edges


def sums(places: Array, values: Array, size: int) -> Array:
    totals = np.zeros(size, values.dtype)
    np.add.at(totals, places, values)
    return totals


def product(a: Array, b: Array) -> Array:
    """In which zero times infinity is zero."""
    both = (a != 0) & (b != 0)
    result = np.zeros(len(a), np.result_type(a, b))
    with np.errstate(over="ignore", under="ignore"):
        result[both] = a[both] * b[both]
    return result


class Chain:
    def __init__(self, edges: Edges, absorbing: Array) -> None:
        self._exact = edges.chances.dtype == object
        self.least = 0 if self._exact else np.finfo(edges.chances.dtype).tiny * 1e8
        """No chance is let fall below this, so that none vanishes."""
        self._rounds: list[_Round] = []
        self._core: Any = None
        self._size, self._dtype = len(absorbing), edges.chances.dtype
        names, leaks = np.arange(len(absorbing)), absorbing.astype(int).astype(edges.chances.dtype)
        if self._exact:  # A quotient of two integers would be a float.
            edges, leaks = edges._replace(chances=edges.chances * Fraction(1)), leaks * Fraction(1)
        work, may_factorise = 0, edges.chances.dtype == float
        while len(names):
            edges = _merged(edges, len(names))
            work += len(edges.chances)
            if work > (_MOST_EXACT_EDGES if self._exact else _MOST_EDGES):
                raise Imprecise
            if may_factorise and len(edges.chances) > max(_EDGES_BEFORE_LU, _DEGREE_BEFORE_LU * len(names)):
                self._core, may_factorise = _Core.of(edges, leaks, names), False
                if self._core:
                    break
            with np.errstate(under="ignore"):
                edges, leaks, names = self._eliminate(edges, leaks, names)

    def _eliminate(self, edges: Edges, leaks: Array, names: Array) -> tuple[Edges, Array, Array]:
        size = len(names)
        gone = _independent(edges, names)
        leaving, entering = gone[edges.sources], gone[edges.targets]
        outward, inward = edges.where(leaving), edges.where(entering)
        pivots = leaks + sums(outward.sources, outward.chances, size)
        closed, own = pivots == 0, pivots[gone]
        if self._exact:
            if any(pivot.denominator.bit_length() > _MOST_BITS for pivot in own):
                raise Imprecise
        elif np.any((own > 0) & (own < self.least * 1e20)):
            raise Imprecise
        named = (Edges(names[side.sources], names[side.targets], side.chances) for side in (inward, outward))
        self._rounds.append(_Round(names[gone], own, *named))
        pivots[closed] = 1
        shares = inward.chances / pivots[inward.targets]
        lost = np.where(closed, 1, leaks)[inward.targets]
        leaks = leaks + sums(inward.sources, self._floored(shares * lost, lost != 0), size)
        # Each edge in is paired with each edge out, and those lie in the order of their sources.
        counts = np.bincount(outward.sources, minlength=size)
        repeats = counts[inward.targets]
        first = np.repeat(np.arange(len(repeats)), repeats)
        second = np.arange(len(first)) + (np.cumsum(counts)[inward.targets] - np.cumsum(repeats))[first]
        added = Edges(
            inward.sources[first],
            outward.targets[second],
            self._floored(shares[first] * outward.chances[second], True),
        )
        sources, targets, chances = map(
            np.concatenate, zip(edges.where(~(leaving | entering)), added, strict=True)
        )
        places = np.cumsum(~gone) - 1
        return Edges(places[sources], places[targets], chances), leaks[~gone], names[~gone]

    def _floored(self, chances: Array, positive: Any) -> Array:
        return chances if self._exact else np.maximum(chances, self.least * positive)

    @property
    def traps(self) -> Array:
        """One state from each class that no run leaves."""
        return np.concatenate([np.zeros(0, int), *(own.states[own.pivots == 0] for own in self._rounds)])

    def totals(self, gains: Array) -> Array:
        """From each state, the expected sum of the gains of the states that a run visits."""
        return self._solve(gains, False, math.inf)

    def chances(self, goal: Array) -> Array:
        """From each state, the chance of ending in one of these absorbing states or traps."""
        return self._solve(self._indicator(goal), False, 1)

    def endings(self, start: int) -> Array:
        """At each absorbing state and each trap, the chance of ending there."""
        return self._solve(self._indicator(start), True, 1)

    def _indicator(self, states: Array | int) -> Array:
        values = np.zeros(self._size, self._dtype)
        values[states] = 1
        return values

    def _solve(self, gains: Array, backwards: bool, stays: float) -> Array:
        """`stays` is how many visits a trap counts for."""
        values, shares = gains.copy(), np.zeros_like(gains)
        with np.errstate(all="ignore"):
            for states, pivots, inward, outward in self._rounds:
                edges = outward.reversed() if backwards else inward
                shares[states] = _quotient(values[states], pivots, stays)
                np.add.at(values, edges.sources, edges.chances * shares[edges.targets])
            if self._core:
                values[self._core.names] = self._core.solve(values[self._core.names], backwards)
            for states, pivots, inward, outward in reversed(self._rounds):
                edges = inward.reversed() if backwards else outward
                np.add.at(values, edges.sources, edges.chances * values[edges.targets])
                values[states] = _quotient(values[states], pivots, stays)
        return values


def _quotient(values: Array, pivots: Array, stays: float) -> Array:
    closed = pivots == 0
    result = values / (pivots + closed)
    result[closed] = [value and value * stays for value in values[closed]]
    return np.asarray(result)


def _merged(edges: Edges, size: int) -> Edges:
    """Sorted, with parallel edges added up and loops left out."""
    edges = edges.where(edges.sources != edges.targets)
    keys = edges.sources * size + edges.targets
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    chances = np.add.reduceat(edges.chances[order], starts) if len(starts) else edges.chances
    return Edges(edges.sources[order[starts]], edges.targets[order[starts]], chances)


def _independent(edges: Edges, names: Array) -> Array:
    """States that add few edges, and of which no two are neighbours."""
    size = len(names)
    costs = np.bincount(edges.sources, minlength=size) * np.bincount(edges.targets, minlength=size)
    chosen = costs <= max(4, int(np.partition(costs, size // 2)[size // 2]))
    ranks = (np.maximum(costs, 4) << 32) + (np.arange(size) * 2654435761 & 0xFFFFFFFF)
    chosen[np.where(ranks[edges.sources] > ranks[edges.targets], edges.sources, edges.targets)] = False
    return np.asarray(chosen)


class _Core(NamedTuple):
    """Where elimination would fill in, sparse LU takes over, if its error is known to be small."""

    names: Array
    lu: Any

    @classmethod
    def of(cls, edges: Edges, leaks: Array, names: Array) -> _Core | None:
        from scipy import sparse

        size = len(names)
        diagonal = sparse.diags_array(leaks + sums(edges.sources, edges.chances, size))
        matrix = sparse.csc_array(diagonal - sparse.coo_array((edges.chances, edges[:2]), (size, size)))
        try:
            lu = sparse.linalg.splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        except RuntimeError:  # A class that no run leaves makes it singular.
            return None
        steps = lu.solve(diagonal.diagonal())
        return cls(names, lu) if 0 < steps.min() <= steps.max() < _MOST_LU_STEPS else None

    def solve(self, values: Array, backwards: bool) -> Array:
        return np.asarray(self.lu.solve(values, "T" if backwards else "N"))
