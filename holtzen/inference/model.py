"""A model that has been read and checked once, and keeps what has been solved for it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from holtzen.abstraction.prover import Prover
from holtzen.frontend.evaluate import Evaluation
from holtzen.frontend.plans import Plans, ReadAgain
from holtzen.inference.many.keeping import KeepingPlanner, Recent
from holtzen.inference.pipeline import Pipeline
from holtzen.inference.possibility import Possibility
from holtzen.inference.workers import Workers
from holtzen.ir.errors import InputError, Source
from holtzen.ir.program import Program

if TYPE_CHECKING:
    from holtzen.inference.many.slots import Slotted


class Options(NamedTuple):
    engines: Collection[str]
    tolerance: float
    seed: int
    jobs: int = 1
    scheduler: str | None = None


class Model:
    def __init__(
        self, source: Source, predicates: Sequence[Source], data: Mapping[str, Any], options: Options
    ):
        self.options = options
        self.planner = KeepingPlanner(options.engines, options.seed, Workers(options.jobs, options.scheduler))
        self.possibility = Possibility(Prover())
        self.plans = Plans()
        self._evaluate = partial(Evaluation, source, predicates, data, self.possibility.can_hold, self.plans)
        self.read()

    def read(self) -> None:
        while True:
            with suppress(ReadAgain):
                self.evaluation = self._evaluate()
                break
        self.planner.fixed = {own.holds for own in self._checked(self.evaluation.program).observations}
        self.row_circuits: Recent[Slotted | None] = Recent()

    def program(self, queries: Sequence[Source] | None, given: Sequence[Source]) -> Program:
        while True:
            with suppress(ReadAgain):
                return self._checked(self.evaluation.asked(queries, given))
            self.read()

    def asked(self, queries: Sequence[Source] | None, given: Sequence[Source]) -> Pipeline:
        program = self.program(queries, given)
        return Pipeline(
            program, self.evaluation.start, self.planner, self.possibility, self.options.tolerance
        )

    def _checked(self, program: Program) -> Program:
        self.possibility.require_no_crash(program.checks, program.observations)
        if program.halted:
            error = self.possibility.impossible_evidence(program.observations)
            raise error or InputError("no run reaches the end of the program", self.evaluation.start)
        return program
