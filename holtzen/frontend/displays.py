"""Compiling the expressions that build containers and strings."""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

from holtzen.frontend import mappings, sequences
from holtzen.frontend.comparing import truth
from holtzen.frontend.compiler import Code, Compiler, Store
from holtzen.frontend.iteration import Body, each, entries_of, foresee, iterator, stream, tuple_of
from holtzen.frontend.machine import Jump, Machine
from holtzen.frontend.native import natively
from holtzen.frontend.scalars import operate
from holtzen.frontend.scopes import Frame, Scope, bound_names
from holtzen.frontend.sizes import formatted, writing
from holtzen.frontend.values import (
    UNBOUND,
    Cell,
    Dict,
    Entries,
    List,
    Value,
)

Comprehension = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp
Use = Literal["whole", "once", "kept"]
"""A generator is read to its end, or read once in part, or may be resumed, which costs a note of its place."""

_CONVERSIONS: dict[int, Callable[[Any], Any]] = {
    -1: lambda value: value,
    **{ord(one.__name__[0]): writing(one) for one in (str, repr, ascii)},
}


class Displays(Compiler):
    def _items(self, nodes: Sequence[ast.expr]) -> Callable[[Frame], Entries]:
        machine = self.machine
        starred = [isinstance(node, ast.Starred) for node in nodes]
        codes = [self.compile(node.value if isinstance(node, ast.Starred) else node) for node in nodes]
        if not any(starred):
            return lambda frame: Entries([code(frame) for code in codes])

        def run(frame: Frame) -> Entries:
            result = List(Entries(), machine.now)
            for code, star in zip(codes, starred, strict=True):
                sequences.extend(machine, result, code(frame) if star else (code(frame),))
            return result.value

        return run

    def _Tuple(self, node: ast.Tuple) -> Code:
        machine, items = self.machine, self._items(node.elts)
        return lambda frame: tuple_of(machine, items(frame))

    def _List(self, node: ast.List) -> Code:
        machine, items = self.machine, self._items(node.elts)
        return lambda frame: List(items(frame), machine.now)

    def _Set(self, node: ast.Set) -> Code:
        return self.located(
            node, lambda m, items: mappings.new_set(m, List(items, m.now)), self._items(node.elts)
        )

    def _Dict(self, node: ast.Dict) -> Code:
        def build(machine: Machine, *parts: Value) -> Dict:
            result = Dict(Entries(), machine.now)
            for key, value in zip(parts[::2], parts[1::2], strict=True):
                if key is UNBOUND:
                    mappings.spread(machine, result, value)
                else:
                    mappings.store(machine, result, key, value)
            return result

        pairs = zip(node.keys, node.values, strict=True)
        codes = [self.compile(part) if part else lambda _: UNBOUND for pair in pairs for part in pair]
        return self.located(node, build, *codes)

    def _JoinedStr(self, node: ast.JoinedStr) -> Code:
        def join(machine: Machine, *parts: Value) -> Value:
            text: Value = ""
            for part in parts:
                text = operate(machine, "add", text, part)
            return text

        return self.located(node, join, *map(self.compile, node.values))

    def _FormattedValue(self, node: ast.FormattedValue) -> Code:
        def render(value: Any, spec: str) -> str:
            return formatted(_CONVERSIONS[node.conversion](value), spec)

        parts = self.compile(node.value), self.compile(node.format_spec or ast.Constant(""))
        return self.located(node, lambda m, *values: natively(m, "an f-string", render, *values), *parts)

    def generator(self, node: Comprehension, use: Use) -> Code:
        machine, graph, span = self.machine, self.machine.graph, self.span(node)
        clauses = node.generators
        element = (
            ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt
        )
        outermost = self.compile(clauses[0].iter)
        scope = Scope(self.scope, bound_names(name for clause in clauses for name in ast.walk(clause.target)))
        produce = self.within(scope, lambda: self.compile(element))
        loops = self.within(
            scope, lambda: [self._clause(clause, place) for place, clause in enumerate(clauses)]
        )

        def loop(frame: Frame, body: Body, depth: int, items: Value, open_loops: list[Cell]) -> Jump | None:
            _, store, test = loops[depth]

            def inner() -> Jump | None:
                if depth + 1 == len(loops):
                    return body(produce(frame))
                nested = loops[depth + 1][0](frame)
                if open_loops:
                    machine.write(open_loops[depth + 1], nested := iterator(machine, nested))
                return loop(frame, body, depth + 1, nested, open_loops)

            def visit(item: Value) -> Any:
                store(frame, item)
                return machine.when(truth(machine, test(frame)), inner) if test else inner()

            graph.span = span
            if use == "whole":
                foresee(machine, items)
            return each(machine, items, visit)

        def resume(frame: Frame, open_loops: list[Cell], body: Body) -> Jump | None:
            def alone(item: Value) -> Jump | None:
                before = [cell.value for cell in open_loops]
                jump = body(item)
                if before != [cell.value for cell in open_loops]:
                    cause = "a generator with several `for` clauses cannot be advanced inside a loop over it"
                    machine.fail(cause, "Use iter([...]) in its place.")
                return jump

            for depth in reversed(range(len(loops))):
                if jump := loop(
                    frame, alone if loops[1:] else body, depth, open_loops[depth].value, open_loops
                ):
                    return jump
            return None

        def run_once(frame: Frame, unread: Cell, body: Body) -> Jump | None:
            items = unread.value
            machine.write(unread, UNBOUND)
            if items is UNBOUND:
                machine.fail("this generator cannot be resumed", "Assign it to a variable first.")
            return loop(frame, body, 0, items, [])

        def start(parent: Frame) -> Value:
            items = outermost(parent)
            frame = Frame([machine.cell(UNBOUND) for _ in scope.slots], parent)
            if use != "kept":
                return stream(machine, partial(run_once, frame, machine.cell(items)))
            graph.span = span
            open_loops = [
                machine.cell(iterator(machine, () if depth else items)) for depth in range(len(loops))
            ]
            return stream(machine, _not_reentrant(machine, partial(resume, frame, open_loops)))

        return start

    def _clause(self, clause: ast.comprehension, place: int) -> tuple[Code | None, Store, Code | None]:
        test = self.compile(ast.BoolOp(ast.And(), clause.ifs)) if clause.ifs else None
        return self.compile(clause.iter) if place else None, self.target(clause.target), test

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Code:
        return self.generator(node, "kept")

    def _ListComp(self, node: ast.ListComp) -> Code:
        items = self.generator(node, "whole")
        return self.located(node, lambda m, source: sequences.new_list(m, entries_of(m, source)), items)

    def _SetComp(self, node: ast.SetComp) -> Code:
        return self.located(node, mappings.new_set, self.generator(node, "whole"))

    def _DictComp(self, node: ast.DictComp) -> Code:
        return self.located(node, mappings.new_dict, self.generator(node, "whole"))


