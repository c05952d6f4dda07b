"""The `bayes` domain: where a program's runs end, and how likely each ending is."""

import math
import sys
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from holtzen.analysis.bounds import Number
from holtzen.analysis.hypergraph import HyperGraph
from holtzen.analysis.numerics.chains import Chain, Imprecise
from holtzen.analysis.states.listing import Unlisted, rational
from holtzen.analysis.states.source import ENDLESS, REJECTED, UNEXPLORED, State
from holtzen.analysis.states.space import START, Space, explore
from holtzen.ir.weights import Array

_MOST_EXACT_TRANSITIONS = 2500
_MOST_COMMON_BITS = 3000


class Endings(NamedTuple):
    exits: Array
    """The chance of each of a `Solved`'s results."""
    accepted: Number
    endless: Number
    unexplored: Number


class Solved:
    """A state space in one kind of number."""

    def __init__(self, space: Space, dtype: Any) -> None:
        self.space = space
        self.dtype = dtype
        self.process = space.process(dtype)
        # Under recursion the callees' exits are states too, but no edge leads to them.
        entered = np.bincount(self.process.edges.targets, minlength=self.process.size) > 0
        self.exits = np.flatnonzero(space.of_kind("exit") & entered)
        self.results: list[State] = [space.states[at][1:] for at in self.exits.tolist()]

    def number(self, value: Any) -> Number:
        if self.dtype is not object:
            return (
                self.dtype(value) if abs(value) <= sys.float_info.max else math.inf * (1 if value > 0 else -1)
            )
        return value if abs(value) == math.inf else Fraction(rational(value))

    def numbers(self, values: Iterable[Any]) -> Array:
        """For a weighted sum, which is slow if they are fractions with no common denominator."""
        numbers, common = list(map(self.number, values)), 1
        for own in numbers if self.dtype is object else ():
            common = math.lcm(common, getattr(own, "denominator", 1))
            if common.bit_length() > _MOST_COMMON_BITS:
                raise Imprecise
        return np.array(numbers, self.dtype)

    @cached_property
    def can_reject(self) -> bool:
        return REJECTED in self.space.targets

    @cached_property
    def can_diverge(self) -> bool:
        return ENDLESS in self.space.targets or self.process.can_cycle

    @cached_property
    def endings(self) -> Endings:
        """Where there are no choices."""
        return self.endings_of(self.process.chain)

    def endings_of(self, chain: Chain) -> Endings:
        masses = chain.endings(START)
        exits = masses[self.exits]
        found = Endings(exits, exits.sum(), masses[ENDLESS] + masses[chain.traps].sum(), masses[UNEXPLORED])
        if 0 < sum(found[1:]) < chain.least * 1e30:
            raise Imprecise
        return Endings(exits, *map(self.number, found[1:]))


class Reached:
    """The states of a graph up to a limit, solved in the most exact kind of number that is cheap."""

    def __init__(self, graph: HyperGraph, most_states: int) -> None:
        self.space = space = explore(graph, most_states, False)
        self._graph, self._most_states = graph, most_states
        small = (
            len(space.targets) <= _MOST_EXACT_TRANSITIONS
            and not space.was_cut
            and not space.listing.approximate
        )
        self._dtypes = [*[object] * small, float, np.longdouble]
        self._solved: Solved | None = None

    def solve[T](self, use: Callable[[Solved], T]) -> T:
        while self._dtypes:
            try:
                if not self._solved:
                    again = self._dtypes[0] is object and not self.space.listing.exact
                    space = explore(self._graph, self._most_states, True) if again else self.space
                    self._solved = Solved(space, self._dtypes[0])
                return use(self._solved)
            except Imprecise:
                self._dtypes, self._solved = self._dtypes[1:], None
        raise Unlisted("its states are too densely linked, or its chances too small, to solve precisely")
