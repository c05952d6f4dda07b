"""Crossing between the evaluator's values and CPython's, to let CPython do what it can."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import flattened
from holtzen.frontend.sizes import PastLimit, spend_on_items, spend_on_result
from holtzen.frontend.tails import without_tail
from holtzen.frontend.values import (
    SCALARS,
    Choice,
    Container,
    Dict,
    Entries,
    List,
    Range,
    Set,
    Value,
    View,
    type_name,
    unwrap,
)
from holtzen.ir.domain import MOST_LISTED
from holtzen.ir.errors import InputError
from holtzen.ir.node import Node
from holtzen.ir.operators import TooLarge

CRASHES = (ArithmeticError, LookupError, TypeError, ValueError)

Assignment = Mapping[Node, Any]

_MOST_NESTED_ITEMS = 10_000_000


class FrozenSet(Set):
    """It has no methods that change it, and can be a key."""

    __slots__ = ()


class _Viewed(list[Any]):
    """A view of a dict, as a list that is written like the view."""

    def __init__(self, view: Iterable[Any]) -> None:
        super().__init__(view)
        self._name = type(view).__name__

    def __repr__(self) -> str:
        return f"{self._name}({super().__repr__()})"


def call_native(machine: Machine, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Call a CPython function, and turn its exceptions into crashes of the model."""
    try:
        return function(*args, **keywords)
    except (PastLimit, TooLarge) as error:
        machine.fail(str(error), "Make it smaller.")
    except CRASHES as error:
        machine.fail(f"{type(error).__name__}: {error}")


def adopt(machine: Machine, value: Any) -> Value:
    """A CPython value as the evaluator's own."""
    if type(value) in SCALARS or type(value) is range:
        return value
    if isinstance(value, tuple):
        return tuple([adopt(machine, item) for item in value])
    if isinstance(value, list):
        simple = set(map(type, value)) <= SCALARS
        return List(Entries(value if simple else [adopt(machine, item) for item in value]), machine.now)
    if isinstance(value, Mapping):
        return Dict(Entries(adopt(machine, pair) for pair in value.items()), machine.now)
    if isinstance(value, set | frozenset):
        kind = Set if isinstance(value, set) else FrozenSet
        return kind(Entries((adopt(machine, item), None) for item in value), machine.now)
    if isinstance(value, np.generic | np.ndarray) or hasattr(value, "tolist"):
        return adopt(machine, value.tolist())
    machine.fail(f"a model cannot hold a value of type {type(value).__name__}")


def freeze(machine: Machine, value: Value, nodes: dict[Node, None]) -> Callable[[Assignment], Any]:
    """A function from values of nodes to `value` in CPython's form. Adds the nodes that it reads to `nodes`."""
    if type(value) in SCALARS or type(value) is range:
        return lambda _: value
    if type(value) is Node:
        nodes[value] = None
        return lambda assignment: assignment[value]
    if type(value) is tuple:
        if set(map(type, value)) <= SCALARS:
            spend_on_items(machine, len(value))
            return lambda _: value
        machine.spend(len(value))
        parts = [freeze(machine, item, nodes) for item in value]
        return lambda assignment: tuple([part(assignment) for part in parts])
    if type(value) is Choice:
        selector = flattened(machine.graph, value).selector
        read = freeze(machine, selector if selector.op != "const" else selector.data, nodes)
        options = [freeze(machine, option, nodes) for option in value.options]
        return lambda assignment: options[selector.domain.position(read(assignment))](assignment)
    if type(value) is Range:
        ends = freeze(machine, (value.start, value.stop, value.step), nodes)
        return lambda assignment: range(*ends(assignment))
    if type(value) is View:
        source = freeze(machine, value.source, nodes)
        return lambda assignment: _Viewed(getattr(source(assignment), value.part)())
    if not isinstance(value, Container):
        machine.fail(f"a value of type {type_name(value)!r} cannot be used here")
    build: Callable[[Any], Any] = list
    if not isinstance(value, List):
        elements = frozenset if type(value) is FrozenSet else set
        build = dict if isinstance(value, Dict) else lambda pairs: elements(key for key, _ in pairs)
    if not value.value.ragged:
        items = freeze(machine, tuple(value.value), nodes)
        return lambda assignment: build(items(assignment))
    entries = freeze(machine, tuple(tuple(unwrap(entry)) for entry in value.value), nodes)
    return lambda assignment: build(item for present, item in entries(assignment) if present)


def is_concrete(value: Value) -> bool:
    """Whether `value` is a scalar, or a tuple of such, that is the same on every run."""
    if type(value) is not tuple:
        return type(value) in SCALARS
    return set(map(type, value)) <= SCALARS or _concrete_items(value, {}) > 0


def _concrete_items(value: Value, counted: dict[int, int]) -> int:
    """How many scalars and tuples it holds, or 0 if it is not concrete. Hashing it would visit each."""
    if type(value) is not tuple:
        return type(value) in SCALARS
    if id(value) not in counted:
        counts = [_concrete_items(item, counted) for item in value]
        counted[id(value)] = all(counts) and 1 + sum(counts)
        if counted[id(value)] > _MOST_NESTED_ITEMS:
            raise RecursionError
    return counted[id(value)]


class EndlessCases(InputError):
    """An operation that goes case by case has met a value with infinitely many."""


def by_cases(machine: Machine, name: str, value: Value, use: Callable[[Any], Value]) -> Value:
    """Apply `use` to each CPython value that `value` can take, and merge the results."""
    found: dict[Node, None] = {}
    thaw = freeze(machine, value, found)
    nodes = [without_tail(machine, node) for node in found]
    count = math.prod(node.domain.size for node in nodes)
    if not 0 < count <= MOST_LISTED:
        kind = f"more than {MOST_LISTED:,} combinations of values" if count else "infinitely many values"
        advice = "Round the argument or compare it with a threshold first, or use arithmetic in its place."
        if not all(node.domain.numeric for node in nodes):
            advice = "Keep the pieces in a list, where each stays a value of its own."
        error = InputError if count else EndlessCases
        raise error(f"{name} is not supported on random arguments with {kind}", machine.span, advice)
    machine.spend(count)

    def arm(values: Sequence[Any]) -> Value:
        if len(values) == len(nodes):
            return use(call_native(machine, thaw, dict(zip(found, values, strict=True))))
        node = nodes[len(values)]
        return machine.split(node, [partial(arm, (*values, option)) for option in node.domain.values])

    return arm(())


def natively(
    machine: Machine, name: str, function: Callable[..., Any], /, *args: Value, **named: Value
) -> Value:
    """A pure CPython function of arguments that take few values."""

    def call(frozen: tuple[Any, ...]) -> Value:
        keywords = dict(zip(named, frozen[len(args) :], strict=True))
        spend_on_result(machine, result := call_native(machine, function, *frozen[: len(args)], **keywords))
        return adopt(machine, result)

    operands = (*args, *named.values())
    return call(operands) if is_concrete(operands) else by_cases(machine, name, operands, call)


def for_each_option(machine: Machine, choice: Choice, use: Callable[[Value], Value]) -> Value:
    options = flattened(machine.graph, choice).options
    return machine.split(choice.selector, [partial(use, option) for option in options])
