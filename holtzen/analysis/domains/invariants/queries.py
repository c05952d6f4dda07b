"""The domain's answers about a whole program."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial

from holtzen.analysis.bounds import Bounds
from holtzen.analysis.domains.invariants import proofs
from holtzen.analysis.domains.invariants.draws import ends_of
from holtzen.analysis.domains.invariants.ending import Ending, result_counts_steps, rewards_count_steps
from holtzen.analysis.domains.invariants.paths import PathAlgebra, Step
from holtzen.analysis.domains.invariants.polyhedra import UNSUPPORTED
from holtzen.analysis.domains.invariants.proofs import Proofs
from holtzen.analysis.domains.invariants.system import System
from holtzen.analysis.hypergraph import Assign, HyperGraph
from holtzen.analysis.lowering import lower
from holtzen.analysis.solver import solve
from holtzen.ir.domain import reals
from holtzen.ir.node import FALSE, Node
from holtzen.ir.procedures import invocations, procedures, variable
from holtzen.ir.program import Check, Program

_CHANCE, _NOTHING, _POSITIVE = Bounds(0, 1), Bounds(0, 0), Bounds(0, math.inf)


class Invariants:
    """Bounds hold under every adversary. Where nothing is proved, they are those of the value itself."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def termination(self) -> Bounds:
        """P(ends | not rejected)."""
        with suppress(*UNSUPPORTED):
            if ending := self._ending:
                if ending.is_certain:
                    return _fractions(Bounds(1, 1))
                return _fractions(
                    Proofs(ending.system, ending).bounds(proofs.of_termination, _CHANCE, _CHANCE)
                )
        return _fractions(_CHANCE)

    def expectation(self, value: Node) -> Bounds:
        """E[value | ends and not rejected]."""
        known = ends_of(value.domain)
        with suppress(*UNSUPPORTED):
            if value.domain.numeric and self._ending:
                known = _best(self._lowered([value]), partial(_mean, self._ending, known), known)
        return _fractions(known)

    def reward(self, last: Node) -> Bounds:
        """E[total reward | not rejected], with the runs that never end. `last` is earned after the last loop."""
        with suppress(*UNSUPPORTED):
            if self._ending:
                graph = self._lowered([], last)
                return _fractions(_best(graph, partial(_reward, self._ending, graph), _POSITIVE))
        return _fractions(_POSITIVE)

    def has_light_tails(self) -> bool:
        """Whether the number of steps is proved to have exponential tails."""
        return self._ending is not None and self._ending.has_light_tails

    def unrefuted_checks(self) -> list[Check]:
        """The crashes, inside procedures too, that the supporting invariants do not rule out."""
        program = self._program
        inner = procedures(invocations(program.observations))
        checks = [*program.checks, *(check for procedure in inner for check in procedure.checks)]
        with suppress(*UNSUPPORTED):
            if checks:
                reached = {
                    stop.check for stop in _system(lower([], program.observations, program.checks)).stops
                }
                return [check for check in checks if check in reached]
        return checks

    def _lowered(self, values: Sequence[Node], reward: Node | None = None) -> HyperGraph:
        return lower(values, self._program.observations, reward=reward)

    @cached_property
    def _ending(self) -> Ending | None:
        with suppress(*UNSUPPORTED):
            # The runs at a cut only seem to be rejected.
            return None if self._program.cuts else Ending(_system(self._lowered([])))
        return None


def _system(graph: HyperGraph, tails: bool = True) -> System:
    paths = solve(graph, PathAlgebra())[graph.main.entry]
    return System(paths, graph.main.results, len(graph.points), tails=tails)


def _best(graph: HyperGraph, bounds: Callable[[System], Bounds], known: Bounds) -> Bounds:
    """Tail probabilities are not exact, and hide a draw's moments. So where they were used, try without them too."""
    with suppress(*UNSUPPORTED):
        known = known.meet(bounds(system := _system(graph)))
        if system.symbols.used_tails and known.low < known.high:
            known = known.meet(bounds(_system(graph, tails=False)))
    return known


def _mean(ending: Ending, values: Bounds, system: System) -> Bounds:
    with suppress(*UNSUPPORTED):
        # The range of a long sum is costly, and of no use.
        if system.cycles or system.stops or values.high - values.low <= 1:
            ends = system.range_of(0)
            values = values.meet(ends) if ends.low <= ends.high else values
        surely = ending.is_certain and not system.stops
        if surely and ending.has_infinite_mean:
            for sign in (1, -1):
                if result_counts_steps(system, sign):
                    return Bounds(sign * math.inf, sign * math.inf)
        question = proofs.of_result if surely else proofs.of_conditional_result
        return Proofs(system, ending).bounds(question, values, values)
    return values


def _reward(ending: Ending, graph: HyperGraph, system: System) -> Bounds:
    if not system.stops and ending.has_infinite_mean and rewards_count_steps(system):
        return Bounds(math.inf, math.inf)
    own = Proofs(system, ending)
    earned = own.bounds(proofs.of_reward, _NOTHING, _POSITIVE)
    if not system.stops or not earned.high:
        return earned
    accepted = 1 - own.bounds(proofs.of_rejection, _NOTHING, _CHANCE).high
    known = Bounds(0, earned.high / Fraction(accepted) if accepted > 0 else math.inf)
    if system.calls or not ending.is_certain:
        return known
    # A later rejection takes back what was earned, so the total must be carried to the end.
    total = variable("reward", reals(0))
    paths = Step(Assign({total: FALSE}), solve(graph, PathAlgebra(total=total))[graph.main.entry])
    return known.meet(_mean(ending, _POSITIVE, System(paths, (total,), len(graph.points))))


def _fractions(bounds: Bounds) -> Bounds:
    return Bounds(*(end if abs(end) == math.inf else Fraction(end) for end in bounds))
