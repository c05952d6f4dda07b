"""From a model and the questions about it to a residual program."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from holtzen.frontend.compiler import Code
from holtzen.frontend.host_data import Inputs
from holtzen.frontend.machine import Halt, Machine, Oracle
from holtzen.frontend.native import EndlessCases
from holtzen.frontend.patterns import Patterns
from holtzen.frontend.plans import Plans, ReadAgain, Unsummarised
from holtzen.frontend.predicates import Watcher, parse_predicate
from holtzen.frontend.queries import Asker
from holtzen.frontend.scopes import Frame, Globals, Scope, bound_names, own_nodes
from holtzen.frontend.syntax import parse_python
from holtzen.frontend.values import plain
from holtzen.ir.errors import InputError, Source, Span
from holtzen.ir.procedures import invocations
from holtzen.ir.program import Program, Query, Update
from holtzen.system.progress import Activity

if TYPE_CHECKING:
    from holtzen.frontend.host_model import FunctionModel


class Evaluation:
    """A model that has run as far as it can without chance, and can now be asked any number of questions."""

    def __init__(
        self,
        model: Source | Callable[..., Any],
        predicates: Sequence[Source],
        data: Mapping[str, Any],
        can_hold: Oracle,
        plans: Plans,
    ):
        """Raises `ReadAgain` if it has changed the plans, as does a question."""
        self._machine = machine = Machine(Inputs(data), can_hold, bool(predicates), plans)
        reading = _read(model, data)
        self.start = reading.start
        machine.graph.span = self.start
        self.program = Program(
            machine.observations, machine.checks, [], {}, [], {}, False, halted=True, cuts=machine.cuts
        )
        """With no queries. If no run reaches the end, its checks or observations say why."""
        with self._guarded():
            self._run(reading, predicates)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with suppress(Halt), Activity("reading", place=lambda: self._machine.span):
                yield
        except Unsummarised as failure:
            self._machine.plans.failures[failure.site] = failure.reason
            raise ReadAgain from None
        except EndlessCases:
            # What a loop leaves may have too many values for the code after it, where unrolling gives few.
            if not invocations(self._machine.observations):
                raise
            self._machine.plans.cut_all()
            raise ReadAgain from None
        except RecursionError:
            advice = "Split the expression or the nested blocks into separate statements."
            cause = "the program, or a value in it, is nested too deeply"
            raise InputError(cause, self._machine.span, advice) from None

    def _run(self, model: _Text | FunctionModel, sources: Sequence[Source]) -> None:
        machine, variables, frame = self._machine, Globals(), Frame([], None)
        predicates = [parse_predicate(source) for source in sources]
        machine.names = lambda: {cell: name for name, cell in variables.items()}
        model.declare(machine, variables)
        watching = predicates or machine.plans.followed
        watcher = Watcher(machine, variables, predicates, {*variables, *model.names()} if watching else set())
        code, scope = model.compile(machine, variables, watcher)
        watcher.require_known_names()
        code(frame)

        self._asker = Asker(machine, variables, watcher.predicates, model.network)
        final = watcher.final_values(scope, frame)
        if not (machine.recording and model.body):
            machine.statements = [Update((), final, self.start)] if final else []
        self.program = self.program._replace(
            statements=machine.statements, predicates=final, names=self._asker.names(), halted=False
        )

    def asked(
        self, queries: Sequence[Source] | None, given: Sequence[Source], tabulated: bool = True
    ) -> Program:
        """The program with more evidence and with queries, which by default are about every random variable.

        Its checks are only those that the questions add.
        """
        machine, asker, program = self._machine, self._asker, self.program._replace(halted=True)
        asker.tabulates = tabulated
        with self._guarded(), machine.trial() as trial:
            trial.observations.extend(program.observations)
            machine.cuts = list(program.cuts)
            machine.recording, machine.statements, machine.steps = (
                bool(program.statements),
                list(program.statements),
                0,
            )
            for condition in given:
                asker.assume(condition)
            asked = asker.everything(self.start) if queries is None else list(map(self._ask, queries))
            program = program._replace(queries=asked, statements=machine.statements, halted=False)
        return program._replace(
            observations=trial.observations,
            checks=trial.checks,
            soft=machine.graph.soft,
            adversarial=machine.adversarial,
            calls=machine.calls,
            rounds=machine.rounds,
            milestones=machine.milestones,
            cuts=machine.cuts,
        )

    def _ask(self, source: Source) -> Query:
        machine, earned = self._machine, self._machine.reward.value
        machine.plans.reads_a_query = True
        try:
            query = self._asker.ask(source)
        finally:
            machine.plans.reads_a_query = False
        machine.write(machine.reward, earned)
        return query


def _read(model: Source | Callable[..., Any], data: Mapping[str, Any]) -> _Text | FunctionModel:
    if isinstance(model, Source):
        return _Text(model)
    from holtzen.frontend.host_model import FunctionModel

    return FunctionModel(model, data)


class _Text:
    """A model in a file or a string. The suffix of its name gives its notation."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.start = Span(source, 1, 1)
        self._name = source.name.lower().removesuffix(".gz")
        self.network = self._name.endswith(".bif")
        self.body: list[ast.stmt] = []

    def declare(self, machine: Machine, variables: Globals) -> None:
        if self.network:
            from holtzen.frontend.bif import read_network

            for variable, node in read_network(self.source, machine.graph).items():
                variables[variable].value = plain(node)
        elif self._name.endswith(".ppl"):
            from holtzen.frontend.brace import parse_program

            self.body = parse_program(self.source)
        else:
            self.body = parse_python(self.source).body

    def names(self) -> set[str]:
        """The top-level variables."""
        nodes = [node for statement in self.body for node in ast.walk(statement)]
        declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        names = {*bound_names(own_nodes(self.body)), *declared}
        if any(isinstance(node, ast.ImportFrom) and node.module == "math" for node in nodes):
            import math

            names.update(dir(math))
        return names

    def compile(self, machine: Machine, variables: Globals, watcher: Watcher) -> tuple[Code, Scope]:
        compiler = Patterns(machine, self.source, variables, watcher)
        return compiler.block(self.body), compiler.scope
