"""Compiling statements to closures. Each gives None, or a jump if every run that is left jumps."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from holtzen.frontend import operations
from holtzen.frontend.calls import call
from holtzen.frontend.compiler import Code
from holtzen.frontend.counting import counted
from holtzen.frontend.expressions import Expressions
from holtzen.frontend.functions import RETURN
from holtzen.frontend.iteration import each, known_length
from holtzen.frontend.language import HOLTZEN
from holtzen.frontend.machine import Exit, Jump, Machine
from holtzen.frontend.mathematics import math_module
from holtzen.frontend.predicates import Watcher
from holtzen.frontend.scopes import Frame, Globals, Scope
from holtzen.frontend.unrolling import Loop, run_loop
from holtzen.frontend.values import UNBOUND, Module, Stream, Value
from holtzen.ir.errors import InputError, Source, nearest
from holtzen.ir.node import Node

FEWEST_PLATE_ROWS = 2000
_FEW_ROUNDS = 5

_COMPOUND = (ast.If, ast.For, ast.While)


def _leaves(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Break | ast.Return) for node in ast.walk(statement))


def _names(tree: ast.AST, context: type[ast.expr_context] = ast.expr_context) -> set[str]:
    return {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }


def _deciding_names(loop: ast.While) -> set[str]:
    """The variables in the tests that can end the loop."""
    tests = [loop.test, *(node.test for node in ast.walk(loop) if isinstance(node, ast.If) and _leaves(node))]
    return {name for test in tests for name in _names(test)}


class Statements(Expressions):
    def __init__(self, machine: Machine, source: Source, variables: Globals, watcher: Watcher) -> None:
        super().__init__(machine, source, variables, Scope(None))
        self.watcher = watcher
        self._loops: list[ast.stmt] = []
        self._continued: set[ast.stmt] = set()

    def block(self, body: Sequence[ast.stmt]) -> Code:
        codes = [
            self.watcher.around(self.scope, self.compile(node))
            if isinstance(node, _COMPOUND)
            else self._watched(node, self.compile(node))
            for node in body
        ]
        if len(codes) == 1:
            return codes[0]

        def run(frame: Frame) -> Any:
            for code in codes:
                if jump := code(frame):
                    return jump
            return None

        return run

    def _watched(self, node: ast.AST, code: Callable[..., Any]) -> Any:
        watching = self.watcher.predicates or self.machine.plans.followed
        return self.watcher.watch(self.scope, self.span(node), code) if watching else code

    def _Expr(self, node: ast.Expr) -> Code:
        code = self.compile(node.value)

        def run(frame: Frame) -> None:
            code(frame)

        return run

    def _Pass(self, _: ast.stmt) -> Code:
        return lambda _: None

    _Global = _Nonlocal = _Pass

    def _Assign(self, node: ast.Assign) -> Code:
        code, stores = self.compile(node.value), [self.target(target) for target in node.targets]

        def run(frame: Frame) -> None:
            value = code(frame)
            for store in stores:
                store(frame, value)

        return run

    def _AnnAssign(self, node: ast.AnnAssign) -> Code:
        return self._Assign(ast.Assign([node.target], node.value)) if node.value else self._Pass(node)

    def _AugAssign(self, node: ast.AugAssign) -> Code:
        machine, target, apply, operand = (
            self.machine,
            node.target,
            self.arithmetic(node),
            self.compile(node.value),
        )
        if not isinstance(target, ast.Subscript):
            store, load = self.target(target), self.compile(target)
            return lambda frame: store(frame, apply(load(frame), operand(frame)))
        source, index, read = self.compile(target.value), self.compile(target.slice), self.read_item(target)

        def run(frame: Frame) -> None:
            place = source(frame), index(frame)
            operations.assign_item(machine, *place, apply(read(*place), operand(frame)))

        return run

    def _Delete(self, node: ast.Delete) -> Code:
        def delete(target: ast.expr) -> Code:
            if isinstance(target, ast.Subscript):
                return self.located(
                    target, operations.delete_item, self.compile(target.value), self.compile(target.slice)
                )
            if not isinstance(target, ast.Name):
                self.unsupported(target, "this form of del")
            return self.located(
                target, lambda m, _, cell: m.write(cell, UNBOUND), self.compile(target), self.cell(target.id)
            )

        return self.located(node, lambda *_: None, *map(delete, node.targets))

    def _Assert(self, node: ast.Assert) -> Code:
        message = f": {node.msg.value!s}" if isinstance(node.msg, ast.Constant) else ""
        cause = f"AssertionError: this assertion can fail{message}"
        advice = "To keep only the runs where it holds, use observe()."
        return self.located(
            node, lambda m, holds: m.crash_if(m.negate(holds), cause, advice), self.test(node.test)
        )

    def _Raise(self, node: ast.Raise) -> Code:
        cause = f"some runs raise {ast.unparse(node.exc) if node.exc else 'an exception'}"
        return self.located(node, lambda m: m.fail(cause))

    def _If(self, node: ast.If) -> Code:
        branch, arms = self.machine.branch, []
        rest: Sequence[ast.stmt] = [node]
        while len(rest) == 1 and isinstance(rest[0], ast.If):
            arms.append((self._watched(rest[0], self.test(rest[0].test)), self.block(rest[0].body)))
            rest = rest[0].orelse
        otherwise = self.block(rest)
        machine = self.machine

        def run(frame: Frame, start: int = 0) -> Any:
            for place in range(start, len(arms)):
                test, body = arms[place]
                holds = test(frame)
                if holds is True:
                    return body(frame)
                if holds is not False:
                    return branch(holds, partial(body, frame), partial(run, frame, place + 1))
            return otherwise(frame)

        def run_long_chain(frame: Frame) -> Any:
            """Each arm leaves for a common exit, so that a long `elif` chain needs no deep recursion."""
            exit = Exit(machine)

            def try_arms() -> Any:
                for test, body in arms:
                    if jump := machine.when(test(frame), lambda: body(frame) or Jump(exit)):  # noqa: B023
                        return jump
                return otherwise(frame)

            return machine.gather(exit, try_arms)

        return self._narrowing(node, run if len(arms) < 8 else run_long_chain)

    def _narrowing(self, node: ast.If, code: Code) -> Code:
        """After `if x == 0: break`, the loop goes on without that value of `x`, which would otherwise spread."""
        machine = self.machine
        if not self._loops or not _leaves(node) or self.watcher.predicates:
            return code
        tested = {
            name for inner in ast.walk(node) if isinstance(inner, ast.If) for name in _names(inner.test)
        }
        cells = [self.cell(name) for name in sorted(tested & _names(self._loops[-1], ast.Store))]

        def run(frame: Frame) -> Any:
            entry, jump = machine.path, code(frame)
            if not jump and machine.path is not entry and not machine.summaries:
                for locate in cells:
                    machine.narrow(locate(frame))
            return jump

        return run if cells else code

    def _loop_body(self, node: ast.For | ast.While) -> Code:
        machine = self.machine
        self._loops.append(node)
        body = self.block(node.body)
        self._loops.pop()
        if node not in self._continued:
            return body

        def run(frame: Frame) -> Any:
            exit = frame.exits[node, "continue"] = Exit(machine)
            return machine.gather(exit, partial(body, frame))

        return run

    def _For(self, node: ast.For) -> Code:
        machine, graph, span = self.machine, self.machine.graph, self.span(node.iter)
        items, store = (
            self._watched(node, self.compile(node.iter)),
            self._watched(node, self.target(node.target)),
        )
        body, otherwise, leaves = self._loop_body(node), self.block(node.orelse), _leaves(node)

        def iterate(frame: Frame, source: Value) -> Any:
            def visit(item: Value) -> Any:
                store(frame, item)
                return body(frame)

            exit = frame.exits[node, "break"] = Exit(machine)
            graph.span = span
            # Unrolled, each way out would keep its own values alive, and so multiply the outer loop's states.
            if machine.summaries and leaves and type(source) is range and known_length(source) > _FEW_ROUNDS:
                source = counted(machine, source)
            if known_length(source) >= FEWEST_PLATE_ROWS and not machine.columns and not leaves:
                from holtzen.frontend.plates import observe_rows

                if observe_rows(machine, source, visit):
                    return otherwise(frame)
            return machine.gather(exit, lambda: each(machine, source, visit) or otherwise(frame))

        # An iterator runs the model's code between the statements that are watched.
        iterate_lazily = self._watched(node, iterate)

        def run(frame: Frame) -> Any:
            machine.iterated = span if isinstance(node.iter, ast.Call) else None
            source = items(frame)
            return (iterate_lazily if type(source) is Stream and source.runs_model else iterate)(
                frame, source
            )

        return run

    def _While(self, node: ast.While) -> Code:
        machine, graph, span = self.machine, self.machine.graph, self.span(node)
        test, body, otherwise = (
            self._watched(node, self.test(node.test)),
            self._loop_body(node),
            self.block(node.orelse),
        )

        site, scope = (span.source.name, span.line, span.column), self.scope
        deciding = [self.cell(name) for name in _deciding_names(node)]

        def run(frame: Frame) -> Any:
            exit = frame.exits[node, "break"] = Exit(machine)
            loop = Loop(
                site,
                partial(test, frame),
                partial(body, frame),
                Exit(machine) if node.orelse else exit,
                lambda: any(type(locate(frame).value) is Node for locate in deciding),
                partial(scope.names_of_cells, frame),
            )
            graph.span = span
            rounds = partial(machine.gather, loop.done, partial(run_loop, machine, loop))
            return machine.gather(exit, lambda: rounds() or otherwise(frame)) if node.orelse else rounds()

        return run

    def _jump(self, word: str) -> Code:
        key = (self._loops[-1], word)
        return lambda frame: Jump(frame.exits[key])

    def _Break(self, _: ast.Break) -> Code:
        return self._jump("break")

    def _Continue(self, _: ast.Continue) -> Code:
        self._continued.add(self._loops[-1])
        return self._jump("continue")

    def _Return(self, node: ast.Return) -> Code:
        code = self.compile(node.value or ast.Constant(None))
        return lambda frame: Jump(frame.exits[RETURN], code(frame))

    def _FunctionDef(self, node: ast.FunctionDef) -> Code:
        loops, self._loops = self._loops, []
        inside = [*node.body, *node.type_params]
        make = self.function(node.name, node.args, inside, lambda: self.block(node.body))
        self._loops = loops
        for decorator in reversed(node.decorator_list):
            make = self.located(decorator, call, self.compile(decorator), make)
        machine, locate = self.machine, self.cell(node.name)
        return lambda frame: machine.write(locate(frame), make(frame))

    def _module(self, node: ast.stmt, name: str | None) -> Module:
        if name not in ("holtzen", "math"):
            advice = "A model is read, never run, so it can import only holtzen and math."
            raise InputError(f"a model cannot import {name!r}", self.span(node), advice)
        return HOLTZEN if name == "holtzen" else math_module()

    def _binding(self, values: dict[str, Value]) -> Code:
        machine, cells = self.machine, [(self.cell(name), value) for name, value in values.items()]

        def run(frame: Frame) -> None:
            for locate, value in cells:
                machine.write(locate(frame), value)

        return run

    def _Import(self, node: ast.Import) -> Code:
        return self._binding(
            {alias.asname or alias.name: self._module(node, alias.name) for alias in node.names}
        )

    def _ImportFrom(self, node: ast.ImportFrom) -> Code:
        if node.module == "__future__":
            return self._Pass(node)
        members = self._module(node, node.module).members
        if node.names[0].name == "*":
            return self._binding(members)
        for alias in node.names:
            if alias.name not in members:
                cause = f"{node.module} has no {alias.name!r} for models"
                raise InputError(cause, self.span(alias), nearest(alias.name, members))
        return self._binding({alias.asname or alias.name: members[alias.name] for alias in node.names})
