"""Supporting invariants, found forwards: affine equalities, and bounds on variables and on guards."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from holtzen.analysis.bounds import Number
from holtzen.analysis.domains.invariants.polynomials import (
    ZERO,
    Fact,
    Facts,
    Poly,
    atom,
    between,
    combination,
    constant,
    echelon,
    tightened,
)
from holtzen.analysis.domains.invariants.store import Symbols
from holtzen.analysis.domains.invariants.trees import Jump, Location, routes

_MOST_SYMBOLS = 14
_MOST_DIRECTIONS = 40
_CHANGES_BEFORE_WIDENING = 2
_NARROWINGS = 2


def strengthen(locations: Sequence[Location], symbols: Symbols) -> None:
    """Add to each location's facts. The first location is the start."""
    _Search(locations, symbols).run()


class _Search:
    def __init__(self, locations: Sequence[Location], symbols: Symbols) -> None:
        self._start = locations[0]
        self._symbols = symbols
        self._given = {own: own.facts for own in locations}
        guards = dict.fromkeys(fact.form.slope for own in locations for fact in own.guard)
        self._directions = {own: _directions(own, list(guards)) for own in locations}
        self._least: dict[Location, dict[Poly, Number]] = {}
        self._equations: dict[Location, list[Poly]] = {self._start: []}

    def run(self) -> None:
        changes: Counter[tuple[Location, Poly]] = Counter()
        pending = {self._start: None}
        while pending:
            del pending[source := next(iter(pending))]
            before: dict[Location, tuple[dict[Poly, Number], int]] = {}
            for facts, jump in list(self._jumps(source)):
                target = jump.location
                if target not in before:
                    before[target] = self._least.get(target, {}), len(self._equations.get(target, ()))
                    if target not in self._least:
                        pending[target] = None
                self._join_equations(facts, jump)
                self._least[target] = self._joined(self._least.get(target), facts, jump)
            for target, (old, count) in before.items():
                new = self._least[target]
                for direction in [own for own in old if new.get(own) != old[own]]:
                    changes[target, direction] += 1
                    if changes[target, direction] > _CHANGES_BEFORE_WIDENING:
                        new.pop(direction, None)
                if new != old or count != len(self._equations[target]):
                    pending[target] = None
                self._publish(target)
        for _ in range(_NARROWINGS if changes else 0):
            self._narrow()

    def _narrow(self) -> None:
        arrivals = defaultdict(list)
        for source in (self._start, *self._least):
            for facts, jump in self._jumps(source):
                arrivals[jump.location].append((facts, jump))
        for target, own in arrivals.items():
            least = None
            for facts, jump in own:
                least = self._joined(least, facts, jump)
            self._least[target] |= least or {}
            self._publish(target)

    def _jumps(self, source: Location) -> Iterator[tuple[Facts, Jump]]:
        polyhedron = self._symbols.budget.polyhedron
        for route in routes(source.tree, source.facts, lambda facts: not polyhedron(facts).is_empty):
            if isinstance(route.end, Jump):
                yield route.facts, route.end

    def _joined(self, least: dict[Poly, Number] | None, facts: Facts, jump: Jump) -> dict[Poly, Number]:
        polyhedron = self._symbols.budget.polyhedron(facts)
        old = dict.fromkeys(self._directions[jump.location], math.inf) if least is None else least
        new = {own: min(end, polyhedron.least(own.substituted(jump.values))) for own, end in old.items()}
        return {own: end for own, end in new.items() if abs(end) != math.inf}

    def _join_equations(self, facts: Facts, jump: Jump) -> None:
        """Keep the combinations of the target's equations that hold after the jump too, as in Karr's analysis."""
        target = jump.location
        if target not in self._equations:
            # With 1 = 0 these describe the empty set.
            few = len(target.symbols) <= _MOST_SYMBOLS
            self._equations[target] = [*map(atom, target.symbols), constant(1)] if few else []
        if not (equations := self._equations[target]):
            return
        known = echelon(self._symbols.budget.polyhedron(facts).pinned())
        rows: dict[tuple[int, ...], Poly] = defaultdict(lambda: ZERO)
        for place, equation in enumerate(equations):
            for own, scale in equation.substituted(jump.values).substituted(known).terms.items():
                rows[own] += atom(-1 - place) * scale
        self._symbols.budget.spend(10 * len(equations) * len(rows))
        solved = echelon(rows.values())
        weights = [solved.get(-1 - place, atom(-1 - place)) for place in range(len(equations))]
        self._equations[target] = [
            combination(zip((weight.coefficient(free) for weight in weights), equations, strict=True))
            for free in range(-len(equations), 0)
            if free not in solved
        ]

    def _publish(self, location: Location) -> None:
        found = [Fact(direction - end) for direction, end in self._least[location].items()]
        found += [fact for equation in self._equations[location] for fact in between(0, equation, 0)]
        location.facts = self._given[location] + (tightened(found, self._symbols.integers) or ())


def _directions(location: Location, guards: Sequence[Poly]) -> list[Poly]:
    if len(location.symbols) > _MOST_SYMBOLS:
        return []
    forms = [*map(atom, location.symbols), *(own for own in guards if own.symbols <= set(location.symbols))]
    return list(dict.fromkeys(own for form in forms for own in (form, -form)))[:_MOST_DIRECTIONS]
