"""Sorting items whose keys may be random."""

from collections.abc import Callable
from functools import partial

from holtzen.frontend.comparing import precedes, truth
from holtzen.frontend.iteration import entries_of, length_of, unpacked
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import select
from holtzen.frontend.native import call_native, is_concrete
from holtzen.frontend.scalars import less, operate
from holtzen.frontend.values import Entries, Maybe, Value
from holtzen.ir.domain import union
from holtzen.ir.node import Node


def in_order(machine: Machine, source: Value, key: Callable[[Value], Value], reverse: Value) -> Entries:
    """A stable sort. Random keys go through a network of exchanges between neighbours."""
    entries = entries_of(machine, source)
    descending = truth(machine, reverse)
    rows = [(True, key(entry), entry) for entry in entries if type(entry) is not Maybe]
    if entries.ragged:
        rows = _keyed_where_present(machine, entries, key, iter(rows))
    if isinstance(descending, bool) and all(is_concrete(row[1]) for row in rows):
        call_native(machine, rows.sort, key=lambda row: row[1], reverse=descending)
        result = Entries()
        for present, _, item in rows:
            result.add(present, item)
        return result
    if descending in (True, False) and (counted := _by_counting(machine, rows)):
        return Entries(counted[::-1] if descending else counted)
    machine.spend(len(rows) ** 2)
    for size in range(1, len(rows)):
        for place in range(size, 0, -1):
            left, right = rows[place - 1], rows[place]
            both = machine.both(left[0], right[0])
            pair = select(machine.graph, descending, (left[1], right[1]), (right[1], left[1]))
            inverted = machine.branch(both, partial(precedes, machine, "lt", *pair), bool)
            swap = machine.either(inverted, machine.both(machine.negate(left[0]), right[0]))
            rows[place - 1 : place + 1] = select(machine.graph, swap, (right, left), (left, right))
    return unpacked(machine, length_of(machine, entries), [row[2] for row in rows])


def _by_counting(machine: Machine, rows: list[tuple[Value, Value, Value]]) -> list[Value]:
    """Many integers with few values: the k-th is the least value that more than k of them do not exceed."""
    if not all(present is True and key is item and type(item) in (int, Node) for present, key, item in rows):
        return []
    domain = union([machine.graph.node(item).domain for _, _, item in rows])
    if not isinstance(domain.values, range) or domain.size >= len(rows):
        return []
    result: list[Value] = [domain.high] * len(rows)
    for value in reversed(domain.values[:-1]):
        count: Value = 0
        for _, _, item in rows:
            count = operate(machine, "add", count, operate(machine, "le", item, value))
        result = [
            select(machine.graph, less(machine, k, count), value, above) for k, above in enumerate(result)
        ]
    return result


def _keyed_where_present(
    machine: Machine, entries: Entries, key: Callable[[Value], Value], certain: Value
) -> list[tuple[Value, Value, Value]]:
    """An absent entry's key is never compared, so the key of the runs that have the entry serves for all."""
    rows = []
    for entry in entries:
        if type(entry) is not Maybe:
            rows.append(next(certain))
            continue
        keys: list[Value] = []
        machine.when(entry.present, lambda: keys.append(key(entry.item)))  # noqa: B023
        rows += [(entry.present, found, entry.item) for found in keys]
    return rows
