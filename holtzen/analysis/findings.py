"""What the domains prove about one program, each asked only while there is something left to gain."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from holtzen.analysis.bounds import Bounds, Number
from holtzen.analysis.domains import reward
from holtzen.analysis.domains.bayes import Reached, Solved
from holtzen.analysis.domains.reward import Optimum
from holtzen.analysis.hypergraph import Assign, Call, HyperGraph, Observe, Reward
from holtzen.analysis.lowering import lower
from holtzen.analysis.saturation import saturate
from holtzen.analysis.states.listing import Unlisted
from holtzen.ir.node import Node
from holtzen.ir.procedures import invocations
from holtzen.ir.program import Program
from holtzen.ir.weights import Array

if TYPE_CHECKING:
    from holtzen.analysis.domains.invariants import Invariants

DOMAINS = ("bayes", "reward", "invariants")
MOST_STATES = 2_000_000
STATE_LIMITS = (4000, 32_000, 256_000, MOST_STATES)
TIGHT = 1e-10
NEGLIGIBLE = 1e-20
"""The share of the runs that may be left unexplored under a moment that is known to exist."""
_NEARLY_ALL = 1e-4
_ROUNDING = 1e-12


class Finding(NamedTuple):
    bounds: Bounds
    reason: str = ""
    is_exact: bool = False
    """Whether the bounds are the very least and greatest, but for rounding."""
    estimate: Number | None = None
    """A value to rely on, though the far tail behind it is not proved small."""
    policies: tuple[Solved, Sequence[Array]] | None = None
    """The solved space, and the policies on it that attain the bounds."""

    @property
    def is_settled(self) -> bool:
        return self.is_exact or self.estimate is not None or self.bounds.is_within(TIGHT)

    @property
    def is_certain(self) -> bool:
        """Of a chance: whether it is 1, as far as can be told."""
        return bool(self.bounds.low >= (1 if self.is_exact else 1 - _ROUNDING))

    def meet(self, other: Finding) -> Finding:
        """Both at once, under the reason of the one that says it all."""
        if other.is_exact:
            return other
        bounds = self.bounds.meet(other.bounds)
        if bounds == other.bounds or other.estimate is not None:
            return other._replace(bounds=bounds, policies=other.policies or self.policies)
        if bounds == self.bounds:
            return self
        reason = " and ".join(filter(None, (self.reason, other.reason)))
        return Finding(bounds, reason, estimate=self.estimate)


class Analysis:
    def __init__(
        self, program: Program, domains: Collection[str] = DOMAINS, limits: Sequence[int] = STATE_LIMITS
    ):
        self.program = program
        self.domains = domains
        self.limits = limits
        self.obstacle = ""
        """Why the states could not be listed, when last that was tried."""
        self.has_loops = bool(invocations(program.observations))
        self.has_listed = False
        self._ends: Finding | None = None
        self._whole: Reached | None = None

    @cached_property
    def invariants(self) -> Invariants:
        from holtzen.analysis.domains.invariants import Invariants

        return Invariants(self.program)

    @property
    def is_listed(self) -> bool:
        """Whether all the states that decide where runs go have been listed."""
        return self._whole is not None

    def graph(self, values: Sequence[Node] = (), last_reward: Node | None = None) -> HyperGraph:
        saturate(graph := lower(values, self.program.observations, None, last_reward, coarse=True))
        return graph

    def explorations(self, graph: HyperGraph, limits: Sequence[int] = ()) -> Iterator[Reached]:
        """Ever more of the states, while that promises to help."""
        if "bayes" not in self.domains and "reward" not in self.domains:
            return
        limits, before = limits or self.limits, None
        try:
            for limit in limits[-1:] if _is_finite(graph) else limits:
                reached = Reached(graph, limit)
                if reached.space.is_complete:
                    self._whole = reached
                self.has_listed = True
                yield reached
                self.obstacle = f"it has more than {limit:,} states"
                if not reached.space.was_cut or limit == limits[-1]:
                    return
                if limit >= STATE_LIMITS[-2] and not _promises_an_end(before, reached):
                    return
                before = reached
        except Unlisted as obstacle:
            self.obstacle = str(obstacle)

    def _found(
        self,
        limits: Bounds,
        graph: HyperGraph,
        solve: Callable[[Solved], Optimum],
        prove: Callable[[], Bounds],
        has_moments: Callable[[], bool] = lambda: False,
    ) -> Finding:
        """By the states and by invariants, within the `limits` that are known."""

        @cache
        def proved() -> Finding:
            if "invariants" not in self.domains:
                return Finding(Bounds())
            bounds = prove()
            return Finding(bounds, "linear invariants", bounds.low == bounds.high)

        found = Finding(limits)
        with suppress(Unlisted):
            for reached in self.explorations(graph):
                found = found.meet(_finding(reached, solve, has_moments))
                # Invariants seldom settle a probability, so there they wait for the states.
                if not found.is_exact and limits != (0, 1):
                    found = found.meet(proved())
                if found.is_settled:
                    return found
        return found.meet(proved())

    def termination(self) -> Finding:
        if self._ends is None:
            self._ends = _finding(self._whole, reward.termination) if self._whole else self._termination()
        return self._ends

    def _termination(self) -> Finding:
        graph = self.graph()
        for reached in self.explorations(graph, self.limits[:1]):
            if (found := _finding(reached, reward.termination)).is_exact:
                return found
        if self.surely_ends():
            return Finding(Bounds(1, 1), "each loop by itself", True)
        return self._found(Bounds(0, 1), graph, reward.termination, lambda: self.invariants.termination())

    def surely_ends(self) -> bool:
        """Whether each loop does, from any inputs that it can have."""
        from holtzen.analysis.alone import surely_ends

        return all(surely_ends(call, self.domains) for call in invocations(self.program.observations))

    @cached_property
    def has_light_tails(self) -> bool:
        """Whether the chance that a run is still going falls exponentially."""
        from holtzen.analysis.retries import is_retry

        graph = self.graph()
        first = itertools.islice(self.explorations(graph), 1)
        if not graph.has(Call) and any(own.space.is_complete for own in first):
            return True
        return all(map(is_retry, invocations(self.program.observations))) or self.invariants.has_light_tails()

    def has_moments(self, value: Node) -> bool:
        from holtzen.analysis.growth import growth

        rate = growth(lower([value], self.program.observations))
        return rate == "none" or (rate == "polynomial" and self.has_light_tails)

    def mean(self, value: Node) -> Finding:
        """Over the runs that end and are not rejected. That of a Boolean is its probability."""
        limits, graph = Bounds(value.domain.low + 0, value.domain.high + 0), self.graph([value])

        def solve(solved: Solved) -> Optimum:
            return reward.mean(solved, [own[0] for own in solved.results], limits)

        def prove() -> Bounds:
            return self.invariants.expectation(value)

        has_moments = cache(partial(self.has_moments, value))
        unbounded = math.inf in map(abs, limits)
        if (unbounded or value.domain.size > STATE_LIMITS[0]) and (counted := _counted(graph)):
            found = self._total(counted, True, limits, prove, has_moments)
            if found.is_settled or unbounded:
                return found
        return self._found(limits, graph, solve, prove, has_moments)

    def variance(self, value: Node) -> Finding | None:
        """That of a counter, if the other variables have few enough states."""
        counted = None if value.domain.listed else _counted(self.graph([value]))
        for reached in itertools.islice(self.explorations(counted), 2) if counted else ():
            if reached.space.is_complete and (spread := reached.solve(reward.variance)) is not None:
                return _finding(reached, lambda _: Optimum(Bounds(spread, spread)))  # noqa: B023
        return None

    def reward(self, last: Node) -> Finding:
        """`last` is what the program earns after its last loop."""
        graph = self.graph((), last)

        def has_moments() -> bool:
            from holtzen.analysis.growth import growth

            return growth(graph) != "unknown" and self.has_light_tails

        return self._total(graph, False, Bounds(), lambda: self.invariants.reward(last), has_moments)

    def _total(
        self,
        graph: HyperGraph,
        only_if_it_ends: bool,
        limits: Bounds,
        prove: Callable[[], Bounds],
        has_moments: Callable[[], bool],
    ) -> Finding:
        rising = all(own.amount.domain.low >= 0 for own in graph.actions() if isinstance(own, Reward))

        def solve(solved: Solved) -> Optimum:
            complete = solved.space.is_complete
            optimum = reward.total(
                solved, only_if_it_ends, solved.can_reject if complete else graph.has(Observe)
            )
            return optimum if complete or rising else optimum._replace(bounds=Bounds())

        return self._found(limits.meet(Bounds(0)) if rising else limits, graph, solve, prove, has_moments)


def _counted(graph: HyperGraph) -> HyperGraph | None:
    from holtzen.analysis.counters import with_counters_as_rewards

    return with_counters_as_rewards(graph)


def _is_finite(graph: HyperGraph) -> bool:
    """Whether the domains of its variables show that it has finitely many states."""
    assigned = {own for action in graph.actions() if isinstance(action, Assign) for own in action.values}
    carried = [own for point in graph.points if point.loop for own in point.loop.inputs if own in assigned]
    return not graph.has(Call) and all(own.domain.size for own in carried)


def _unexplored(solved: Solved) -> Number:
    """The share of the runs."""
    if solved.process.is_adversarial or not solved.endings.accepted:
        return 1
    return solved.endings.unexplored / solved.endings.accepted


def _promises_an_end(before: Reached | None, reached: Reached) -> bool:
    """Whether the unexplored runs still matter, and dwindle so fast that one more try could be the last."""
    left = reached.solve(_unexplored)
    return bool(NEGLIGIBLE < left < min(_NEARLY_ALL, before.solve(_unexplored) ** 1.5 if before else 1))


def _finding(
    reached: Reached, solve: Callable[[Solved], Optimum], has_moments: Callable[[], bool] = lambda: False
) -> Finding:
    def find(solved: Solved) -> Finding:
        optimum, space = solve(solved), solved.space
        low, high = optimum.bounds
        found = Finding(optimum.bounds, space.extent, policies=_policies(solved, optimum))
        attained = low == math.inf or (space.is_complete and (low == high or bool(optimum.policies)))
        if attained and low == high and space.listing.approximate:
            return found._replace(estimate=low)
        if attained:
            return found._replace(is_exact=True)
        if solved.dtype is not object:
            found = found._replace(bounds=optimum.bounds.padded(_ROUNDING / 4))
        if optimum.estimate is None or optimum.unexplored > NEGLIGIBLE or optimum.bounds.is_within(TIGHT):
            return found
        return found._replace(estimate=optimum.estimate) if has_moments() else found

    return reached.solve(find)


def _policies(solved: Solved, optimum: Optimum) -> tuple[Solved, Sequence[Array]] | None:
    if not solved.space.is_complete:
        return None
    if optimum.policies:
        return solved, optimum.policies
    return (solved, [solved.process.chooses] * 2) if any(solved.space.choices_in_calls) else None
