"""What logic alone settles, by Z3. "Impossible" is always a proof; "possible" is not."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from holtzen.abstraction.encoding import Encoding
from holtzen.ir.node import WEIGHT_OPS, Node

Cell = tuple[bool, ...]

_MOST_NODES = 400
"""Only this many nodes nearest to the question are defined."""
_FEWEST_NODES = 30
_WORK_AT_FULL_DEPTH = 1_000_000
"""Once Z3 has done this much in all, it looks only at the nearest nodes, which costs precision but not truth."""
_RESOURCE_LIMIT = 500_000
"""Z3's own count of work, which unlike a timeout gives the same result on every run."""


class Prover:
    def __init__(self) -> None:
        self._work = 0
        self._settled: dict[str, set[Cell] | None] = {}
        """By script. The rounds of an unrolled loop ask the same again and again."""

    @cached_property
    def _z3(self) -> Any:
        import z3

        return z3

    @cached_property
    def _solver(self) -> Any:
        # Threads that share a context abort the process.
        solver = self._z3.SimpleSolver(ctx=self._z3.Context())
        solver.set("rlimit", _RESOURCE_LIMIT)
        solver.set("ctrl_c", False)  # Otherwise Z3 takes Ctrl-C for itself, and answers `unknown`.
        return solver

    def possible_cells(
        self, conditions: Sequence[Node], assumptions: Sequence[Node] = ()
    ) -> set[Cell] | None:
        """The joint values that Boolean nodes may take where the assumptions hold. None if Z3 cannot tell."""
        facts = [node for node in assumptions if node.op not in WEIGHT_OPS]
        depth = _MOST_NODES if self._work < _WORK_AT_FULL_DEPTH else _FEWEST_NODES
        encoding = Encoding([*conditions, *facts], depth + len(conditions) + len(facts))
        declarations = [
            *encoding.declarations,
            *(f"(declare-const p{at} Bool)" for at in range(len(conditions))),
        ]
        formulas = [*encoding.facts, *map(encoding.term, facts)]
        formulas += [f"(= p{place} {encoding.term(node)})" for place, node in enumerate(conditions)]
        script = f"{''.join(declarations)}(assert (and true {' '.join(formulas)}))"
        if script not in self._settled:
            self._settled[script] = self._enumerate(script, len(conditions))
        return self._settled[script]

    def _enumerate(self, script: str, count: int) -> set[Cell] | None:
        z3, solver = self._z3, self._solver
        flags = [z3.Bool(f"p{place}", solver.ctx) for place in range(count)]
        cells: set[Cell] = set()
        solver.push()
        try:
            solver.add(z3.parse_smt2_string(script, ctx=solver.ctx))
            while (verdict := solver.check()) == z3.sat:
                model = solver.model()
                cell = tuple(z3.is_true(model.eval(flag, model_completion=True)) for flag in flags)
                cells.add(cell)
                if not flags:
                    return cells
                solver.add(
                    z3.Or([z3.Not(flag) if value else flag for flag, value in zip(flags, cell, strict=True)])
                )
            return cells if verdict == z3.unsat else None
        finally:
            solver.pop()
            self._work = solver.statistics().get_key_value("rlimit count")

    def refutes(self, conditions: Sequence[Node]) -> bool:
        """Whether the conditions are proved never to hold together."""
        return self.possible_cells((), conditions) == set()
