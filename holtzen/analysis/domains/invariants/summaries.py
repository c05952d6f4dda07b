"""What is proved about one loop or recursive function, in words and formulas."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from holtzen.analysis.bounds import Bounds
from holtzen.analysis.domains.invariants.draws import ends_of
from holtzen.analysis.domains.invariants.ending import Ending, degrees
from holtzen.analysis.domains.invariants.farkas import LinearProgram, coefficients
from holtzen.analysis.domains.invariants.formulas import inequality, interval, rounded_up, written
from holtzen.analysis.domains.invariants.paths import PathAlgebra
from holtzen.analysis.domains.invariants.polyhedra import UNSUPPORTED
from holtzen.analysis.domains.invariants.polynomials import (
    ZERO,
    Poly,
    atom,
    between,
    constant,
    echelon,
    primitive,
    ratio,
)
from holtzen.analysis.domains.invariants.potentials import Goal, Potential
from holtzen.analysis.domains.invariants.proofs import Claim, Proofs, of_result, of_reward
from holtzen.analysis.domains.invariants.system import System
from holtzen.analysis.hypergraph import HyperGraph, Point
from holtzen.analysis.lowering import lower_procedure
from holtzen.analysis.solver import solve
from holtzen.ir.node import Node
from holtzen.ir.procedures import Procedure

_MOST_RESULTS = 8
_HIDDEN = "<hidden>"


def summary(procedure: Procedure) -> list[str]:
    """A primed name is the value at the end. The first line says where the others hold, unless that is everywhere."""
    lines: list[str] = []
    with suppress(*UNSUPPORTED):
        writer = _Writer(procedure)
        for line in writer.lines():
            if _HIDDEN not in line:
                lines += [line] if lines else [*writer.scope(), line]
    return lines


class _Writer:
    def __init__(self, procedure: Procedure) -> None:
        self._procedure = procedure
        places = [place for place, own in enumerate(procedure.results) if self._is_shown(own)]
        graph = lower_procedure(procedure, places[:_MOST_RESULTS])
        self._results, self._parameters = graph.main.results, graph.main.parameters
        paths = solve(graph, PathAlgebra(counted=partial(self._is_head, graph)))[graph.main.entry]
        self._system = System(paths, self._results, len(graph.points), self._parameters)
        self._ending = Ending(self._system)
        self._proofs = Proofs(self._system, self._ending)
        prime = "'" if procedure.kind == "loop" else ""
        self._names = {own.serial: own.data if self._is_shown(own) else _HIDDEN for own in self._parameters}
        self._names |= {own.serial: f"{own.data}{prime}" for own in self._results}
        self._start = self._system.budget.polyhedron(self._system.start.facts)

    def _is_shown(self, variable: Node) -> bool:
        return variable.domain.numeric and variable.data != "_" and self._procedure.is_plain(variable)

    def _is_head(self, graph: HyperGraph, head: Point) -> bool:
        return head.loop is self._procedure if self._procedure.kind == "loop" else head is graph.main.entry

    def scope(self) -> list[str]:
        guard = self._system.start.guard
        parts = [inequality(fact, self._names) for fact in guard if len(fact.form.symbols) > 1]
        for own in self._parameters:
            form, tests = (
                atom(own.serial),
                tuple([fact for fact in guard if fact.form.symbols == {own.serial}]),
            )
            if tests or (self._is_shown(own) and own.domain.kind != "bool"):
                low, high = ends_of(own.domain)
                ends = self._system.budget.polyhedron(tests + between(low, form, high)).bounds(form)
                strict = [
                    any(f.strict and f.form.substituted({own.serial: constant(end)}) == ZERO for f in tests)
                    if abs(end) < math.inf
                    else False
                    for end in ends
                ]
                parts += interval(self._names[own.serial], ends, strict)
        if any(_HIDDEN in own for own in parts):
            parts = ["it goes past its first tests", *(own for own in parts if _HIDDEN not in own)]
        return [f"where {', '.join(parts)} at the start:"] if parts else []

    def lines(self) -> Iterator[str]:
        system = self._system
        if not any(system.exits()):
            yield "never ends"
            return
        ranges = {own: system.range_of(place) for place, own in enumerate(self._results)}
        if self._ending.is_certain and not system.stops:
            yield from self._means({own: ends for own, ends in ranges.items() if ends.low < ends.high})
        for own, ends in ranges.items():
            if own.domain.kind != "bool":
                yield from interval(self._names[own.serial], ends)
            elif ends.low == ends.high:
                yield f"{self._names[own.serial]} = {bool(ends.low)}"
        if self._ending.is_certain:
            yield f"ends{' or is rejected' * bool(system.stops)} with probability 1{self._duration()}"
        elif self._ending.has_infinite_mean:
            yield "its expected time is infinite"

    def _means(self, ranges: dict[Node, Bounds]) -> Iterator[str]:
        found = list(self._equalities(list(ranges)))
        # A variable that each round sets afresh would only clutter the relations between the others.
        read = {self._names[symbol] for _, mean in found for symbol in mean.symbols}
        if 0 < len(carried := [own for own in ranges if own.data in read]) < len(ranges):
            found = [*self._equalities(carried), *(own for own in found if len(own[0].terms) == 1)]
        settled = set()
        for form, mean in dict.fromkeys(found):
            if self._holds(form, mean) and self._holds(-form, -mean):
                settled.add(form)
                yield f"E[{written(form, self._names)}] = {written(mean, self._names)}"
        for own, ends in ranges.items():
            if atom(own.serial) not in settled and ends.high - ends.low == math.inf:
                yield from self._mean_bounds(own, ends)

    def _duration(self) -> str:
        if self._ending.has_infinite_mean:
            return ", but its expected time is infinite"
        for degree in degrees(self._system):
            if found := self._least(partial(of_reward, 1), Bounds(0, 0), degree):
                count = written(found, self._names)
                plural = "s" * (count != "1")
                unit = (
                    f"full round{plural}"
                    if self._procedure.kind == "loop"
                    else f"more call{plural} of itself"
                )
                return "" if _HIDDEN in count else f", in at most {count} {unit} on average"
        return ""

    def _least(self, question: Callable[[Poly], Claim], payments: Bounds, degree: int = 1) -> Poly | None:
        found = self._proofs.upper_bounds(question, payments, degree)
        best = min(found, key=lambda own: own.substituted(self._proofs.typical_start).offset, default=None)
        return best and rounded_up(best, lambda symbol: bool(self._start.least(atom(symbol)) >= 0))

    def _mean_bounds(self, result: Node, ends: Bounds) -> Iterator[str]:
        question = partial(of_result, place=self._results.index(result))
        high = self._least(partial(question, 1), ends)
        low = self._least(partial(question, -1), Bounds(-ends.high, -ends.low))
        mean = f"E[{self._names[result.serial]}]"
        if low and high and high == -low:
            yield f"{mean} = {written(high, self._names)}"
            return
        above = f"{written(-low, self._names)} <= " if low and (low.symbols or -low.offset > ends.low) else ""
        below = (
            f" <= {written(high, self._names)}" if high and (high.symbols or high.offset < ends.high) else ""
        )
        if above or below:
            yield above + mean + below

    def _equalities(self, results: Sequence[Node]) -> Iterator[tuple[Poly, Poly]]:
        """Forms of the results with what may be their means: the potentials that meet every condition with no slack."""
        system = self._system
        lp = LinearProgram(system.budget)
        general = sum((lp.unknown() * atom(own.serial) for own in results), ZERO)
        value = lp.template(system.start.symbols)
        lp.require(system.start.facts, value - Potential(system, lp, self._paying(general), 1).start)
        rows: list[Poly] = []
        for facts, poly in lp.obligations:
            if not (polyhedron := system.budget.polyhedron(facts)).is_empty:
                rows += coefficients(poly.substituted(echelon(polyhedron.pinned()))).values()
        system.budget.spend(len(rows) ** 2)
        solved = echelon(rows)
        general, value = general.substituted(solved), value.substituted(solved)
        for free in range(-1, -1 - len(results), -1):
            form, mean = (
                Poly({own[1:]: s for own, s in poly.terms.items() if own[0] == free})
                for poly in (general, value)
            )
            if form.terms:
                first = min(form.symbols, key=self._names.__getitem__)
                scale = ratio(abs(primitive(form).coefficient(first)), form.coefficient(first))
                yield form * scale, mean * scale

    def _paying(self, form: Poly) -> Goal:
        symbols = [own.serial for own in self._results]
        return Goal(exit=lambda results: [form.substituted(dict(zip(symbols, results, strict=True)))])

    def _holds(self, form: Poly, ceiling: Poly) -> bool:
        claim, polyhedron = Claim(self._paying(form), ceiling, ceiling), self._system.budget.polyhedron
        least = min(polyhedron(facts).least(claim.goal.exit(own)[0]) for facts, own in self._system.exits())
        return any(self._proofs.upper_bounds(lambda _: claim, Bounds(least, math.inf), 1))