def printed(node: ast.expr) -> Iterator[ast.expr]:
    """The expressions inside an argument of `print`, less the formatting, whose result nothing reads."""
    parts: Sequence[ast.expr] = ()
    match node:
        case (
            ast.JoinedStr(values=parts)
            | ast.Tuple(elts=parts)
            | ast.Call(ast.Name("str" | "repr" | "round" | "format"), parts)
        ):
            pass
        case ast.FormattedValue(value=inner) | ast.Starred(value=inner):
            parts = [inner]
        case ast.Call(ast.Attribute(ast.Constant(str()), "format"), args, keywords):
            parts = [*args, *(word.value for word in keywords)]
        case ast.BinOp(left, ast.Add() | ast.Mod(), right) if any(map(_is_text, ast.walk(node))):
            parts = [left, right]
        case _:
            yield node
    for part in parts:
        yield from printed(part)


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _not_reentrant(machine: Machine, feed: Callable[[Body], Jump | None]) -> Callable[[Body], Jump | None]:
    """The body of a loop may advance the generator that it runs over. The generator's own code may not."""
    executing = [False]

    def within(is_executing: bool, run: Callable[[Any], Jump | None], argument: Any) -> Jump | None:
        if is_executing and executing[-1]:
            machine.fail("ValueError: generator already executing", "Give the new generator another name.")
        executing.append(is_executing)
        try:
            return run(argument)
        finally:
            executing.pop()

    return lambda body: within(True, feed, partial(within, False, body))
