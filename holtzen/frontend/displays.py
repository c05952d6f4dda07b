"""Compiling the expressions that build containers and strings."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from holtzen.frontend import mappings, sequences
from holtzen.frontend.comparing import truth
from holtzen.frontend.compiler import Code, Compiler, Store
from holtzen.frontend.iteration import Body, each, entries_of, stream, tuple_of
from holtzen.frontend.machine import Jump, Machine
from holtzen.frontend.native import natively
from holtzen.frontend.scalars import operate
from holtzen.frontend.scopes import Frame, Scope, bound_names
from holtzen.frontend.values import (
    UNBOUND,
    Dict,
    Entries,
    List,
    Value,
)

_CONVERSIONS: dict[int, Callable[[Any], Any]] = {-1: lambda value: value, 115: str, 114: repr, 97: ascii}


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
                    mappings.update(machine, result, value)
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
            return format(_CONVERSIONS[node.conversion](value), spec)

        parts = self.compile(node.value), self.compile(node.format_spec or ast.Constant(""))
        return self.located(node, lambda m, *values: natively(m, "an f-string", render, *values), *parts)

    def _generator(self, node: ast.expr, element: ast.expr, clauses: list[ast.comprehension]) -> Code:
        machine, graph, span = self.machine, self.machine.graph, self.span(node)
        outermost = self.compile(clauses[0].iter)
        scope = Scope(self.scope, bound_names(name for clause in clauses for name in ast.walk(clause.target)))
        produce = self.within(scope, lambda: self.compile(element))
        loops = self.within(
            scope, lambda: [self._clause(clause, place) for place, clause in enumerate(clauses)]
        )

        def loop(frame: Frame, body: Body, depth: int, items: Value) -> Jump | None:
            _, store, test = loops[depth]

            def inner() -> Jump | None:
                if depth + 1 == len(loops):
                    return body(produce(frame))
                return loop(frame, body, depth + 1, loops[depth + 1][0](frame))

            def visit(item: Value) -> Any:
                store(frame, item)
                return machine.when(truth(machine, test(frame)), inner) if test else inner()

            graph.span = span
            return each(machine, items, visit)

        def start(parent: Frame) -> Value:
            items = outermost(parent)
            return stream(
                machine,
                lambda body: loop(
                    Frame([machine.cell(UNBOUND) for _ in scope.slots], parent), body, 0, items
                ),
            )

        return start

    def _clause(self, clause: ast.comprehension, place: int) -> tuple[Code | None, Store, Code | None]:
        test = self.compile(ast.BoolOp(ast.And(), clause.ifs)) if clause.ifs else None
        return self.compile(clause.iter) if place else None, self.target(clause.target), test

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Code:
        return self._generator(node, node.elt, node.generators)

    def _ListComp(self, node: ast.ListComp) -> Code:
        items = self._generator(node, node.elt, node.generators)
        return self.located(node, lambda m, source: sequences.new_list(m, entries_of(m, source)), items)

    def _SetComp(self, node: ast.SetComp) -> Code:
        return self.located(node, mappings.new_set, self._generator(node, node.elt, node.generators))

    def _DictComp(self, node: ast.DictComp) -> Code:
        pair = ast.Tuple([node.key, node.value], ast.Load())
        return self.located(node, mappings.new_dict, self._generator(node, pair, node.generators))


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
