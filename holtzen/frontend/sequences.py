"""Indexing, slicing and changing lists and tuples, at indices that may be random."""

import math
from functools import partial
from typing import Any

from holtzen.frontend.comparing import equal
from holtzen.frontend.iteration import entries_of, length_of, packed, unpacked
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import merge, select
from holtzen.frontend.native import EndlessCases, by_cases, call_native, is_concrete
from holtzen.frontend.plans import Forgotten
from holtzen.frontend.scalars import GUARD_IT, clamp, integer, less, operate
from holtzen.frontend.sizes import spend_on_items
from holtzen.frontend.tails import without_tail
from holtzen.frontend.values import Condition, Entries, List, Value, unwrap
from holtzen.ir.node import Node


def new_list(machine: Machine, entries: Entries) -> List:
    spend_on_items(machine, len(entries))
    return List(entries.clone(), machine.now)


def _from_the_end(machine: Machine, index: Value, length: Value) -> Value:
    negative = less(machine, index, 0)
    return (
        index
        if negative is False
        else select(machine.graph, negative, operate(machine, "add", index, length), index)
    )


def _place(machine: Machine, index: Value, length: Value, capacity: int) -> Value:
    """An index as a place from 0 to `capacity - 1`, on the runs where it is in range."""
    place = _from_the_end(machine, integer(machine, index, "an index"), length)
    outside = machine.either(less(machine, place, 0), operate(machine, "le", length, place))
    if outside is True or not capacity:
        known = type(index) is not Node and type(length) is not Node
        machine.fail(
            f"IndexError: index {f'{index} ' * known}is out of range{f' for length {length}' * known}"
        )
    machine.crash_if(outside, "IndexError: the index can be out of range", GUARD_IT)
    return clamp(machine, place, 0, capacity - 1)


def _at(machine: Machine, items: list[Value], place: Value) -> Value:
    if type(place) is not Node:
        return items[place]
    # A domain may hold values that no run gives, and any item serves for those.
    return merge(machine.graph, place, [items[option % len(items)] for option in place.domain.values])


def get_item(machine: Machine, entries: Entries, index: Value) -> Value:
    length, items = packed(machine, entries)
    return _at(machine, items, _place(machine, index, length, len(items)))


def set_item(machine: Machine, target: List, index: Value, value: Value) -> None:
    length, items = packed(machine, target.value)
    place = _place(machine, index, length, len(items))
    if type(place) is not Node and not target.value.ragged:
        machine.edit(target)[place] = value
        return
    changed = [select(machine.graph, equal(machine, place, at), value, item) for at, item in enumerate(items)]
    machine.write(target, unpacked(machine, length, changed))


def append(machine: Machine, target: List, item: Value, /) -> None:
    """Gaps are cheap to leave, but a queue would have to close them again at each pop, and would never stop growing."""
    if target.is_queue and type(target.value) is Entries and target.value.ragged:
        length, items = packed(machine, target.value)
        grown = [select(machine.graph, less(machine, at, length), own, item) for at, own in enumerate(items)]
        machine.write(target, unpacked(machine, operate(machine, "add", length, 1), [*grown, item]))
    else:
        machine.edit(target).add(True, item)


def pop(machine: Machine, target: List, index: Value = -1, /) -> Value:
    target.is_queue = True
    length, items = packed(machine, target.value)
    if target.value.ragged and not target.value.length:
        # The runs that take nothing out would otherwise bring the gaps back at the next merge.
        target.value.without_gaps = unpacked(machine, length, items)
    place = _place(machine, index, length, len(items))
    if type(place) is not Node and not target.value.ragged:
        return machine.edit(target).pop(place)
    rest = items[:-1]
    if type(index) is Node or index != -1:
        rest = [
            select(machine.graph, less(machine, at, place), x, items[at + 1]) for at, x in enumerate(rest)
        ]
    removed = _at(machine, items, place)
    machine.write(target, unpacked(machine, operate(machine, "sub", length, 1), rest))
    return removed


def insert(machine: Machine, target: List, index: Value, value: Value, /) -> None:
    if type(index) is int and not target.value.ragged:
        call_native(machine, machine.edit(target).insert, index, value)
        return
    if type(index) is int and index == 0:
        machine.write(target, Entries([value, *target.value], ragged=True))
        return
    length, items = packed(machine, target.value)
    place = clamp(machine, _from_the_end(machine, integer(machine, index, "an index"), length), 0, length)
    choose = partial(select, machine.graph)
    grown = [
        choose(less(machine, at, place), before, choose(equal(machine, place, at), value, after))
        for at, (before, after) in enumerate(zip([*items, value], [value, *items], strict=True))
    ]
    machine.write(target, unpacked(machine, operate(machine, "add", length, 1), grown))


