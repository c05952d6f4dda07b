"""Python's pure built-in functions."""

from collections.abc import Callable
from functools import partial

from holtzen.frontend import mappings, sequences, streams
from holtzen.frontend.calls import functions, native
from holtzen.frontend.comparing import by_type, has_type, precedes, truth
from holtzen.frontend.counting import length_of_range, new_range
from holtzen.frontend.iteration import (
    each,
    entries_of,
    foresee,
    iterator,
    length_of,
    search,
    tuple_of,
)
from holtzen.frontend.machine import Machine
from holtzen.frontend.mathematics import numeric, rounded, truncate
from holtzen.frontend.merging import select
from holtzen.frontend.native import FrozenSet, call_native, for_each_option, natively
from holtzen.frontend.operations import NONE_TYPE, binary, unary
from holtzen.frontend.scalars import GUARD_IT
from holtzen.frontend.sizes import (
    formatted,
    modular_power,
    parsed_integer,
    rounded_number,
    writing,
)
from holtzen.frontend.sorting import in_order
from holtzen.frontend.sums import total
from holtzen.frontend.values import (
    SCALARS,
    UNBOUND,
    Choice,
    Container,
    Function,
    List,
    Range,
    Stream,
    Value,
    type_name,
)
from holtzen.ir.node import Node


def _length(m: Machine, value: Value, /) -> Value:
    if type(value) in (str, tuple, range):
        return call_native(m, len, value)
    if type(value) is Range:
        return length_of_range(m, value)
    if type(value) is Choice:
        return for_each_option(m, value, partial(_length, m))
    if type(value) is Node and not value.domain.numeric:
        return natively(m, "len()", len, value)
    if type(value) in SCALARS or type(value) in (Node, Stream, Function):
        m.fail(f"TypeError: object of type {type_name(value)!r} has no len()")
    return length_of(m, value.value if isinstance(value, Container) else entries_of(m, value))


def _next(m: Machine, items: Value, default: Value = UNBOUND, /) -> Value:
    exhausted = partial(m.fail, "StopIteration: there can be no next item", "Give next() a default.")
    return streams.next_item(m, items, exhausted if default is UNBOUND else lambda: default)


def _extreme(name: str) -> Callable[..., Value]:
    def extreme(
        m: Machine, first: Value, /, *rest: Value, key: Value = None, default: Value = UNBOUND
    ) -> Value:
        items = (first, *rest) if rest else first
        rank, best, seen = streams.key_function(m, key), m.cell(None), m.cell(False)

        def consider(item: Value) -> None:
            candidate = (rank(item), item)
            if best.value is not None:
                a, b = (best.value[0], candidate[0]) if name == "max" else (candidate[0], best.value[0])
                better = m.branch(seen.value, partial(precedes, m, "lt", a, b), lambda: True)
                candidate = select(m.graph, better, candidate, best.value)
            else:
                # Runs that skip this item never read it, so it can fill their place, outside the trail.
                best.value = candidate
            m.write(best, candidate)
            m.write(seen, True)

        foresee(m, items)
        each(m, items, consider)
        if default is UNBOUND:
            m.crash_if(m.negate(seen.value), f"ValueError: the argument of {name}() can be empty", GUARD_IT)
            return best.value[1]
        return select(m.graph, seen.value, best.value and best.value[1], default)

    return extreme


_TYPES = frozenset({"bool", "dict", "float", "frozenset", "int", "list", "range", "set", "str", "tuple"})


def _type(m: Machine, value: Value, /) -> Value:
    def named(name: str) -> Value:
        if name != NONE_TYPE.name and name not in _TYPES:
            m.fail(f"type() of a {name} is not supported in a model")
        return BUILTINS.get(name, NONE_TYPE)

    return by_type(m, value, named)


def _callable(m: Machine, value: Value, /) -> Value:
    return by_type(m, value, lambda name: name == "function")


def _isinstance(m: Machine, value: Value, types: Value, /) -> Value:
    if type(types) is Choice:
        return for_each_option(m, types, partial(_isinstance, m, value))
    wanted = types if type(types) is tuple else (types,)
    if not all(item is NONE_TYPE or (type(item) is Function and item.name in _TYPES) for item in wanted):
        m.fail("TypeError: the second argument of isinstance() must be a type or a tuple of types")
    return has_type(m, value, {item.name for item in wanted})


def _power(m: Machine, base: Value, exp: Value, mod: Value = None) -> Value:
    return binary(m, "pow", base, exp) if mod is None else natively(m, "pow()", modular_power, base, exp, mod)


BUILTINS: dict[str, Value] = {
    **functions(
        {
            "abs": lambda m, x, /: unary(m, "abs", x),
            "all": lambda m, items, /: search(
                m, items, lambda x: (m.negate(truth(m, x)), False), lambda: True
            ),
            "any": lambda m, items, /: search(m, items, lambda x: (truth(m, x), True), lambda: False),
            "bool": lambda m, x=False, /: truth(m, x),
            "callable": _callable,
            "dict": mappings.new_dict,
            "divmod": lambda m, a, b, /: (binary(m, "floordiv", a, b), binary(m, "mod", a, b)),
            "enumerate": streams.enumerated,
            "filter": streams.filtered,
            "frozenset": lambda m, items=(), /: FrozenSet(mappings.new_set(m, items).value, m.now),
            "isinstance": _isinstance,
            "iter": lambda m, items, /: iterator(m, items),
            "len": _length,
            "list": lambda m, items=(), /: sequences.new_list(m, entries_of(m, items)),
            "map": streams.mapped,
            "max": _extreme("max"),
            "min": _extreme("min"),
            "next": _next,
            "pow": _power,
            "print": lambda m, *_, **__: None,
            "range": new_range,
            "reversed": streams.backwards,
            "set": lambda m, items=(), /: mappings.new_set(m, items),
            "sorted": lambda m, items, /, *, key=None, reverse=False: List(
                in_order(m, items, streams.key_function(m, key), reverse), m.now
            ),
            "sum": total,
            "tuple": lambda m, items=(), /: tuple_of(m, entries_of(m, items)),
            "type": _type,
            "zip": streams.zipped,
        }
    ),
    "float": numeric("float", float, lambda m, x, /: unary(m, "float", x)),
    "int": numeric("int", parsed_integer, truncate),
    "round": numeric("round", rounded_number, rounded),
    "format": native("format", formatted),
    **{function.__name__: native(function.__name__, function) for function in (bin, chr, hex, oct, ord)},
    **{function.__name__: native(function.__name__, writing(function)) for function in (ascii, repr, str)},
    "__name__": "__main__",
}
