"""Choosing an exact sampler."""

from __future__ import annotations

from contextlib import suppress

from holtzen.testers.formulas.circuit import Circuit, TooCostly
from holtzen.testers.formulas.extension import Extender
from holtzen.testers.formulas.rejection import Rejection
from holtzen.testers.formulas.solver import Solver

MOST_CIRCUIT_WORK = 10_000_000
MOST_WORK_PER_SAMPLE = 50_000
_LITTLE_WORK = 20_000


def exact_sampler(solver: Solver, count: int) -> Circuit | Rejection | None:
    """The cheaper one for about `count` draws, or None if neither is affordable."""
    with suppress(TooCostly):
        # Enough to decide one variable, which is all that a test's kernel needs.
        return Circuit(solver, _LITTLE_WORK + 3 * len(solver.residue))
    rejection = Rejection(Extender(solver))
    rival = rejection.work_per_sample * count / 2
    if rival > 10 * _LITTLE_WORK + 3 * len(solver.residue):
        with suppress(TooCostly):
            return Circuit(solver, min(rival, MOST_CIRCUIT_WORK))
    return rejection if rejection.work_per_sample <= MOST_WORK_PER_SAMPLE else None
