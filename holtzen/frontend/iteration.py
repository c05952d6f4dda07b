"""Reading the items of anything iterable."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import is_
from typing import Any

from holtzen.frontend.counting import iterable
from holtzen.frontend.machine import Exit, Jump, Machine
from holtzen.frontend.merging import flattened, merge, merge_entries, select
from holtzen.frontend.native import for_each_option
from holtzen.frontend.scalars import less, operate
from holtzen.frontend.set_order import in_set_order
from holtzen.frontend.sizes import spend_on_items
from holtzen.frontend.unrolling import Loop, run_loop
from holtzen.frontend.values import (
    Cell,
    Choice,
    Condition,
    Container,
    Dict,
    Entries,
    List,
    Maybe,
    Range,
    Set,
    Stream,
    Value,
    View,
    plain,
    type_name,
    unwrap,
)
from holtzen.ir.node import TRUE, Node

Body = Callable[[Value], Jump | None]


def stream(machine: Machine, feed: Callable[[Body], Jump | None], *sources: Value) -> Stream:
    """`feed` must go on from where its last call stopped."""
    return Stream(feed, machine.cell(Stream.FRESH), sources)


def known_length(value: Value) -> int:
    """How many items there are at most, where that can be seen without running the model. Otherwise 0."""
    if type(value) is Stream:
        return min(map(known_length, value.sources), default=0)
    if type(value) is range:
        return max(0, -((value.start - value.stop) // value.step))
    return len(value.value) if isinstance(value, List) else len(value) if type(value) is tuple else 0


def foresee(machine: Machine, value: Value) -> None:
    """Refuse at once to go through more items than there are steps left for."""
    machine.spend(length := known_length(value))
    machine.spend(-length)


def each(machine: Machine, value: Value, body: Body) -> Jump | None:
    """Call `body` on each item, on the runs that have it, until it jumps."""
    kind, place, span = type(value := iterable(machine, value)), 0, machine.graph.span
    if kind is range or kind is tuple:
        for item in value:
            machine.spend(1)
            if jump := body(item):
                return jump
        return None
    if kind is Stream:
        return _drain(machine, value, body)
    if may_be_iterator(machine, value):
        outcome: Jump | None = for_each_option(machine, value, lambda option: each(machine, option, body))
        return outcome
    while kind is List and not value.value.ragged:
        if place >= len(value.value):
            return None
        machine.spend(1)
        place += 1
        if jump := body(value.value[place - 1]):
            return jump
    machine.graph.span = span
    return _by_entry(Live(machine, value), body, place)


def may_be_iterator(machine: Machine, value: Value) -> bool:
    return type(value) is Choice and Stream in map(type, flattened(machine.graph, value).options)


def iterator(machine: Machine, value: Value) -> Value:
    """Python's `iter`."""
    if type(value := iterable(machine, value)) is Stream:
        return value
    if may_be_iterator(machine, value):
        return for_each_option(machine, value, partial(iterator, machine))
    live, position = Live(machine, value), machine.cell(0)

    def feed(body: Body) -> Jump | None:
        if live.has_gaps() and position.value == 0:
            return _by_entry(live, body, 0, position)
        return by_index([live], lambda row: body(row[0]), position)

    return stream(machine, feed, value)


