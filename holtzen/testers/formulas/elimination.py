"""Exact sampling by the elimination engine, for formulas whose clauses form a narrow graph."""

import numpy as np

from holtzen.inference.draws.sampling import CircuitDraws
from holtzen.inference.planner import Planner
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.graph import Graph
from holtzen.ir.weights import Array
from holtzen.testers.formulas.solver import Solver


class Elimination:
    """It weighs models, so each solution must have just one. Raises Unsolved if its tables would be too large."""

    method = "elimination"

    def __init__(self, solver: Solver) -> None:
        self._solver, formula, graph = solver, solver.formula, Graph()
        coins = {
            variable: graph.table(
                np.array([formula.weight(-variable), formula.weight(variable)]), (), BOOLEAN
            )
            for variable in sorted({*solver.free, *(abs(own) for clause in solver.residue for own in clause)})
        }
        evidence = [
            graph.any_of(coins[own] if own > 0 else graph.negate(coins[-own]) for own in clause)
            for clause in solver.residue
        ]
        planner = Planner(["elimination"], 0)
        planner.begin()
        self._draws = CircuitDraws(planner, [coins[variable] for variable in solver.free], evidence)

    def draw(self, count: int, generator: np.random.Generator) -> Array:
        rows, columns = self._solver.blank_rows(count), self._solver.formula.columns
        for variable, values in zip(self._solver.free, self._draws.draw(count, generator), strict=True):
            rows[:, columns[variable]] = values
        return rows
