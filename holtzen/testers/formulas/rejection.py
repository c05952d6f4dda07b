"""Exact sampling where solutions are dense: draw values at random, and keep those that extend to a model."""

import math

import numpy as np

from holtzen.ir.weights import Array
from holtzen.testers.formulas.definitions import support
from holtzen.testers.formulas.extension import Extended, Extender, packed

_PILOT_CALLS = 200
_DENSE = 0.02
_MOST_DEFINITION_WORK = 5e7
"""Variables times those to be tested."""
_LANES_PER_WORK = 10_000
_VARIABLES_PER_WORK = 20


class Rejection:
    method = "rejection"

    def __init__(self, extender: Extender) -> None:
        self._extender, self._solver = extender, extender.solver
        self._try(self._solver.free)
        size = self._solver.formula.variables * len(self._solver.free)
        if self._density < _DENSE and size <= _MOST_DEFINITION_WORK:
            self._try(support(self._solver))

    def _try(self, variables: list[int]) -> None:
        """Estimate the share of draws of these variables that is kept, and the work for each that is."""
        formula, count = self._solver.formula, self._extender.lanes_at_once
        self._variables = variables
        self._columns = np.array([formula.columns[variable] for variable in variables], int)
        extended = self._propose(count, np.random.default_rng(0))
        unsure = extended.rows[extended.unsure]
        saved = [self._extender.extends(row, self._columns) for row in unsure[:_PILOT_CALLS]]
        kept = len(extended.rows) - len(unsure) * (1 - sum(saved) / max(len(saved), 1))
        work = len(self._solver.residue) * (1 + count / _LANES_PER_WORK) + len(variables) * count / 2000
        work += len(unsure) * (10 + formula.variables / _VARIABLES_PER_WORK)
        self._density = kept / count
        self.work_per_sample = work / kept if kept else math.inf
        """In the units of a circuit's work."""

    def _propose(self, count: int, generator: np.random.Generator) -> Extended:
        weights = self._solver.formula.weights
        given = {
            variable: packed(generator.random(count) < weights[variable][0])
            if variable in weights
            else int.from_bytes(generator.bytes(count // 8 + 1)) & ((1 << count) - 1)
            for variable in self._variables
        }
        return self._extender.propagate(given, count)

    def draw(self, count: int, generator: np.random.Generator) -> Array:
        parts = []
        while count:
            lanes = min(math.ceil((count * 1.1 + 10) / self._density), self._extender.lanes_at_once)
            _, unsure, rows = self._propose(lanes, generator)
            kept = ~unsure
            for place in np.flatnonzero(unsure).tolist():
                kept[place] = self._extender.extends(rows[place], self._columns)
            parts.append(rows[kept][:count])
            count -= len(parts[-1])
        return np.concatenate(parts)
