"""Splitting many targets among smaller problems.

A variable that no target and no evidence depends on sums to 1, so it can be left out. Leaving it out also
unlinks its parents, which is why several narrow problems can be far cheaper than one wide one.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from holtzen.inference.engines.elimination.factors import Factor
from holtzen.inference.engines.elimination.forms import Scope


class Problem(NamedTuple):
    sizes: Sequence[int]
    factors: Sequence[Factor]
    scopes: Sequence[Scope]
    """Of the targets."""


class Part(NamedTuple):
    variables: int
    """A set, as bits."""
    targets: list[int]
    """Their places in the whole problem."""


def _bits(variables: Iterable[int]) -> int:
    return sum(1 << variable for variable in set(variables))


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield (lowest := bits & -bits).bit_length() - 1
        bits ^= lowest


class Splitter:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._families = [1 << variable for variable in range(len(problem.sizes))]
        """Each variable and its parents."""
        self._ancestries = self._families.copy()
        self._factors: dict[int | None, list[int]] = {None: []}
        for place, (scope, _, defined) in enumerate(problem.factors):
            self._factors.setdefault(defined, []).append(place)
            if defined is not None:
                self._families[defined] |= _bits(scope)
                self._ancestries[defined] |= self._ancestry(scope)

    def _ancestry(self, variables: Iterable[int]) -> int:
        return reduce(or_, map(self._ancestries.__getitem__, variables), 0)

    def parts(self) -> list[Part]:
        """The largest come first. A target joins an earlier part if that makes the part no wider."""
        factors = self._problem.factors
        evidence = self._ancestry(
            variable for place in self._factors[None] for variable in factors[place].scope
        )
        needs = [evidence | self._ancestry(scope) for scope in self._problem.scopes]
        parts: list[Part] = []
        for target in sorted(range(len(needs)), key=lambda target: -needs[target].bit_count()):
            needed = needs[target]
            shared = [(part.variables & needed).bit_count() for part in parts]
            nearest = shared.index(max(shared)) if parts else -1
            if parts and self._hangs_on_one_family(needed, parts[nearest].variables):
                parts[nearest] = Part(parts[nearest].variables | needed, parts[nearest].targets)
                parts[nearest].targets.append(target)
            else:
                parts.append(Part(needed, [target]))
        return parts

    def _hangs_on_one_family(self, needed: int, present: int) -> bool:
        border = present & reduce(or_, map(self._families.__getitem__, _members(needed & ~present)), 0)
        return not border or not border & ~self._families[border.bit_length() - 1]

    def problem(self, part: Part) -> Problem:
        sizes, factors, scopes = self._problem
        places = sorted(
            place for owner in (None, *_members(part.variables)) for place in self._factors.get(owner, ())
        )
        return Problem(
            sizes, [factors[place] for place in places], [scopes[target] for target in part.targets]
        )
