"""Symbolic execution: from the algebra's paths to locations and their trees."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from holtzen.analysis.bounds import Bounds, Number
from holtzen.analysis.domains.invariants.draws import Draw, chance_within, ends_of, heavy_pieces, mean_within
from holtzen.analysis.domains.invariants.paths import Cut, Fork, Paths, Step
from holtzen.analysis.domains.invariants.polyhedra import GiveUp
from holtzen.analysis.domains.invariants.polynomials import (
    ZERO,
    Fact,
    Facts,
    Poly,
    atom,
    between,
    constant,
    ratio,
    symbols_of,
    tightened,
)
from holtzen.analysis.domains.invariants.store import NeedsOutcome, NeedsSign, Store, Symbols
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
)
from holtzen.analysis.hypergraph import Assign, Call, Crash, Observe, Reward, Sample
from holtzen.ir.node import Node

_MOST_MODES_PER_CUT = 24
_MOST_CELLS = 12
_MOST_SPLITS = 1_500
"""Past this, the linear programs would be too large to solve."""

Mode = tuple[tuple[Node, Number], ...]
Onward = Callable[[Store], Tree]


class TooManyModes(Exception):
    pass


class _Frame(NamedTuple):
    results: tuple[Node, ...]
    """Of the routine that is running."""
    passed: frozenset[Cut] = frozenset()
    """The cuts that were crossed since the last location."""


class _Cell(NamedTuple):
    guard: Facts
    paths: Paths
    loose: bool
    signs: dict[Poly, int]


class Execution:
    def __init__(self, live: dict[Cut, dict[Node, None]], symbols: Symbols, mode_size: int) -> None:
        """Variables with at most `mode_size` values get a location for each value."""
        self._live = live
        self._symbols = symbols
        self._mode_size = mode_size
        self._splits = 0
        self._cells: dict[tuple[Cut, Mode], list[_Cell]] = {}
        self._modes: Counter[Cut] = Counter()
        self._locations: dict[tuple[Cut, Mode, int], Location] = {}
        self._queue: list[tuple[Location, Paths, Store, _Frame]] = []

    def locations(self, start: Cut, results: tuple[Node, ...], parameters: Iterable[Node]) -> list[Location]:
        """The first is the start, which nothing jumps to."""
        store = self._fresh(parameters, ())
        self._location(store, (), start.body, _Frame(results))
        for location, paths, own, frame in self._queue:
            location.tree = self._run(paths, frame, own)
        return [location for location, *_ in self._queue]

    def _fresh(self, variables: Iterable[Node], mode: Mode) -> Store:
        values = {own: atom(own.serial) for own in variables}
        self._symbols.integers.update(own.serial for own in values if own.domain.integral)
        self._symbols.budget.spend(10 * len(values))
        return Store(self._symbols, values | {own: constant(value) for own, value in mode})

    def _location(self, store: Store, guard: Facts, paths: Paths, frame: _Frame) -> Location:
        free = [own for own, form in store.values.items() if not form.is_constant]
        location = Location(
            [own.serial for own in free], guard, guard + _domains(free, [o.serial for o in free])
        )
        self._queue.append((location, paths, store, frame))
        return location

    def _run(self, paths: Paths, frame: _Frame, store: Store) -> Tree:
        try:
            while isinstance(paths, Step) and isinstance(paths.action, Assign | Sample | Reward):
                _perform(paths.action, store)
                paths = paths.then
            return self._branching(paths, frame, store)
        except NeedsOutcome as need:
            return self._listed(need.draw, store, partial(self._run, paths, frame))
        except NeedsSign as need:
            form, sides = need.form, need.sides

        def signed(sign: int, own: Store) -> Tree:
            own.signs[own.read(form)] = sign
            return self._run(paths, frame, own)

        return self._split([(guard, partial(signed, sign)) for guard, sign in sides], False, store)

    def _branching(self, paths: Paths, frame: _Frame, store: Store) -> Tree:
        match paths:
            case Cut():
                return self._enter(paths, frame, store)
            case Step(action=Observe()):
                return _closing(Stop(None), (), store)
            case Step(action=Crash(check)):
                return _closing(Stop(check), (), store)
            case Step(action=Call() as call, callee=Cut() as callee):
                return self._call(call, callee, paths.then, frame, store)
            case Step():
                raise GiveUp
            case Fork():
                return self._fork(paths, frame, store)
        results = tuple([store.value(own) for own in frame.results])
        return _closing(Exit(results), results, store)

    def _fork(self, fork: Fork, frame: _Frame, store: Store) -> Tree:
        yes, no = partial(self._run, fork.yes, frame), partial(self._run, fork.no, frame)
        if fork.kind == "cond":
            sides, loose = store.sides(fork.node)
            return self._split([(guard, yes if holds else no) for guard, holds in sides], loose, store)
        if fork.kind == "ndet":
            seen = store.take(list(store.pending))
            return _after(seen, Split([((), yes(store.copy())), ((), no(store))], True))
        chance = store.value(fork.node)
        if chance.is_constant:
            return _tossed([(Bounds(chance.offset, chance.offset), yes)], no, store)
        if draw := store.listable(chance.symbols):
            raise NeedsOutcome(draw)
        seen = store.take(chance.symbols)
        ends = ends_of(fork.node.domain).meet(Bounds(0, 1))
        return _after(seen, Coin(chance, ends, yes(store.copy()), no(store)))

    def _call(self, call: Call, callee: Cut, then: Paths, frame: _Frame, store: Store) -> Tree:
        arguments = [store.value(own) for own in call.arguments]
        if draw := store.listable(symbol for own in arguments for symbol in own.symbols):
            raise NeedsOutcome(draw)
        seen, earned = store.take(list(store.pending)), store.read(store.earned)
        store.earned = ZERO
        inside = Store(self._symbols, dict(zip(call.routine.parameters, arguments, strict=True)))
        body = self._enter(callee, _Frame(call.routine.results, frame.passed), inside)
        results = tuple([self._symbols.fresh(own.domain.integral) for own in call.results])
        store.values.update(zip(call.results, map(atom, results), strict=True))
        invoke = Invoke(
            call.routine, body, results, _domains(call.results, results), self._run(then, frame, store)
        )
        return _after(seen, Earn(earned, invoke))

    def _listed(self, draw: Draw, store: Store, onward: Onward) -> Tree:
        def given(value: Number, own: Store) -> Tree:
            own.known[draw.symbol] = constant(value)
            own.signs = {own.read(form): sign for form, sign in own.signs.items()}
            return onward(own)

        del store.pending[draw.symbol]
        store.copies *= len(draw.outcomes)
        arms, left = [], sum(weight for _, weight in draw.outcomes)
        for value, weight in draw.outcomes:
            arms.append((Bounds(chance := ratio(weight, left), chance), partial(given, value)))
            left -= weight
        return _tossed(arms[:-1], arms[-1][1], store)

    def _split(self, sides: Sequence[tuple[Facts, Onward]], loose: bool, store: Store) -> Tree:
        integers = self._symbols.integers
        read = [
            (tightened([Fact(store.read(f), s) for f, s in guard], integers), own) for guard, own in sides
        ]
        sides = [(guard, own) for guard, own in read if guard is not None]
        if len(sides) == 1:
            return sides[0][1](store)
        symbols = symbols_of(fact for guard, _ in sides for fact in guard)
        if draw := store.listable(symbols):
            return self._listed(draw, store, partial(self._split, sides, loose))
        if (
            len(symbols) == 1
            and not loose
            and (draw := store.pending.get(min(symbols)))
            and _has_tails(draw, store)
        ):
            return _confined(draw, sides, store)
        for draw in filter(None, map(store.pending.get, sorted(symbols))):
            if (pieces := heavy_pieces(draw)) and _has_tails(draw, store):
                again = partial(self._split, sides, loose)
                return _confined(draw, [(piece, again) for piece in pieces], store)
        self._splits += 1
        if self._splits > _MOST_SPLITS:
            raise GiveUp
        seen = store.take(symbols)
        return _after(seen, Split([(guard, own(store.copy())) for guard, own in sides], loose))

    def _enter(self, cut: Cut, frame: _Frame, store: Store) -> Tree:
        store.values = {own: store.value(own) for own in self._live[cut]}
        small = [own for own in store.values if 0 < own.domain.size <= self._mode_size]
        if draw := store.listable(
            s for own in small if own.domain.size <= 3 for s in store.values[own].symbols
        ):
            return self._listed(draw, store, partial(self._enter, cut, frame))
        mode = tuple([(own, store.values[own].offset) for own in small if store.values[own].is_constant])
        if (cut, mode) not in self._cells:
            self._modes[cut] += 1
            if self._modes[cut] > _MOST_MODES_PER_CUT:
                raise TooManyModes
            self._cells[cut, mode] = self._cells_of(cut, mode)
        cells = self._cells[cut, mode]
        values = {own.serial: form for own, form in store.values.items()}

        def arrive(place: int, own: Store) -> Tree:
            guard, paths, *_ = cells[place]
            if cut not in frame.passed and _is_plain(paths, passed := frame.passed | {cut}):
                return self._run(paths, frame._replace(passed=passed), own)
            if (key := (cut, mode, place)) not in self._locations:
                fresh = self._fresh(self._live[cut], mode)
                self._locations[key] = self._location(fresh, guard, paths, _Frame(frame.results))
            location = self._locations[key]
            passed_on = {symbol: own.read(values[symbol]) for symbol in location.symbols}
            return _closing(Jump(location, passed_on), passed_on.values(), own)

        sides = [
            (
                tuple([Fact(form.substituted(values), strict) for form, strict in cell.guard]),
                partial(arrive, place),
            )
            for place, cell in enumerate(cells)
        ]
        return self._split(sides, any(cell.loose for cell in cells), store)

    def _cells_of(self, cut: Cut, mode: Mode) -> list[_Cell]:
        """The regions that the cut's first tests tell apart. Each gets a template of its own."""
        done: list[_Cell] = []
        cells = [_Cell((), cut.body, False, {})]
        while cells:
            cell = cells.pop(0)
            parts = self._parts(cell, self._fresh(self._live[cut], mode))
            if parts is None or len(done) + len(cells) >= _MOST_CELLS:
                done.append(cell)
                continue
            for part in parts:
                if (facts := tightened(part.guard, self._symbols.integers)) is not None:
                    cells.append(part._replace(guard=cell.guard + facts, loose=cell.loose or part.loose))
        return done

    def _parts(self, cell: _Cell, store: Store) -> list[_Cell] | None:
        """The sides of the cell's next test, if that is affine."""
        fork, store.signs = cell.paths, cell.signs
        if not isinstance(fork, Fork) or fork.kind != "cond":
            return None
        try:
            sides, loose = store.sides(fork.node)
            parts = [
                _Cell(guard, fork.yes if holds else fork.no, loose, cell.signs) for guard, holds in sides
            ]
        except NeedsSign as need:
            parts = [_Cell(guard, fork, False, cell.signs | {need.form: sign}) for guard, sign in need.sides]
        return None if store.pending else parts


