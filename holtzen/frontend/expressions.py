"""Compiling operators, subscripts and calls."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from holtzen.frontend import operations
from holtzen.frontend.calls import call
from holtzen.frontend.comparing import equal, identical, precedes, truth
from holtzen.frontend.compiler import Code
from holtzen.frontend.displays import Displays, Use, printed
from holtzen.frontend.functions import Definition, parameter_names
from holtzen.frontend.iteration import entries_of, tuple_of
from holtzen.frontend.machine import Machine
from holtzen.frontend.methods import attribute
from holtzen.frontend.native import CRASHES, for_each_option
from holtzen.frontend.scopes import PREDEFINED, Frame, function_scope
from holtzen.frontend.values import (
    NUMBERS,
    SCALARS,
    Choice,
    Condition,
    Dict,
    List,
    Value,
)
from holtzen.ir.operators import OPERATORS

BINARY = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.BitAnd: "bitand",
    ast.BitOr: "bitor",
    ast.BitXor: "bitxor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
}

_COMPARISONS: dict[type[ast.cmpop], Callable[[Machine, Value, Value], Condition]] = {
    ast.Eq: equal,
    ast.NotEq: lambda m, a, b: m.negate(equal(m, a, b)),
    ast.Lt: lambda m, a, b: precedes(m, "lt", a, b),
    ast.LtE: lambda m, a, b: precedes(m, "le", a, b),
    ast.Gt: lambda m, a, b: precedes(m, "lt", b, a),
    ast.GtE: lambda m, a, b: precedes(m, "le", b, a),
    ast.Is: identical,
    ast.IsNot: lambda m, a, b: m.negate(identical(m, a, b)),
    ast.In: operations.contains,
    ast.NotIn: lambda m, a, b: m.negate(operations.contains(m, a, b)),
}

_READERS: dict[str, Use] = {
    "all": "once",
    "any": "once",
    "next": "once",
    **dict.fromkeys(("dict", "list", "max", "min", "set", "sorted", "sum", "tuple"), "whole"),
}


class Expressions(Displays):
    def test(self, node: ast.expr) -> Code:
        """Code for the truth of an expression, which spares merging the values of `and` and `or`."""
        machine = self.machine
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node, [self.test(value) for value in node.values])
        code = self.compile(node)
        return code if isinstance(node, ast.Compare) else lambda frame: truth(machine, code(frame))

    def _Constant(self, node: ast.Constant) -> Code:
        value = node.value
        if type(value) not in SCALARS and value is not Ellipsis:
            self.unsupported(node, f"a value of type {type(value).__name__}")
        return lambda _: value

    def arithmetic(self, node: ast.BinOp | ast.AugAssign) -> Callable[[Value, Value], Value]:
        if type(node.op) not in BINARY:
            self.unsupported(node, "the operator @", "Write the sum of products out.")
        machine, graph, span, name = self.machine, self.machine.graph, self.span(node), BINARY[type(node.op)]
        function = OPERATORS[name].function
        general = operations.in_place if isinstance(node, ast.AugAssign) else operations.binary

        def apply(a: Value, b: Value) -> Value:
            if type(a) in NUMBERS and type(b) in NUMBERS:
                try:
                    return function(a, b)
                except CRASHES:
                    pass  # The general case reports it.
            graph.span = span
            return general(machine, name, a, b)

        return apply

    def _BinOp(self, node: ast.BinOp) -> Code:
        # A long sum is a deep tree, so walk its left spine in a loop.
        spine = [node]
        while isinstance(spine[-1].left, ast.BinOp):
            spine.append(spine[-1].left)
        first = self.compile(spine[-1].left)
        steps = [(self.arithmetic(link), self.compile(link.right)) for link in reversed(spine)]
        if len(steps) == 1:
            ((only, second),) = steps
            return lambda frame: only(first(frame), second(frame))

        def chain(frame: Frame) -> Value:
            value = first(frame)
            for apply, operand in steps:
                value = apply(value, operand(frame))
            return value

        return chain

    def _UnaryOp(self, node: ast.UnaryOp) -> Code:
        if isinstance(node.op, ast.Not):
            return self.located(node, Machine.negate, self.test(node.operand))
        if isinstance(node.op, ast.USub):
            return self.located(node, lambda m, x: operations.unary(m, "neg", x), self.compile(node.operand))
        name, other = ("bitxor", -1) if isinstance(node.op, ast.Invert) else ("sub", 0)
        return self.located(
            node, lambda m, x: operations.binary(m, name, x, other), self.compile(node.operand)
        )

    def _BoolOp(self, node: ast.BoolOp) -> Code:
        return self._short_circuit(node, [self.compile(value) for value in node.values])

    def _short_circuit(self, node: ast.BoolOp, operands: list[Code]) -> Code:
        machine, stops_on = self.machine, isinstance(node.op, ast.Or)

        def run(frame: Frame) -> Value:
            value = operands[0](frame)
            for operand in operands[1:]:
                holds = truth(machine, value)
                if holds is stops_on:
                    break
                arms = (partial(_same, value), partial(operand, frame))
                value = machine.branch(holds, *(arms if stops_on else arms[::-1]))
            return value

        return run

    def _Compare(self, node: ast.Compare) -> Code:
        machine, graph, span = self.machine, self.machine.graph, self.span(node)
        first = self.compile(node.left)
        links = [
            (_COMPARISONS[type(op)], self.compile(right))
            for op, right in zip(node.ops, node.comparators, strict=True)
        ]

        def onward(frame: Frame, left: Value, place: int) -> Any:
            compare, operand = links[place]
            right = operand(frame)
            graph.span = span
            holds = compare(machine, left, right)
            if place + 1 == len(links):
                return holds
            return machine.branch(holds, partial(onward, frame, right, place + 1), bool)

        return lambda frame: onward(frame, first(frame), 0)

    def _IfExp(self, node: ast.IfExp) -> Code:
        branch, test = self.machine.branch, self.test(node.test)
        if_true, if_false = self.compile(node.body), self.compile(node.orelse)
        return lambda frame: branch(test(frame), partial(if_true, frame), partial(if_false, frame))

    def _NamedExpr(self, node: ast.NamedExpr) -> Code:
        code, store = self.compile(node.value), self.target(node.target)

        def run(frame: Frame) -> Value:
            value = code(frame)
            store(frame, value)
            return value

        return run

    def _Slice(self, node: ast.Slice) -> Code:
        parts = [self.compile(part or ast.Constant(None)) for part in (node.lower, node.upper, node.step)]
        return lambda frame: slice(*[part(frame) for part in parts])

    def read_item(self, node: ast.Subscript) -> Callable[[Value, Value], Value]:
        machine, graph, span = self.machine, self.machine.graph, self.span(node)

        def read(source: Value, index: Value) -> Value:
            simple = type(index) is int and type(source) is List and not source.value.ragged
            if simple and -len(source.value) <= index < len(source.value):
                return source.value[index]
            if type(index) is int and type(source) in (tuple, str) and -len(source) <= index < len(source):
                return source[index]
            graph.span = span
            if type(index) is slice:
                return operations.sliced(machine, source, (index.start, index.stop, index.step))
            return operations.subscript(machine, source, index)

        return read

    def _Subscript(self, node: ast.Subscript) -> Code:
        source, index, read = self.compile(node.value), self.compile(node.slice), self.read_item(node)
        return lambda frame: read(source(frame), index(frame))

    def _Attribute(self, node: ast.Attribute) -> Code:
        return self.located(node, lambda m, value: attribute(m, value, node.attr), self.compile(node.value))

    def _Call(self, node: ast.Call) -> Code:
        function = self.compile(node.func)
        ordinary = self._call(node, function)
        if getattr(node.func, "id", "") != "print":
            return ordinary
        shown = [*node.args, *(word.value for word in node.keywords if word.arg != "file")]
        silent = self.located(
            node, lambda *_: None, *(self.compile(part) for arg in shown for part in printed(arg))
        )
        return lambda frame: (silent if function(frame) is PREDEFINED["print"] else ordinary)(frame)

    def _call(self, node: ast.Call, function: Code) -> Code:
        if not node.keywords and not any(isinstance(arg, ast.Starred) for arg in node.args):
            use = _READERS.get(getattr(node.func, "id", ""), "kept")
            args = [
                self.generator(a, use) if isinstance(a, ast.GeneratorExp) else self.compile(a)
                for a in node.args[:1]
            ]
            return self.located(node, call, function, *args, *map(self.compile, node.args[1:]))
        keys: list[ast.expr | None] = [ast.Constant(word.arg) if word.arg else None for word in node.keywords]
        named = ast.copy_location(ast.Dict(keys, [word.value for word in node.keywords]), node)
        # CPython unpacks a lone starred argument last, after the keywords.
        alone = len(node.args) == 1 and isinstance(node.args[0], ast.Starred) and node.args[0].value
        args_code = self.compile(alone or ast.List(node.args, ast.Load()))
        return self.located(node, _call_unpacked, function, args_code, self._Dict(named))

    def function(
        self, name: str, signature: ast.arguments, body: Sequence[ast.AST], build: Callable[[], Code]
    ) -> Code:
        scope = function_scope(self.scope, parameter_names(signature), body)
        definition = Definition(
            name, signature, len(scope.slots), self.within(scope, build), self.span(body[0])
        )
        positional = [*signature.posonlyargs, *signature.args]
        given = [
            *zip(positional[len(positional) - len(signature.defaults) :], signature.defaults, strict=True),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        defaults = {arg.arg: self.compile(default) for arg, default in given if default}
        return lambda frame: definition.close(frame, {name: code(frame) for name, code in defaults.items()})

    def _Lambda(self, node: ast.Lambda) -> Code:
        return self.function("lambda", node.args, [node.body], lambda: self.compile(node.body))


def _same(value: Value) -> Value:
    return value


def _call_unpacked(machine: Machine, function: Value, args: Value, named: Dict) -> Value:
    if named.value.ragged or any(type(key) is not str for key, _ in named.value):
        machine.fail("TypeError: the names of keyword arguments must be fixed strings")
    packed = tuple_of(machine, entries_of(machine, args))
    if type(packed) is Choice:
        return for_each_option(
            machine, packed, lambda items: call(machine, function, *items, **dict(named.value))
        )
    return call(machine, function, *packed, **dict(named.value))
