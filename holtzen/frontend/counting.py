"""A `range` as a loop over a counter, for when it is too long to unroll."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from holtzen.frontend.machine import Exit, Jump, Machine
from holtzen.frontend.scalars import less, operate
from holtzen.frontend.unrolling import Loop, run_loop
from holtzen.frontend.values import Cell, Stream, Value


class _Reusable(Cell):
    """The state of an iterator that is never used up."""

    value = property(lambda _: Stream.FRESH, lambda *_: None)


def _site(machine: Machine) -> Hashable:
    return machine.span.source.name, *machine.span[1:], "range"


def counted(machine: Machine, fixed: range) -> Stream | range:
    """The range as a loop that is summarised, unless that has failed."""
    failed = _site(machine) in machine.plans.failures
    return fixed if failed else open_range(machine, fixed.start, fixed.stop, fixed.step)


def open_range(machine: Machine, start: Value, stop: Value, step: int) -> Stream:
    span, site = machine.span, _site(machine)
    machine.plans.setdefault(site, "summarise")

    def feed(body: Callable[[Value], Any]) -> Any:
        # Counting what is left, rather than what is done, spares the state a variable if the item is not read.
        left = machine.cell(operate(machine, "sub", *((stop, start) if step > 0 else (start, stop))))
        item, done = machine.cell(start), Exit(machine)

        def visit() -> Jump | None:
            current = item.value
            machine.write(left, operate(machine, "sub", left.value, abs(step)))
            machine.write(item, operate(machine, "add", current, step))
            jump: Jump | None = body(current)
            return jump

        machine.graph.span = span
        loop = Loop(
            site,
            lambda: less(machine, 0, left.value),
            visit,
            done,
            names=lambda: {left: "left", item: "index"},
        )
        return machine.gather(done, partial(run_loop, machine, loop))

    # The time is one that no trial is older than, so that a loop around this one does not carry the state.
    return Stream(feed, _Reusable(None, 1 << 62), ())
