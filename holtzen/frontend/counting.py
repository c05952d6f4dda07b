"""A `range` whose ends are random, and any range as a loop over a counter, for when it is too long to unroll."""

import sys
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from holtzen.frontend.machine import Exit, Jump, Machine
from holtzen.frontend.merging import select
from holtzen.frontend.native import by_cases, call_native
from holtzen.frontend.scalars import integer, less, operate
from holtzen.frontend.unrolling import Loop, run_loop
from holtzen.frontend.values import Entries, List, Range, Stream, Value
from holtzen.ir.errors import Span
from holtzen.ir.node import Node

_MOST_UNROLLED_IN_A_SUMMARY = 16


def new_range(m: Machine, first: Value, /, *rest: Value) -> Value:
    args = [integer(m, arg, "an argument of range()") for arg in (first, *rest)]
    # Adding 0 makes an int of a bool.
    args = [operate(m, "add", arg, 0) if m.graph.node(arg).domain.listed else arg for arg in args]
    if Node not in map(type, args) or len(args) > 3:
        return call_native(m, range, *args)
    start, stop, step = (0, *args, 1) if not rest else (*args, 1)[:3]
    if type(step) is Node:
        return by_cases(m, "the step of range()", step, partial(new_range, m, start, stop))
    call_native(m, range, 0, 0, step)
    result = Range(start, stop, step, m.span)
    extent = _extent(m, result)
    most = m.graph.node(extent).domain.high
    if most <= (_MOST_UNROLLED_IN_A_SUMMARY if m.summaries and m.iterated == m.span else sys.float_info.max):
        m.spend(max(most, 0) // abs(step))
        result.items = List(entries := Entries(), m.now)
        for offset in range(0, most, abs(step)):
            entries.add(less(m, offset, extent), operate(m, "add" if step > 0 else "sub", start, offset))
    return result


def _extent(m: Machine, whole: Range) -> Value:
    return operate(m, "sub", *((whole.stop, whole.start) if whole.step > 0 else (whole.start, whole.stop)))


def length_of_range(m: Machine, whole: Range) -> Value:
    extent, step = _extent(m, whole), abs(whole.step)
    steps = extent if step == 1 else operate(m, "floordiv", operate(m, "add", extent, step - 1), step)
    return select(m.graph, less(m, steps, 0), 0, steps)


def reversed_range(m: Machine, whole: Range) -> Range:
    before = operate(m, "sub", whole.start, whole.step)
    last = operate(m, "add", before, operate(m, "mul", length_of_range(m, whole), whole.step))
    return Range(last, before, -whole.step, whole.span)


def iterable(machine: Machine, value: Value) -> Value:
    """A random range as a list, or as a new iterator. Any other value stays as it is."""
    return (value.items or _counter(machine, value)) if type(value) is Range else value


def _site(span: Span) -> Hashable:
    return span.source.name, *span[1:], "range"


def counted(machine: Machine, fixed: range) -> Stream | range:
    """The range as a loop that is summarised, unless that has failed."""
    failed = _site(machine.span) in machine.plans.failures
    return fixed if failed else _counter(machine, Range(fixed.start, fixed.stop, fixed.step, machine.span))


def _counter(machine: Machine, whole: Range) -> Stream:
    site = _site(whole.span)
    machine.plans.setdefault(site, "summarise")
    # Counting what is left, rather than what is done, spares the state a variable if the item is not read.
    left, item = machine.cell(_extent(machine, whole)), machine.cell(whole.start)

    def feed(body: Callable[[Value], Any]) -> Any:
        def visit() -> Jump | None:
            current = item.value
            machine.write(left, operate(machine, "sub", left.value, abs(whole.step)))
            machine.write(item, operate(machine, "add", current, whole.step))
            jump: Jump | None = body(current)
            return jump

        machine.graph.span = whole.span
        loop = Loop(
            site,
            lambda: less(machine, 0, left.value),
            visit,
            Exit(machine),
            names=lambda: {left: "left", item: "index"},
        )
        return machine.gather(loop.done, partial(run_loop, machine, loop))

    return Stream(feed, machine.cell(Stream.FRESH), ())