def extend(machine: Machine, target: List, source: Value, /) -> None:
    added = entries_of(machine, source).clone()
    machine.spend(len(added))
    entries: Any = machine.edit(target)
    if type(entries) is not Forgotten:
        entries += added
        entries.ragged |= added.ragged
        entries.length = entries.without_gaps = None


def index_of(machine: Machine, source: Value, item: Value, start: Value = 0, stop: Value = None, /) -> Value:
    length, items = packed(machine, entries_of(machine, source))
    ends = (integer(machine, end, "an index") for end in (start, length if stop is None else stop))
    start, stop = (_from_the_end(machine, end, length) for end in ends)
    machine.spend(len(items) // 4)
    found: Condition = False
    result: Value = None
    for place in reversed(range(len(items))):
        inside = machine.both(less(machine, place, length), less(machine, place, stop))
        inside = machine.both(inside, operate(machine, "le", start, place))
        hit = machine.both(inside, item is items[place] or equal(machine, items[place], item))
        if hit is not False:
            result = place if result is None else select(machine.graph, hit, place, result)
            found = machine.either(found, hit)
    machine.crash_if(machine.negate(found), "ValueError: the item can be missing from the list", GUARD_IT)
    return result


def count(machine: Machine, source: Value, item: Value, /) -> Value:
    matches = Entries()
    for present, other in map(unwrap, entries_of(machine, source)):
        matches.add(machine.both(present, item is other or equal(machine, other, item)), None)
    return length_of(machine, matches)


def get_slice(machine: Machine, entries: Entries, start: Value, stop: Value, step: Value) -> Entries:
    if type(step) is Node:
        result = by_cases(
            machine, "a slice", step, lambda v: new_list(machine, get_slice(machine, entries, start, stop, v))
        )
        return entries_of(machine, result)
    whole = start is None and stop is None and step in (None, 1, -1)
    if whole or (not entries.ragged and is_concrete((start, stop, step))):
        spend_on_items(
            machine, len(part := call_native(machine, entries.__getitem__, slice(start, stop, step)))
        )
        return Entries(part, entries.ragged)
    call_native(machine, entries.__getitem__, slice(0, 0, step))
    step = step or 1
    length, items = packed(machine, entries)
    last = operate(machine, "sub", length, 1)
    ends = (0, length) if step > 0 else (last, -1)
    first, beyond = (
        default
        if end is None
        else clamp(
            machine,
            _from_the_end(machine, integer(machine, end, "a slice bound"), length),
            *ends[:: step // abs(step)],
        )
        for end, default in zip((start, stop), ends, strict=True)
    )
    kept = Entries()
    for place in range(len(items))[:: step // abs(step)]:
        pairs = ((first, place), (place, beyond)) if step > 0 else ((place, first), (beyond, place))
        inside = machine.both(operate(machine, "le", *pairs[0]), less(machine, *pairs[1]))
        on_step = abs(step) == 1 or equal(machine, operate(machine, "mod", first, step), place % step)
        kept.add(machine.both(inside, on_step), items[place])
    return kept


def set_slice(
    machine: Machine, target: List, bounds: tuple[Value, Value, Value], source: Value | None
) -> None:
    """Assign to a slice, or delete it if there is no source."""
    added = Entries() if source is None else entries_of(machine, source)
    old = target.value
    machine.spend(len(added))
    if bounds == (None, None, None):
        machine.write(target, added.clone())
        return
    (length, items), (count_added, items_added) = packed(machine, old), packed(machine, added)

    def change(case: tuple[Value, ...]) -> None:
        changed, span = Entries(items[: case[0]]), slice(*case[2:])
        if source is None:
            call_native(machine, changed.__delitem__, span)
        else:
            call_native(machine, changed.__setitem__, span, items_added[: case[1]])
        machine.write(target, changed)

    by_cases(machine, "assignment to a slice", (length, count_added, *bounds), change)


def repeated(machine: Machine, entries: Entries, times: Value) -> Entries:
    times = integer(machine, times, "the number of repeats")
    times = without_tail(machine, times) if type(times) is Node and times.domain.high == math.inf else times
    most = times.domain.high if type(times) is Node else times
    if most == math.inf:
        cause = "a list cannot be repeated a number of times that has no bound"
        raise EndlessCases(cause, machine.span, "Give it one, as in min(n, 100).")
    if not entries:
        return Entries()
    machine.spend(max(0, most) * len(entries))
    if type(times) is not Node:
        return Entries(call_native(machine, entries.__mul__, times), entries.ragged)
    result = Entries()
    for turn in range(most):
        for present, item in map(unwrap, entries):
            result.add(machine.both(less(machine, turn, times), present), item)
    return result