def _domains(variables: Sequence[Node], symbols: Sequence[int]) -> Facts:
    ends = [ends_of(own.domain) for own in variables]
    return tuple(
        [f for (low, high), own in zip(ends, symbols, strict=True) for f in between(low, atom(own), high)]
    )


def _perform(action: Assign | Sample | Reward, store: Store) -> None:
    match action:
        case Assign(values):
            new = store.all_values(values.values())
            store.values.update(zip(values, map(store.shortened, new), strict=True))
        case Sample(variable, draw):
            store.values[variable] = store.sample(draw)
        case Reward(amount):
            store.earned = store.shortened(store.read(store.earned) + store.value(amount))


def _is_plain(paths: Paths, passed: frozenset[Cut]) -> bool:
    """Whether the paths lead elsewhere without drawing or branching, so that they need no location."""
    while isinstance(paths, Step) and isinstance(paths.action, Assign | Reward):
        paths = paths.then
    if isinstance(paths, Step):
        return isinstance(paths.action, Observe | Crash)
    return not isinstance(paths, Fork) and paths not in passed and len(passed) < 8


def _after(draws: list[Draw], tree: Tree) -> Tree:
    return Drawn(draws, tree) if draws else tree


def _closing(end: Tree, forms: Iterable[Poly], store: Store) -> Tree:
    earned = store.read(store.earned)
    seen = store.take([symbol for form in (*forms, earned) for symbol in form.symbols])
    return _after(seen, Earn(earned, end) if earned.terms else end)


