"""Operators on scalars and nodes, with the crashes that they can cause."""

import math
import sys
from collections.abc import Callable
from functools import partial

from holtzen.frontend.machine import Machine
from holtzen.frontend.native import call_native, natively
from holtzen.frontend.sizes import interpolated, require_characters, spend_on_items
from holtzen.frontend.values import Condition, Value, plain
from holtzen.ir.domain import MOST_LISTED
from holtzen.ir.equalities import continuous_draws
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node
from holtzen.ir.operators import OPERATORS

GUARD_IT = "Test for this case first, or observe that it does not happen."

_NEVER_FAIL = frozenset({"add", "sub", "mul", "neg", "abs", "lt", "le"})
_MAKE_TEXT = frozenset({"add", "mul", "mod"})
_DIVISIONS = frozenset({"div", "floordiv", "mod"})
_BITWISE = frozenset({"bitand", "bitor", "bitxor", "lshift", "rshift"})


def _bad_power(graph: Graph, base: Node, exponent: Node) -> Node:
    pole = graph.apply("and", graph.apply("eq", base, 0), graph.apply("lt", exponent, 0))
    fractional = graph.apply("lt", graph.apply("floor", exponent), exponent)
    return graph.apply("or", pole, graph.apply("and", graph.apply("lt", base, 0), fractional))


_HAZARDS: dict[str, tuple[Callable[..., Node], str]] = {
    **dict.fromkeys(
        _DIVISIONS, (lambda g, _, b: g.node(False), "ZeroDivisionError: the divisor can be zero")
    ),
    **dict.fromkeys(
        ("lshift", "rshift"),
        (lambda g, _, b: g.apply("lt", b, 0), "ValueError: the shift count can be negative"),
    ),
    "pow": (_bad_power, "ValueError: this power can be complex, or divide by zero"),
    "log": (lambda g, a: g.apply("le", a, 0), "ValueError: the argument of log can be 0 or less"),
    "log1p": (lambda g, a: g.apply("le", a, -1), "ValueError: the argument of log1p can be -1 or less"),
    "sqrt": (lambda g, a: g.apply("lt", a, 0), "ValueError: the argument of sqrt can be negative"),
    "asin": (
        lambda g, a: g.apply("lt", 1, g.apply("abs", a)),
        "ValueError: the argument can lie outside [-1, 1]",
    ),
}


_EDGES = {**dict.fromkeys(_DIVISIONS, 0), "log": 0, "log1p": -1}
"""A single point at which the last operand makes the operator fail."""


def _prepare_reals(machine: Machine, name: str, args: list[Node]) -> None:
    for arg in args:
        if name == "eq":
            machine.equated.update(continuous_draws(arg))
        number = arg.data if arg.op == "const" and arg.domain.numeric else 0
        if not (abs(number) <= sys.float_info.max or (abs(number) == math.inf and name in ("lt", "le"))):
            machine.fail("a continuous value can be combined only with finite numbers in a float's range")


def is_text(value: Value) -> bool:
    return type(value) is str or (type(value) is Node and not value.domain.numeric)


