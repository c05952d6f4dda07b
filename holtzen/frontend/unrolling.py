"""Deciding whether a loop or a recursion is unrolled, and how far.

Each begins by unrolling. If chance turns out to decide its length, it is marked, and the model is read again.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, NoReturn

from holtzen.frontend.machine import Exit, Halt, Jump, Machine, nothing
from holtzen.frontend.plans import Unsummarised
from holtzen.frontend.values import Cell, Condition
from holtzen.ir.errors import InputError, NoAnswer
from holtzen.ir.node import ancestors

MOST_RANDOM_ITERATIONS = 1024
MOST_RANDOM_DEPTH = 900
MOST_RECURSIVE_BRANCHES = 4096
"""Recursive calls under a random condition, within one outermost call."""
MOST_UNSETTLED_NODES = 20_000
"""Behind a round that no simulated run gets to, but that cannot be ruled out."""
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
                _note_random_round(machine, loop.site, random_rounds, draws)
        elif rounds % _ROUNDS_ON_TRUST == 0 and machine.effects != effects and loop.hangs_on_chance():
            plans.revise(loop.site, "try")
        elif rounds == _ROUNDS_WITHOUT_EXIT:
            plans.revise(loop.site, "if endless")
            if plans.get(loop.site) == "summarise":
                _stop(machine, loop.site)
        if jump := loop.body():
            break
    return jump


def _note_random_round(machine: Machine, site: Hashable, count: int, draws: bool) -> None:
    """Stop the loop if no run is left in it. The test is an inference, so it grows rarer as the loop goes on."""
    if count <= 8 or count & (count - 1) == 0 or count in (12, 24, 48):
        _halt_if_unreachable(machine, site, draws)
    if count > machine.plans.depth_of(site, MOST_RANDOM_ITERATIONS):
        _stop(machine, site)


def note_random_recursion(machine: Machine, site: Hashable, depth: int, calls: int) -> None:
    if depth <= 32 or depth % 32 == 0 or depth > MOST_RANDOM_DEPTH:
        _halt_if_unreachable(machine, site)
    if depth > _SHALLOW_DEPTH or calls > _FEW_CALLS:
        machine.plans.revise(site, "try")
    if depth > machine.plans.depth_of(site, MOST_RANDOM_DEPTH) or calls > MOST_RECURSIVE_BRANCHES:
        _stop(machine, site)


def _halt_if_unreachable(machine: Machine, site: Hashable, draws: bool = False) -> None:
    """A loop that draws is expected to have rounds too rare to be seen, so it is cut short and never refused."""
    reached = machine.can_hold(guard := machine.guard(), machine.observations)
    if reached is False:
        raise Halt
    if reached is None and not draws and len(ancestors([guard])) > MOST_UNSETTLED_NODES:
        machine.plans.revise(site, "try")
        if site in machine.plans.failures:
            limit = f"the limit of {MOST_UNSETTLED_NODES:,} operations"
            cause = f"it is too hard to tell when this ends, and unrolling it passes {limit}"
            advice = "To search a graph, use reachable(). Otherwise bound it, as with `for _ in range(20)` and `break`."
            raise NoAnswer(cause, machine.span, advice)


def _stop(machine: Machine, site: Hashable) -> NoReturn:
    machine.plans.revise(site, "summarise")
    machine.cut(machine.plans.failures.get(site, "it does not end"))
