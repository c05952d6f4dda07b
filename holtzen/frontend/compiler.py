"""Syntax trees become closures over a frame. This is the base: places, dispatch, names and assignment."""

import ast
import builtins
from collections.abc import Callable
from typing import Any, NoReturn

from holtzen.frontend import operations
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import flattened
from holtzen.frontend.scopes import PREDEFINED, Frame, Globals, Scope
from holtzen.frontend.values import (
    UNBOUND,
    Cell,
    Choice,
    Value,
    plain,
)
from holtzen.ir.errors import InputError, Source, Span, nearest

Code = Callable[[Frame], Any]

Store = Callable[[Frame, Value], None]

_UNSUPPORTED = {
    "ClassDef": ("a class", "Use tuples, dicts and functions."),
    "Try": ("try", "Test for the case with `if`."),
    "TryStar": ("try", "Test for the case with `if`."),
    "AsyncFunctionDef": ("async def", "Use def."),
    "TypeAlias": ("a type statement", "Remove it. Annotations are not evaluated, so they can still name it."),
    "TemplateStr": ("a t-string", "Use an f-string."),
    "With": ("with", "A model cannot open files; give it input with data()."),
    "Yield": ("yield", "Return a list."),
    "YieldFrom": ("yield", "Return a list."),
}


class Compiler:
    """A node of type `ast.X` is compiled by the method `_X`. Any other is refused."""

    def __init__(self, machine: Machine, source: Source, variables: Globals, scope: Scope) -> None:
        self.machine = machine
        self.source = source
        self.globals = variables
        self.scope = scope
        self._lines = [] if source.text.isascii() else source.text.split("\n")

    def span(self, node: ast.AST) -> Span:
        line, offset = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        if line <= len(self._lines) and not self._lines[line - 1].isascii():
            offset = len(self._lines[line - 1].encode()[:offset].decode(errors="ignore"))
        return Span(self.source, line, offset + 1)

    def unsupported(self, node: ast.AST, what: str = "", advice: str = "") -> NoReturn:
        name = type(node).__name__
        what, advice = (what, advice) if what else _UNSUPPORTED.get(name, (f"this construct ({name})", ""))
        raise InputError(f"{what} is not supported in a model", self.span(node), advice)

    def compile(self, node: ast.AST) -> Code:
        code: Code = getattr(self, f"_{type(node).__name__}", self.unsupported)(node)
        return code

    def within(self, scope: Scope, build: Callable[[], Any]) -> Any:
        outer, self.scope = self.scope, scope
        result = build()
        self.scope = outer
        return result

    def located(self, node: ast.AST, operation: Callable[..., Any], *operands: Code) -> Code:
        """Code that evaluates the operands, then applies `operation` to the machine and them at `node`."""
        machine, graph, span = self.machine, self.machine.graph, self.span(node)

        def run(frame: Frame) -> Value:
            values = [operand(frame) for operand in operands]
            graph.span = span
            return operation(machine, *values)

        def run_two(frame: Frame) -> Value:
            a, b = operands[0](frame), operands[1](frame)
            graph.span = span
            return operation(machine, a, b)

        return run_two if len(operands) == 2 else run

    def cell(self, name: str) -> Callable[[Frame], Cell]:
        place = self.scope.locate(name)
        if place is None:
            cell = self.globals[name]
            return lambda _: cell
        depth, slot = place

        def outer_cell(frame: Any) -> Cell:
            for _ in range(depth):
                frame = frame.parent
            found: Cell = frame.cells[slot]
            return found

        return outer_cell if depth else lambda frame: frame.cells[slot]

    def _Name(self, node: ast.Name) -> Code:
        locate, scope = self.cell(node.id), self.scope

        def load(frame: Frame) -> Value:
            value = locate(frame).value
            return self._assigned(node, scope, value) if value is UNBOUND or type(value) is Choice else value

        return load

    def _assigned(self, node: ast.Name, scope: Scope, value: Value) -> Value:
        machine, name = self.machine, node.id
        machine.graph.span = self.span(node)
        if value is UNBOUND:
            if scope.locate(name):
                machine.fail(f"UnboundLocalError: {name!r} is read before it is assigned")
            if name in ("E", "Var", "MAP"):
                machine.fail(
                    f"NameError: name {name!r} is not defined", f"{name}[...] must be the whole query."
                )
            if hasattr(builtins, name):
                machine.fail(f"the built-in {name!r} is not supported in a model")
            known = [*scope.visible(), *self.globals.assigned(), *PREDEFINED]
            machine.fail(f"NameError: name {name!r} is not defined", nearest(name, known))
        options = flattened(machine.graph, value).options
        bound = [option for option in options if option is not UNBOUND]
        if len(bound) == len(options):
            return value if len(options) > 1 else options[0]
        missing = plain(machine.graph.pick(value.selector, [option is UNBOUND for option in options]))
        machine.crash_if(
            missing, f"NameError: {name!r} is unassigned on some runs", "Assign it before the branch."
        )
        filled = [bound[0] if option is UNBOUND else option for option in options]
        return Choice(value.selector, filled, True) if len(bound) > 1 else bound[0]

    def target(self, node: ast.expr) -> Store:
        machine, graph = self.machine, self.machine.graph
        if isinstance(node, ast.Name):
            locate = self.cell(node.id)
            return lambda frame, value: machine.write(locate(frame), value)
        span = self.span(node)
        if isinstance(node, ast.Subscript):
            container, index = self.compile(node.value), self.compile(node.slice)

            def store_item(frame: Frame, value: Value) -> None:
                place = container(frame), index(frame)
                graph.span = span
                operations.assign_item(machine, *place, value)

            return store_item
        if not isinstance(node, ast.Tuple | ast.List):
            self.unsupported(node, "assignment to an attribute", "Use a dict.")
        starred = next((place for place, part in enumerate(node.elts) if isinstance(part, ast.Starred)), None)
        stores = [self.target(part.value if isinstance(part, ast.Starred) else part) for part in node.elts]

        def store_parts(frame: Frame, value: Value) -> None:
            if type(value) is not tuple or len(value) != len(stores) or starred is not None:
                graph.span = span
                value = operations.unpack(machine, value, len(stores), starred)
            for store, part in zip(stores, value, strict=True):
                store(frame, part)

        return store_parts
