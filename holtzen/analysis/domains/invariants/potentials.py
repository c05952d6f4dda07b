"""Potentials: a polynomial for each location that is at least what it expects to be one step later.

In a called routine, the potential of a run adds a frame for each caller that waits. A call site's frame and the
routine's value at its exit together bound what follows the call, so the unknowns are never multiplied.
"""

from collections.abc import Callable, Collection, Container, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from holtzen.analysis.bounds import Bounds
from holtzen.analysis.domains.invariants.averaging import (
    average,
    cell_means,
    far_side,
    have_one_law,
    joint_cell_means,
)
from holtzen.analysis.domains.invariants.draws import Draw
from holtzen.analysis.domains.invariants.farkas import LinearProgram, squared_symbols
from holtzen.analysis.domains.invariants.polynomials import ZERO, Facts, Poly, atom, combination, symbols_of
from holtzen.analysis.domains.invariants.system import System
from holtzen.analysis.domains.invariants.trees import (
    Coin,
    Drawn,
    Earn,
    Exit,
    Invoke,
    Jump,
    Location,
    Split,
    Stop,
    Tree,
    supports,
)
from holtzen.analysis.hypergraph import Routine

_MOST_CASES = 40
_MOST_SQUARED = 4
_UNREAD = "the context of calls whose results do not matter"

_Means = Callable[[Facts, Container[int]], list[Facts]]


class Goal(NamedTuple):
    """What a run is paid."""

    exit: Callable[[Sequence[Poly]], Sequence[Poly]] = lambda _: [ZERO]
    """The greatest of these, from the results."""
    rejection: Poly = ZERO
    visit: Callable[[Location], Poly] = lambda _: ZERO
    reward: Poly = ZERO
    """For each unit earned."""
    luck: tuple[bool, bool] | None = None
    """If set, coins fall on this side and draws on that side of their means, wherever that has a fixed chance."""


class Move(NamedTuple):
    """The potential goes from the sum of `before` to the sum of `after`."""

    facts: Facts
    draws: tuple[Draw, ...]
    before: list[Poly]
    after: list[Poly]
    is_last: bool


class _Case(NamedTuple):
    guard: Facts
    value: Poly
    chosen: bool = False
    """Whether another case may hold in the same state."""


class _Path(NamedTuple):
    context: Hashable
    """None in the outermost routine, and otherwise the call site that a recursion began at."""
    routine: Routine | None
    facts: Facts
    draws: tuple[Draw, ...]
    before: list[Poly]
    frames: list[Poly]


