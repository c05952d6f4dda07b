"""Truth, equality, order, identity and type of any two values."""

import operator
from collections.abc import Callable
from functools import partial

from holtzen.frontend.counting import length_of_range
from holtzen.frontend.iteration import any_present, entries_of, length_of, packed
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import select
from holtzen.frontend.native import by_cases, for_each_option, is_concrete, natively
from holtzen.frontend.plans import Unsummarised
from holtzen.frontend.scalars import less, operate
from holtzen.frontend.sizes import spend_on_items
from holtzen.frontend.values import (
    ATOMS,
    SCALARS,
    Choice,
    Condition,
    Container,
    Dict,
    Entries,
    List,
    Range,
    Set,
    Value,
    View,
    plain,
    type_name,
    unwrap,
)
from holtzen.ir.node import Node


def truth(machine: Machine, value: Value) -> Condition:
    kind = type(value)
    result: Condition = True
    if kind is Node:
        if value.domain.kind == "bool":
            result = value
        elif value.domain.numeric:
            result = machine.negate(operate(machine, "eq", value, 0))
        else:
            result = plain(machine.graph.pick(value, [bool(option) for option in value.domain.values]))
    elif kind in SCALARS or kind is tuple or kind is range:
        result = bool(value)
    elif kind is Range:
        result = less(machine, 0, length_of_range(machine, value))
    elif kind is Choice:
        result = for_each_option(machine, value, partial(truth, machine))
    elif kind is View or isinstance(value, Container):
        result = any_present(machine, (value.source if kind is View else value).value)
    return result


def equal(machine: Machine, a: Value, b: Value) -> Condition:
    result: Condition
    if type(a) in ATOMS and type(b) in ATOMS:
        result = operate(machine, "eq", a, b)
    elif isinstance(a, List) and isinstance(b, List):
        result = _equal_sequences(machine, a.value, b.value)
    elif type(a) is Choice or type(b) is Choice:
        choice, other = (a, b) if type(a) is Choice else (b, a)
        result = for_each_option(machine, choice, partial(equal, machine, other))
    elif type(a) is tuple and type(b) is tuple:
        result = _equal_sequences(machine, Entries(a), Entries(b))
    elif (_is_set_like(a) and _is_set_like(b)) or (type(a) is Dict and type(b) is Dict):
        a, b = (View(side, "items") if type(side) is Dict else side for side in (a, b))
        result = machine.both(is_subset(machine, a, b), is_subset(machine, b, a))
    elif type_name(a) == type_name(b) == "range":
        result = natively(machine, "== on ranges", operator.eq, a, b)
    else:
        result = a is b
    return result


def _is_set_like(value: Value) -> bool:
    return isinstance(value, Set) or (type(value) is View and value.part != "values")


