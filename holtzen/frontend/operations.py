"""Python's operators and subscripts on any values."""

import operator
from collections.abc import Callable
from functools import partial

from holtzen.frontend import mappings, sequences
from holtzen.frontend.comparing import occurs
from holtzen.frontend.counting import iterable
from holtzen.frontend.iteration import entries_of, listed, packed, search, tuple_of
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import flattened
from holtzen.frontend.native import FrozenSet, call_native, for_each_option, is_concrete, natively
from holtzen.frontend.scalars import is_text, less, operate
from holtzen.frontend.sizes import interpolated, spend_on_items
from holtzen.frontend.values import (
    ATOMS,
    Choice,
    Condition,
    Container,
    Dict,
    Entries,
    Function,
    List,
    Range,
    Set,
    Stream,
    Value,
    View,
    plain,
    type_name,
)
from holtzen.ir.node import Node
from holtzen.ir.operators import OPERATORS

NONE_TYPE = Function("NoneType", lambda _: None)
SET_OPERATORS: dict[str, Callable[[Machine, Value, Value], Set]] = {
    "bitor": mappings.new_set,
    "bitand": partial(mappings.filtered, inside=True),
    "sub": partial(mappings.filtered, inside=False),
    "bitxor": mappings.symmetric_difference,
}


def is_list(machine: Machine, value: Value) -> bool:
    """Whether `value` is a list on every run. Such a choice is read as one list, so results do not multiply."""
    if type(value) is Choice:
        return all(isinstance(option, List) for option in flattened(machine.graph, value).options)
    return isinstance(value, List)


def unary(machine: Machine, name: str, value: Value) -> Value:
    if type(value) is Choice:
        return for_each_option(machine, value, partial(unary, machine, name))
    if type(value) not in ATOMS:
        machine.fail(
            f"TypeError: {OPERATORS[name].form.format('x')} needs a number, not a {type_name(value)}"
        )
    return operate(machine, name, value)


def binary(machine: Machine, name: str, a: Value, b: Value) -> Value:
    if name == "mul" and (type(b) in (str, tuple) or is_list(machine, b)) and type(a) in ATOMS:
        a, b = b, a
    if type(a) in ATOMS and type(b) in ATOMS:
        return operate(machine, name, a, b)
    if name == "add" and is_list(machine, a) and is_list(machine, b):
        result = sequences.new_list(machine, entries_of(machine, a))
        sequences.extend(machine, result, b)
        return result
    if type(a) is Choice:
        return for_each_option(machine, a, lambda option: binary(machine, name, option, b))
    if type(b) is Choice:
        return for_each_option(machine, b, partial(binary, machine, name, a))
    if name == "add" and type(a) is tuple and type(b) is tuple:
        machine.spend(len(b))
        spend_on_items(machine, len(a))
        return a + b
    if name == "mul" and type(b) in ATOMS and (type(a) is tuple or isinstance(a, List)):
        entries = sequences.repeated(machine, entries_of(machine, a), b)
        return tuple_of(machine, entries) if type(a) is tuple else List(entries, machine.now)
    if name == "mod" and is_text(a):
        return natively(machine, "formatting with %", interpolated, a, b)
    if View in (type(a), type(b)):
        a, b = listed(machine, a), listed(machine, b)
    if name in SET_OPERATORS and (View in (type(a), type(b)) or (isinstance(a, Set) and isinstance(b, Set))):
        return mappings.like(type(b) is View or a, SET_OPERATORS[name](machine, a, b))
    if name == "bitor" and type(a) in (Function, tuple) and (type(b) is Function or b is None):
        return (*(a if type(a) is tuple else [a]), b or NONE_TYPE)  # A union of types, for isinstance().
    if name == "bitor" and type(a) is Dict and type(b) is Dict:
        union = mappings.new_dict(machine, a)
        mappings.update(machine, union, b)
        return union
    operation = OPERATORS[name].form.format(type_name(a), type_name(b))
    machine.fail(f"TypeError: unsupported operand types: {operation}")


def in_place(machine: Machine, name: str, a: Value, b: Value) -> Value:
    """Augmented assignment, which changes a container and so shows through its aliases."""
    if type(a) is Choice:
        return for_each_option(machine, a, lambda option: in_place(machine, name, option, b))
    if type(a) is Dict and name == "bitor":
        mappings.update(machine, a, b)
        return a
    if name == "add" and isinstance(a, List):
        sequences.extend(machine, a, b)
    elif not isinstance(a, Container) or type(a) is FrozenSet or type(b) is View:
        return binary(machine, name, a, b)
    else:
        result = binary(machine, name, a, b)
        if type(result) is Choice:
            for_each_option(machine, result, lambda option: machine.write(a, option.value.clone()))
        else:
            machine.write(a, result.value)
    return a


