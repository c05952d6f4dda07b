"""A `range` whose length is random and has no small bound."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from holtzen.frontend.machine import Exit, Jump, Machine
from holtzen.frontend.scalars import less, operate
from holtzen.frontend.unrolling import Loop, run_loop
from holtzen.frontend.values import Cell, Stream, Value


class _Reusable(Cell):
    """The state of an iterator that is never used up."""

    value = property(lambda _: Stream.FRESH, lambda *_: None)


def open_range(machine: Machine, start: Value, stop: Value, step: int) -> Stream:
    span = machine.span
    site = (span.source.name, span.line, span.column, "range")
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
