"""The `math` module and the numeric built-ins, on arguments that may be continuous."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from holtzen.frontend.calls import call
from holtzen.frontend.iteration import entries_of, listed
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import select
from holtzen.frontend.native import for_each_option, freeze, natively
from holtzen.frontend.operations import binary, unary
from holtzen.frontend.scalars import less, operate
from holtzen.frontend.sizes import BOUNDED_MATH, rounded_number
from holtzen.frontend.sums import fold, total
from holtzen.frontend.values import Choice, Function, Module, Value
from holtzen.ir.domain import MOST_LISTED
from holtzen.ir.node import Node
from holtzen.ir.operators import OPERATORS

_MOST_CASES = MOST_LISTED // 32
_ONLY_FOR_REALS = frozenset(
    f"math.{name}"
    for name in "log2 log10 exp2 sinh cosh acos asinh atanh erfc atan2 hypot dist fma sumprod".split()  # noqa: SIM905
)
"""Their formulas are right for real numbers, but do not round as CPython does."""


def numeric(name: str, exact: Callable[..., Any], formula: Callable[..., Value] | None) -> Function:
    """CPython's own function where the arguments take few values, and `formula` over the graph otherwise."""

    def apply(machine: Machine, /, *args: Value, **named: Value) -> Value:
        if args and type(args[0]) is Choice:
            return for_each_option(
                machine, args[0], lambda option: apply(machine, option, *args[1:], **named)
            )
        args = tuple([listed(machine, arg) for arg in args])
        nodes: dict[Node, None] = {}
        freeze(machine, (*args, *named.values()), nodes)
        rounds_apart = name in _ONLY_FOR_REALS and all(node.domain.size for node in nodes)
        if (
            formula is None
            or rounds_apart
            or 0 < math.prod(node.domain.size for node in nodes) <= _MOST_CASES
        ):
            return natively(machine, f"{name}()", exact, *args, **named)
        return call(machine, Function(name, formula), *args, **named)

    return Function(name, apply)


def _ceil(m: Machine, x: Value) -> Value:
    return unary(m, "neg", unary(m, "floor", unary(m, "neg", x)))


def truncate(m: Machine, x: Value) -> Value:
    if type(x) is Node and x.domain.integral:
        return operate(m, "add", x, 0)
    return select(m.graph, less(m, x, 0), _ceil(m, x), unary(m, "floor", x))


def rounded(m: Machine, x: Value, ndigits: Value = None) -> Value:
    if type(x) is Node and x.domain.integral and not ndigits:
        return x
    if ndigits is not None:
        if type(x) is not Node or x.domain.kind != "real":
            return natively(m, "round() to digits", rounded_number, x, ndigits)
        scale = binary(m, "pow", 10, ndigits)
        return binary(m, "div", rounded(m, binary(m, "mul", x, scale)), scale)
    if type(x) is Node and x.domain.kind == "real" and x.domain.atomless:
        return unary(m, "floor", binary(m, "add", x, 0.5))
    below = unary(m, "floor", x)
    excess = operate(m, "sub", x, below)
    tie_rises = m.both(operate(m, "le", 0.5, excess), operate(m, "eq", operate(m, "mod", below, 2), 1))
    return operate(m, "add", below, m.either(less(m, 0.5, excess), tie_rises))


def _log(m: Machine, x: Value, base: Value = None) -> Value:
    return unary(m, "log", x) if base is None else binary(m, "div", unary(m, "log", x), unary(m, "log", base))


def _hyperbolic(sign: str) -> Callable[[Machine, Value], Value]:
    return lambda m, x: binary(
        m, "div", binary(m, sign, unary(m, "exp", x), unary(m, "exp", unary(m, "neg", x))), 2
    )


def _hypot(m: Machine, *sides: Value) -> Value:
    return unary(
        m, "sqrt", reduce(partial(binary, m, "add"), [binary(m, "mul", side, side) for side in sides])
    )