def _tossed(arms: Sequence[tuple[Bounds, Onward]], last: Onward, store: Store) -> Tree:
    """Each arm's chance is conditional on missing those before it."""
    if not arms:
        return last(store)
    (chance, arm), *rest = arms
    if chance.low >= 1 or chance.high <= 0:
        return arm(store) if chance.low >= 1 else _tossed(rest, last, store)
    return Coin(None, chance, arm(store.copy()), _tossed(rest, last, store))


def _has_tails(draw: Draw, store: Store) -> bool:
    """Whether a test of this draw against a constant is a coin of known bias."""
    store.symbols.budget.spend(len(store.pending))
    known = draw.is_flat or (store.symbols.tails and draw.family and draw.family.log_tails)
    return bool(known and draw.constants) and all(
        draw.symbol not in own.reads for own in store.pending.values()
    )


def _confined(draw: Draw, sides: Sequence[tuple[Facts, Onward]], store: Store) -> Tree:
    assert draw.family
    step, whole = int(not draw.family.continuous), draw.ends
    parts = []
    for guard, onward in sides:
        low, high = store.symbols.budget.polyhedron(guard + draw.support).bounds(atom(draw.symbol))
        if high - low + step > 0:
            parts.append((Bounds(low, high), onward))
    if len(parts) == 1:
        return parts[0][1](store)
    parts.sort(key=lambda own: own[0])

    def given(part: Bounds, onward: Onward, own: Store) -> Tree:
        support = between(part.low, atom(draw.symbol), part.high)
        if draw.is_flat:
            ends = (constant(part.low), constant(part.high))
            new = draw._replace(
                support=support, mean=constant(ratio(part.low + part.high, 2)), parameters=ends
            )
        else:
            own.symbols.used_tails = True
            means = mean_within(draw, part)
            mean = atom(own.unknown(means)) if means.high - means.low < math.inf else None
            deviation = draw.deviation if mean else "unknown"
            own.symbols.integrable &= mean is not None or draw.mean is not None
            new = draw._replace(support=support, mean=mean, within=part, deviation=deviation)
        own.pending[draw.symbol] = new._replace(outcomes=())
        return onward(own)

    arms = [
        (chance_within(draw, part, Bounds(part.low, whole.high)), partial(given, part, onward))
        for part, onward in parts[:-1]
    ]
    return _tossed(arms, partial(given, *parts[-1]), store)
