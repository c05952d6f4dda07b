"""The user's predicates, and a record of the statements that change them."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from holtzen.frontend.compiler import Code
from holtzen.frontend.expressions import Expressions
from holtzen.frontend.machine import Machine
from holtzen.frontend.plans import Unsummarised
from holtzen.frontend.scopes import PREDEFINED, Frame, Globals, Scope, bound_names
from holtzen.frontend.syntax import parse_expression, read_source
from holtzen.ir.errors import InputError, Source, Span, nearest
from holtzen.ir.node import FALSE, Node
from holtzen.ir.program import Update

MOST_UPDATES = 400
"""Past this many the record is dropped, and the abstraction takes the whole program as one step."""

_MOST_MILESTONES = 5000
_MISTAKES = ("TypeError", "AttributeError")


class Predicate(NamedTuple):
    name: str
    source: Source
    tree: ast.expr


def parse_predicate(source: Source) -> Predicate:
    tree = parse_expression(source)
    return Predicate((ast.get_source_segment(source.text, tree) or "").replace("\n", " "), source, tree)


def read_predicates(path: Path) -> list[Source]:
    """One source for each line that holds an expression, padded so that errors name that line."""
    whole = read_source(path)
    lines = whole.text.split("\n")
    # Python skips leading form feeds, so they keep the columns of an indented line.
    return [
        Source(whole.name, "\n" * place + line.lstrip().rjust(len(line), "\f"))
        for place, line in enumerate(lines)
        if line.strip()[:1] not in "#"
    ]


def free_names(tree: ast.expr) -> list[ast.Name]:
    inner = {*bound_names(ast.walk(tree)), *(arg.arg for arg in ast.walk(tree) if isinstance(arg, ast.arg))}
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id not in inner]


class Watcher:
    """A predicate over top-level variables follows top-level statements; one over locals, its function's."""

    def __init__(
        self, machine: Machine, variables: Globals, predicates: Sequence[Predicate], top_level: set[str]
    ):
        self.machine = machine
        self.globals = variables
        self.predicates = list({ast.dump(predicate.tree): predicate for predicate in predicates}.values())
        self.top_level = top_level | set(PREDEFINED)
        self._codes: dict[Scope, dict[str, Code]] = {}
        self._updates = 0
        self._is_reading = False
        """Whether it is evaluating a predicate, which may call the model's functions."""
        self._open: list[tuple[Scope, Frame]] = [(Scope(None), Frame([], None))]
        """The top level, and each call that is within a compound statement."""
        if machine.plans.followed is not None:
            machine.predicates = self._in_loop

    def _locals_of(self, predicate: Predicate) -> list[ast.Name]:
        return [name for name in free_names(predicate.tree) if name.id not in self.top_level]

    def _in_scope(self, scope: Scope) -> dict[str, Code]:
        if scope not in self._codes:
            self._codes[scope] = {
                predicate.name: Expressions(self.machine, predicate.source, self.globals, scope).test(
                    predicate.tree
                )
                for predicate in self.predicates
                if bool(names := self._locals_of(predicate)) == bool(scope.parent)
                and all(scope.locate(name.id) for name in names)
            }
        return self._codes[scope]

    def require_known_names(self) -> None:
        watched = {name for codes in self._codes.values() for name in codes}
        for predicate in self.predicates:
            if predicate.name not in watched and (names := self._locals_of(predicate)):
                span = Span(predicate.source, names[0].lineno, names[0].col_offset + 1)
                advice = nearest(names[0].id, self.top_level)
                raise InputError(
                    f"the predicate reads {names[0].id!r}, which the program never assigns", span, advice
                )

    def _values(self, codes: dict[str, Code], frame: Frame) -> dict[str, Node | None]:
        machine, values = self.machine, {}
        for predicate in self.predicates:
            if predicate.name in codes:
                effects = machine.effects
                values[predicate.name] = machine.attempt(partial(codes[predicate.name], frame))[0]
                if machine.effects != effects:
                    span = Span(predicate.source, predicate.tree.lineno, 1)
                    raise InputError("a predicate may not draw, observe or change a variable", span)
        return values

    def watch(self, scope: Scope, span: Span, code: Callable[..., Any]) -> Callable[..., Any]:
        machine, codes = self.machine, self._in_scope(scope)

        def note(frame: Frame, *args: Any) -> Any:
            if len(machine.milestones) < _MOST_MILESTONES and not machine.columns:
                machine.milestones += self._in_loop().items()
            return code(frame, *args)

        def run(frame: Frame, *args: Any) -> Any:
            if not machine.recording:
                return code(frame, *args)
            before = self._values(codes, frame)
            result = code(frame, *args)
            after = self._values(codes, frame)
            if changed := {name: node or FALSE for name, node in after.items() if node is not before[name]}:
                machine.statements.append(Update(machine.guards(), changed, span))
                self._updates += 1
                machine.recording = self._updates <= MOST_UPDATES
            return result

        return note if machine.plans.followed is not None else run if codes else code

    def around(self, scope: Scope, code: Code) -> Code:
        """A compound statement, during which loops can read the predicates over its function's locals."""

        def run(frame: Frame) -> Any:
            self._open.append((scope, frame))
            try:
                return code(frame)
            finally:
                self._open.pop()

        return run if self.machine.plans.followed is not None and scope.parent else code

    @cached_property
    def _further(self) -> dict[str, Code]:
        """The expressions that the plans add, where they are not predicates already."""
        codes, known = {}, {ast.dump(own.tree) for own in self.predicates}
        for text in self.machine.plans.followed or ():
            with suppress(InputError):
                own = parse_predicate(Source("<query>", f"({text})"))
                if ast.dump(own.tree) not in known and not self._locals_of(own):
                    codes[text] = Expressions(self.machine, own.source, self.globals, Scope(None)).test(
                        own.tree
                    )
        return codes

    def _in_loop(self) -> dict[str, Node]:
        """One that cannot be evaluated on a loop's variables is left out, so that it does not unroll the loop."""
        machine = self.machine
        values: dict[str, Node] = {}
        if self._is_reading:
            return {}
        effects, self._is_reading = machine.effects, True
        sets = [(self._in_scope(scope), frame) for scope, frame in self._open]
        for codes, frame in [*sets, (self._further, self._open[0][1])]:
            for name, code in codes.items():
                with suppress(InputError, Unsummarised):
                    node = machine.attempt(partial(code, frame))[0]
                    if machine.effects == effects:
                        values[name] = node or FALSE
                machine.effects = effects
        self._is_reading = False
        return values

    def final_values(self, scope: Scope, frame: Frame) -> dict[str, Node]:
        """The value of each top-level predicate. One that would crash is false, unless it is ill-typed."""
        codes, values = self._in_scope(scope), {}
        updated = {
            name for step in self.machine.statements if isinstance(step, Update) for name in step.values
        }
        for name, code in codes.items():
            node, checks = self.machine.attempt(partial(code, frame))
            if node is None and name not in updated and checks and checks[-1].cause.startswith(_MISTAKES):
                raise InputError(f"the predicate cannot be evaluated: {checks[-1].cause}", checks[-1].span)
            values[name] = node or FALSE
        return values
