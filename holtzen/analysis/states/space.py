"""The states that a program can reach, as a Markov decision process."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from holtzen.analysis.hypergraph import Call, HyperGraph
from holtzen.analysis.numerics.policies import Process
from holtzen.analysis.states.listing import Listing
from holtzen.analysis.states.source import UNEXPLORED, Block, State
from holtzen.analysis.states.transformers import blocks_of
from holtzen.ir.errors import InputError
from holtzen.ir.weights import Array
from holtzen.system.progress import Activity

TRANSITIONS_PER_STATE = 8
_STATES_PER_CHECK = 256
_MOST_BITS = 2000


class Space:
    """Found breadth first, up to a number of states. Those past it lead to the state `UNEXPLORED`."""

    def __init__(self, blocks: Sequence[Block], start: State, listing: Listing, most_states: int) -> None:
        self.blocks = blocks
        self.listing = listing
        self.states: list[State] = [(0,), (1,), (2,), start]
        """`REJECTED`, `ENDLESS`, `UNEXPLORED`, the start, and the rest."""
        self.places = {state: place for place, state in enumerate(self.states)}
        self.degrees: list[int] = []
        self.targets: list[int] = []
        self.chances: list[Any] = []
        self.rewards: list[Any] = []
        self.call_rewards: dict[int, tuple[Any, Any]] = {}
        """The least and the most that is earned within the call which a state makes."""
        self.choices_in_calls: tuple[dict[int, int], dict[int, int]] = ({}, {})
        """The option that gives the least, and the greatest, at each choice within a recursive function."""
        self.was_cut = False
        """Whether a higher limit would find more."""
        with Activity("exploring states", most_states) as self._activity:
            self._explore(most_states)
        self.is_complete = UNEXPLORED not in self.targets

    def _explore(self, most_states: int) -> None:
        states, places, degrees = self.states, self.places, self.degrees
        targets, chances, rewards = self.targets.append, self.chances.append, self.rewards.append
        functions = [block.function for block in self.blocks]
        for place, state in enumerate(states):
            if not place % _STATES_PER_CHECK and self.is_full(place, len(self.targets), most_states):
                functions = [function and _unexplored for function in functions]
            if not (function := functions[state[0]]):
                degrees.append(0)
                continue
            try:
                moves = function(state)
            except OverflowError:
                moves = self.overflow(state)
            degrees.append(len(moves))
            for chance, reward, successor in moves:
                target = places.get(successor)
                if target is None:
                    target = places[successor] = len(states)
                    states.append(successor)
                targets(target)
                chances(chance)
                rewards(reward)

    def is_full(self, states: int, transitions: int, most_states: int) -> bool:
        self._activity.done = states
        huge = any(type(value) is int and value.bit_length() > _MOST_BITS for value in self.states[-1])
        self.was_cut |= states > most_states or transitions > TRANSITIONS_PER_STATE * most_states + 200_000
        return huge or self.was_cut

    def overflow(self, state: State) -> list[tuple[int, int, State]]:
        return _unexplored(state)

    @property
    def is_exact(self) -> bool:
        return self.is_complete and not self.listing.approximate

    @property
    def extent(self) -> str:
        return f"{'the first' if self.was_cut else 'all'} {len(self.states) - START:,} states"

    def require_no_crash(self) -> None:
        for block in self.blocks:
            if block.kind == "crash" and (block.number,) in self.places:
                raise InputError(block.detail.cause, block.detail.span, block.detail.advice)

    def of_kind(self, kind: str) -> Array:
        """For each state, whether its block is of this kind."""
        wanted = np.array([block.kind == kind for block in self.blocks])
        return wanted[self._numbers]

    @cached_property
    def _numbers(self) -> Array:
        return np.array([state[0] for state in self.states])

    def process(self, dtype: Any) -> Process:
        degrees = np.array(self.degrees)
        sources = np.repeat(np.arange(len(degrees)), degrees)
        adversarial = any(block.kind == "choice" for block in self.blocks)
        chooses = self.of_kind("choice") & (degrees == 2) if adversarial else np.zeros(len(degrees), bool)
        return Process(sources, np.array(self.targets), np.array(self.chances, dtype), chooses, degrees == 0)


START = 3


def _unexplored(_: State) -> list[tuple[int, int, State]]:
    return [(1, 0, (UNEXPLORED,))]


def explore(graph: HyperGraph, most_states: int, exact: bool) -> Space:
    """With `exact`, chances are fractions. They always are under recursion, whose bounds are checked in them."""
    kind = Space
    if graph.has(Call):
        from holtzen.analysis.states.recursion import RecursiveSpace

        kind, exact = RecursiveSpace, True
    listing = Listing(graph, exact)
    blocks, start = blocks_of(graph, listing)
    return kind(blocks, (start.number,), listing, most_states)
