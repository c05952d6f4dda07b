"""The greatest expected total gain in a Markov decision process, by policy iteration.

A policy is changed only where that is strictly better, so it never enters a cycle that gains nothing. The first
policy stays in such cycles wherever it can, and otherwise leaves every cycle that it can. That does the work of
collapsing end components, and lets gains have either sign.
"""

from functools import cached_property
from typing import Any

import numpy as np

from holtzen.analysis.numerics.chains import Chain, Edges, Imprecise
from holtzen.ir.weights import Array

_ROUNDING = 1e-12
_MOST_POLICIES = 500


class Process:
    """Edges lie in the order of their sources. A state that chooses has two; a policy is true for the second."""

    def __init__(
        self, sources: Array, targets: Array, chances: Array, chooses: Array, absorbing: Array
    ) -> None:
        self.edges = Edges(sources, targets, chances)
        self.chooses = chooses
        self.absorbing = absorbing
        self.size = len(chooses)
        self.is_adversarial = bool(chooses.any())

    @cached_property
    def chain(self) -> Chain:
        """In which each choice is a fair coin."""
        return Chain(self.edges, self.absorbing)

    @cached_property
    def _starts(self) -> Array:
        return np.searchsorted(self.edges.sources, np.arange(self.size + 1))

    @cached_property
    def _moves(self) -> list[list[tuple[int, Any]]]:
        pairs, starts = (
            list(zip(self.edges.targets.tolist(), self.edges.chances.tolist(), strict=True)),
            self._starts.tolist(),
        )
        return [pairs[start:stop] for start, stop in zip(starts, starts[1:], strict=False)]

    @cached_property
    def _arrivals(self) -> list[list[tuple[int, int]]]:
        """For each state, the states with an edge to it, and which of their edges that is."""
        arrivals: list[list[tuple[int, int]]] = [[] for _ in range(self.size)]
        for source, moves in enumerate(self._moves):
            for option, (target, _) in enumerate(moves):
                arrivals[target].append((source, option))
        return arrivals

    @cached_property
    def can_cycle(self) -> bool:
        """Whether some policy can keep a run from ever being absorbed."""
        if self.is_adversarial:
            return bool(self._avoiding(self.absorbing, np.zeros(self.size, bool)).any())
        return len(self.chain.traps) > 0

    def under(self, policy: Array) -> Chain:
        if not self.is_adversarial:
            return self.chain
        kept = np.ones(len(self.edges.sources), bool)
        kept[(self._starts[:-1] + ~policy)[self.chooses]] = False
        return Chain(self.edges.where(kept), self.absorbing)

    def met(self, start: int, policy: Array) -> Array:
        """The states that runs come to."""
        found, pending = np.zeros(self.size, bool), [start]
        while pending:
            if not found[state := pending.pop()]:
                found[state], moves = True, self._moves[state]
                pending += [
                    target for target, _ in ([moves[int(policy[state])]] if self.chooses[state] else moves)
                ]
        return found

    def greatest(self, gains: Array) -> tuple[Array, Array]:
        """Each state's value, and a policy that attains them all."""
        policy = self._first_policy(gains) if self.is_adversarial else self.chooses
        for _ in range(_MOST_POLICIES):
            values = self.under(policy).totals(gains)
            if not self.is_adversarial or not self._improve(policy, values.tolist(), gains.tolist()):
                return values, policy
        raise Imprecise

    def _improve(self, policy: Array, values: list[Any], gains: list[Any]) -> bool:
        """One sweep from the last state to the first, so that an improvement travels far."""
        slack, changed = 0 if self.edges.chances.dtype == object else _ROUNDING, False
        chooses = self.chooses.tolist()
        for state in range(self.size - 1, -1, -1):
            moves = self._moves[state]
            if chooses[state]:
                taken = int(policy[state])
                kept, other = values[moves[taken][0]], values[moves[1 - taken][0]]
                if other > kept and not other - kept < slack * min(abs(kept), abs(other)):
                    policy[state], changed, kept = not taken, True, other
                values[state] = gains[state] + kept
            elif changed:
                values[state] = gains[state] + sum([chance * values[target] for target, chance in moves])
        return changed

    def _first_policy(self, gains: Array) -> Array:
        policy = np.zeros(self.size, bool)
        if not (gains < 0).any():
            self._head_for(gains > 0, np.ones(self.size, bool), policy)
            return policy
        idle = self._avoiding(gains != 0, policy)
        safe = np.ones(self.size, bool)
        while not (near := self._head_for(idle | self.absorbing, safe, policy))[safe].all():
            safe = self._avoiding(~near, policy.copy())
        return policy

    def _avoiding(self, shunned: Array, policy: Array) -> Array:
        """The states from which no shunned one need ever be met. The policy is set to keep to them."""
        ways = np.where(shunned, 0, 1 + self.chooses).tolist()
        pending = np.flatnonzero(shunned).tolist()
        while pending:
            for source, option in self._arrivals[pending.pop()]:
                ways[source] -= 1
                if ways[source] == 0:
                    pending.append(source)
                elif ways[source] == 1:
                    policy[source] = not option
        return np.array(ways) > 0

    def _head_for(self, goal: Array, allowed: Array, policy: Array) -> Array:
        """The allowed states that can reach the goal through such states. The policy is set to lead there."""
        unseen, found = (allowed & ~goal).tolist(), np.flatnonzero(goal).tolist()
        for state in found:
            for source, option in self._arrivals[state]:
                if unseen[source]:
                    unseen[source], policy[source] = False, option == 1
                    found.append(source)
        return np.asarray(allowed & ~np.array(unseen))
