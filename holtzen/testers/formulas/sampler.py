"""What every sampler of solutions is."""

from abc import ABC, abstractmethod
from contextlib import ExitStack

import numpy as np

from holtzen.ir.errors import InputError
from holtzen.ir.weights import Array
from holtzen.testers.formulas.formula import Formula


class Sampler(ExitStack, ABC):
    """What it needs to run lasts until its `with` block ends."""

    name: str
    method = "untested"
    """What it promises: "exact", "almost uniform", "uniform-like", "covering" or "biased"."""

    @abstractmethod
    def call(self, formula: Formula, count: int, generator: np.random.Generator) -> Array:
        """About `count` rows, for a formula that is known to be satisfiable."""

    def draw(self, formula: Formula, count: int, generator: np.random.Generator) -> Array:
        parts = []
        while count:
            parts.append(self.call(formula, count, generator)[:count])
            if not len(parts[-1]):
                raise InputError(f"{self.name} gave no sample, although the formula is satisfiable")
            count -= len(parts[-1])
        return np.concatenate(parts)


def new_seed(generator: np.random.Generator) -> int:
    """One that fits the integers of any language."""
    return int(generator.integers(1, 1 << 31))


def overdue(seconds: float) -> str:
    return f"did not finish within {seconds:g} s (see --call-timeout)"
