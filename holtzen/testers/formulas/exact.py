"""Choosing an exact sampler."""

from contextlib import suppress
from typing import Protocol

import numpy as np

from holtzen.ir.errors import NoAnswer
from holtzen.ir.weights import Array
from holtzen.testers.formulas.circuit import Circuit, TooCostly
from holtzen.testers.formulas.definitions import has_unique_models
from holtzen.testers.formulas.extension import Extender
from holtzen.testers.formulas.rejection import Rejection
from holtzen.testers.formulas.solver import Solver

MOST_CIRCUIT_WORK = 20_000_000
MOST_WORK_PER_SAMPLE = 50_000
_LITTLE_WORK = 20_000
_SOME_WORK = 2_000_000


class Prepared(Protocol):
    method: str

    def draw(self, count: int, generator: np.random.Generator) -> Array: ...


def exact_sampler(solver: Solver, count: int) -> Prepared | None:
    """The cheapest for about `count` draws, or None if none is affordable."""
    # Enough to decide one variable, which is all that a test's kernel needs.
    least = _LITTLE_WORK + 3 * len(solver.residue)
    if circuit := _circuit(solver, least):
        return circuit
    rejection = Rejection(Extender(solver))
    rival = rejection.work_per_sample * count / 2
    prepared: Prepared | None = None
    if rival > 10 * least:
        prepared = _circuit(solver, min(rival, _SOME_WORK))
    if rival > 2 * _SOME_WORK:
        prepared = prepared or _elimination(solver) or _circuit(solver, min(rival, MOST_CIRCUIT_WORK))
    return prepared or (rejection if rejection.work_per_sample <= MOST_WORK_PER_SAMPLE else None)


def _circuit(solver: Solver, most_work: float) -> Circuit | None:
    with suppress(TooCostly):
        return Circuit(solver, most_work)
    return None


def _elimination(solver: Solver) -> Prepared | None:
    from holtzen.testers.formulas.elimination import Elimination

    with suppress(NoAnswer):
        return Elimination(solver) if has_unique_models(solver) else None
    return None
