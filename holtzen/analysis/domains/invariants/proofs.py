"""Bounds on expected payments: a potential, and a side condition that lets it stop."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Literal, NamedTuple

from holtzen.analysis.bounds import Bounds, Number
from holtzen.analysis.domains.invariants.ending import Ending, degrees
from holtzen.analysis.domains.invariants.farkas import LinearProgram
from holtzen.analysis.domains.invariants.polyhedra import UNSUPPORTED
from holtzen.analysis.domains.invariants.polynomials import ZERO, Poly, atom, between, constant, ratio
from holtzen.analysis.domains.invariants.potentials import Goal, Potential
from holtzen.analysis.domains.invariants.stopping import (
    is_tame,
    require_floor,
    require_short_steps,
    require_summable,
)
from holtzen.analysis.domains.invariants.system import System

Rule = Literal["free", "positive", "bounded", "short steps", "summable"]


class Claim(NamedTuple):
    """The goal is worth at most `ceiling` at the start, and that shows an answer to be at most `answer`."""

    goal: Goal
    ceiling: Poly
    answer: Poly


Question = Callable[[int, Poly], Claim]
"""From a sign, and an unknown upper bound on the answer times that sign."""


def of_result(sign: int, bound: Poly, place: int = 0) -> Claim:
    return Claim(Goal(exit=lambda results: [results[place] * sign]), bound, bound)


def of_conditional_result(sign: int, bound: Poly) -> Claim:
    """E[X | A] <= c where E[X - c; A] <= 0, so the best adversary for a quotient needs no search."""
    return Claim(Goal(exit=lambda results: [results[0] * sign - bound]), ZERO, bound)


def of_termination(sign: int, bound: Poly) -> Claim:
    """P(ends) <= c (1 - P(rejected))."""
    return Claim(Goal(exit=lambda _: [constant(sign)], rejection=bound), bound, bound)


def of_reward(sign: int, bound: Poly) -> Claim:
    return Claim(Goal(reward=constant(sign)), bound, bound)


def of_rejection(sign: int, bound: Poly) -> Claim:
    return Claim(Goal(rejection=constant(sign)), bound, bound)


class Proofs:
    def __init__(self, system: System, ending: Ending) -> None:
        """The ending may be that of a smaller slice of the same program."""
        self._system = system
        self._ending = ending

    def bounds(self, question: Question, payments: Bounds, known: Bounds) -> Bounds:
        """Improve what is known of an answer. Payments at the exit lie within a constant of `payments`."""
        low, high = known
        with suppress(*UNSUPPORTED):
            for degree in degrees(self._system):
                if degree > 1 and high - low < math.inf:
                    break
                for found in self.upper_bounds(partial(question, 1), payments, degree) if low < high else ():
                    high = min(high, found.offset)
                mirrored = Bounds(-payments.high, -payments.low)
                for found in self.upper_bounds(partial(question, -1), mirrored, degree) if low < high else ():
                    low = max(low, -found.offset)
        # Anything can be proved of an event that never happens.
        return Bounds(low, high) if low <= high else known

    def upper_bounds(
        self, question: Callable[[Poly], Claim], payments: Bounds, degree: int
    ) -> Iterator[Poly]:
        """One for each side condition that can be met, in terms of the parameters."""
        system = self._system
        for rule in self._rules(payments, degree):
            lp = LinearProgram(system.budget)
            goal, ceiling, answer = question(
                lp.template(system.start.symbols, system.start.symbols * (degree - 1))
            )
            potential = Potential(system, lp, goal, degree)
            lp.require(system.start.facts, ceiling - potential.start)
            if rule in ("positive", "bounded"):
                require_floor(system, lp, potential, lp.unknown() if rule == "bounded" else ZERO)
            elif rule == "short steps":
                moves = [own for own in potential.moves if not own.is_last or payments.low == -math.inf]
                require_short_steps(lp, moves, rising=False)
            elif rule == "summable":
                require_summable(system, lp, potential, goal, degree)
            if (values := lp.solve(answer.substituted(self.typical_start))) is not None:
                yield answer.substituted(values)

    def _rules(self, payments: Bounds, degree: int) -> Iterator[Rule]:
        system, ending = self._system, self._ending
        if not system.cycles:
            one_sided = payments.low > -math.inf or payments.high < math.inf
            yield "free" if one_sided or system.symbols.integrable else "short steps"
            return
        if degree == 1 and self._is_tame and ending.has_finite_mean:
            yield "free"
            return
        if payments.low > -math.inf:
            yield "bounded" if ending.is_certain else "positive"
        if ending.has_finite_mean:
            yield "short steps"
        if not system.calls:
            yield "summable"

    @cached_property
    def _is_tame(self) -> bool:
        return is_tame(self._system)

    @cached_property
    def typical_start(self) -> dict[int, Poly]:
        """The parameters at which a bound that depends on them is made tight."""
        facts, point = self._system.start.facts, {}
        for symbol in self._system.start.symbols:
            low, high = self._system.budget.polyhedron(facts).bounds(atom(symbol))
            value: Number = ratio(low + high, 2) if -math.inf < low <= high < math.inf else 0
            if low < high and high - low == math.inf:
                value = min(max(0, low + 10), high - 10)
            facts += between(value, atom(symbol), value)
            point[symbol] = constant(value)
        return point
