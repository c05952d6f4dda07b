"""How many of the satisfiable combinations of t literals some solutions show, and solutions that show many."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from holtzen.ir.errors import InputError
from holtzen.ir.weights import Array
from holtzen.testers.formulas.formula import truths
from holtzen.testers.formulas.solver import Solver

MOST_STRENGTH = 6
_MOST_COMBINATIONS = 50_000_000
_MOST_PREFIXES = 60_000
_ESTIMATED_FROM = 40_000
_WITNESSES = 256
_MOST_STEERED_LITERALS = 6000
_PAIRS_PER_ROW = 16
_NORMAL_QUANTILE = 1.96


class Coverage(NamedTuple):
    """If `method` is "sampled", the counts are of random combinations, and `[low, high]` is a 95% interval."""

    strength: int
    value: float
    covered: int
    satisfiable: int
    method: str
    low: float
    high: float

    def __str__(self) -> str:
        # Rounded down, so that 100% means all.
        share = f"{self.strength}-wise coverage {self.covered * 10_000 // self.satisfiable / 100:.2f}%"
        if self.method == "exact":
            return f"{share}: {self.covered:,} of the {self.satisfiable:,} satisfiable combinations"
        interval = f"95% interval {self.low:.2%} to {self.high:.2%}"
        return f"{share} ({interval}), from {self.satisfiable:,} random satisfiable combinations"


def require_strength(strength: object, variables: int) -> None:
    most = min(MOST_STRENGTH, variables)
    if isinstance(strength, bool) or not isinstance(strength, int | np.integer) or not 1 <= strength <= most:
        advice = "It is how many variables of the sampling set a combination has."
        raise InputError(
            f"the coverage must be a whole number from 1 to {most}, not {strength!r}", advice=advice
        )


def coverage(solver: Solver, rows: Array, strength: int, generator: np.random.Generator) -> Coverage:
    viable = int(solver.viable.sum())
    if math.comb(viable, strength) > _MOST_COMBINATIONS or math.comb(viable, strength - 1) > _MOST_PREFIXES:
        return _estimated(solver, rows, strength, generator)
    covered = satisfiable = 0
    for shown, possible in _completions(solver, rows, strength - 1, generator):
        covered, satisfiable = covered + int(shown.sum()), satisfiable + int(possible.sum())
    share = covered / satisfiable
    return Coverage(strength, share, covered, satisfiable, "exact", share, share)


def _bits(rows: Array) -> Array:
    """For each literal, which rows have it, in 64-bit words."""
    padded = np.zeros((2 * rows.shape[1], -(-len(rows) // 64) * 64), bool)
    padded[:, : len(rows)] = truths(rows).T
    return np.packbits(padded, axis=1).view(np.uint64)


def _scattered(solver: Solver, generator: np.random.Generator, assumptions: list[int]) -> Array:
    """A solution near a random assignment."""
    solver.prefer(solver.formula.signed(generator.random(len(solver.formula.sampling)) < 0.5))
    solver.solve(assumptions)
    return solver.solution()


def _witnesses(solver: Solver, generator: np.random.Generator) -> Array:
    """Solutions that settle most combinations without a call each."""
    return _bits(np.array([_scattered(solver, generator, []) for _ in range(_WITNESSES)]))


def _completions(
    solver: Solver, rows: Array, length: int, generator: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """For each satisfiable prefix of literals: the later ones that the rows show with it, and those that can hold."""
    literals, drawn, witnesses = solver.formula.literals, _bits(rows), _witnesses(solver, generator)
    variables = np.abs(literals)

    def walk(prefix: list[int], later: Array) -> Iterator[tuple[Array, Array]]:
        places = np.flatnonzero(later)
        shown, known = np.zeros((2, len(later)), bool)
        for found, bits in (shown, drawn), (known, witnesses):
            found[places] = (bits[places] & np.bitwise_and.reduce(bits[prefix])).any(axis=1)
        possible = later & solver.possible(literals[prefix].tolist(), shown | known, later)
        if len(prefix) == length:
            yield shown, possible
            return
        for place in np.flatnonzero(possible).tolist():
            yield from walk([*prefix, place], possible & (variables > variables[place]))

    return walk([], solver.viable)


def _estimated(solver: Solver, rows: Array, strength: int, generator: np.random.Generator) -> Coverage:
    literals, drawn, witnesses = solver.formula.literals, _bits(rows), _witnesses(solver, generator)
    viable, covered, satisfiable = np.flatnonzero(solver.viable), 0, 0
    while satisfiable < _ESTIMATED_FROM:
        for places in generator.choice(viable, (1000, strength)):
            if len(set(places.tolist())) < strength:
                continue
            shown, known = (np.bitwise_and.reduce(bits[places]).any() for bits in (drawn, witnesses))
            covered += bool(shown)
            satisfiable += bool(shown or known or solver.solve(literals[places].tolist()))
    # Wilson's interval.
    share, z2 = covered / satisfiable, _NORMAL_QUANTILE**2 / satisfiable
    centre, radius = share + z2 / 2, math.sqrt(z2 * (share * (1 - share) + z2 / 4))
    low, high = (centre - radius) / (1 + z2), (centre + radius) / (1 + z2)
    return Coverage(strength, share, covered, satisfiable, "sampled", max(low, 0), min(high, 1))


def covering_rows(solver: Solver, count: int, generator: np.random.Generator) -> Array:
    """Each row takes in pairs of literals that no earlier one has, or random pairs once none is left."""
    solver.require_satisfiable()
    literals, viable = solver.formula.literals, np.flatnonzero(solver.viable)
    missing, rows = _possible_pairs(solver, generator), []
    for _ in range(count):
        pool = missing[generator.integers(len(missing), size=_PAIRS_PER_ROW)] if len(missing) else None
        assumptions: list[int] = []
        for pair in literals[
            generator.choice(viable, (_PAIRS_PER_ROW, 2)) if pool is None else pool
        ].tolist():
            if solver.solve(assumptions + pair):
                assumptions += pair
        rows.append(_scattered(solver, generator, assumptions))
        missing = missing[~truths(rows[-1])[missing].all(axis=1)]
    return np.array(rows)


def _possible_pairs(solver: Solver, generator: np.random.Generator) -> Array:
    """As places among the formula's literals. None are listed if they are too many."""
    viable = np.flatnonzero(solver.viable)
    if len(viable) > _MOST_STEERED_LITERALS:
        return np.zeros((0, 2), np.int32)
    completions = _completions(solver, solver.blank_rows(0), 1, generator)
    firsts, seconds = np.nonzero([possible[viable] for _, possible in completions])
    return np.stack([viable[firsts], viable[seconds]], axis=1).astype(np.int32)
