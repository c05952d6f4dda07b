"""The side conditions of optional stopping.

A potential h bounds what is paid in the first n steps plus h at step n. It bounds the whole payment if the negative
part of that last term vanishes in the limit, and the payment's own negative part has a finite mean.
"""

from collections.abc import Sequence

from holtzen.analysis.bounds import Bounds
from holtzen.analysis.domains.invariants.draws import Draw
from holtzen.analysis.domains.invariants.farkas import LinearProgram
from holtzen.analysis.domains.invariants.polynomials import ZERO, Fact, Facts, Poly, atom, between
from holtzen.analysis.domains.invariants.potentials import Goal, Move, Potential
from holtzen.analysis.domains.invariants.system import System
from holtzen.analysis.domains.invariants.trees import Jump, Location, Route


def require_floor(system: System, lp: LinearProgram, potential: Potential, floor: Poly = ZERO) -> None:
    """With a floor of 0 nothing else is needed. With any other, runs must end almost surely."""
    for (_, location), value in potential.values.items():
        if system.calls or location in system.cycle_of:
            lp.require(location.facts, value - floor)
    for facts, frame in potential.frames:
        lp.require(facts, frame)


def require_short_steps(lp: LinearProgram, moves: Sequence[Move], rising: bool) -> None:
    """Rises have light tails, or else falls have a bounded mean. With a finite expected time, the sum of all such
    falls has a finite mean by Wald's identity."""
    most = lp.unknown()
    for move in moves:
        fall = sum(move.before, ZERO) - sum(move.after, ZERO)
        slack = fall if rising else -fall
        if slack.degree > 1:
            lp.require(move.facts, slack + most)
        else:
            lp.require(_far_out(move.facts, move.draws, rising), slack.slope)


def require_summable(
    system: System, lp: LinearProgram, potential: Potential, goal: Goal, degree: int
) -> None:
    """The negative parts of the potential over all steps, and of the payment, have a sum with a finite mean."""
    debts: dict[Location, Poly] = {}
    for (_, location), value in potential.values.items():
        debts[location] = debt = lp.template(location.symbols)
        lp.require(location.facts, debt)
        lp.require(location.facts, debt + value)
    owed = Goal(exit=lambda results: [ZERO, *(-own for own in goal.exit(results))], visit=debts.__getitem__)
    require_floor(system, lp, Potential(system, lp, owed, degree))


def is_tame(system: System) -> bool:
    """Whether a finite expected time is enough for every affine potential.

    It is if each step of a cycle adds to the greatest magnitude among the variables only an amount of bounded mean.
    """
    return (
        system.symbols.integrable
        and not system.calls
        and all(
            _grows_slowly(system, location, route, route.end)
            for location, cycle in system.cycle_of.items()
            for route in system.routes[location]
            if isinstance(route.end, Jump) and system.cycle_of.get(route.end.location) is cycle
        )
    )


def _grows_slowly(system: System, source: Location, route: Route, jump: Jump) -> bool:
    cone = system.budget.polyhedron(_far_out(route.facts, route.draws, False))

    def is_bounded(form: Poly) -> bool:
        return cone.bounds(form.slope) == Bounds(0, 0)

    wide = [own for own in source.symbols if not is_bounded(atom(own))]
    for symbol, value in jump.values.items():
        centre = value
        for draw in reversed(route.draws):
            centre = centre.substituted({draw.symbol: draw.mean}) if draw.mean else centre
        carried = Poly({(own,): scale for own in wide if (scale := centre.coefficient(own))})
        if not (
            (sum(map(abs, carried.terms.values())) <= 1 and is_bounded(value - carried))
            or is_bounded(value)
            or (symbol in source.symbols and is_bounded(value - atom(symbol)))
        ):
            return False
    return True


def _far_out(facts: Facts, draws: Sequence[Draw], light: bool) -> Facts:
    """The directions in which a region has no end while the draws stay near their means.

    A form that does not fall along them is at least a constant less a multiple of the draws' deviations.
    """
    near = [
        (atom(own.symbol) - own.mean).slope
        for own in draws
        if own.mean and (own.deviation == "light" or (own.deviation == "integrable" and not light))
    ]
    return (
        *(Fact(own.form.slope) for own in facts),
        *(fact for form in near for fact in between(0, form, 0)),
    )
