"""Attributes of values: the methods of containers, strings and numbers, and the members of modules."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from holtzen.frontend import mappings, sequences
from holtzen.frontend.calls import call, native
from holtzen.frontend.comparing import has_type, is_subset, truth
from holtzen.frontend.iteration import entries_of, listed
from holtzen.frontend.machine import Machine
from holtzen.frontend.native import for_each_option, natively
from holtzen.frontend.operations import SET_OPERATORS, unary
from holtzen.frontend.scalars import operate
from holtzen.frontend.sizes import (
    formatted,
    require_characters,
    require_small_result,
    spend_on_items,
    writing,
)
from holtzen.frontend.sorting import in_order
from holtzen.frontend.streams import key_function
from holtzen.frontend.sums import fold
from holtzen.frontend.values import (
    ATOMS,
    Choice,
    Container,
    Dict,
    Entries,
    Function,
    List,
    Module,
    Range,
    Value,
    View,
    type_name,
    unwrap,
)
from holtzen.ir.errors import nearest
from holtzen.ir.node import Node

Method = Callable[..., Value]


def _set_default(m: Machine, target: Dict, key: Value, default: Value = None, /) -> Value:
    value = mappings.lookup(m, target, key, lambda: default)
    mappings.store(m, target, key, value)
    return value


def _copy(m: Machine, target: Container) -> Container:
    spend_on_items(m, len(target.value))
    return (List if isinstance(target, List) else type(target))(target.value.clone(), m.now)


def _remove(m: Machine, target: List, item: Value, /) -> None:
    sequences.pop(m, target, sequences.index_of(m, target, item))


def _combined(name: str) -> Method:
    return lambda m, target, *others: mappings.like(
        target, reduce(partial(SET_OPERATORS[name], m), others, mappings.new_set(m, target))
    )


def _updated(name: str) -> Method:
    return lambda m, target, *others: m.write(target, _combined(name)(m, target, *others).value)


def _from_keys(m: Machine, keys: Value, value: Value = None, /) -> Dict:
    result = Dict(Entries(), m.now)
    for entry in entries_of(m, keys).clone():
        present, key = unwrap(entry)
        mappings.store(m, result, key, value, present)
    return result


def _bit_count(m: Machine, value: Node) -> Value:
    size = unary(m, "abs", value)
    bits = [
        operate(m, "bitand", operate(m, "rshift", size, at), 1) for at in range(size.domain.high.bit_length())
    ]
    return fold(m, "add", tuple(bits), 0)


def _format(text: str, /, *args: Any, **named: Any) -> str:
    """`str.format`, less the attribute access that would reach Python's internals."""
    import string

    class Formatter(string.Formatter):
        written = 0

        def convert_field(self, value: Any, conversion: str | None) -> Any:
            return writing(super().convert_field)(value, conversion)

        def format_field(self, value: Any, format_spec: str) -> str:
            self.written += len(field := formatted(value, format_spec))
            require_characters(self.written)
            return field

        def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
            if "." in field_name.partition("[")[0] or "]." in field_name:
                raise ValueError("a format field may not read an attribute")
            return super().get_field(field_name, args, kwargs)

    return Formatter().vformat(text, args, named)


