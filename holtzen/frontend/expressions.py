"""Compiling expressions to closures over a frame."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

from holtzen.frontend import mappings, operations, sequences
from holtzen.frontend.calls import call
from holtzen.frontend.comparing import equal, identical, precedes, truth
from holtzen.frontend.functions import Definition, parameter_names
from holtzen.frontend.iteration import Body, each, entries_of, stream, tuple_of
from holtzen.frontend.machine import Jump, Machine
from holtzen.frontend.merging import flattened
from holtzen.frontend.methods import attribute
from holtzen.frontend.native import CRASHES, for_each_option, natively
from holtzen.frontend.scalars import operate
from holtzen.frontend.scopes import PREDEFINED, Frame, Globals, Scope, bound_names, function_scope
from holtzen.frontend.values import (
    NUMBERS,
    SCALARS,
    UNBOUND,
    Cell,
    Choice,
    Condition,
    Dict,
    Entries,
    List,
    Value,
    plain,
)
from holtzen.ir.errors import InputError, Source, Span, nearest
from holtzen.ir.operators import OPERATORS

Code = Callable[[Frame], Any]
Store = Callable[[Frame, Value], None]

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
_UNSUPPORTED = {
    "ClassDef": ("a class", "Use tuples, dicts and functions."),
    "Try": ("try", "Test for the case with `if`."),
    "With": ("with", "A model cannot open files; give it input with data()."),
    "Yield": ("yield", "Return a list."),
    "YieldFrom": ("yield", "Return a list."),
    "Match": ("match", "Use `if` and `elif`."),
}
_CONVERSIONS: dict[int, Callable[[Any], Any]] = {-1: lambda value: value, 115: str, 114: repr, 97: ascii}


class Expressions:
    def __init__(self, machine: Machine, source: Source, variables: Globals, scope: Scope) -> None:
        self.machine = machine
        self.source = source
        self.globals = variables
        self.scope = scope
        self._lines = [] if source.text.isascii() else source.text.split("\n")

    def span(self, node: ast.AST) -> Span:
        line, offset = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        if self._lines and line <= len(self._lines):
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

    def test(self, node: ast.expr) -> Code:
        """Code for the truth of an expression, which spares merging the values of `and` and `or`."""
        machine = self.machine
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node, [self.test(value) for value in node.values])
        code = self.compile(node)
        return code if isinstance(node, ast.Compare) else lambda frame: truth(machine, code(frame))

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

    def _Slice(self, node: ast.Slice) -> Code:
        parts = [self.compile(part or ast.Constant(None)) for part in (node.lower, node.upper, node.step)]
        return lambda frame: slice(*[part(frame) for part in parts])

    def read_item(self, node: ast.Subscript) -> Callable[[Value, Value], Value]:
        machine, graph, span = self.machine, self.machine.graph, self.span(node)

        def read(source: Value, index: Value) -> Value:
            if (
                type(index) is int
                and type(source) is List
                and -len(source.value) <= index < len(source.value)
            ):
                if not source.value.ragged:
                    return source.value[index]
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
        if isinstance(node.func, ast.Name) and node.func.id == "print" and not self.scope.locate("print"):
            return self.located(
                node, lambda *_: None, *(self.compile(part) for arg in node.args for part in _printed(arg))
            )
        if not node.keywords and not any(isinstance(arg, ast.Starred) for arg in node.args):
            return self.located(node, call, function, *map(self.compile, node.args))
        keys: list[ast.expr | None] = [ast.Constant(word.arg) if word.arg else None for word in node.keywords]
        named = ast.copy_location(ast.Dict(keys, [word.value for word in node.keywords]), node)
        return self.located(node, _call_unpacked, function, self._items(node.args), self._Dict(named))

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

    def function(
        self, name: str, signature: ast.arguments, body: Sequence[ast.AST], build: Callable[[], Code]
    ) -> Code:
        scope = function_scope(self.scope, parameter_names(signature), body)
        definition = Definition(name, signature, len(scope.slots), self.within(scope, build))
        positional = [*signature.posonlyargs, *signature.args]
        given = [
            *zip(positional[len(positional) - len(signature.defaults) :], signature.defaults, strict=True),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        defaults = {arg.arg: self.compile(default) for arg, default in given if default}
        return lambda frame: definition.close(frame, {name: code(frame) for name, code in defaults.items()})

    def _Lambda(self, node: ast.Lambda) -> Code:
        return self.function("lambda", node.args, [node.body], lambda: self.compile(node.body))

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
                return machine.when(test(frame), inner) if test else inner()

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
        test = self.test(ast.BoolOp(ast.And(), clause.ifs)) if clause.ifs else None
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


def _same(value: Value) -> Value:
    return value


def _call_unpacked(machine: Machine, function: Value, args: Entries, named: Dict) -> Value:
    if named.value.ragged or any(type(key) is not str for key, _ in named.value):
        machine.fail("TypeError: the names of keyword arguments must be fixed strings")
    packed = tuple_of(machine, args)
    if type(packed) is Choice:
        return for_each_option(
            machine, packed, lambda items: call(machine, function, *items, **dict(named.value))
        )
    return call(machine, function, *packed, **dict(named.value))


def _printed(node: ast.expr) -> Iterator[ast.expr]:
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
        yield from _printed(part)


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
