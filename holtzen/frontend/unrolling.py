"""Deciding how far a loop or a recursion with a random condition goes."""

from __future__ import annotations

from typing import Literal, NoReturn

from holtzen.frontend.machine import Machine
from holtzen.ir.errors import InputError
from holtzen.ir.program import Loop

MOST_RANDOM_ITERATIONS = 1024
MOST_RANDOM_DEPTH = 900
MOST_RECURSIVE_BRANCHES = 4096
"""Recursive calls under a random condition, within one outermost call."""


class DoesNotUnroll(InputError):
    def __init__(self, loop: Loop) -> None:
        extent = (
            f" within {loop.depth:,} {'rounds' if loop.kind == 'loop' else 'calls'}" if loop.depth else ""
        )
        super().__init__(
            f"this {loop.kind} does not end{extent} on every run; unbounded loops and recursion are not supported",
            loop.span,
            "Give it a fixed bound, as in `for _ in range(100): ...` with a `break`.",
        )


def refuse_loop(machine: Machine, kind: Literal["loop", "recursion"], depth: int) -> NoReturn:
    raise DoesNotUnroll(Loop(machine.guards(), machine.span, kind, depth))


def note_random_iteration(machine: Machine, count: int, every_time: bool = False) -> None:
    """Stop the loop if no run is left in it. The test is an inference, so it grows rarer as the loop goes on."""
    if every_time or count <= 8 or count & (count - 1) == 0 or count in (12, 24, 48):
        machine.halt_if_unreachable()
    if count > MOST_RANDOM_ITERATIONS:
        refuse_loop(machine, "loop", MOST_RANDOM_ITERATIONS)


def note_random_recursion(machine: Machine, depth: int, calls: int) -> None:
    if depth <= 32 or depth % 32 == 0 or depth > MOST_RANDOM_DEPTH:
        machine.halt_if_unreachable()
    if depth > MOST_RANDOM_DEPTH or calls > MOST_RECURSIVE_BRANCHES:
        refuse_loop(machine, "recursion", calls - 1)