def contains(machine: Machine, item: Value, source: Value) -> Condition:
    result: Condition
    if isinstance(source := iterable(machine, source), Dict | Set):
        result = mappings.contains(machine, source, item)
    elif type(source) is View and source.part == "keys":
        result = mappings.contains(machine, source.source, item)
    elif type(source) is Choice:
        result = for_each_option(machine, source, partial(contains, machine, item))
    elif type(source) is Stream:
        result = search(machine, source, lambda other: (occurs(machine, item, Entries([other])), True), bool)
    elif is_text(source) or (type(source) is range and type(item) is int):
        result = natively(machine, "`in`", operator.contains, source, item)
    elif type(source) is range and source and type(item) is Node and item.domain.integral:
        low, high = sorted((source[0], source[-1]))
        result = machine.both(operate(machine, "le", low, item), less(machine, item, high + 1))
        if (step := abs(source.step)) > 1:
            result = machine.both(
                result, operate(machine, "eq", operate(machine, "mod", item, step), low % step)
            )
    else:
        result = occurs(machine, item, entries_of(machine, source))
    return result


def subscript(machine: Machine, source: Value, index: Value) -> Value:
    kind = type(source)
    if kind is Dict:
        return mappings.lookup(machine, source, index)
    if type(index) is Choice:
        return for_each_option(machine, index, partial(subscript, machine, source))
    if kind is Choice:
        return for_each_option(machine, source, lambda option: subscript(machine, option, index))
    if isinstance(source, List) or kind is tuple or (kind is Range and source.items):
        entries = entries_of(machine, source)
        column = machine.columns.take(entries, index) if machine.columns and type(index) is Node else None
        return sequences.get_item(machine, entries, index) if column is None else column
    if kind in (range, Range) or is_text(source):
        return natively(machine, "indexing", operator.getitem, source, index)
    machine.fail(f"TypeError: {type_name(source)!r} object is not subscriptable")


def sliced(machine: Machine, source: Value, bounds: tuple[Value, Value, Value]) -> Value:
    if is_list(machine, source):
        return List(sequences.get_slice(machine, entries_of(machine, source), *bounds), machine.now)
    if type(source) is Choice:
        return for_each_option(machine, source, lambda option: sliced(machine, option, bounds))
    if type(source) is tuple:
        if is_concrete(bounds):
            spend_on_items(machine, len(part := call_native(machine, source.__getitem__, slice(*bounds))))
            return part
        return tuple_of(machine, sequences.get_slice(machine, Entries(source), *bounds))
    if type(source) not in (range, Range) and not is_text(source):
        machine.fail(f"TypeError: {type_name(source)!r} object cannot be sliced")
    return natively(machine, "slicing", lambda whole, *ends: whole[slice(*ends)], source, *bounds)


def assign_item(machine: Machine, target: Value, index: Value, value: Value) -> None:
    """`target[index] = value`, where the index may be a slice."""
    if type(target) is Choice:
        for_each_option(machine, target, lambda option: assign_item(machine, option, index, value))
    elif type(target) is Dict and type(index) is not slice:
        mappings.store(machine, target, index, value)
    elif not isinstance(target, List):
        machine.fail(f"TypeError: {type_name(target)!r} object does not support item assignment")
    elif type(index) is slice:
        source = sequences.new_list(machine, entries_of(machine, value))
        sequences.set_slice(machine, target, (index.start, index.stop, index.step), source)
    elif type(index) is Choice:
        for_each_option(machine, index, lambda option: sequences.set_item(machine, target, option, value))
    else:
        sequences.set_item(machine, target, index, value)


def delete_item(machine: Machine, target: Value, index: Value) -> None:
    if type(target) is Choice:
        for_each_option(machine, target, lambda option: delete_item(machine, option, index))
    elif type(target) is Dict and type(index) is not slice:
        mappings.pop(machine, target, index)
    elif not isinstance(target, List):
        machine.fail(f"TypeError: {type_name(target)!r} object does not support item deletion")
    elif type(index) is slice:
        sequences.set_slice(machine, target, (index.start, index.stop, index.step), None)
    else:
        sequences.pop(machine, target, index)


def unpack(machine: Machine, value: Value, count: int, starred: int | None) -> list[Value]:
    """The values for `count` targets, of which the one at `starred` takes a list."""
    entries = entries_of(machine, value)
    length, items = packed(machine, entries)
    shown = "another number" if type(length) is Node else length
    if starred is None:
        wrong = machine.negate(operate(machine, "eq", length, count))
        machine.crash_if(wrong, f"ValueError: expected {count} values to unpack, got {shown}")
        return items[:count]
    after = count - starred - 1
    short = plain(machine.graph.apply("lt", length, count - 1))
    machine.crash_if(short, f"ValueError: expected at least {count - 1} values to unpack, got {shown}")
    middle = List(sequences.get_slice(machine, entries, starred, -after or None, None), machine.now)
    return [*items[:starred], middle, *(sequences.get_item(machine, entries, at) for at in range(-after, 0))]
