"""States under recursion. Each call is summarised by its chance of each ending, which leaves a finite process."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from fractions import Fraction
from functools import partial
from typing import Any

from holtzen.analysis.numerics.equations import Polynomial, Solution, least_solution
from holtzen.analysis.states.listing import Unlisted
from holtzen.analysis.states.source import ENDLESS, REJECTED, UNEXPLORED, Marked, State
from holtzen.analysis.states.space import START, Space

STATES_PER_CALL_STATE = 16
"""A state in a recursive function costs about as much as this many others."""

_ALL = 1 - Fraction(1, 10**12)

Move = tuple[Any, Any, int]


class RecursiveSpace(Space):
    def _explore(self, most_states: int) -> None:
        self._moves: dict[int, list[Move]] = defaultdict(list)
        self._calls: dict[int, tuple[int, State, dict[int, int]]] = {}
        """For a state that calls: the callee's first state, what is saved, and where each ending leads."""
        self._endings: dict[int, set[int]] = defaultdict(set)
        """For a state in a function, the states in which that call can end."""
        self._before: dict[int, list[int]] = defaultdict(list)
        self._callers: dict[int, list[int]] = defaultdict(list)
        self._news: list[tuple[int, int]] = []
        self._inside: set[int] = set()
        self._work = 0
        full = False
        for place, state in enumerate(self.states):
            full = full or self.is_full(max(place, self._work // 2) * STATES_PER_CALL_STATE, 0, most_states)
            self._expand(place, state, full)
            self._spread()
        self._summarise()

    def _place(self, state: State, inside: bool) -> int:
        if state not in self.places:
            self.places[state] = len(self.states)
            self.states.append(state)
        if inside or not self.blocks[state[0]].function:
            self._inside.add(self.places[state])
        return self.places[state]

    def _expand(self, place: int, state: State, full: bool) -> None:
        block, inside = self.blocks[state[0]], place in self._inside
        if not block.function:
            self._news += [(place, place)] * (place != ENDLESS)
            return
        try:
            moves = self.overflow(state) if full else block.function(state)
        except OverflowError:
            moves = self.overflow(state)
        if block.kind == "call" and len(moves) == 2:
            entry = self._place(moves[0][2], True)
            self._calls[place] = entry, moves[1][2], {}
            self._callers[entry].append(place)
            for ending in list(self._endings[entry]):
                self._come_back(place, ending)
            return
        for chance, reward, successor in moves:
            self._moves[place].append((chance, reward, target := self._place(successor, inside)))
            self._link(place, target)

    def _link(self, source: int, target: int) -> None:
        self._work += 1
        if source in self._inside:
            self._before[target].append(source)
            self._news += [(source, ending) for ending in self._endings[target]]

    def _come_back(self, caller: int, ending: int) -> None:
        _, saved, onward = self._calls[caller]
        final = self.states[ending]
        if type(final[0]) is Marked:
            saved = Marked(saved[0], *final[1:]), *saved[1:]
        returns = self.blocks[final[0]].kind == "exit"
        onward[ending] = self._place(saved + final[1:], caller in self._inside) if returns else ending
        self._link(caller, onward[ending])

    def _spread(self) -> None:
        while self._news:
            place, ending = self._news.pop()
            self._work += 1
            if ending not in self._endings[place]:
                self._endings[place].add(ending)
                self._news += [(source, ending) for source in self._before[place]]
                for caller in self._callers[place]:
                    self._come_back(caller, ending)

    def _alternatives(self, place: int) -> list[list[Move]]:
        moves = self._moves[place]
        return [[move] for move in moves] if self.blocks[self.states[place][0]].kind == "choice" else [moves]

    def _chance_equation(self, unknown: Any) -> list[Polynomial]:
        """Of the chance that the call in hand, from a state, comes to an ending."""
        place, ending = unknown
        if place == ending:
            return [[(1, ())]]
        if place in self._calls:
            entry, _, onward = self._calls[place]
            ways = [(own, target) for own, target in onward.items() if ending in self._endings[target]]
            return [[(1, ((entry, own), (target, ending))) for own, target in ways]]
        return [
            [(chance, ((target, ending),)) for chance, _, target in moves if ending in self._endings[target]]
            for moves in self._alternatives(place)
        ]

    def _reward_equation(self, chances: Solution, upper: bool, place: Any) -> list[Polynomial]:
        if place == UNEXPLORED:
            return [[(math.inf if upper else 0, ())]]
        if place in self._calls:
            entry, _, onward = self._calls[place]
            return [[(1, (entry,)), *((chances[entry, own], (target,)) for own, target in onward.items())]]
        if any(reward < 0 for _, reward, _ in self._moves[place]):
            raise Unlisted("a recursive function earns a negative reward")
        return [
            [
                term
                for chance, reward, target in moves
                for term in ((chance * reward, ()), (chance, (target,)))
            ]
            for moves in self._alternatives(place)
        ]

    def _share_equation(self, chances: Solution, unknown: Any) -> list[Polynomial]:
        """Of the reward that the call in hand earns, from a state, on its runs that come to an ending."""
        place, ending = unknown
        terms: Polynomial = []
        if place in self._calls:
            entry, _, onward = self._calls[place]
            for own, target in onward.items():
                if ending in self._endings[target]:
                    terms += [
                        (chances[target, ending], ((entry, own),)),
                        (chances[entry, own], ((target, ending),)),
                    ]
        for chance, reward, target in self._moves[place]:
            if ending in self._endings[target]:
                terms += [(chance * reward * chances[target, ending], ()), (chance, ((target, ending),))]
        return [terms]

    def _rewards_by_ending(self, low: Solution, high: Solution) -> dict[Any, Any]:
        """The mean reward of a call given its ending, which lets evidence weigh it. Empty unless that is needed, and
        those runs account for all the chance and all the reward but for rounding."""
        rejects = any(move[2] == REJECTED for moves in self._moves.values() for move in moves)
        if not rejects or any(block.kind == "choice" for block in self.blocks):
            return {}
        totals = {self._calls[place][0]: most for place, (_, most) in self.call_rewards.items()}
        pairs: list[Any] = [(entry, own) for entry in totals for own in self._endings[entry]]
        if any(own == UNEXPLORED or low[entry, own] < _ALL * high[entry, own] for entry, own in pairs):
            return {}
        shares = least_solution(pairs, partial(self._share_equation, low), False, math.inf)
        for entry, most in totals.items():
            chance, reward = (sum(one[entry, own] for own in self._endings[entry]) for one in (low, shares))
            if chance < _ALL or not _ALL * most <= reward < math.inf:
                return {}
        self.listing.approximate |= not (low.is_final and shares.is_final)
        return {pair: shares[pair] / low[pair] for pair in pairs if low[pair]}

    def _summarise(self) -> None:
        outer = {place: None for place in self._calls if place not in self._inside}
        pairs: list[Hashable] = [(entry, own) for entry in self._callers for own in self._endings[entry]]
        low = high = least_solution(pairs, self._chance_equation, False, 1)
        if not low.is_final:
            high = least_solution(pairs, self._chance_equation, True, 1)
        self.choices_in_calls = tuple({key[0]: at for key, at in own.choices.items()} for own in (low, high))  # type: ignore[assignment]
        if any(reward for place in self._inside for _, reward, _ in self._moves[place]):
            entries: list[Hashable] = [self._calls[place][0] for place in outer]
            least = least_solution(
                entries, lambda place: self._reward_equation(low, False, place), False, math.inf
            )
            most = least_solution(
                entries, lambda place: self._reward_equation(high, True, place), True, math.inf
            )
            self.call_rewards = {
                place: (least[own], most[own]) for place, own in zip(outer, entries, strict=True)
            }
            self.choices_in_calls = least.choices, most.choices
        if earned := self.call_rewards and self._rewards_by_ending(low, high):
            self.call_rewards = {}
        for place in range(len(self.states)):
            outside = place >= START and place not in self._inside
            moves = (
                self._summary(place, low, high, earned) if place in outer else self._moves[place] * outside
            )
            self.degrees.append(len(moves))
            for chance, reward, target in moves:
                self.chances.append(chance)
                self.rewards.append(reward)
                self.targets.append(target)

    def _summary(self, place: int, low: Solution, high: Solution, earned: Mapping[Any, Any]) -> list[Move]:
        entry, _, onward = self._calls[place]
        moves = [(low[entry, own], earned.get((entry, own), 0), target) for own, target in onward.items()]
        if not earned:
            least, most = (Fraction(min(1, sum(one[entry, own] for own in onward))) for one in (low, high))
            moves += [(most - least, 0, UNEXPLORED), (1 - most, 0, ENDLESS)]
        return [move for move in moves if move[0] > 0]