def _equal_sequences(machine: Machine, a: Entries, b: Entries) -> Condition:
    same: Condition = operate(machine, "eq", length_of(machine, a), length_of(machine, b))
    if same is False:
        return False
    machine.spend(len(a) // 2)
    length, items = packed(machine, a)
    for place, (x, y) in enumerate(zip(items, packed(machine, b)[1], strict=False)):
        matches = x is y or equal(machine, x, y)
        same = machine.both(same, machine.either(operate(machine, "le", length, place), matches))
        if same is False:
            break
    return same


def occurs(machine: Machine, item: Value, entries: Entries) -> Condition:
    if type(item) in SCALARS and set(map(type, entries)) <= SCALARS:
        spend_on_items(machine, len(entries))
        return item in entries
    machine.spend(len(entries) // 4)
    found: Condition = False
    for entry in entries:
        present, other = unwrap(entry)
        found = machine.either(found, machine.both(present, item is other or equal(machine, item, other)))
        if found is True:
            break
    return found


def is_subset(machine: Machine, a: Value, b: Value) -> Condition:
    within: Condition = True
    others = entries_of(machine, b)
    for entry in entries_of(machine, a):
        present, item = unwrap(entry)
        within = machine.both(within, machine.either(machine.negate(present), occurs(machine, item, others)))
    return within


def precedes(machine: Machine, name: str, a: Value, b: Value) -> Condition:
    """`a < b` if `name` is "lt", and `a <= b` if it is "le"."""
    result: Condition
    if type(a) in ATOMS and type(b) in ATOMS:
        result = operate(machine, name, a, b)
    elif type(a) is Choice:
        result = for_each_option(machine, a, lambda option: precedes(machine, name, option, b))
    elif type(b) is Choice:
        result = for_each_option(machine, b, partial(precedes, machine, name, a))
    elif (type(a) is tuple and type(b) is tuple) or (isinstance(a, List) and isinstance(b, List)):
        result = _precedes_in_sequence(machine, name, entries_of(machine, a), entries_of(machine, b))
    elif _is_set_like(a) and _is_set_like(b):
        result = machine.both(
            is_subset(machine, a, b), name == "le" or machine.negate(is_subset(machine, b, a))
        )
    else:
        machine.fail(f"TypeError: values of types {type_name(a)!r} and {type_name(b)!r} have no order")
    return result


def _precedes_in_sequence(machine: Machine, name: str, a: Entries, b: Entries) -> Condition:
    (length_a, items_a), (length_b, items_b) = packed(machine, a), packed(machine, b)
    undecided: Condition = True
    differences = []
    for place, (x, y) in enumerate(zip(items_a, items_b, strict=False)):
        inside = machine.both(less(machine, place, length_a), less(machine, place, length_b))
        differs = machine.both(inside, machine.negate(x is y or equal(machine, x, y)))
        first = machine.both(undecided, differs)
        differences.append((differs, machine.branch(first, partial(precedes, machine, name, x, y), bool)))
        undecided = machine.both(undecided, machine.negate(differs))
        if undecided is False:
            break
    result: Condition = operate(machine, name, length_a, length_b)
    for differs, verdict in reversed(differences):
        result = select(machine.graph, differs, verdict, result)
    return result


def identical(machine: Machine, a: Value, b: Value) -> Condition:
    result: Condition
    if type(b) is Choice or (type(b) is Node and type(a) is not Choice):
        a, b = b, a
    if type(a) is Choice:
        result = for_each_option(machine, a, partial(identical, machine, b))
    elif type(a) is Node and (b is None or type(b) is bool):
        result = plain(_by_value(machine, a, lambda value: value is b))
    elif (
        a is not b
        and isinstance(a, Container)
        and isinstance(b, Container)
        and {a, b} <= machine.frozen.keys()
    ):
        raise Unsummarised(machine.frozen[a], "it makes a list that may have two names")
    elif type(a) in ATOMS and type(b) in ATOMS and type(a) is Node:
        result = equal(machine, a, b)
    elif type(a) is tuple and type(b) is tuple and a is not b and not is_concrete((a, b)):
        machine.fail("`is` cannot tell tuples of random values apart", "Compare them with ==.")
    else:
        result = a is b or (is_concrete(a) and type(a) is type(b) and a == b)
    return result


def _by_value(machine: Machine, node: Node, trait: Callable[[Value], Value]) -> Node:
    """A trait of the node's value. It is asked of a wide node itself, unless that is a branch.

    A domain too wide to list does not show that some branch leaves a Boolean or an integer in it.
    """
    graph, found, pending = machine.graph, dict[Node, Node](), [node]
    while pending:
        own = pending[-1]
        if own.domain.listed:
            found[own] = graph.pick(own, list(map(trait, own.domain.values)))
        elif own.op != "pick":
            found[own] = graph.node(trait(own))
        elif missing := [option for option in own.args[1:] if option not in found]:
            pending += missing
            continue
        else:
            found[own] = graph.pick(own.args[0], [found[option] for option in own.args[1:]])
        pending.pop()
    return found[node]


def by_type(machine: Machine, value: Value, use: Callable[[str], Value]) -> Value:
    """Apply `use` to the name of each type that `value` can have."""
    if type(value) is Choice:
        return for_each_option(machine, value, lambda option: by_type(machine, option, use))
    if type(value) is Node:
        return by_cases(machine, "a type", plain(_by_value(machine, value, type_name)), use)
    return use(type_name(value))


def has_type(machine: Machine, value: Value, names: set[str]) -> Condition:
    result: Condition = by_type(
        machine, value, lambda name: name in names or (name == "bool" and "int" in names)
    )
    return result
