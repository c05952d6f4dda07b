"""A program as locations that jump to each other, each with the facts that hold there."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from holtzen.analysis.bounds import Bounds
from holtzen.analysis.components import components
from holtzen.analysis.domains.invariants.execution import Execution, TooManyModes
from holtzen.analysis.domains.invariants.paths import Cut, Paths, live_variables
from holtzen.analysis.domains.invariants.polyhedra import Budget
from holtzen.analysis.domains.invariants.polynomials import Facts, Poly
from holtzen.analysis.domains.invariants.store import Symbols
from holtzen.analysis.domains.invariants.support import strengthen
from holtzen.analysis.domains.invariants.trees import Exit, Jump, Location, Route, Split, Stop, routes
from holtzen.ir.node import Node

_MODE_SIZES = (12, 2)
_LEAST_WORK = 1_000_000
_WORK_PER_POINT = 1_200
_MOST_STRENGTHENED = 200


class System:
    def __init__(
        self,
        paths: Paths,
        results: tuple[Node, ...],
        size: int,
        parameters: Sequence[Node] = (),
        tails: bool = True,
    ) -> None:
        """With parameters, it stands only for the runs that pass the tests that all but the shortest pass."""
        self.budget = Budget(_LEAST_WORK + _WORK_PER_POINT * size)
        self._results, self._tails = results, tails
        locations = self._executed(Cut(paths), parameters)
        self.start = locations[0]
        if parameters and isinstance(tree := self.start.tree, Split):
            guards = [guard for guard, own in tree.branches if not isinstance(own, Exit)] or [()]
            self.start.guard = tuple([fact for fact in guards[0] if all(fact in own for own in guards)])
            self.start.facts += self.start.guard
        if len(locations) <= _MOST_STRENGTHENED:
            strengthen(locations, self.symbols)
        self.routes: dict[Location, list[Route]] = {}
        """The ways out of each location that a run may reach."""
        pending = [self.start]
        while pending:
            if (location := pending.pop()) not in self.routes:
                self.routes[location] = list(routes(location.tree, location.facts, self.is_possible))
                pending += self.successors(location)
        self.cycles = self.cycles_among(self.routes)
        self.cycle_of = {location: cycle for cycle in self.cycles for location in cycle}
        everywhere = [route for own in self.routes.values() for route in own]
        self.calls = any(route.called for route in everywhere)
        self.stops = [route.end for route in everywhere if isinstance(route.end, Stop)]

    def _executed(self, start: Cut, parameters: Sequence[Node]) -> list[Location]:
        results = self._results
        live = live_variables(start, results, self.budget.spend)

        def run(mode_size: int) -> list[Location]:
            self.symbols = Symbols(self.budget, self._tails)
            return Execution(live, self.symbols, mode_size).locations(start, results, parameters)

        for mode_size in _MODE_SIZES:
            with suppress(TooManyModes):
                return run(mode_size)
        return run(0)

    def is_possible(self, facts: Facts) -> bool:
        return not self.budget.polyhedron(facts).is_empty

    def successors(self, location: Location) -> list[Location]:
        return [route.end.location for route in self.routes[location] if isinstance(route.end, Jump)]

    def cycles_among(self, locations: Collection[Location]) -> list[list[Location]]:
        among = set(locations)
        found = components(locations, lambda own: filter(among.__contains__, self.successors(own)))
        return [cycle for cycle in found if len(cycle) > 1 or cycle[0] in self.successors(cycle[0])]

    @cached_property
    def backwards(self) -> list[Location]:
        """Each location after those that it leads to, but for cycles."""
        return [location for group in components([self.start], self.successors) for location in group]

    def exits(self) -> Iterator[tuple[Facts, tuple[Poly, ...]]]:
        """The ways in which the outermost routine ends."""
        outermost, seen = [self.start], {self.start}
        for location in outermost:
            for facts, _, end, called in self.routes[location]:
                if isinstance(end, Exit) and not called:
                    yield facts, end.results
                elif isinstance(end, Jump) and not called and end.location not in seen:
                    seen.add(end.location)
                    outermost.append(end.location)

    def range_of(self, place: int) -> Bounds:
        """Of a result. It is reversed if no run ends."""
        ranges = [self.budget.polyhedron(facts).bounds(results[place]) for facts, results in self.exits()]
        low = min((own.low for own in ranges), default=math.inf)
        high = max((own.high for own in ranges), default=-math.inf)
        if self._results[place].domain.integral:
            low, high = (
                own if abs(own) == math.inf else sign * math.ceil(sign * own)
                for own, sign in ((low, 1), (high, -1))
            )
        return Bounds(low, high)