_CONTAINER: dict[str, Method] = {
    "clear": lambda m, target: m.write(target, Entries()),
    "copy": _copy,
}
_TUPLE: dict[str, Method] = {"count": sequences.count, "index": sequences.index_of}
_LIST: dict[str, Method] = {
    **_CONTAINER,
    **_TUPLE,
    "append": sequences.append,
    "extend": sequences.extend,
    "insert": sequences.insert,
    "pop": sequences.pop,
    "remove": _remove,
    "reverse": lambda m, target: m.write(target, Entries(reversed(target.value), target.value.ragged)),
    "sort": lambda m, target, *, key=None, reverse=False: m.write(
        target, in_order(m, target, key_function(m, key), reverse)
    ),
}
_DICT: dict[str, Method] = {
    **_CONTAINER,
    "get": lambda m, target, key, default=None, /: mappings.lookup(m, target, key, lambda: default),
    "items": lambda m, target: View(target, "items"),
    "keys": lambda m, target: View(target, "keys"),
    "values": lambda m, target: View(target, "values"),
    "pop": mappings.pop,
    "popitem": mappings.pop_any,
    "setdefault": _set_default,
    "update": mappings.update,
}
_FROZEN_SET: dict[str, Method] = {
    "copy": _copy,
    "union": _combined("bitor"),
    "intersection": _combined("bitand"),
    "difference": _combined("sub"),
    "symmetric_difference": lambda m, target, other, /: _combined("bitxor")(m, target, other),
    "issubset": is_subset,
    "issuperset": lambda m, target, other, /: is_subset(m, other, target),
    "isdisjoint": lambda m, target, other, /: m.negate(truth(m, mappings.filtered(m, target, other, True))),
}
_SET: dict[str, Method] = {
    **_CONTAINER,
    **_FROZEN_SET,
    "add": lambda m, target, item, /: mappings.store(m, target, item, None),
    "discard": mappings.discard,
    "pop": mappings.pop_any,
    "remove": lambda m, target, item, /: mappings.pop(m, target, item),
    "update": mappings.add_all,
    "intersection_update": _updated("bitand"),
    "difference_update": _updated("sub"),
    "symmetric_difference_update": lambda m, target, other, /: _updated("bitxor")(m, target, other),
}
_METHODS = {
    "list": _LIST,
    "dict": _DICT,
    "set": _SET,
    "frozenset": _FROZEN_SET,
    "tuple": _TUPLE,
    "range": _TUPLE,
}
_SCALAR_METHODS = frozenset(
    name
    for name in (*dir(str), "bit_count", "bit_length", "is_integer", "as_integer_ratio")
    if name[0] != "_"
) - {"encode", "format_map"}
_SCALAR_TYPES = dict.fromkeys(("str", "int", "float"), _SCALAR_METHODS)


def _scalar_method(name: str) -> Method:
    def invoke(target: Any, /, *args: Any, **named: Any) -> Any:
        if not hasattr(target, name):
            raise TypeError(f"{type(target).__name__!r} object has no attribute {name!r}")
        require_small_result(name, target, *args, **named)
        return _format(target, *args, **named) if name == "format" else getattr(target, name)(*args, **named)

    def method(m: Machine, /, *args: Value, **named: Value) -> Value:
        if (
            name == "bit_count"
            and type(args[0]) is Node
            and args[0].domain.integral
            and args[0].domain.size > 256
        ):
            return _bit_count(m, args[0])
        args = tuple([listed(m, arg) for arg in args]) if name == "join" else args
        return natively(m, f".{name}()", invoke, *args, **named)

    return method


def _unbound_method(
    kind: str, name: str, m: Machine, target: Value, /, *args: Value, **named: Value
) -> Value:
    misfit = m.negate(has_type(m, target, {kind}))
    m.crash_if(misfit, f"TypeError: the first argument of {kind}.{name}() must be a {kind}")
    return call(m, attribute(m, target, name), *args, **named)


def attribute(machine: Machine, value: Value, name: str) -> Value:
    if type(value) is Choice:
        return for_each_option(machine, value, lambda option: attribute(machine, option, name))
    if type(value) is Module:
        if name not in value.members:
            advice = nearest(name, value.members)
            machine.fail(f"AttributeError: module {value.name!r} has no {name!r} for models", advice)
        return value.members[name]
    if name == "fromkeys" and (type(value) is Dict or (type(value) is Function and value.name == "dict")):
        return Function(name, _from_keys)
    if type(value) is Function and (value.name, name) == ("str", "maketrans"):
        return native(name, str.maketrans)
    if type(value) is Function and name in {**_METHODS, **_SCALAR_TYPES}.get(value.name, ()):
        return Function(name, partial(_unbound_method, value.name, name))
    if type(value) in (range, Range) and name in ("start", "stop", "step"):
        return getattr(value, name)
    table = _METHODS.get(type_name(value), {})
    method = _scalar_method(name) if type(value) in ATOMS and name in _SCALAR_METHODS else table.get(name)
    if method is None:
        known = nearest(name, table, f"It has: {', '.join(sorted(table))}." if table else "")
        machine.fail(f"AttributeError: a {type_name(value)} has no {name!r} that models can use", known)
    unbound = Function(name, method)
    return Function(name, lambda m, /, *args, **named: call(m, unbound, value, *args, **named))
