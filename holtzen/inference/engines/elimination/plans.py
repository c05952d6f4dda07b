"""The search for a cheap circuit: among orders, and between one plan for all targets and several smaller ones."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from holtzen.inference.circuits.circuit import PRODUCTS_PER_WORK, Circuit
from holtzen.inference.engines.elimination import orders
from holtzen.inference.engines.elimination.buckets import Buckets, Message, TooCostly
from holtzen.inference.engines.elimination.factors import MOST_CELLS
from holtzen.inference.engines.elimination.parts import Problem, Splitter
from holtzen.inference.protocol import Decline

_MOST_WORK = 1e8
_WORK_PER_SCORE = 80
"""What a greedy order costs to find, for each variable. A plan cheaper than a few of those is kept."""
_MOST_RESTARTS = 12
_HOPELESS = 150
"""If a greedy order is stuck with this many variables left, no other will get through."""
_WORK_PER_SPLIT_VARIABLE = 40
_MOST_SPLITTING_WORK = 3e6
_MOST_SPLIT_VARIABLES = 10_000


class Plan(NamedTuple):
    circuit: Circuit
    outputs: list[int]
    trace: list[tuple[int, list[Message]]]
    """Each maximised variable, with the factors that it was eliminated from."""


def cheapest(
    problem: Problem,
    maximised: Collection[int] = (),
    repeats: int = 1,
    rival: Callable[[float], Plan | None] = lambda work: None,
) -> Plan:
    """The more `repeats` of the circuit are to be run, the longer a search it is worth.

    `rival` gives a plan of another kind, if it can within some work: about what the rest of the search would take.
    """
    search = _Search(problem, maximised, repeats)
    search.advance(2)
    if not search.is_good_enough:
        work = min(search.arithmetic(search.best), _MOST_RESTARTS * _WORK_PER_SCORE * len(problem.sizes))
        search.best = min(search.best, rival(work), key=search.cost)
    splits = len(problem.scopes) > 1 and len(problem.sizes) <= _MOST_SPLIT_VARIABLES
    if splits and not search.is_good_enough and (plan := _in_parts(problem, search)):
        return plan
    return search.finish()


class _Search:
    def __init__(self, problem: Problem, maximised: Collection[int], repeats: int) -> None:
        self.best: Plan | None = None
        self.repeats = repeats
        self._problem = problem
        self._maximised = maximised
        self._orders = _candidates(problem, maximised)
        self._variables = min(len(problem.sizes), len(problem.factors))
        self._tried = 0
        self._hopeless = False

    def arithmetic(self, plan: Plan | None) -> float:
        return plan.circuit.products * self.repeats / PRODUCTS_PER_WORK if plan else _MOST_WORK * self.repeats

    def cost(self, plan: Plan | None) -> float:
        return self.arithmetic(plan) + (plan.circuit.overhead if plan else 0)

    @property
    def is_good_enough(self) -> bool:
        """Each further order is less likely to be the best, so ever more work must be at stake."""
        spent = self._tried * _WORK_PER_SCORE * self._variables
        return self.arithmetic(self.best) < spent * max(self._tried - 1, 1)

    def advance(self, until: int) -> None:
        while self._tried < until and not (self.is_good_enough or self._hopeless):
            self._tried += 1
            most_work = self.best.circuit.work * min(self.repeats, 2) if self.best else _MOST_WORK
            try:
                plan = _plan(self._problem, next(self._orders), self._maximised, most_work)
            except TooCostly as stuck:
                tried = 0 if self.best else self._tried
                self._hopeless = tried > 4 or (tried > 1 and stuck.variables_left > _HOPELESS)
            else:
                self.best = min(self.best, plan, key=self.cost)

    def finish(self) -> Plan:
        # Pure logic that one good order cannot tame is better left to a diagram than searched further.
        self.advance(2 + (_MOST_RESTARTS if max(self._problem.sizes, default=0) > 2 else 1))
        if self.best is None:
            raise Decline(
                f"too many values depend on each other at once: a table would pass {MOST_CELLS:,} entries"
            )
        return self.best


def _in_parts(problem: Problem, whole: _Search) -> Plan | None:
    """One circuit from a plan for each part, if that is cheaper. What the parts have in common is made once."""
    splitter = Splitter(problem)
    parts = splitter.parts()
    planning = _WORK_PER_SPLIT_VARIABLE * sum(part.variables.bit_count() for part in parts)
    if len(parts) == 1 or planning > min(whole.arithmetic(whole.best), _MOST_SPLITTING_WORK):
        return None
    joined = Plan(Circuit(), [0] * len(problem.scopes), [])
    for part in parts:
        try:
            own = _Search(splitter.problem(part), (), whole.repeats).finish()
        except Decline:
            return None
        for target, register in zip(
            part.targets, joined.circuit.absorb(own.circuit, own.outputs), strict=True
        ):
            joined.outputs[target] = register
        if whole.cost(joined) > whole.cost(whole.best):
            return None
    return joined


def _candidates(problem: Problem, last: Collection[int]) -> Iterator[Iterable[int]]:
    scopes = [*(factor.scope for factor in problem.factors), *([] if last else problem.scopes)]
    # Ending on a lone target makes the backward pass trivial.
    last = set(last or (problem.scopes[0] if len(problem.scopes) == 1 else ()))
    yield orders.sweep(scopes, last)
    yield orders.greedy(scopes, problem.sizes, last, orders.smallest_table)
    for seed in range(_MOST_RESTARTS):
        yield orders.greedy(scopes, problem.sizes, last, orders.least_growth, seed)


def _plan(problem: Problem, order: Iterable[int], maximised: Collection[int], most_work: float) -> Plan:
    buckets = Buckets(problem.sizes, problem.factors, most_work)
    maximised = set(maximised)
    probes = [] if maximised else [buckets.probe(scope) for scope in problem.scopes]
    trace = []
    for variable in order:
        bucket = buckets.eliminate(variable, variable in maximised, maximised)
        if variable in maximised:
            trace.append((variable, bucket))
    return Plan(buckets.circuit, [buckets.total().register] if maximised else buckets.tables(probes), trace)
