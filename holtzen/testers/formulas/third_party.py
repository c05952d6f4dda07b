"""UniGen and CMSGen. They run in a process of their own, since they may exit or crash, and ignore Ctrl-C."""

import time
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from holtzen.ir.errors import InputError, NoAnswer
from holtzen.ir.weights import Array
from holtzen.system.pool import Crashed, Pool, outcome
from holtzen.testers.formulas.formula import Clause, Formula
from holtzen.testers.formulas.sampler import Sampler, new_seed, overdue

_SECONDS = 600
_LIBRARIES = {"unigen": ("UniGen", "almost uniform"), "cmsgen": ("CMSGen", "uniform-like")}


def is_installed(key: str) -> bool:
    return find_spec(f"py{key}") is not None


class Library(Sampler):
    def __init__(self, key: str, seconds: float | None) -> None:
        super().__init__()
        self.name, self.method = _LIBRARIES[key]
        if not is_installed(key):
            advice = f"Install holtzen with its `samplers` extra, or run: pip install py{key}"
            raise InputError(f"{self.name} is not installed", advice=advice)
        self._key, self._seconds, self._pool = key, seconds or _SECONDS, self.enter_context(Pool(1))

    def call(self, formula: Formula, count: int, generator: np.random.Generator) -> Array:
        if formula.weights and self._key == "unigen":
            raise InputError(f"{formula.name}: UniGen takes no weights", advice="Use the exact sampler.")
        deadline = time.monotonic() + self._seconds

        def keep_time() -> None:
            if time.monotonic() > deadline:
                raise NoAnswer(
                    f"{self.name} {overdue(self._seconds)}", advice="Allow longer, or ask for fewer samples."
                )

        try:
            values = outcome(
                self._pool.submit(_run, self._key, formula, count, new_seed(generator)), keep_time
            )
        except (Crashed, ImportError, RuntimeError, ValueError) as error:
            raise NoAnswer(f"{self.name} failed: {error}", advice="Choose another sampler.") from None
        return np.frombuffer(values, bool).reshape(-1, len(formula.sampling))


def _run(key: str, formula: Formula, count: int, seed: int) -> bytes:
    # The last clause declares the variables that no other has.
    clauses = [*formula.clauses, (formula.variables, -formula.variables)]
    return b"".join((_unigen if key == "unigen" else _cmsgen)(formula, clauses, count, seed))


def _unigen(formula: Formula, clauses: list[Clause], count: int, seed: int) -> Iterator[bytes]:
    import pyunigen

    sampler = pyunigen.Sampler(seed=seed)
    for clause in clauses:
        sampler.add_clause(clause)
    for sample in sampler.sample(num=count, sampling_set=list(formula.sampling))[2]:
        yield bytes(map(set(sample).__contains__, formula.sampling))


def _cmsgen(formula: Formula, clauses: list[Clause], count: int, seed: int) -> Iterator[bytes]:
    import pycmsgen

    solver = pycmsgen.Solver(seed=seed)
    solver.add_clauses(clauses)
    for variable, (true, _) in formula.weights.items():
        solver.set_var_weight(variable, true)
    for _ in range(count):
        yield bytes(map(solver.solve()[1].__getitem__, formula.sampling))
