"""The built-ins that make iterators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from holtzen.frontend.calls import call
from holtzen.frontend.comparing import truth
from holtzen.frontend.iteration import Body, each, entries_of, packed, stream, unpacked
from holtzen.frontend.machine import Exit, Jump, Machine
from holtzen.frontend.merging import select
from holtzen.frontend.scalars import integer, less, operate
from holtzen.frontend.sequences import get_item
from holtzen.frontend.values import Condition, Entries, List, Stream, Value
from holtzen.ir.node import Node

Column = tuple[Value, Sequence[Value]]
"""A length, and the item at each place."""


def key_function(m: Machine, key: Value) -> Callable[[Value], Value]:
    return (lambda item: item) if key is None else partial(call, m, key)


def enumerated(m: Machine, items: Value, start: Value = 0) -> Stream:
    position = m.cell(integer(m, start, "the start of enumerate()"))

    def numbered(body: Body, item: Value) -> Jump | None:
        number = position.value
        m.write(position, operate(m, "add", number, 1))
        return body((number, item))

    return stream(m, lambda body: each(m, items, partial(numbered, body)), items)


def mapped(m: Machine, function: Value, first: Value, /, *rest: Value) -> Stream:
    if rest:
        rows = zipped(m, first, *rest)
        return stream(m, lambda body: each(m, rows, lambda row: body(call(m, function, *row))))
    return stream(m, lambda body: each(m, first, lambda item: body(call(m, function, item))))


def filtered(m: Machine, function: Value, items: Value, /) -> Stream:
    test = key_function(m, function)
    return stream(
        m, lambda body: each(m, items, lambda item: m.when(truth(m, test(item)), partial(body, item)))
    )


def backwards(m: Machine, items: Value, /) -> Stream:
    entries = entries_of(m, items)
    if not isinstance(items, List) or entries.ragged:
        return stream(m, partial(each, m, List(Entries(reversed(entries), entries.ragged), m.now)), ())
    places = range(len(entries))[::-1]
    return stream(m, lambda body: each(m, places, lambda place: body(get_item(m, items.value, place))), items)


def zipped(m: Machine, *sources: Value, strict: Value = False) -> Stream:
    lazy = [at for at, source in enumerate(sources) if type(source) is Stream and source.runs_model]
    if len(lazy) == 1 and strict is False and len(sources) > 1:
        return stream(m, partial(_feed_lazily, m, sources, lazy[0]), *sources)
    return stream(m, partial(_feed, m, sources, strict), *sources)


def _columns(m: Machine, sources: Sequence[Value]) -> tuple[list[Column], Value, Condition]:
    """The columns, the shortest length, and whether the lengths differ."""
    read = {
        id(source): packed(m, entries_of(m, source))
        for source in dict(zip(map(id, sources), sources, strict=True)).values()
    }
    columns: list[Column] = []
    for at, source in enumerate(sources):
        length, items = read[id(source)]
        if (
            type(source) is Stream
            and len(turns := [k for k, other in enumerate(sources) if other is source]) > 1
        ):
            # One iterator in several places deals its items out in turn.
            length = operate(
                m, "floordiv", operate(m, "add", length, len(turns) - 1 - turns.index(at)), len(turns)
            )
            items = items[turns.index(at) :: len(turns)]
        columns.append((length, items))
    shortest = columns[0][0] if columns else 0
    uneven: Condition = False
    for length, _ in columns:
        uneven = m.either(uneven, m.negate(operate(m, "eq", length, shortest)))
        shortest = select(m.graph, less(m, length, shortest), length, shortest)
    for source, (length, _) in zip(sources, columns, strict=True):
        if type(source) is Stream and operate(m, "eq", length, shortest) is not True:
            m.write(source.state, Stream.STARTED)
    return columns, shortest, uneven


def _row(m: Machine, sources: Sequence[Value], columns: list[Column], place: Value) -> tuple[Value, ...]:
    if type(place) is Node:
        return tuple(get_item(m, unpacked(m, length, list(items)), place) for length, items in columns)
    # Lists are read as they are now, since the loop's body may have changed them.
    return tuple(
        [
            source.value[place]
            if type(source) is List and not source.value.ragged and place < len(source.value)
            else items[place]
            for source, (_, items) in zip(sources, columns, strict=True)
        ]
    )


def _feed(m: Machine, sources: Sequence[Value], strict: Value, body: Body) -> Jump | None:
    effects = len(m.checks) + len(m.observations)
    columns, shortest, uneven = _columns(m, sources)
    if uneven is not False and strict is False and len(m.checks) + len(m.observations) > effects:
        m.fail("zip() of several generators needs them to have equal lengths", "Make each a list first.")
    places: Value = range(min((len(items) for _, items in columns), default=0))
    if type(shortest) is Node:
        places = List(unpacked(m, shortest, list(places)), m.now)
    jump = each(
        m,
        places if type(shortest) is Node else places[:shortest],
        lambda at: body(_row(m, sources, columns, at)),
    )
    if not jump:
        m.crash_if(m.both(truth(m, strict), uneven), "ValueError: the arguments of zip() differ in length")
    return jump


def _feed_lazily(m: Machine, sources: Sequence[Value], lazy: int, body: Body) -> Jump | None:
    """A generator makes an item only if the sources before it have one."""
    others = [*sources[:lazy], *sources[lazy + 1 :]]
    columns, shortest, _ = _columns(m, others)
    place, exit = m.cell(0), Exit(m)

    def stop_unless_earlier_have_more() -> Any:
        more: Condition = True
        for length, _ in columns[:lazy]:
            more = m.both(more, less(m, place.value, length))
        return m.when(m.negate(more), partial(Jump, exit))

    def visit(item: Value) -> Any:
        if jump := m.when(m.negate(less(m, place.value, shortest)), partial(Jump, exit)):
            return jump
        row = _row(m, others, columns, place.value)
        m.write(place, operate(m, "add", place.value, 1))
        return body((*row[:lazy], item, *row[lazy:])) or stop_unless_earlier_have_more()

    for other in others:
        if type(other) is Stream:
            m.write(other.state, Stream.STARTED)
    jump: Jump | None = m.gather(
        exit, lambda: stop_unless_earlier_have_more() or each(m, sources[lazy], visit)
    )
    return jump
