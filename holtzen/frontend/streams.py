"""The built-ins that make iterators."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import is_

from holtzen.frontend import counting
from holtzen.frontend.calls import call
from holtzen.frontend.comparing import truth
from holtzen.frontend.iteration import (
    Body,
    Live,
    by_index,
    each,
    entries_of,
    iterator,
    length_of,
    may_be_iterator,
    search,
    stream,
)
from holtzen.frontend.machine import Exit, Jump, Machine
from holtzen.frontend.native import for_each_option
from holtzen.frontend.scalars import integer, operate
from holtzen.frontend.sequences import get_item
from holtzen.frontend.values import Choice, Entries, List, Range, Set, Stream, Value, type_name

_UNEVEN = "ValueError: the iterables differ in length, though `strict` is set"


def key_function(m: Machine, key: Value) -> Callable[[Value], Value]:
    return (lambda item: item) if key is None else partial(call, m, key)


def next_item(m: Machine, items: Value, otherwise: Callable[[], Value]) -> Value:
    if type(items) is Choice:
        return for_each_option(m, items, lambda option: next_item(m, option, otherwise))
    if type(items) is not Stream:
        m.fail(f"TypeError: {type_name(items)!r} object is not an iterator")
    return search(m, items, lambda item: (True, item), otherwise)


def enumerated(m: Machine, iterable: Value, start: Value = 0) -> Stream:
    items, position = iterator(m, iterable), m.cell(integer(m, start, "the start of enumerate()"))

    def numbered(body: Body, item: Value) -> Jump | None:
        number = position.value
        m.write(position, operate(m, "add", number, 1))
        return body((number, item))

    return stream(m, lambda body: each(m, items, partial(numbered, body)), items)


def mapped(m: Machine, function: Value, first: Value, /, *rest: Value, strict: Value = False) -> Stream:
    if rest:
        rows = zipped(m, first, *rest, strict=strict)
        return stream(m, lambda body: each(m, rows, lambda row: body(call(m, function, *row))))
    items = iterator(m, first)
    return stream(m, lambda body: each(m, items, lambda item: body(call(m, function, item))))


def filtered(m: Machine, function: Value, iterable: Value, /) -> Stream:
    items, test = iterator(m, iterable), key_function(m, function)
    return stream(
        m, lambda body: each(m, items, lambda item: m.when(truth(m, test(item)), partial(body, item)))
    )


def backwards(m: Machine, items: Value, /) -> Value:
    if type(items) is Choice:
        return for_each_option(m, items, partial(backwards, m))
    if type(items) is range or type(items) is tuple:
        return iterator(m, items[::-1])
    if type(items) is Range:
        return backwards(m, items.items) if items.items else iterator(m, counting.reversed_range(m, items))
    if isinstance(items, Stream | Set):
        m.fail(f"TypeError: {type_name(items)!r} object is not reversible", "Make it a list first.")
    entries = entries_of(m, items).clone()
    originals = iterator(m, List(Entries(reversed(entries), entries.ragged), m.now))
    if not isinstance(items, List):
        return originals
    left = m.cell(length_of(m, entries))

    def current(body: Body, exit: Exit, original: Value) -> Value:
        """The loop's body may have changed the list."""
        m.write(left, index := operate(m, "sub", left.value, 1))
        if (
            entries.ragged
            and len(items.value) == len(entries)
            and all(map(is_, items.value, entries, strict=True))
        ):
            return body(original)
        beyond = operate(m, "le", length_of(m, items.value), index)
        return m.when(beyond, partial(Jump, exit)) or body(get_item(m, items.value, index))

    return stream(
        m, lambda body: _until_exit(m, lambda exit: each(m, originals, partial(current, body, exit))), items
    )


def _until_exit(m: Machine, run: Callable[[Exit], Value]) -> Jump | None:
    exit = Exit(m)
    jump: Jump | None = m.gather(exit, partial(run, exit))
    return jump


def zipped(m: Machine, *sources: Value, strict: Value = False) -> Value:
    if not sources:
        return iterator(m, ())
    sources = tuple([counting.iterable(m, source) for source in sources])
    if any(type(source) is Stream or may_be_iterator(m, source) for source in sources):
        feed = partial(_zip_strictly, truth(m, strict)) if strict is not False else _zip_iterators
        return stream(m, partial(feed, m, [iterator(m, source) for source in sources]), *sources)
    columns, position = [Live(m, source) for source in sources], m.cell(0)

    def feed_rows(body: Body) -> Jump | None:
        jump = by_index(columns, body, position)
        if not jump and strict is not False:
            even = reduce(
                m.both, [operate(m, "eq", column.length(), columns[0].length()) for column in columns]
            )
            m.crash_if(m.both(truth(m, strict), m.negate(even)), _UNEVEN)
        return jump

    return stream(m, feed_rows, *sources)


def _next_row(m: Machine, sources: Sequence[Value], otherwise: Callable[[], Jump]) -> Value:
    """The next item of each source, or a jump."""
    row = []
    for source in sources:
        row.append(next_item(m, source, otherwise))
        if type(row[-1]) is Jump:
            return row[-1]
    return tuple(row)


def _zip_iterators(m: Machine, sources: Sequence[Value], body: Body) -> Jump | None:
    """A generator is dear to resume, so the first one leads. The sources before it are read ahead."""
    leader = next((at for at, one in enumerate(sources) if type(one) is Stream and one.runs_model), 0)
    earlier = m.cell(None)

    def read_ahead(exit: Exit) -> Jump | None:
        row = _next_row(m, sources[:leader], partial(Jump, exit))
        if type(row) is Jump:
            return row
        m.write(earlier, row)
        return None

    def visit(exit: Exit, item: Value) -> Jump | None:
        later = _next_row(m, sources[leader + 1 :], partial(Jump, exit))
        return later if type(later) is Jump else body((*earlier.value, item, *later)) or read_ahead(exit)

    return _until_exit(m, lambda exit: read_ahead(exit) or each(m, sources[leader], partial(visit, exit)))


def _zip_strictly(strict: Value, m: Machine, sources: Sequence[Value], body: Body) -> Jump | None:
    def stop(exit: Exit) -> Jump:
        m.crash_if(strict, _UNEVEN)
        return Jump(exit)

    def visit(exit: Exit, item: Value) -> Jump | None:
        later = _next_row(m, sources[1:], partial(stop, exit))
        return later if type(later) is Jump else body((item, *later))

    def require_all_ended() -> None:
        for source in sources[1:]:
            each(m, source, lambda _: m.fail(_UNEVEN))

    return _until_exit(
        m, lambda exit: each(m, sources[0], partial(visit, exit)) or m.when(strict, require_all_ended)
    )
