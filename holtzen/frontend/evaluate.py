"""From a model and the questions about it to a residual program."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from holtzen.frontend.machine import Halt, Machine, Oracle
from holtzen.frontend.predicates import Watcher, parse_predicate
from holtzen.frontend.queries import Asker
from holtzen.frontend.scopes import Frame, Globals, bound_names, own_nodes
from holtzen.frontend.statements import Statements
from holtzen.frontend.syntax import parse_python
from holtzen.frontend.values import plain
from holtzen.ir.errors import InputError, Source, Span
from holtzen.ir.program import Program, Update


class Request(NamedTuple):
    model: Source
    queries: Sequence[Source] | None
    """None asks about every random top-level variable."""
    given: Sequence[Source]
    predicates: Sequence[Source]
    data: Mapping[str, Any]


def evaluate(request: Request, can_hold: Oracle) -> Program:
    """If no run reaches the end, the program has no queries, and its checks or observations say why."""
    machine = Machine(request.data, can_hold, recording=bool(request.predicates))
    machine.graph.span = Span(request.model, 1, 1)
    try:
        return _run(machine, request)
    except Halt:
        return Program(machine.observations, machine.checks, [], {}, [], {}, machine.graph.soft, halted=True)
    except RecursionError:
        advice = "Split the expression or the nested blocks into separate statements."
        raise InputError(
            "the program, or a value in it, is nested too deeply", machine.span, advice
        ) from None


def _run(machine: Machine, request: Request) -> Program:
    model, variables, frame = request.model, Globals(), Frame([], None)
    predicates = [parse_predicate(source) for source in request.predicates]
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

    asker = Asker(machine, variables, watcher.predicates, network=name.endswith(".bif"))
    final = watcher.final_values(compiler.scope, frame)
    start = Span(model, 1, 1)
    if not machine.recording or not body:
        machine.statements = [Update((), final, start)] if final else []
    for condition in request.given:
        asker.assume(condition)
    queries = asker.everything(start) if request.queries is None else list(map(asker.ask, request.queries))
    return Program(
        machine.observations,
        machine.checks,
        machine.statements,
        final,
        queries,
        asker.names(),
        machine.graph.soft,
        machine.adversarial,
    )


def _top_level(body: list[ast.stmt]) -> set[str]:
    nodes = [node for statement in body for node in ast.walk(statement)]
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    names = {*bound_names(own_nodes(body)), *declared}
    if any(isinstance(node, ast.ImportFrom) and node.module == "math" for node in nodes):
        import math

        names.update(dir(math))
    return names
