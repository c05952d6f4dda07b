"""Whether assignments extend to models, for thousands at once: bit k of each integer belongs to the k-th."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from holtzen.ir.weights import Array
from holtzen.testers.formulas.solver import Solver

_MOST_BITS = 1 << 28
_MOST_LANES = 1 << 16


class Extended(NamedTuple):
    lanes: Array
    """The assignments that propagation has not refuted."""
    unsure: Array
    """Which of those a wrong guess has left for the solver."""
    rows: Array


class Extender:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self._clauses = solver.residue
        self._occurrences: dict[int, list[int]] = defaultdict(list)
        for place, clause in enumerate(self._clauses):
            for literal in clause:
                self._occurrences[abs(literal)].append(place)
        self._variables = sorted({*self._occurrences, *solver.free})
        self.lanes_at_once = min(_MOST_LANES, _MOST_BITS // (len(self._variables) + 1))
        solver.solve()
        self._guesses = solver.model().tolist()

    def propagate(self, given: Mapping[int, int], count: int) -> Extended:
        """One pass: a clause is visited when all but one of its variables have a value in every lane."""
        clauses, everyone = self._clauses, (1 << count) - 1
        holds: dict[int, int] = defaultdict(int)
        for variable, lanes in given.items():
            holds[variable], holds[-variable] = lanes, lanes ^ everyone
        unsettled, settled = list(map(len, clauses)), set[int]()
        ready = [*reversed(self._variables), *given]
        refuted = guessed = clashed = 0

        def visit(clause: Sequence[int]) -> None:
            forced, last = everyone, 0
            for literal in clause:
                if abs(literal) in settled:
                    forced &= holds[-literal]
                else:
                    last = literal
            if forced:
                holds[last] = forced = holds[last] | forced
                if forced | holds[-last] | refuted == everyone:
                    ready.append(abs(last))

        for clause in clauses:
            if len(clause) == 1:
                visit(clause)
        while ready:
            if (variable := ready.pop()) in settled:
                continue
            if unknown := (holds[variable] | holds[-variable] | refuted) ^ everyone:
                holds[variable if self._guesses[variable - 1] else -variable] |= unknown
                guessed |= unknown
            if clash := holds[variable] & holds[-variable]:
                clashed |= clash
                refuted |= clash & ~guessed
            settled.add(variable)
            for place in self._occurrences.get(variable, ()):
                unsettled[place] -= 1
                if unsettled[place] == 1:
                    visit(clauses[place])
        alive = np.flatnonzero(~_unpacked(refuted, count))
        rows = self.solver.blank_rows(len(alive))
        for variable in self.solver.free:
            rows[:, self.solver.formula.columns[variable]] = _unpacked(holds[variable], count)[alive]
        return Extended(alive, _unpacked(clashed, count)[alive], rows)

    def extends(self, row: Array, given: Array) -> bool:
        """Ask the solver about the `given` columns of one row, and fill in the rest."""
        if not self.solver.solve(self.solver.formula.signed(row)[given].tolist()):
            return False
        if len(given) < len(self.solver.free):
            row[:] = self.solver.solution()
        return True

    def first_failure(self, rows: Array) -> int | None:
        """The place of a row that is no solution, if there is one."""
        columns, everything = self.solver.formula.columns, np.arange(rows.shape[1])
        for start in range(0, len(rows), self.lanes_at_once):
            own = rows[start : start + self.lanes_at_once]
            given = {variable: packed(own[:, columns[variable]]) for variable in self.solver.free}
            extended, sure = self.propagate(given, len(own)), np.zeros(len(own), bool)
            sure[extended.lanes] = ~extended.unsure & (extended.rows == own[extended.lanes]).all(axis=1)
            for place in np.flatnonzero(~sure).tolist():
                if not self.extends(own[place], everything):
                    return start + int(place)
        return None


def packed(bits: Array) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def _unpacked(lanes: int, count: int) -> Array:
    data = np.frombuffer(lanes.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(data, count=count, bitorder="little").view(bool)