def _require_short_text(machine: Machine, name: str, a: Value, b: Value) -> None:
    def largest(value: Value, kind: type, size: Callable[[Value], int]) -> int:
        options = (value.domain.values if value.domain.listed else ()) if type(value) is Node else [value]
        return max([size(option) for option in options if isinstance(option, kind)], default=0)

    first, second = largest(a, str, len), largest(b, str, len)
    length = (
        first + second
        if name == "add"
        else max(first * largest(b, int, int), second * largest(a, int, int), 0)
    )
    call_native(machine, require_characters, length)
    # Most sums of strings replace their first operand, and so take no more memory.
    spend_on_items(machine, length // (64 if name == "add" else 8))


def operate(machine: Machine, name: str, *operands: Value) -> Value:
    """An operator of the graph on scalars and nodes."""
    graph, op = machine.graph, OPERATORS[name]
    if name in _MAKE_TEXT and (is_text(operands[0]) or is_text(operands[1])):
        if name == "mod":
            return natively(machine, "formatting with %", interpolated, *operands)
        if math.prod(graph.node(own).domain.size for own in operands) > MOST_LISTED:
            return natively(machine, f"{op.form.format('x', 'y')} for strings", op.function, *operands)
        _require_short_text(machine, name, *operands)
    if type(operands[0]) is not Node and type(operands[-1]) is not Node:
        return call_native(machine, op.function, *operands)
    args = [graph.node(operand) for operand in operands]
    first, last = args[0].domain, args[-1].domain
    numeric = first.numeric and last.numeric
    if "real" in (first.kind, last.kind):
        _prepare_reals(machine, name, args)
    if name == "eq" or (numeric and name in _NEVER_FAIL):
        return plain(graph.apply(name, *args))
    domains = tuple(arg.domain for arg in args)
    if (
        not (numeric and name in _DIVISIONS)
        and 0 < math.prod(domain.size for domain in domains) <= MOST_LISTED
    ):
        if numeric and name in _BITWISE and first.integral and last.integral:
            pass
        elif graph.image(name, domains).can_fail:
            return natively(machine, op.form.format("x", "y"), op.function, *operands)
        else:
            return plain(graph.apply(name, *args))
    if not numeric or (name in _BITWISE and not (first.integral and last.integral)):
        return _operate_on_misfits(machine, name, args)
    if name in _HAZARDS:
        hazard, cause = _HAZARDS[name]
        at_edge = name in _EDGES and machine.may_equal(args[-1], _EDGES[name])
        machine.crash_if(machine.either(plain(hazard(graph, *args)), at_edge), cause, GUARD_IT)
    if name == "floordiv" and "real" in (first.kind, last.kind):
        return plain(graph.apply("floor", graph.apply("div", *args)))
    if name in ("bitand", "bitor") and first.kind == last.kind == "bool":
        name = name.removeprefix("bit")
    return plain(graph.apply(name, *args))


def _operate_on_misfits(machine: Machine, name: str, args: list[Node]) -> Value:
    """Split on an operand that may have the wrong type, down to a case where CPython names the fault."""
    for place, arg in enumerate(args):
        if arg.op != "const" and arg.domain.listed and not arg.domain.integral:
            rows = [[*args[:place], value, *args[place + 1 :]] for value in arg.domain.values]
            operands = [[plain(machine.graph.node(item)) for item in row] for row in rows]
            return machine.split(arg, [partial(operate, machine, name, *row) for row in operands])
    examples = [arg.data if arg.op == "const" else 1 if arg.domain.integral else 1.0 for arg in args]
    call_native(machine, OPERATORS[name].function, *examples)
    return natively(
        machine, OPERATORS[name].form.format("x", "y"), OPERATORS[name].function, *map(plain, args)
    )


def less(machine: Machine, a: Value, b: Value) -> Condition:
    result: Condition = operate(machine, "lt", a, b)
    return result


def clamp(machine: Machine, value: Value, low: Value, high: Value) -> Value:
    graph = machine.graph
    raised = graph.select(graph.apply("lt", value, low), low, value)
    return plain(graph.select(graph.apply("lt", high, raised), high, raised))


def integer(machine: Machine, value: Value, role: str) -> Value:
    """`value`, on the runs where it is an integer. The others crash."""
    if isinstance(value, int) or (type(value) is Node and value.domain.integral):
        return value
    cause = f"TypeError: {role} must be an integer"
    if type(value) is not Node or not value.domain.listed:
        machine.fail(cause, "Use // in place of /, or int().")
    values = value.domain.values
    machine.crash_if(
        plain(machine.graph.pick(value, [not isinstance(v, int) for v in values])), cause, GUARD_IT
    )
    filler = next(v for v in values if isinstance(v, int))
    return plain(machine.graph.pick(value, [v if isinstance(v, int) else filler for v in values]))