class Live:
    """The items of an iterable as they are now. As in CPython, a loop sees the changes that its body makes."""

    def __init__(self, machine: Machine, source: Value) -> None:
        self.machine, self.span = machine, machine.span
        self._numbers = source if type(source) is range else None
        self._selector, options = TRUE, [source]
        if type(source) is Choice:
            options = flattened(machine.graph, source).options
            self._selector = source.selector
            if not all(isinstance(option, Container | View) for option in options):
                self._selector, options = TRUE, [source]
        self._parts = [self._holder(option) for option in options]
        self._verified: dict[Container, Entries] = {}
        self._keyed = [
            (position, pairs, pairs.value.clone())
            for position, option in enumerate(options)
            if isinstance(pairs := option.source if type(option) is View else option, Dict | Set)
        ]
        self._packed: dict[Container, tuple[Entries, Entries]] = {}
        self.capacity_at_first = self.capacity()

    def _holder(self, source: Value) -> tuple[Container, str]:
        if isinstance(source, List | Dict):
            return source, "keys" if type(source) is Dict else "items"
        if type(source) is View:
            return source.source, source.part
        return List(Entries() if type(source) is range else entries_of(self.machine, source), 0), "items"

    def capacity(self) -> int:
        return known_length(self._numbers) or max(len(holder.value) for holder, _ in self._parts)

    def length(self) -> Value:
        lengths = [length_of(self.machine, holder.value) for holder, _ in self._parts]
        return known_length(self._numbers) or merge(self.machine.graph, self._selector, lengths)

    def has_gaps(self) -> bool:
        return any(holder.value.ragged and not holder.value.length for holder, _ in self._parts)

    def version(self) -> list[Entries]:
        """Entries that may be absent are moved only in a copy."""
        return [holder.value for holder, _ in self._parts]

    def has_moved(self, before: list[Entries], count: int) -> bool:
        """Whether the first `count` entries may now stand for another number of items than `before`."""
        return any(
            holder.value is not old
            and (old.ragged or holder.value.ragged)
            and _presences(old, count) != _presences(holder.value, count)
            for (holder, _), old in zip(self._parts, before, strict=True)
        )

    def entry(self, place: int, by_index: bool) -> tuple[Condition, Value]:
        """The entry at a place or, by index, the item that has `place` others before it."""
        if self._keyed:
            self._require_same_keys()
        if self._numbers:
            return (True, self._numbers[place]) if place < self.capacity_at_first else (False, None)
        found = []
        for holder, part in self._parts:
            entries = self._without_gaps(holder) if by_index and holder.value.ragged else holder.value
            if part == "items" and self._selector is TRUE:
                return unwrap(entries[place]) if place < len(entries) else (False, None)
            found.append(_part(Entries(entries[place : place + 1], entries.ragged), part))
        merged = merge_entries(self.machine.graph, self._selector, found)
        return unwrap(merged[0]) if merged else (False, None)

    def _without_gaps(self, holder: Container) -> Entries:
        entries, known = holder.value, self._packed.get(holder)
        if entries.length:
            return entries
        if not (known and len(known[0]) == len(entries) and all(map(is_, known[0], entries, strict=True))):
            known = self._packed[holder] = (
                entries.clone(),
                unpacked(self.machine, *packed(self.machine, entries)),
            )
        return known[1]

    def _require_same_keys(self) -> None:
        """Python notices only some such changes, and skips or repeats items after the others."""
        machine = self.machine
        for position, pairs, first in self._keyed:
            # An entry is added in place, but removed only in a copy.
            if len(pairs.value) == len(first) and self._verified.get(pairs) is pairs.value:
                continue
            before, now = _part(first, "keys"), _part(pairs.value, "keys")
            if before != now:
                from holtzen.frontend.comparing import equal, is_subset

                old, new = List(before, 0), List(now, 0)
                same = (
                    equal(machine, old, new)
                    if type(pairs) is Dict
                    else machine.both(is_subset(machine, old, new), is_subset(machine, new, old))
                )
                chosen = self._selector is TRUE or plain(machine.graph.at_position(self._selector, position))
                machine.graph.span = self.span
                cause = f"RuntimeError: the {type_name(pairs)} changes size or keys during the loop"
                machine.crash_if(machine.both(chosen, machine.negate(same)), cause, "Loop over a copy.")
            elif not first.ragged:
                self._verified[pairs] = pairs.value

    def visit(self, wanted: Condition, body: Body, item: Value) -> Jump | None:
        self.machine.spend(1)
        jump: Jump | None = self.machine.when(wanted, partial(body, item))
        return jump

    def at_index(self, index: Value) -> tuple[Condition, Value]:
        """Whether there is an item at an index that may be random, and that item."""
        machine, domain = self.machine, self.machine.graph.node(index).domain
        found: tuple[Condition, Value] = False, None
        for place in range(domain.low, min(domain.high, self.capacity()) + 1):
            present, item = self.entry(place, by_index=True)
            if present is not False:
                otherwise = (False, item) if found[0] is False else found
                found = select(
                    machine.graph, operate(machine, "eq", index, place), (present, item), otherwise
                )
        return found

    def has_grown(self, place: int, wanted: Condition) -> bool:
        """Whether the item is one that the loop's body has added at random, so that no bound is in sight."""
        return wanted is not True and place >= self.capacity_at_first

    def make_queue(self) -> None:
        for holder, _ in self._parts:
            if isinstance(holder, List):
                holder.is_queue = True


def _presences(entries: Entries, count: int) -> list[Condition]:
    known = [entry.present if type(entry) is Maybe else True for entry in entries[:count]]
    return known + [False] * (count - len(known))


