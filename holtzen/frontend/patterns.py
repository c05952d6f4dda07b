"""Compiling `match`. As in CPython, a pattern binds its names only once all of it fits."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from holtzen.frontend import mappings, operations
from holtzen.frontend.builtins import BUILTINS
from holtzen.frontend.calls import call
from holtzen.frontend.comparing import equal, has_type, identical, precedes
from holtzen.frontend.compiler import Code, Store
from holtzen.frontend.machine import Exit, Jump
from holtzen.frontend.scopes import Frame
from holtzen.frontend.statements import Statements
from holtzen.frontend.values import Condition, Value

Test = Callable[[Frame, Value], Condition]


class Pattern(NamedTuple):
    fits: Test
    bind: Store = lambda *_: None


_ANYTHING = Pattern(lambda *_: True)


class Patterns(Statements):
    """A pattern of type `ast.X` is compiled by the method `_X`."""

    def _Match(self, node: ast.Match) -> Code:
        machine, subject = self.machine, self._watched(node, self.compile(node.subject))
        cases = list(map(self._case, node.cases))

        def run(frame: Frame) -> Any:
            value, exit = subject(frame), Exit(machine)
            jumps = (case(frame, value, exit) for case in cases)
            return machine.gather(exit, partial(next, filter(None, jumps), None))

        return run

    def _case(self, case: ast.match_case) -> Callable[[Frame, Value, Exit], Any]:
        machine, span, pattern = self.machine, self.span(case.pattern), self._pattern(case.pattern)
        bind = self._watched(case.pattern, pattern.bind)
        guard = self._watched(case.pattern, self.test(case.guard or ast.Constant(True)))
        body = self.block(case.body)

        def run(frame: Frame, value: Value, exit: Exit) -> Any:
            def enter() -> Any:
                bind(frame, value)
                return machine.when(guard(frame), lambda: body(frame) or Jump(exit))

            machine.graph.span = span
            return machine.when(pattern.fits(frame, value), enter)

        return run

    def _pattern(self, node: ast.pattern) -> Pattern:
        pattern: Pattern = getattr(self, f"_{type(node).__name__}")(node)
        return pattern

    def _capture(self, name: str | None) -> Pattern:
        return Pattern(_ANYTHING.fits, self.target(ast.Name(name, ast.Store()))) if name else _ANYTHING

    def _made_of(
        self, tests: Sequence[Test], split: Callable[[Frame, Value], Sequence[Value]], parts: list[Pattern]
    ) -> Pattern:
        """A value that passes the tests is split, and each piece must fit its part."""

        def all_fit(checks: Sequence[Test], frame: Frame, values: Sequence[Value]) -> Condition:
            holds: Condition = True
            for check, value in zip(checks, values, strict=True):
                holds = self.machine.branch(holds, partial(check, frame, value), bool)
            return holds

        def pieces_fit(frame: Frame, value: Value) -> Condition:
            return all_fit([part.fits for part in parts], frame, split(frame, value))

        def bind(frame: Frame, value: Value) -> None:
            for part, piece in zip(parts, split(frame, value), strict=True):
                part.bind(frame, piece)

        checks = [*tests, pieces_fit]
        return Pattern(lambda frame, value: all_fit(checks, frame, [value] * len(checks)), bind)

    def _MatchValue(self, node: ast.MatchValue) -> Pattern:
        wanted = self.compile(node.value)
        return Pattern(lambda frame, value: equal(self.machine, value, wanted(frame)))

    def _MatchSingleton(self, node: ast.MatchSingleton) -> Pattern:
        return Pattern(lambda _, value: identical(self.machine, value, node.value))

    def _MatchStar(self, node: ast.MatchStar) -> Pattern:
        return self._capture(node.name)

    def _MatchAs(self, node: ast.MatchAs) -> Pattern:
        if not node.pattern:
            return self._capture(node.name)
        return self._made_of(
            [], lambda _, value: (value, value), [self._pattern(node.pattern), self._capture(node.name)]
        )

    def _MatchOr(self, node: ast.MatchOr) -> Pattern:
        machine, options = self.machine, list(map(self._pattern, node.patterns))

        def fits(frame: Frame, value: Value) -> Condition:
            holds: Condition = False
            for option in options:
                holds = machine.either(holds, option.fits(frame, value))
            return holds

        def bind(frame: Frame, value: Value, place: int = 0) -> None:
            option = options[place]
            chosen = option is options[-1] or option.fits(frame, value)
            machine.branch(chosen, partial(option.bind, frame, value), partial(bind, frame, value, place + 1))

        binds = any(option.bind is not _ANYTHING.bind for option in options)
        return Pattern(fits, bind) if binds else Pattern(fits)

    def _MatchSequence(self, node: ast.MatchSequence) -> Pattern:
        machine, count = self.machine, len(node.patterns)
        starred = next((at for at, part in enumerate(node.patterns) if isinstance(part, ast.MatchStar)), None)

        def has_room(_: Frame, value: Value) -> Condition:
            length = call(machine, BUILTINS["len"], value)
            return (
                equal(machine, length, count)
                if starred is None
                else precedes(machine, "le", count - 1, length)
            )

        return self._made_of(
            [lambda _, value: has_type(machine, value, {"list", "tuple", "range"}), has_room],
            lambda _, value: operations.unpack(machine, value, count, starred),
            list(map(self._pattern, node.patterns)),
        )

    def _MatchMapping(self, node: ast.MatchMapping) -> Pattern:
        machine, keys = self.machine, list(map(self.compile, node.keys))

        def has(key: Code, frame: Frame, value: Value) -> Condition:
            return operations.contains(machine, key(frame), value)

        def split(frame: Frame, value: Value) -> list[Value]:
            rest = mappings.new_dict(machine, value)
            return [*(mappings.pop(machine, rest, key(frame)) for key in keys), rest]

        return self._made_of(
            [lambda _, value: has_type(machine, value, {"dict"}), *(partial(has, key) for key in keys)],
            split,
            [*map(self._pattern, node.patterns), self._capture(node.rest)],
        )

    def _MatchClass(self, node: ast.MatchClass) -> Pattern:
        if node.patterns[1:] or node.kwd_patterns:
            self.unsupported(node, "a pattern over attributes", "Match a tuple or a dict.")
        kind = self.compile(node.cls)
        return self._made_of(
            [lambda frame, value: call(self.machine, BUILTINS["isinstance"], value, kind(frame))],
            lambda _, value: [value] * len(node.patterns),
            list(map(self._pattern, node.patterns)),
        )
