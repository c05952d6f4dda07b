"""Calls of the model's own functions, which are inlined."""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from holtzen.frontend.machine import Exit, Machine, Path
from holtzen.frontend.native import is_concrete
from holtzen.frontend.scopes import Frame
from holtzen.frontend.unrolling import note_random_recursion, summarising
from holtzen.frontend.values import UNBOUND, Cell, Dict, Entries, Function, List, Value
from holtzen.ir.errors import Span
from holtzen.ir.node import Node, next_serial
from holtzen.ir.program import Call

MOST_CALL_DEPTH = 1000
"""As in CPython by default."""

RETURN = "return"
_CALLS_PER_THREAD = 12
_STEPS_PER_CALL, _STEPS_PER_THREAD = 4, 100
_MOST_NOTED_CALLS = 10_000


def parameter_names(signature: ast.arguments) -> list[str]:
    extras = [extra for extra in (signature.vararg, signature.kwarg) if extra]
    return [arg.arg for arg in (*signature.posonlyargs, *signature.args, *signature.kwonlyargs, *extras)]


class Definition:
    """A `def` or `lambda`, compiled once. Each evaluation of it makes a closure."""

    def __init__(
        self, name: str, signature: ast.arguments, size: int, body: Callable[[Frame], Any], span: Span
    ) -> None:
        self.name = name
        self.span = span
        self.site = (span.source.name, span.line, span.column, name)
        self.signature = signature
        self.names = parameter_names(signature)
        self.positional = len(signature.posonlyargs) + len(signature.args)
        self.size = size
        self.body = body
        self.active: list[Path] = []
        """The path at each call of it that has not returned."""
        self.random_depth = 0
        self.random_calls = 0
        self.summaries = 0
        """How many were being made at its outermost call."""

    def close(self, parent: Frame, defaults: dict[str, Value]) -> Function:
        def invoke(machine: Machine, /, *args: Value, **named: Value) -> Value:
            if named or len(args) != len(self.names) or len(args) != self.positional:
                args = self._bind(machine, args, named, defaults)
            if machine.plans and machine.plans.wants_summary(self.site):
                from holtzen.frontend.summaries import recur

                body = partial(self._summarised_body, machine, parent)
                with summarising(self.site):
                    if returned := recur(
                        machine, self, parent, dict(zip(self.names, args, strict=True)), body
                    ):
                        return returned[0]
            start, observed, effects = next_serial(), len(machine.observations), machine.effects
            value = self._run(machine, self._frame(machine, parent, args))
            if type(value) is Node and machine.effects > effects and len(machine.calls) < _MOST_NOTED_CALLS:
                arguments = tuple([tuple(arg.value) if type(arg) is List else arg for arg in args])
                if is_concrete(arguments):
                    own = tuple([observation.holds for observation in machine.observations[observed:]])
                    machine.calls.append(Call(self.name, arguments, value, own, start))
            return value

        return Function(self.name, invoke)

    def _frame(self, machine: Machine, parent: Frame, args: Sequence[Value]) -> Frame:
        return Frame(
            [Cell(value, machine.now) for value in (*args, *[UNBOUND] * (self.size - len(args)))], parent
        )

    def _summarised_body(self, machine: Machine, parent: Frame, values: Mapping[Any, Value]) -> Value:
        return self._run(machine, self._frame(machine, parent, [values[name] for name in self.names]))

    def _run(self, machine: Machine, frame: Frame) -> Value:
        machine.spend(_STEPS_PER_CALL)
        if machine.depth >= MOST_CALL_DEPTH:
            machine.fail(f"RecursionError: calls are nested more than {MOST_CALL_DEPTH:,} deep")
        if self.active and len(machine.summaries) > self.summaries:
            machine.plans.revise(self.site, "summarise")  # It calls itself from a loop that does not unroll.
        self.summaries = self.summaries if self.active else len(machine.summaries)
        random = bool(self.active) and self.active[-1] is not machine.path
        self.random_calls = self.random_calls + random if self.active else 0
        if random:
            note_random_recursion(machine, self.site, self.random_depth + 1, self.random_calls)
        exit = frame.exits[RETURN] = Exit(machine)
        span = machine.graph.span
        self.active.append(machine.path)
        self.random_depth += random
        machine.depth += 1
        try:
            if machine.depth % _CALLS_PER_THREAD:
                return machine.gather(exit, lambda: self.body(frame))
            machine.spend(_STEPS_PER_THREAD)
            return _on_a_fresh_stack(lambda: machine.gather(exit, lambda: self.body(frame)))
        finally:
            machine.depth -= 1
            self.random_depth -= random
            self.active.pop()
            machine.graph.span = span

    def _bind(
        self, machine: Machine, args: Sequence[Value], named: dict[str, Value], defaults: dict[str, Value]
    ) -> tuple[Value, ...]:
        signature = self.signature
        ordinary = self.names[: self.positional + len(signature.kwonlyargs)]
        values = dict(zip(self.names[: self.positional], args, strict=False))
        if signature.vararg:
            values[signature.vararg.arg] = tuple(args[self.positional :])
        elif len(args) > self.positional:
            machine.fail(f"TypeError: {self.name}() takes {self.positional} arguments, but got {len(args)}")
        extra = Entries()
        for name, value in named.items():
            if name in ordinary[len(signature.posonlyargs) :] and name not in values:
                values[name] = value
            elif signature.kwarg and name not in values:
                extra.append((name, value))
            else:
                machine.fail(f"TypeError: {self.name}() got an unexpected or repeated argument {name!r}")
        if signature.kwarg:
            values[signature.kwarg.arg] = Dict(extra, machine.now)
        for name in ordinary:
            if name not in values and name not in defaults:
                machine.fail(f"TypeError: {self.name}() is missing the argument {name!r}")
        return tuple(values[name] if name in values else defaults[name] for name in self.names)


def _on_a_fresh_stack(run: Callable[[], Value]) -> Value:
    """Each call of the model takes many frames of ours, and the recursion limit is the host's to set."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run).result()
