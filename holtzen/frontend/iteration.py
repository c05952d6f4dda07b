"""Reading the items of anything iterable."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from holtzen.frontend.machine import Exit, Jump, Machine
from holtzen.frontend.merging import flattened, merge_entries, select
from holtzen.frontend.native import for_each_option, is_concrete
from holtzen.frontend.scalars import less, operate
from holtzen.frontend.unrolling import note_random_iteration
from holtzen.frontend.values import (
    Choice,
    Condition,
    Dict,
    Entries,
    List,
    Maybe,
    Set,
    Stream,
    Value,
    View,
    plain,
    type_name,
    unwrap,
)
from holtzen.ir.domain import union
from holtzen.ir.node import Node

Body = Callable[[Value], Jump | None]

_FEW_ELEMENTS = 64


def stream(machine: Machine, feed: Callable[[Body], Jump | None], *sources: Value) -> Stream:
    return Stream(feed, machine.cell(Stream.FRESH), sources)


def known_length(value: Value) -> int:
    """How many items there are at most, where that can be seen without running the model. Otherwise 0."""
    if type(value) is Stream:
        return min(map(known_length, value.sources), default=0)
    if type(value) is range:
        return max(0, (value.stop - value.start) // value.step)
    return len(value.value) if isinstance(value, List) else len(value) if type(value) is tuple else 0


def each(machine: Machine, value: Value, body: Body) -> Jump | None:
    """Call `body` on each item, on the runs that have it, until it jumps."""
    if type(value) is Stream:
        return _drain(machine, value, body)
    items: Any = value
    if type(value) is not range:
        items = _live(machine, value) if isinstance(value, List | Dict | View) else entries_of(machine, value)
    original = len(value.value) if isinstance(value, List) else math.inf

    def visit(item: Value, added: float) -> Jump | None:
        if added > 0:
            note_random_iteration(machine, int(added), every_time=True)
        return body(item)

    for place, item in enumerate(items, 1):
        machine.spend(1)
        if type(item) is Maybe:
            jump: Jump | None = machine.when(item.present, partial(visit, item.item, place - original))
        else:
            jump = body(item)
        if jump:
            return jump
    return None


def _live(machine: Machine, source: List | Dict | View) -> Iterator[Value]:
    """As in CPython, a loop sees the changes that its body makes, and a dict may not change its size."""
    if isinstance(source, List):
        place = 0
        while place < len(source.value):
            yield source.value[place]
            place += 1
        return
    pairs, part = (source.source, source.part) if isinstance(source, View) else (source, "keys")
    size, span = len(pairs.value), machine.span
    length = length_of(machine, pairs.value)
    for place in range(size):
        yield _part(Entries(pairs.value[place : place + 1]), part)[0]
        if len(pairs.value) != size:
            machine.graph.span = span
            resized = machine.negate(operate(machine, "eq", length_of(machine, pairs.value), length))
            machine.crash_if(
                resized, "RuntimeError: the dict changes size during the loop", "Loop over a copy."
            )


def _drain(machine: Machine, source: Stream, body: Body) -> Jump | None:
    if source.state.value == Stream.EXHAUSTED:
        return None
    if source.state.value != Stream.FRESH:
        machine.fail("an iterator that is partly used cannot be resumed", "Make it a list first.")
    machine.write(source.state, Stream.STARTED)
    jump: Jump | None = source.feed(body)
    if not jump:
        machine.write(source.state, Stream.EXHAUSTED)
    return jump


def entries_of(machine: Machine, value: Value) -> Entries:
    """The items that iterating over `value` gives. The result must not be changed."""
    if isinstance(value, List):
        return value.value
    kind = type(value)
    if kind is tuple or kind is str:
        return Entries(value)
    if kind is range:
        machine.spend(known_length(value))
        return Entries(value)
    if kind is Dict or kind is Set:
        return _part(_in_set_order(machine, value.value) if kind is Set else value.value, "keys")
    if kind is View:
        return _part(value.source.value, value.part)
    if kind is Stream:
        result = List(Entries(), machine.now)
        each(machine, value, lambda item: machine.edit(result).add(True, item))
        return result.value
    if kind is Choice:
        return _entries_of_choice(machine, flattened(machine.graph, value))
    if kind is Node and not value.domain.numeric:
        return _entries_of_choice(machine, Choice(value, list(value.domain.values), True))
    machine.fail(f"TypeError: {type_name(value)!r} object is not iterable")


def _entries_of_choice(machine: Machine, choice: Choice) -> Entries:
    if all(isinstance(option, List) for option in choice.options):
        return merge_entries(machine.graph, choice.selector, [option.value for option in choice.options])
    result = List(Entries(), machine.now)
    for_each_option(
        machine, choice, lambda option: machine.write(result, entries_of(machine, option).clone())
    )
    return result.value


def _part(pairs: Entries, part: str) -> Entries:
    if part == "items":
        return pairs.clone()
    side = part == "values"
    items = (Maybe(pair.present, pair.item[side]) if type(pair) is Maybe else pair[side] for pair in pairs)
    return Entries(items, pairs.ragged)


def _in_set_order(machine: Machine, pairs: Entries) -> Entries:
    """Numbers come in the order that a CPython set gives them. That of strings changes from run to run."""
    pairs = _by_value(machine, pairs)
    keys = [unwrap(pair)[1][0] for pair in pairs]
    if not all(is_concrete(key) and "'" not in repr(key) and "None" not in repr(key) for key in keys):
        return pairs
    rank = {key: place for place, key in enumerate(set(keys))}
    return Entries(sorted(pairs, key=lambda pair: rank[unwrap(pair)[1][0]]), pairs.ragged)


def _by_value(machine: Machine, pairs: Entries) -> Entries:
    """A set of random small integers, as the presence of each value."""
    graph, elements = machine.graph, [(present, pair[0]) for present, pair in map(unwrap, pairs)]
    if {type(key) for _, key in elements} | {int} != {int, Node}:
        return pairs
    domains = [graph.node(key).domain for _, key in elements]
    if not all(domain.kind == "int" and 0 < domain.size <= _FEW_ELEMENTS for domain in domains):
        return pairs
    result = Entries()
    for value in union(domains).values:
        ways = [machine.both(present, operate(machine, "eq", key, value)) for present, key in elements]
        result.add(plain(graph.any_of(ways)), (value, None))
    return result


def length_of(machine: Machine, entries: Entries) -> Value:
    if not entries.ragged:
        return len(entries)
    if entries.length:
        return plain(entries.length)
    presences = [entry.present for entry in entries if type(entry) is Maybe]
    total: Value = len(entries) - len(presences)
    for present in presences:
        total = operate(machine, "add", total, present)
    return total


def packed(machine: Machine, entries: Entries) -> tuple[Value, list[Value]]:
    """The length, and the item at each index. Items past the length are arbitrary."""
    if not entries.ragged:
        return len(entries), entries
    if entries.length:
        return plain(entries.length), [unwrap(entry)[1] for entry in entries]
    items: list[Value] = []
    for entry in reversed(entries):
        present, item = unwrap(entry)
        shifted = [item, *items]
        machine.spend(len(items) if present is not True else 0)
        if present is not True:
            shifted[:-1] = map(partial(select, machine.graph, present), shifted, items)
        items = shifted
    return length_of(machine, entries), items


def unpacked(machine: Machine, length: Value, items: list[Value]) -> Entries:
    """The first `length` of the items."""
    if type(length) is not Node:
        return Entries(items[: max(length, 0)])
    entries = Entries()
    for place, item in enumerate(items):
        entries.add(less(machine, place, length), item)
    entries.length = length if entries.ragged else None
    return entries


def tuple_of(machine: Machine, entries: Entries) -> Value:
    length, items = packed(machine, entries)
    if type(length) is not Node:
        return tuple(items[:length])
    return machine.split(length, [partial(tuple, items[:size]) for size in length.domain.values])


def any_present(machine: Machine, entries: Entries) -> Condition:
    if not entries.ragged:
        return bool(entries)
    result: Condition = plain(machine.graph.any_of(unwrap(entry)[0] for entry in entries))
    return result


def search(
    m: Machine, items: Value, verdict: Callable[[Value], tuple[Condition, Value]], default: Value
) -> Value:
    """The value for the first item that `verdict` accepts. Later items are not evaluated."""
    exit = Exit(m)

    def test(item: Value) -> Any:
        accepted, value = verdict(item)
        return m.when(accepted, partial(Jump, exit, value))

    return m.gather(exit, lambda: each(m, items, test) or default())
