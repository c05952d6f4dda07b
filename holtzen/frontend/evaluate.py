"""From a model and the questions about it to a residual program."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from holtzen.frontend.machine import Halt, Machine, Oracle
from holtzen.frontend.predicates import Watcher, parse_predicate
from holtzen.frontend.queries import Asker
from holtzen.frontend.scopes import Frame, Globals, bound_names, own_nodes
from holtzen.frontend.statements import Statements
from holtzen.frontend.syntax import parse_python
from holtzen.frontend.values import plain
from holtzen.ir.errors import InputError, Source, Span
from holtzen.ir.program import Program, Update


class Evaluation:
    """A model that has run as far as it can without chance, and can now be asked any number of questions."""

    def __init__(
        self, model: Source, predicates: Sequence[Source], data: Mapping[str, Any], can_hold: Oracle
    ):
        self.start = Span(model, 1, 1)
        self._machine = machine = Machine(data, can_hold, recording=bool(predicates))
        machine.graph.span = self.start
        self.program = Program(machine.observations, machine.checks, [], {}, [], {}, False, halted=True)
        """With no queries. If no run reaches the end, its checks or observations say why."""
        with self._guarded():
            self._run(model, predicates)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with suppress(Halt):
                yield
        except RecursionError:
            advice = "Split the expression or the nested blocks into separate statements."
            cause = "the program, or a value in it, is nested too deeply"
            raise InputError(cause, self._machine.span, advice) from None

    def _run(self, model: Source, sources: Sequence[Source]) -> None:
        machine, variables, frame = self._machine, Globals(), Frame([], None)
        predicates = [parse_predicate(source) for source in sources]
        name = model.name.lower().removesuffix(".gz")
        body: list[ast.stmt] = []
        if name.endswith(".bif"):
            from holtzen.frontend.bif import read_network

            for variable, node in read_network(model, machine.graph).items():
                variables[variable].value = plain(node)
        elif name.endswith(".ppl"):
            from holtzen.frontend.brace import parse_program

            body = parse_program(model)
        else:
            body = parse_python(model).body

        watcher = Watcher(
            machine, variables, predicates, {*variables, *_top_level(body)} if predicates else set()
        )
        compiler = Statements(machine, model, variables, watcher)
        code = compiler.block(body)
        watcher.require_known_names()
        code(frame)

        self._asker = Asker(machine, variables, watcher.predicates, network=name.endswith(".bif"))
        final = watcher.final_values(compiler.scope, frame)
        if not (machine.recording and body):
            machine.statements = [Update((), final, self.start)] if final else []
        self.program = self.program._replace(
            statements=machine.statements, predicates=final, names=self._asker.names(), halted=False
        )

    def asked(self, queries: Sequence[Source] | None, given: Sequence[Source]) -> Program:
        """The program with more evidence and with queries, which by default are about every random variable.

        Its checks are only those that the questions add.
        """
        machine, asker, program = self._machine, self._asker, self.program._replace(halted=True)
        with self._guarded(), machine.trial() as trial:
            trial.observations.extend(program.observations)
            machine.recording, machine.statements, machine.steps = (
                bool(program.statements),
                list(program.statements),
                0,
            )
            for condition in given:
                asker.assume(condition)
            asked = asker.everything(self.start) if queries is None else list(map(asker.ask, queries))
            program = program._replace(queries=asked, statements=machine.statements, halted=False)
        return program._replace(
            observations=trial.observations,
            checks=trial.checks,
            soft=machine.graph.soft,
            adversarial=machine.adversarial,
        )


def _top_level(body: list[ast.stmt]) -> set[str]:
    nodes = [node for statement in body for node in ast.walk(statement)]
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    names = {*bound_names(own_nodes(body)), *declared}
    if any(isinstance(node, ast.ImportFrom) and node.module == "math" for node in nodes):
        import math

        names.update(dir(math))
    return names
