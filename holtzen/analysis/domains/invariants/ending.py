"""Whether and how soon runs stop, under every adversary. A rejected run has stopped."""

import itertools
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property, wraps

from holtzen.analysis.domains.invariants.farkas import LinearProgram
from holtzen.analysis.domains.invariants.polyhedra import UNSUPPORTED
from holtzen.analysis.domains.invariants.polynomials import ONE, ZERO, between
from holtzen.analysis.domains.invariants.potentials import Goal, Potential
from holtzen.analysis.domains.invariants.stopping import require_floor, require_short_steps
from holtzen.analysis.domains.invariants.system import System
from holtzen.analysis.domains.invariants.trees import Exit, Jump, Location

_MOST_QUADRATIC_LOCATIONS = 12
_STEPS = Goal(visit=lambda _: ONE)


def degrees(system: System) -> tuple[int, ...]:
    return (1, 2) if system.cycles and len(system.routes) <= _MOST_QUADRATIC_LOCATIONS else (1,)


def _proved(attempt: Callable[[Ending], bool]) -> cached_property[bool]:
    """A property that is false where its proof is too costly."""

    @wraps(attempt)
    def tried(ending: Ending) -> bool:
        with suppress(*UNSUPPORTED):
            return attempt(ending)
        return False

    return cached_property(tried)


class Ending:
    """Each property is true only if it is proved."""

    def __init__(self, system: System) -> None:
        self.system = system

    @_proved
    def is_certain(self) -> bool:
        system = self.system
        if self._has_linear_ranking or (not system.calls and all(map(self._is_left, system.cycles))):
            return True
        return self.has_finite_mean

    @_proved
    def has_finite_mean(self) -> bool:
        return (
            self._has_linear_ranking
            or self._is_soon_left
            or (2 in degrees(self.system) and not self.has_infinite_mean and self._ranks(_STEPS, 2))
        )

    @_proved
    def has_light_tails(self) -> bool:
        """A ranking whose rises have light tails gives an exponential supermartingale."""
        system = self.system
        return (
            not system.cycles
            or any(self._ranks(_STEPS, own, light=True) for own in degrees(system))
            or self._is_soon_left
        )

    @_proved
    def _is_soon_left(self) -> bool:
        """Whether from every state, a run leaves its cycle within a fixed number of steps with a fixed chance."""
        return not self.system.calls and all(
            self._is_left_by_luck(own, soon=True) for own in self.system.cycles
        )

    @_proved
    def has_infinite_mean(self) -> bool:
        """With a finite mean, optional stopping would show that a payment of 0 is worth at most -1."""
        if self._has_linear_ranking:
            return False
        lp = LinearProgram(self.system.budget)
        potential = Potential(self.system, lp, Goal(), 1)
        require_short_steps(lp, [move for move in potential.moves if not move.is_last], rising=False)
        lp.require(self.system.start.facts, -potential.start - 1)
        return lp.solve() is not None

    @_proved
    def _has_linear_ranking(self) -> bool:
        return not self.system.cycles or self._ranks(_STEPS, 1)

    def _ranks(self, goal: Goal, degree: int, light: bool = False) -> bool:
        lp = LinearProgram(self.system.budget)
        potential = Potential(self.system, lp, goal, degree)
        require_floor(self.system, lp, potential)
        if light:
            require_short_steps(lp, potential.moves, rising=True)
        return lp.solve() is not None

    def _is_left(self, cycle: Collection[Location]) -> bool:
        """The locations at which a potential with a floor falls are visited finitely often. Then try the others."""
        lp = LinearProgram(self.system.budget)
        falls = {location: lp.unknown() for location in cycle}
        for fall in falls.values():
            for fact in between(0, fall, 1):
                lp.require((), fact.form)
        require_floor(self.system, lp, Potential(self.system, lp, Goal(visit=falls.__getitem__), 1, falls))
        values = lp.solve(-sum(falls.values(), ZERO))
        rest = [own for own in cycle if not (values and falls[own].substituted(values).offset)]
        if len(rest) < len(cycle):
            return all(map(self._is_left, self.system.cycles_among(rest)))
        return self._is_left_by_luck(cycle, soon=False)

    def _is_left_by_luck(self, cycle: Collection[Location], soon: bool) -> bool:
        """A supermartingale with a floor stays bounded on almost every run. If it bounds the steps that a lucky
        run needs to leave, then the chance to leave soon never falls to 0. For `soon`, it must be a constant."""
        system, region = self.system, dict.fromkeys(cycle)
        for coins, draws in itertools.product((True, False), repeat=2):
            lp = LinearProgram(system.budget)
            steps = Potential(system, lp, _STEPS._replace(luck=(coins, draws)), 1, region)
            require_floor(system, lp, steps)
            level = (
                dict.fromkeys(steps.values, lp.unknown())
                if soon
                else Potential(system, lp, Goal(), 1, region).values
            )
            for (context, location), value in level.items():
                lp.require(location.facts, value - steps.values[context, location])
            if lp.solve() is not None:
                return True
        return False


def rewards_count_steps(system: System) -> bool:
    """Whether a finite expected reward would make the expected time finite."""
    lp = LinearProgram(system.budget)
    lp.require((), scale := lp.unknown())
    require_floor(system, lp, Potential(system, lp, _STEPS._replace(reward=-scale), 1))
    return lp.solve() is not None


def result_counts_steps(system: System, sign: int) -> bool:
    """Whether on every run that ends, a multiple of the first result passes the steps in cycles less a constant."""
    if system.calls:
        return False
    lp = LinearProgram(system.budget)
    lp.require((), scale := lp.unknown())
    clocks = {location: lp.template(location.symbols) for location in system.routes}
    for location, routes in system.routes.items():
        for facts, _, end, _ in routes:
            if isinstance(end, Jump):
                later = clocks[end.location].substituted(end.values)
                lp.require(facts, later - clocks[location] - int(location in system.cycle_of))
            elif isinstance(end, Exit):
                lp.require(facts, end.results[0] * scale * sign - clocks[location])
    return lp.solve() is not None
