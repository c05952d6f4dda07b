"""The built-in samplers, by name."""

from collections.abc import Callable
from typing import Any

import numpy as np

from holtzen.ir.errors import InputError, NoAnswer, nearest
from holtzen.ir.weights import Array
from holtzen.testers.formulas.coverage import covering_rows
from holtzen.testers.formulas.exact import Prepared, exact_sampler
from holtzen.testers.formulas.formula import Formula
from holtzen.testers.formulas.sampler import Sampler
from holtzen.testers.formulas.solver import Solver

NAMES = ("auto", "exact", "unigen", "cmsgen", "cover", "blocking")


class Exact(Sampler):
    name, method = "the exact sampler", "exact"

    def __init__(self, formula: Formula, prepared: Prepared) -> None:
        super().__init__()
        self.formula, self.prepared = formula, prepared

    def call(self, formula: Formula, count: int, generator: np.random.Generator) -> Array:
        prepared = self.prepared if formula is self.formula else exact_sampler(Solver(formula), count)
        if prepared is None:
            raise _too_hard(formula)
        return prepared.draw(count, generator)


class Cover(Sampler):
    name, method = "the covering sampler", "covering"

    def call(self, formula: Formula, count: int, generator: np.random.Generator) -> Array:
        return covering_rows(Solver(formula), count, generator)


class Blocking(Sampler):
    """Forbids each solution once it is found, so that the next is a near neighbour."""

    name, method = "the blocking-clause enumerator", "biased"

    def call(self, formula: Formula, count: int, generator: np.random.Generator) -> Array:
        solver, rows = Solver(formula), list[Array]()
        while len(rows) < count and solver.solve():
            rows.append(solver.solution())
            solver.add((-formula.signed(rows[-1])).tolist())
        return np.array(rows)


def sampler_for(
    choice: str | Callable[..., Any], solver: Solver, count: int, seconds: float | None
) -> Sampler:
    """One that is ready to draw about `count` solutions of the solver's formula."""
    if not callable(choice) and choice not in NAMES:
        advice = f"{nearest(str(choice), NAMES)} The samplers are {', '.join(NAMES)}."
        raise InputError(f"there is no sampler named {choice!r}", advice=advice.strip())
    if choice in ("auto", "exact") and (prepared := exact_sampler(solver, count)):
        return Exact(solver.formula, prepared)
    if choice in ("cover", "blocking"):
        return Cover() if choice == "cover" else Blocking()
    if callable(choice):
        from holtzen.testers.formulas.external import Function

        return Function(choice)
    from holtzen.testers.formulas.third_party import Library, is_installed

    if choice == "exact" or (choice == "auto" and (solver.formula.weights or not is_installed("unigen"))):
        raise _too_hard(solver.formula)
    return Library("unigen" if choice == "auto" else choice, seconds)


def _too_hard(formula: Formula) -> NoAnswer:
    cause = f"{formula.name}: its circuit would be too large, and its solutions are too sparse for rejection"
    advice = "Name a smaller sampling set on a `c ind` line. Without weights, UniGen (the `samplers` extra) may do."
    return NoAnswer(cause, advice=advice)
