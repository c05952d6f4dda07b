"""Barbarik's kernel: a formula that has only two of the solutions, each hidden among many copies."""

import math
from dataclasses import replace

import numpy as np

from holtzen.ir.weights import Array
from holtzen.testers.formulas.formula import Clause, Formula, truths

_CHAINS = ((5, 4),) * 3 + ((31, 6),) * 5
"""The number of models, and of variables."""
_MOST_DOUBLINGS = 2
"""Of the odds between the two sides."""


def chain(models: int, variables: list[int]) -> list[Clause]:
    """Clauses with an odd number of models. From the top, a 1 in it means "this or the rest", and a 0 "and"."""
    clauses, alternatives = [], list[int]()
    for variable, digit in zip(variables[:-1], f"{models:0{len(variables)}b}", strict=False):
        if digit == "1":
            alternatives.append(variable)
        else:
            clauses.append((*alternatives, variable))
    return [*clauses, (*alternatives, variables[-1])]


class Kernel:
    def __init__(self, formula: Formula, x: Array, y: Array, generator: np.random.Generator) -> None:
        xs, ys = formula.signed(x).tolist(), formula.signed(y).tolist()
        self._column = int(generator.choice(np.flatnonzero(x != y)))
        self._x_has = x[self._column]
        pivot, self._variables = xs[self._column], formula.variables
        self._added: list[Clause] = [
            (-side, own) for side, owns in ((pivot, xs), (-pivot, ys)) for own in owns if own != side
        ]
        columns = generator.choice(len(xs), len(_CHAINS), replace=len(xs) < len(_CHAINS)).tolist()
        for column, (models, width) in zip(columns, _CHAINS, strict=True):
            for clause in chain(models, self._fresh(width)):
                self._added.append((-xs[column], *(-own for own in clause)))
                if ys[column] != xs[column]:
                    self._added.append((-ys[column], *clause))
        # The lighter solution would hardly ever be drawn, so it gets more copies: each new variable doubles them.
        doublings = float(formula.log_odds @ (x.astype(int) - y)) / math.log(2)
        extra = max(0, math.ceil(abs(doublings)) - _MOST_DOUBLINGS)
        self._added += ((-pivot if doublings > 0 else pivot, own) for own in self._fresh(extra))
        self.share = 1 / (1 + 2 ** (math.copysign(extra, doublings) - doublings))
        """How often a correct sampler gives x."""
        sampling = (*formula.sampling, *range(formula.variables + 1, self._variables + 1))
        self.formula = replace(
            formula, variables=self._variables, clauses=[*formula.clauses, *self._added], sampling=sampling
        )

    def _fresh(self, count: int) -> list[int]:
        self._variables += count
        return list(range(self._variables - count + 1, self._variables + 1))

    def first_failure(self, rows: Array) -> int | None:
        """Both sides solve the original formula, so only the added clauses need checking."""
        holds, columns, width = truths(rows), self.formula.columns, rows.shape[1]
        places = [columns[abs(own)] + width * (own < 0) for clause in self._added for own in clause]
        starts = np.cumsum([0, *map(len, self._added[:-1])])
        solved = np.logical_or.reduceat(holds[:, places], starts, axis=1).all(axis=1)
        return None if solved.all() else int(solved.argmin())

    def is_x(self, rows: Array) -> Array:
        return np.asarray(rows[:, self._column] == self._x_has)
