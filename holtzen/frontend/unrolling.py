"""Deciding whether a loop or a recursion is unrolled, and how far.

Each begins by unrolling. If chance turns out to decide its length, it is marked, and the model is read again.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, NoReturn

from holtzen.frontend.machine import Exit, Jump, Machine, nothing
from holtzen.frontend.plans import Unsummarised
from holtzen.frontend.values import Cell, Condition
from holtzen.ir.errors import InputError

MOST_RANDOM_ITERATIONS = 1024
MOST_RANDOM_DEPTH = 900
MOST_RECURSIVE_BRANCHES = 4096
"""Recursive calls under a random condition, within one outermost call."""
_ROUNDS_ON_TRUST = 4
"""A loop that draws is unrolled this far, in case that is all of it."""
_ROUNDS_WITHOUT_DRAWS = 128
_ROUNDS_WITHOUT_EXIT = 20_000
_SHALLOW_DEPTH, _FEW_CALLS = 6, 24


class Loop(NamedTuple):
    site: Hashable
    test: Callable[[], Condition]
    body: Callable[[], Jump | None]
    done: Exit
    """Where it goes when the test fails."""
    hangs_on_chance: Callable[[], bool] = lambda: True
    """Whether what decides its end is random, though it may not show yet."""
    names: Callable[[], Mapping[Cell, str]] = dict
    """Of the local variables."""


@contextmanager
def summarising(site: Hashable) -> Iterator[None]:
    """What a model may do with a fixed value, it cannot always do with a variable."""
    try:
        yield
    except InputError as error:
        raise Unsummarised(site, error.cause) from None


def run_loop(machine: Machine, loop: Loop) -> Jump:
    plans, span = machine.plans, machine.span
    if plans.summarises_every_loop:
        plans[loop.site] = "summarise"
    if loop.site in machine.summaries:
        raise Unsummarised(loop.site, "it runs inside itself")
    if plans.wants_summary(loop.site, bool(machine.summaries)):
        from holtzen.frontend.summaries import repeat

        with summarising(loop.site):
            if jump := repeat(machine, loop):
                return jump
    path, effects, rounds, random_rounds = machine.path, machine.effects, 0, 0
    leave = partial(Jump, loop.done)
    while not (jump := machine.branch(loop.test(), nothing, leave)):
        machine.graph.span = span
        machine.spend(1)
        rounds += 1
        if machine.path is not path:
            path, random_rounds = machine.path, random_rounds + 1
            draws = machine.effects != effects
            if random_rounds >= (_ROUNDS_ON_TRUST if draws else _ROUNDS_WITHOUT_DRAWS):
                plans.revise(loop.site, "try")
            if not draws or loop.site in plans or loop.site in plans.failures:
                note_random_iteration(machine, random_rounds, loop.site)
        elif rounds % _ROUNDS_ON_TRUST == 0 and machine.effects != effects and loop.hangs_on_chance():
            plans.revise(loop.site, "try")
        elif rounds == _ROUNDS_WITHOUT_EXIT:
            plans.revise(loop.site, "if endless")
            if plans.get(loop.site) == "summarise":
                _stop(machine, loop.site)
        if jump := loop.body():
            break
    return jump


def note_random_iteration(
    machine: Machine, count: int, site: Hashable = None, every_time: bool = False
) -> None:
    """Stop the loop if no run is left in it. The test is an inference, so it grows rarer as the loop goes on."""
    if every_time or count <= 8 or count & (count - 1) == 0 or count in (12, 24, 48):
        machine.halt_if_unreachable()
    if count > machine.plans.depth_of(site, MOST_RANDOM_ITERATIONS):
        _stop(machine, site)


def note_random_recursion(machine: Machine, site: Hashable, depth: int, calls: int) -> None:
    if depth <= 32 or depth % 32 == 0 or depth > MOST_RANDOM_DEPTH:
        machine.halt_if_unreachable()
    if depth > _SHALLOW_DEPTH or calls > _FEW_CALLS:
        machine.plans.revise(site, "try")
    if depth > machine.plans.depth_of(site, MOST_RANDOM_DEPTH) or calls > MOST_RECURSIVE_BRANCHES:
        _stop(machine, site)


def _stop(machine: Machine, site: Hashable) -> NoReturn:
    if site is not None:
        machine.plans.revise(site, "summarise")
    machine.cut(machine.plans.failures.get(site, "it adds to the list that it runs over"))
