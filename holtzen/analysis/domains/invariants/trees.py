"""What happens from one location to the next, in affine forms over the location's symbols."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from holtzen.analysis.bounds import Bounds
from holtzen.analysis.domains.invariants.draws import Draw
from holtzen.analysis.domains.invariants.polynomials import Facts, Poly
from holtzen.analysis.hypergraph import Routine
from holtzen.ir.program import Check


@dataclass(eq=False)
class Location:
    """A cut, with constant values for its modes and an outcome for each of its first tests."""

    symbols: list[int]
    guard: Facts
    facts: Facts
    """They hold whenever a run is here."""
    tree: Tree = field(init=False, repr=False)


class Jump(NamedTuple):
    location: Location
    values: dict[int, Poly]


class Exit(NamedTuple):
    results: tuple[Poly, ...]


class Stop(NamedTuple):
    """A rejection, or a crash."""

    check: Check | None


class Split(NamedTuple):
    branches: list[tuple[Facts, Tree]]
    chosen: bool
    """Whether the regions may overlap, so that an adversary has a say."""


class Coin(NamedTuple):
    chance: Poly | None
    ends: Bounds
    yes: Tree
    no: Tree


class Drawn(NamedTuple):
    draws: list[Draw]
    then: Tree


class Earn(NamedTuple):
    amount: Poly
    then: Tree


class Invoke(NamedTuple):
    routine: Routine
    body: Tree
    results: tuple[int, ...]
    facts: Facts
    """About the results."""
    then: Tree


Tree = Jump | Exit | Stop | Split | Coin | Drawn | Earn | Invoke


class Route(NamedTuple):
    """One way through a tree."""

    facts: Facts
    draws: tuple[Draw, ...]
    end: Jump | Exit | Stop
    called: bool
    """Whether it ends inside a routine that it called."""


def routes(tree: Tree, facts: Facts, is_possible: Callable[[Facts], bool]) -> Iterator[Route]:
    pending: list[tuple[Tree, Facts, tuple[Draw, ...], bool]] = [(tree, facts, (), False)]
    while pending:
        tree, facts, draws, called = pending.pop()
        match tree:
            case Split(branches, _):
                pending += [
                    (own, facts + guard, draws, called)
                    for guard, own in branches
                    if not guard or is_possible(facts + guard)
                ]
            case Coin(_, _, yes, no):
                pending += [(yes, facts, draws, called), (no, facts, draws, called)]
            case Drawn(new, then):
                pending.append((then, facts + supports(new), (*draws, *new), called))
            case Earn(_, then):
                pending.append((then, facts, draws, called))
            case Invoke(_, body, _, about, then):
                pending += [(body, facts, draws, True), (then, facts + about, draws, called)]
            case _:
                yield Route(facts, draws, tree, called)


def supports(draws: list[Draw]) -> Facts:
    return tuple([fact for draw in draws for fact in draw.support])
