"""A model that has been read and checked once, and keeps what has been solved for it."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from holtzen.abstraction.prover import Prover
from holtzen.frontend.evaluate import Evaluation
from holtzen.frontend.plans import Plans, ReadAgain
from holtzen.frontend.unrolling import MOST_RANDOM_ITERATIONS
from holtzen.inference.many.keeping import KeepingPlanner, Recent
from holtzen.inference.pipeline import Pipeline
from holtzen.inference.possibility import Possibility
from holtzen.inference.workers import Workers
from holtzen.ir.errors import InputError, Source
from holtzen.ir.node import Node
from holtzen.ir.procedures import invocations
from holtzen.ir.program import Program, Query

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
        self._evaluate = partial(Evaluation, source, predicates, data, self.possibility.can_hold)
        self._safe: set[Node] = set()
        """The invocations within which no run crashes."""
        self.read()

    def read(self) -> None:
        self._read()
        self._own_plans = self.plans.changed(lambda _: None)
        """As the model needs them, whatever the questions."""

    def _read(self) -> None:
        while True:
            with suppress(ReadAgain):
                self.evaluation = self._evaluate(self.plans)
                program = self._checked(self.evaluation.program)
                break
        self.planner.fixed = {own.holds for own in program.observations}
        self.row_circuits: Recent[Slotted | None] = Recent()

    def under(self, change: Callable[[Plans], None]) -> Model:
        """The same model, read again under other plans for its loops."""
        twin = copy.copy(self)
        twin.plans = self.plans.changed(change)
        twin.read()
        return twin

    def program(
        self, queries: Sequence[Source] | None, given: Sequence[Source], tabulated: bool = True
    ) -> Program:
        # A loop that one question has had cut short is whole again for the next.
        if self.plans.failures != self._own_plans.failures:
            self.plans = self._own_plans
            self.read()
        while True:
            with suppress(ReadAgain):
                return self._checked(self.evaluation.asked(queries, given, tabulated))
            self._read()

    def asked(
        self, queries: Sequence[Source] | None, given: Sequence[Source], tabulated: bool = True
    ) -> Pipeline:
        program = self.program(queries, given, tabulated)
        arguments = program, self.evaluation.start, self.planner, self.possibility, self.options.tolerance
        if not (program.cuts or program.adversarial or invocations(program.observations)):
            return Pipeline(*arguments)
        from holtzen.inference.loops.pipeline import LoopPipeline

        def reread(change: Callable[[Plans], None], again: Sequence[Query]) -> Pipeline:
            return self.under(change).asked(
                [Source("<query>", query.text) for query in again], given, tabulated
            )

        if not program.cuts:
            return LoopPipeline(*arguments, reread)
        from holtzen.inference.loops.cutting import CutPipeline

        return CutPipeline(*arguments, reread)

    def _checked(self, program: Program) -> Program:
        if not self._safe.issuperset(calls := invocations(program.observations)):
            from holtzen.analysis.crashes import require_no_crash
            from holtzen.inference.loops.densities import without_densities

            require_no_crash(without_densities(program))
            self._safe.update(calls)
        self.possibility.require_no_crash(program.checks, program.observations)
        if program.halted and program.cuts and self.plans.depth < MOST_RANDOM_ITERATIONS:
            self.plans.depth *= 2
            raise ReadAgain
        if program.halted:
            error = self.possibility.impossible_evidence(program.observations)
            raise error or InputError("no run reaches the end of the program", self.evaluation.start)
        return program
