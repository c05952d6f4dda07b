"""A formula, and the distribution that it stands for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from holtzen.ir.weights import Array

Clause = tuple[int, ...]

_EVEN = (0.5, 0.5)


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """A solution gives values to the sampling set that extend to a model. Its weight is that of its literals.

    Many solutions are held as rows of Booleans, with a column for each variable of the sampling set.
    """

    variables: int
    clauses: Sequence[Clause]
    sampling: Sequence[int]
    weights: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    """Of a variable being true and being false. They are positive and unequal, and sum to 1."""
    name: str = "<formula>"
    labels: Mapping[int, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        sizes = f"{self.variables:,} variables, {len(self.clauses):,} clauses"
        return f"<{self.name}: {sizes}, {len(self.sampling):,} in the sampling set>"

    @cached_property
    def literals(self) -> Array:
        """The sampling set, and then its negations."""
        positive = np.array(self.sampling, np.int64)
        return np.concatenate([positive, -positive])

    @cached_property
    def columns(self) -> dict[int, int]:
        return {variable: column for column, variable in enumerate(self.sampling)}

    def weight(self, literal: int) -> float:
        return self.weights.get(abs(literal), _EVEN)[literal < 0]

    @cached_property
    def log_odds(self) -> Array:
        """For each column, what a true value adds to the log of a solution's weight."""
        logs = np.log([self.weights.get(variable, _EVEN) for variable in self.sampling])
        return np.asarray(logs[:, 0] - logs[:, 1])

    def signed(self, rows: Array) -> Array:
        """Solutions as literals."""
        true, false = self.literals.reshape(2, -1)
        return np.where(rows, true, false)

    def to_dimacs(self) -> str:
        lines = [f"p cnf {self.variables} {len(self.clauses)}"]
        lines += (f"c ind {line_of(self.sampling[at : at + 10])}" for at in range(0, len(self.sampling), 10))
        for variable, (true, false) in self.weights.items():
            lines += f"c p weight {variable} {true!r} 0", f"c p weight {-variable} {false!r} 0"
        return "\n".join([*lines, *map(line_of, self.clauses), ""])


def line_of(literals: Iterable[int]) -> str:
    return " ".join([*map(str, literals), "0"])


def truths(rows: Array) -> Array:
    """For each solution, whether each of the formula's `literals` holds."""
    return np.concatenate([rows, ~rows], axis=-1)