class Potential:
    def __init__(
        self, system: System, lp: LinearProgram, goal: Goal, degree: int, region: Collection[Location] = ()
    ) -> None:
        """Runs end when they leave the region, if there is one."""
        self._system, self._lp, self._goal, self._degree, self._region = system, lp, goal, degree, region
        self._guarded = (
            symbols_of(fact for own in system.routes for fact in own.guard) if degree > 1 else set()
        )
        self._posts: dict[tuple[Hashable, Routine], Poly] = {}
        self._queue: list[tuple[Hashable, Routine | None, Location]] = []
        self.values: dict[tuple[Hashable, Location], Poly] = {}
        self.frames: list[tuple[Facts, Poly]] = []
        self.moves: list[Move] = []
        if system.calls:
            self._value(None, None, system.start)
            for own in self._queue:
                self._settle(*own)
        else:
            for location in region or system.backwards:
                self._settle(None, None, location)
        self.start = self.values.get((None, system.start), ZERO)

    def _value(self, context: Hashable, routine: Routine | None, location: Location) -> Poly:
        if self._region and location not in self._region:
            return ZERO
        if (context, location) not in self.values:
            squared = set(location.symbols) if self._degree > 1 else set()
            if len(squared) > _MOST_SQUARED:
                squared &= self._guarded
            self.values[context, location] = self._lp.template(location.symbols, squared)
            self._queue.append((context, routine, location))
        return self.values[context, location]

    def _settle(self, context: Hashable, routine: Routine | None, location: Location) -> None:
        before: list[Poly] = []
        cases = self._cases(location.tree, _Path(context, routine, location.facts, (), before, []))
        cost = self._goal.visit(location)
        if len(cases) == 1 and (context, location) not in self.values:
            self.values[context, location] = cases[0].value + cost
        else:
            value = self._value(context, routine, location)
            for case in cases:
                self._lp.require(location.facts + case.guard, value - case.value - cost)
        before.append(self.values[context, location])

    def _cases(self, tree: Tree, path: _Path) -> list[_Case]:
        """In each state, the expected potential is at most the value of a case whose guard holds."""
        self._system.budget.spend(10)
        match tree:
            case Jump(location, values):
                value = self._value(path.context, path.routine, location).substituted(values)
                return self._ending([value], path, False)
            case Exit(results) if path.routine:
                return self._ending([self._post(path.context, path.routine, results)], path, False)
            case Exit(results):
                return self._ending(self._goal.exit(results), path, True)
            case Stop():
                return [_Case((), self._goal.rejection)]
            case Earn(amount, then):
                paid = amount * self._goal.reward
                return [case._replace(value=case.value + paid) for case in self._cases(then, path)]
            case Split(branches, chosen):
                cases = [
                    _Case(guard + case.guard, case.value, case.chosen or chosen)
                    for guard, own in branches
                    if not guard or self._system.is_possible(path.facts + guard)
                    for case in self._cases(own, path._replace(facts=path.facts + guard))
                ]
                same = len({case.value for case in cases}) == 1
                return [_Case((), cases[0].value)] if same else cases
            case Coin():
                return self._tossed(tree, path)
            case Drawn(draws, then):
                inside = path._replace(facts=path.facts + supports(draws), draws=(*path.draws, *draws))
                return self._averaged(self._cases(then, inside), list(draws), path.facts)
            case Invoke():
                return self._called(tree, path)

    def _ending(self, values: Sequence[Poly], path: _Path, is_last: bool) -> list[_Case]:
        self._system.budget.spend(sum(len(own.terms) for own in values))
        self.moves += [
            Move(path.facts, path.draws, path.before, [own, *path.frames], is_last) for own in values
        ]
        return [_Case((), own, len(values) > 1) for own in values]

    def _post(self, context: Hashable, routine: Routine, results: Sequence[Poly]) -> Poly:
        symbols = [own.serial for own in routine.results]
        if (context, routine) not in self._posts:
            self._posts[context, routine] = self._lp.template(() if context is _UNREAD else symbols)
        return self._posts[context, routine].substituted(dict(zip(symbols, results, strict=True)))

    def _called(self, call: Invoke, path: _Path) -> list[_Case]:
        before: list[Poly] = []
        facts = path.facts + call.facts
        cases = self._cases(call.then, path._replace(facts=facts, before=before))
        read = _symbols(cases)
        context: Hashable = _UNREAD
        if not read.isdisjoint(call.results):
            context = id(call) if path.context in (None, _UNREAD) else path.context
        kept = read - set(call.results)
        frame = self._lp.template(kept, kept if self._degree > 1 else ())
        before += [frame, self._post(context, call.routine, list(map(atom, call.results)))]
        for case in cases:
            self._lp.require(facts + case.guard, before[0] + before[1] - case.value)
        self.frames.append((path.facts, frame))
        if self._system.stops:
            # A rejection inside the call forfeits the frame.
            self._lp.require(path.facts, frame)
        inside = path._replace(context=context, routine=call.routine, frames=[frame])
        return [case._replace(value=case.value + frame) for case in self._cases(call.body, inside)]

    def _tossed(self, coin: Coin, path: _Path) -> list[_Case]:
        ends = coin.ends
        if coin.chance is not None:
            ends = ends.meet(self._system.budget.polyhedron(path.facts).bounds(coin.chance))
        if (luck := self._goal.luck) and (ends.low > 0 if luck[0] else ends.high < 1):
            return self._cases(coin.yes if luck[0] else coin.no, path)
        arms = [self._cases(coin.yes, path), self._cases(coin.no, path)]
        if len(arms[0]) * len(arms[1]) > _MOST_CASES:
            wide = len(arms[0]) < len(arms[1])
            arms[wide] = [_Case((), self._bounding(arms[wide], path.facts, _symbols(arms[wide])))]
        cases = []
        for yes in arms[0]:
            for no in arms[1]:
                guard = tuple(dict.fromkeys(yes.guard + no.guard))
                if not (yes.guard and no.guard) or self._system.is_possible(path.facts + guard):
                    values = self._mixed(coin.chance, ends, yes.value, no.value)
                    cases += [_Case(guard, own, yes.chosen or no.chosen or len(values) > 1) for own in values]
        return cases

    def _mixed(self, chance: Poly | None, ends: Bounds, yes: Poly, no: Poly) -> list[Poly]:
        self._system.budget.spend(2 * (len(yes.terms) + len(no.terms)))
        if chance is not None and ends.low != ends.high and (yes - no).degree < self._degree:
            return [no + (yes - no) * chance]
        return list(dict.fromkeys(combination([(own, yes), (1 - own, no)]) for own in dict.fromkeys(ends)))

    def _averaged(self, cases: list[_Case], draws: list[Draw], facts: Facts) -> list[_Case]:
        if luck := self._goal.luck:
            sides = [far_side(own, luck[1]) for own in draws]
            draws = [Draw(own.symbol, side) if side else own for own, side in zip(draws, sides, strict=True)]
        while draws and cases:
            self._system.budget.spend(len(draws))
            if len(cases) == 1 and self._degree == 1 and all(own.mean for own in draws):
                means: dict[int, Poly] = {}
                for own in draws:
                    means[own.symbol] = (own.mean or ZERO).substituted(means)
                return [_Case((), cases[0].value.substituted(means))]
            context = facts + supports(draws)
            if len(cases) > 1 and len(draws) > 1 and self._degree == 1 and have_one_law(draws):
                cases = [
                    _Case(
                        (), self._bounding(cases, context, _symbols(cases), partial(joint_cell_means, draws))
                    )
                ]
                continue
            read = {symbol for own in draws for symbol in own.reads}
            leaving = [own for own in draws if not own.mean and own.symbol not in read] or draws[-1:]
            symbols = {own.symbol for own in leaving}
            if leaving[0].mean and len(cases) > 1:
                cases = [
                    _Case(
                        (), self._bounding(cases, context, _symbols(cases), partial(cell_means, leaving[0]))
                    )
                ]
            value = average(cases[0].value, leaving[0])
            if len(cases) == 1 and symbols.isdisjoint(cases[0].value.symbols):
                value = cases[0].value
            elif value is None:
                value = self._bounding(
                    cases, context, (_symbols(cases) | symbols_of(supports(leaving))) - symbols
                )
            cases, draws = [_Case((), value)], [own for own in draws if own.symbol not in symbols]
        return cases

    def _bounding(
        self, cases: Sequence[_Case], facts: Facts, scope: set[int], means: _Means | None = None
    ) -> Poly:
        """One polynomial that is at least every case; or at least so on average, given where cells have their means."""
        squared = squared_symbols(case.value for case in cases)
        bound = self._lp.template(
            scope, scope if squared and len(scope) <= _MOST_SQUARED else scope & squared
        )
        pointwise = self._degree > 1 or any(case.chosen for case in cases)
        for case in cases:
            regions = means(case.guard, self._system.symbols.integers) if means and not pointwise else [()]
            for region in regions:
                self._lp.require(facts + case.guard + region, bound - case.value)
        return bound


def _symbols(cases: Sequence[_Case]) -> set[int]:
    return {symbol for case in cases for symbol in case.value.symbols | symbols_of(case.guard)}