def _pairwise(m: Machine, name: str, p: Value, q: Value) -> tuple[Value, ...]:
    a, b = entries_of(m, p), entries_of(m, q)
    if len(a) != len(b) or a.ragged or b.ragged:
        m.fail("ValueError: both sequences must have the same, fixed length")
    return tuple(map(partial(binary, m, name), a, b, strict=True))


def _atan2(m: Machine, y: Value, x: Value) -> Value:
    """The half-angle formula, whose divisor vanishes only on the negative axis."""
    divisor = operate(m, "add", _hypot(m, x, y), x)
    half = m.graph.apply("atan", m.graph.apply("div", y, divisor))
    on_axis = select(m.graph, less(m, x, 0), math.pi, 0.0)
    return select(m.graph, less(m, 0, divisor), m.graph.apply("mul", 2, half), on_axis)


def _isclose(m: Machine, a: Value, b: Value, *, rel_tol: Value = 1e-9, abs_tol: Value = 0.0) -> Value:
    gap = unary(m, "abs", binary(m, "sub", a, b))
    margins = [abs_tol, *(binary(m, "mul", rel_tol, unary(m, "abs", side)) for side in (a, b))]
    return reduce(m.either, [operate(m, "le", gap, margin) for margin in margins])


_FORMULAS: dict[str, Callable[..., Value]] = {
    **{name: partial(lambda op, m, x: unary(m, op, x), name) for name in OPERATORS if hasattr(math, name)},
    "pow": lambda m, x, y: binary(m, "pow", unary(m, "float", x), y),
    "log": _log,
    "log2": lambda m, x: _log(m, x, 2),
    "log10": lambda m, x: _log(m, x, 10),
    "exp2": lambda m, x: binary(m, "pow", 2.0, x),
    "ceil": _ceil,
    "trunc": truncate,
    "fabs": lambda m, x: unary(m, "float", unary(m, "abs", x)),
    "sinh": _hyperbolic("sub"),
    "cosh": _hyperbolic("add"),
    "acos": lambda m, x: binary(m, "sub", math.pi / 2, unary(m, "asin", x)),
    "asinh": lambda m, x: m.graph.apply("log", binary(m, "add", x, _hypot(m, x, 1))),
    "atanh": lambda m, x: binary(
        m, "div", _log(m, binary(m, "div", binary(m, "add", 1, x), binary(m, "sub", 1, x))), 2
    ),
    "erfc": lambda m, x: binary(m, "sub", 1, unary(m, "erf", x)),
    "atan2": _atan2,
    "hypot": _hypot,
    "dist": lambda m, p, q: _hypot(m, *_pairwise(m, "sub", p, q)),
    "radians": lambda m, x: binary(m, "mul", x, math.pi / 180),
    "degrees": lambda m, x: binary(m, "mul", x, 180 / math.pi),
    "copysign": lambda m, x, y: binary(
        m, "mul", unary(m, "abs", x), select(m.graph, less(m, y, 0), -1.0, 1.0)
    ),
    "isclose": _isclose,
    "isnan": lambda m, x: False,
    "isinf": lambda m, x: False,
    "isfinite": lambda m, x: True,
    "fsum": lambda m, items: total(m, items, 0.0),
    "sumprod": lambda m, p, q: total(m, _pairwise(m, "mul", p, q)),
    "fma": lambda m, x, y, z: binary(m, "add", binary(m, "mul", x, y), z),
}


def math_module() -> Module:
    members: dict[str, Value] = {}
    for name, member in vars(math).items():
        if not name.startswith("_"):
            exact = BOUNDED_MATH.get(name, member)
            members[name] = (
                numeric(f"math.{name}", exact, _FORMULAS.get(name)) if callable(member) else member
            )
    members["prod"] = Function("math.prod", lambda m, items, *, start=1: fold(m, "mul", items, start))
    return Module("math", members)