def _by_entry(live: Live, body: Body, start: int, position: Cell | None = None) -> Jump | None:
    """Entries keep their items apart, which indices would mix. This serves until the body moves them."""
    machine, visited = live.machine, Entries([None] * start)
    if start and not all(present is True for present in _presences(live.version()[0], start)):
        return by_index([live], lambda row: body(row[0]), machine.cell(start))
    for place in itertools.count(start):
        (present, item), before = live.entry(place, by_index=False), live.version()
        if place >= live.capacity():
            return None
        if live.has_grown(place, present):
            break
        visited.add(present, None)
        if position:
            machine.write(position, count := operate(machine, "add", position.value, present))
        if jump := live.visit(present, body, item):
            return jump
        if live.has_moved(before, place + 1) or (position and position.value is not count):
            break
    return by_index([live], lambda row: body(row[0]), position or machine.cell(length_of(machine, visited)))


def by_index(sources: Sequence[Live], body: Body, position: Cell) -> Jump | None:
    """Call `body` on each row of the sources' items, from the index at `position`, which the body may advance."""
    machine, place = sources[0].machine, 0
    while True:
        index = position.value
        place = max(place, index.domain.low if type(index) is Node else index)
        wanted: Condition = True
        row = []
        for source in sources:
            present, item = source.entry(place, by_index=True)
            if (wanted := machine.both(wanted, present)) is False:
                return None
            row.append(item)
        due = type(index) is not Node or operate(machine, "le", index, place)
        if sources[0].has_grown(place, wanted := machine.both(due, wanted)):
            return _while_growing(sources, body, position)
        machine.write(position, select(machine.graph, due, place + 1, index))
        if jump := sources[0].visit(wanted, body, tuple(row)):
            return jump
        place += 1


def _while_growing(sources: Sequence[Live], body: Body, position: Cell) -> Jump | None:
    """The rest of `by_index` as a `while` loop, whose end must be proved or cut."""
    machine, span = sources[0].machine, sources[0].span
    site = span.source.name, span.line, span.column, "growing"
    machine.plans.failures.setdefault(site, "it adds to the list that it runs over")
    sources[0].make_queue()
    row: list[Value] = []

    def has_row() -> Condition:
        found = [source.at_index(position.value) for source in sources]
        row[:] = [item for _, item in found]
        return reduce(machine.both, [present for present, _ in found])

    def visit() -> Jump | None:
        machine.write(position, operate(machine, "add", position.value, 1))
        return body(tuple(row))

    machine.graph.span, loop = span, Loop(site, has_row, visit, Exit(machine))
    jump: Jump | None = machine.gather(loop.done, partial(run_loop, machine, loop))
    return jump


def _drain(machine: Machine, source: Stream, body: Body) -> Jump | None:
    has_more = operate(machine, "lt", source.state.value, Stream.EXHAUSTED)
    jump: Jump | None = machine.when(has_more, partial(source.feed, body))
    if not jump:
        machine.write(source.state, Stream.EXHAUSTED)
    return jump


def entries_of(machine: Machine, value: Value) -> Entries:
    """The items that iterating over `value` gives. The result must not be changed."""
    if isinstance(value := iterable(machine, value), List):
        return value.value
    kind = type(value)
    if kind is tuple or kind is str:
        spend_on_items(machine, len(value))
        return Entries(value)
    if kind is range:
        machine.spend(known_length(value))
        return Entries(value)
    if kind is Dict or isinstance(value, Set):
        spend_on_items(machine, len(value.value))
        return _part(value.value if kind is Dict else in_set_order(machine, value.value), "keys")
    if kind is View:
        spend_on_items(machine, len(value.source.value))
        return _part(value.source.value, value.part)
    if kind is Stream:
        foresee(machine, value)
        result = List(Entries(), machine.now)
        each(machine, value, lambda item: machine.edit(result).add(True, item))
        return result.value
    if kind is Choice:
        return _entries_of_choice(machine, flattened(machine.graph, value))
    if kind is Node and not value.domain.numeric:
        return _entries_of_choice(machine, Choice(value, list(value.domain.values), True))
    machine.fail(f"TypeError: {type_name(value)!r} object is not iterable")


def listed(machine: Machine, value: Value) -> Value:
    """An iterator or a range as a list, so that CPython gets no more items than were paid for."""
    return List(entries_of(machine, value), machine.now) if type(value) in (Stream, range, Range) else value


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
            shifted[:-1] = map(partial(select, machine.graph, present), shifted, items, strict=False)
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
    if entries.length:
        return less(machine, 0, plain(entries.length))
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
