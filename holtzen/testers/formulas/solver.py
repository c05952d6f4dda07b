"""Questions to a SAT solver about one formula."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pysolvers
from pysat.solvers import Minisat22

from holtzen.ir.errors import InputError, NoAnswer, Source, Span
from holtzen.ir.weights import Array
from holtzen.testers.formulas.formula import Clause, Formula, truths

MOST_CONFLICTS = 2_000_000
_CONFLICTS_AT_ONCE = 3000
"""Ctrl-C is noticed between calls."""


class Solver:
    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self._positions = formula.literals[: len(formula.sampling)] - 1
        self._native = Minisat22()
        self._native.set_phases([-formula.variables])  # This declares the variables that no clause has.
        units = []
        for clause in formula.clauses:
            if len(clause) == 1:
                units.append(clause[0])
            else:
                self._native.add_clause(clause)
        # The solver reports only what follows from assumptions, so units are assumed before they are added.
        self._fixed = self.implied(units)
        for unit in units:
            self.add([unit])

    def add(self, clause: Sequence[int]) -> None:
        self._native.add_clause(clause)

    def prefer(self, literals: Array) -> None:
        """Try these values first."""
        self._native.set_phases(literals.tolist())

    def implied(self, assumptions: Sequence[int]) -> list[int]:
        """The literals that unit propagation adds to those that it knew without the assumptions."""
        # The wrapper's own method would replace the handler of Ctrl-C.
        literals: list[int] = pysolvers.minisat22_propagate(self._native.minisat, assumptions, 0, 0)[1] or []
        return literals

    def attempt(self, assumptions: Sequence[int]) -> bool | None:
        """Whether the formula can hold with the assumptions, or None if that is not soon clear."""
        self._native.conf_budget(_CONFLICTS_AT_ONCE)
        answer: bool | None = self._native.solve_limited(assumptions, expect_interrupt=True)
        return answer

    def solve(self, assumptions: Sequence[int] = ()) -> bool:
        for _ in range(MOST_CONFLICTS // _CONFLICTS_AT_ONCE):
            if (answer := self.attempt(assumptions)) is not None:
                return answer
        raise NoAnswer(
            f"{self.formula.name}: the SAT solver passed its limit of {MOST_CONFLICTS:,} conflicts"
        )

    def require_satisfiable(self) -> None:
        if not self.solve():
            place = Span(Source(self.formula.name, ""), 1, 1)
            raise InputError("the formula is unsatisfiable, so it has no solution to draw", place)

    def model(self) -> Array:
        """The value of every variable, after a call that succeeded."""
        return np.array(self._native.get_model()) > 0

    def solution(self) -> Array:
        return np.asarray(self.model()[self._positions])

    def possible(self, assumptions: Sequence[int], known: Array, doubtful: Array) -> Array:
        """Which of the formula's `literals` can hold with the assumptions: the `known`, and some `doubtful`."""
        literals, known, doubtful = self.formula.literals, known.copy(), doubtful & ~known
        if doubtful.any():
            doubtful &= ~np.isin(-literals, self.implied(assumptions))
            self.prefer(literals[doubtful])
        for place in np.flatnonzero(doubtful).tolist():
            if not known[place] and self.solve([*assumptions, int(literals[place])]):
                known |= truths(self.solution())
                self.prefer(literals[doubtful & ~known])
        return known

    @cached_property
    def viable(self) -> Array:
        """Which of the formula's `literals` hold in some solution."""
        self.require_satisfiable()
        known = truths(self.solution())
        return self.possible([], known, ~known)

    @cached_property
    def fixed(self) -> set[int]:
        """Literals that every model has. All such of the sampling set are among them."""
        backbone = (-self.formula.literals[~self.viable]).tolist()
        fixed = {*self._fixed, *backbone, *self.implied(backbone)}
        for literal in backbone:
            self.add([literal])
        return fixed

    @cached_property
    def residue(self) -> list[Clause]:
        """The clauses, given the fixed literals."""
        return reduced(self.formula.clauses, self.fixed)

    @cached_property
    def free(self) -> list[int]:
        """The variables of the sampling set that take both values."""
        return [
            variable for variable in self.formula.sampling if self.fixed.isdisjoint((variable, -variable))
        ]

    def blank_rows(self, count: int) -> Array:
        """Rows in which only the fixed variables have their values."""
        return np.tile(~self.viable[len(self._positions) :], (count, 1))


def reduced(clauses: Iterable[Clause], true: set[int]) -> list[Clause]:
    """What is left of the clauses once these literals hold."""
    false = {-literal for literal in true}
    return [
        clause if false.isdisjoint(clause) else tuple([own for own in clause if own not in false])
        for clause in clauses
        if true.isdisjoint(clause)
    ]
