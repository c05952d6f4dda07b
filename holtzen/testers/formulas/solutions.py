"""Drawing solutions of a formula, and what that returns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from holtzen.inference.draws.results import Draws, require_count
from holtzen.ir.errors import InputError
from holtzen.ir.weights import Array
from holtzen.testers.formulas.coverage import Coverage, coverage, require_strength
from holtzen.testers.formulas.extension import Extender
from holtzen.testers.formulas.formula import Formula
from holtzen.testers.formulas.sampler import Sampler
from holtzen.testers.formulas.samplers import Exact, sampler_for
from holtzen.testers.formulas.solver import Solver
from holtzen.testers.stopping import generator_for


class Solutions(Draws):
    """An array of Booleans for each variable of the sampling set, under its name or else its number."""

    def __init__(self, formula: Formula, rows: Array, sampler: Sampler, coverage: Coverage | None) -> None:
        names = [formula.labels.get(variable, str(variable)) for variable in formula.sampling]
        if len(set(names)) < len(names):
            names = list(map(str, formula.sampling))
        engine = sampler.prepared.method if isinstance(sampler, Exact) else sampler.name
        size = len(rows) if sampler.method == "exact" else float("nan")
        super().__init__(dict(zip(names, rows.T, strict=True)), len(rows), sampler.method, engine, size)
        self.formula, self.rows, self.coverage = formula, rows, coverage

    @property
    def literals(self) -> list[list[int]]:
        literals: list[list[int]] = self.formula.signed(self.rows).tolist()
        return literals

    @property
    def description(self) -> str:
        if self.method == "exact":
            kind = "weighted" if self.formula.weights else "uniform"
            return f"{self.n:,} exact, {kind} and independent solutions, by {self.engine}"
        if self.method == "covering":
            return f"{self.n:,} solutions chosen to cover combinations of literals: they are not uniform"
        caveat = "" if self.method == "almost uniform" else ", with no guarantee of their distribution"
        return f"{self.n:,} {self.method} solutions, by {self.engine}{caveat}"

    def __repr__(self) -> str:
        return f"<{self.description}{f'; {self.coverage}' if self.coverage else ''}>"

    def to_dimacs(self) -> str:
        """A line of literals for each solution."""
        words = np.array(list(map(str, self.formula.literals.tolist())), object).reshape(2, -1)
        return "".join(f"{' '.join(np.where(row, words[0], words[1]).tolist())} 0\n" for row in self.rows)

    def to_dict(self) -> dict[str, Any]:
        report = {"method": self.method, "engine": self.engine, "solutions": self.literals}
        return {"samples": self.n, "coverage": self.coverage and self.coverage._asdict(), **report}


def draw_solutions(
    formula: Formula,
    count: int,
    choice: str | Callable[..., Any],
    strength: int | None,
    seed: int,
    seconds: float | None,
) -> Solutions:
    require_count(count, len(formula.sampling))
    if strength is not None:
        require_strength(strength, len(formula.sampling))
    solver, generator = Solver(formula), generator_for(seed)
    solver.require_satisfiable()
    with sampler_for(choice, solver, count, seconds) as sampler:
        rows = sampler.draw(formula, count, generator)
    if sampler.method != "exact" and (place := Extender(solver).first_failure(rows)) is not None:
        raise InputError(f"sample {place + 1} from {sampler.name} does not satisfy the formula")
    return Solutions(
        formula, rows, sampler, coverage(solver, rows, strength, generator) if strength else None
    )
