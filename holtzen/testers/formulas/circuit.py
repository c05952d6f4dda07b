"""Exact sampling from a decision circuit over the sampling set.

The engines' circuits sum over every variable. Here those outside the sampling set need only have some value,
so the search branches on the set alone, and a SAT solver keeps it to branches that have a solution.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from holtzen.ir.weights import Array
from holtzen.testers.formulas.formula import Clause, Formula
from holtzen.testers.formulas.solver import Solver, reduced

_WIDEST_ELIMINATION = 40
_SMALL_ORACLE = 500

Component = tuple[Clause, ...]
"""Clauses that share no variable with the others."""


class TooCostly(Exception):
    pass


class _Branch(NamedTuple):
    """Its literals hold, its free variables are independent, and so are its decisions."""

    literals: Sequence[int]
    free: Sequence[int]
    decisions: Sequence[int]
    log_weight: float


class _Oracle:
    """A solver for one component. A call costs as much as it has variables, so they are numbered afresh."""

    def __init__(self, component: Component, name: str) -> None:
        variables = sorted({abs(literal) for clause in component for literal in clause})
        self.size = len(variables)
        self._outer = [0, *variables, *(-variable for variable in reversed(variables))]
        self._inner = {self._outer[literal]: literal for literal in range(-self.size, self.size + 1)}
        clauses = [tuple(map(self._inner.__getitem__, clause)) for clause in component]
        self._solver = Solver(Formula(self.size, clauses, (), name=name))
        self._path: list[int] = []

    def push(self, literal: int) -> set[int] | None:
        """The literals that now hold, or None if no model is left."""
        self._path.append(self._inner[literal])
        if not self._solver.solve(self._path):
            return None
        return {literal, *map(self._outer.__getitem__, self._solver.implied(self._path))}

    def pop(self) -> None:
        self._path.pop()


Search = Generator[tuple[Component, set[int], _Oracle | None], int, _Branch]
"""Asks for the decision that stands for each of its components."""


class Circuit:
    method = "a circuit"

    def __init__(self, solver: Solver, most_work: float) -> None:
        """Work is counted in clauses visited."""
        self._solver, self._formula = solver, solver.formula
        self._work_left = most_work
        self._decisions: list[list[_Branch]] = []
        """Each comes after those that its branches hold."""
        self._log_weights: list[float] = []
        self._ranks = _ranks(solver.residue, set(solver.free))
        self._root = self._compile()

    def _compile(self) -> _Branch:
        known: dict[Component, int] = {}
        root = self._branch(self._solver.residue, set(self._solver.free), set(), None)
        stack: list[tuple[Component, Search]] = [((), root)]
        answer: int | None = None
        while True:
            try:
                search = stack[-1][1]
                component, variables, oracle = next(search) if answer is None else search.send(answer)
            except StopIteration as finished:
                component, _ = stack.pop()
                if not stack:
                    branch: _Branch = finished.value
                    return branch
                answer = known[component] = len(self._decisions) - 1
            else:
                if (answer := known.get(component)) is None:
                    stack.append((component, self._decide(component, variables, oracle)))

    def _decide(self, component: Component, variables: set[int], oracle: _Oracle | None) -> Search:
        variable, branches = max(variables, key=self._ranks.__getitem__), []
        oracle = oracle or _Oracle(component, self._formula.name)
        for literal in (variable, -variable):
            self._work_left -= oracle.size / 50
            if implied := oracle.push(literal):
                branches.append((yield from self._branch(component, variables, implied, oracle)))
            oracle.pop()
        self._decisions.append(branches)
        self._log_weights.append(float(np.logaddexp.reduce([branch.log_weight for branch in branches])))
        return branches[0]

    def _branch(
        self, clauses: Sequence[Clause], variables: set[int], true: set[int], oracle: _Oracle | None
    ) -> Search:
        self._work_left -= len(clauses) + 20
        if self._work_left < 0:
            raise TooCostly
        literals = [literal for literal in true if abs(literal) in variables]
        free, decisions = variables.difference(map(abs, literals)), []
        for component, own in _components(reduced(clauses, true)):
            keeps_oracle = oracle and oracle.size < 10 * len(own) + _SMALL_ORACLE
            if own := own & free:
                free -= own
                decisions.append((yield component, own, oracle if keeps_oracle else None))
        log_weight = sum(math.log(self._formula.weight(literal)) for literal in literals)
        log_weight += sum(self._log_weights[decision] for decision in decisions)
        return _Branch(literals, sorted(free), decisions, log_weight)

    def draw(self, count: int, generator: np.random.Generator) -> Array:
        """All the rows go down the circuit together."""
        rows, formula = self._solver.blank_rows(count), self._formula
        arrivals: dict[int, list[Array]] = defaultdict(list)

        def follow(branch: _Branch, members: Array) -> None:
            true = [formula.columns[literal] for literal in branch.literals if literal > 0]
            if true:
                rows[members[:, None], true] = True
            for variable in branch.free:
                rows[members, formula.columns[variable]] = generator.random(len(members)) < formula.weight(
                    variable
                )
            for decision in branch.decisions:
                arrivals[decision].append(members)

        follow(self._root, np.arange(count))
        for decision in range(len(self._decisions) - 1, -1, -1):
            if decision in arrivals:
                members, branches = np.concatenate(arrivals.pop(decision)), self._decisions[decision]
                share = math.exp(branches[0].log_weight - self._log_weights[decision])
                first = generator.random(len(members)) < share
                for branch, chosen in zip(branches, (members[first], members[~first]), strict=False):
                    if len(chosen):
                        follow(branch, chosen)
        return rows


def _components(clauses: Sequence[Clause]) -> list[tuple[Component, set[int]]]:
    """Each with its variables. Clauses keep their order, so that equal components compare equal."""
    groups: dict[int, list[int]] = {}
    for clause in clauses:
        group: list[int] = []
        for variable in map(abs, clause):
            other = groups.get(variable)
            if other is None:
                group.append(variable)
                groups[variable] = group
            elif other is not group:
                if len(other) > len(group):
                    group, other = other, group
                group += other
                for member in other:
                    groups[member] = group
    members: dict[int, list[Clause]] = defaultdict(list)
    for clause in clauses:
        members[groups[abs(clause[0])][0]].append(clause)
    return [(tuple(own), set(groups[leader])) for leader, own in members.items()]


def _ranks(clauses: Iterable[Clause], sampling: set[int]) -> dict[int, int]:
    """An order of elimination by least degree. Deciding the last variables first splits a formula soonest."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for clause in clauses:
        variables = list(map(abs, clause))
        for variable in variables:
            neighbours[variable].update(variables[:_WIDEST_ELIMINATION])
    heights = dict.fromkeys(neighbours, 0)

    def key(variable: int) -> tuple[int, int, int]:
        # Among narrow variables the lowest goes first, which halves a chain rather than peeling it.
        return max(len(neighbours[variable]), 3), heights[variable], variable

    queue = sorted(map(key, neighbours))
    ranks: dict[int, int] = {}
    while queue:
        entry = heapq.heappop(queue)
        if (variable := entry[2]) in ranks or entry != key(variable):
            continue
        ranks[variable] = len(ranks)
        if entry[0] <= _WIDEST_ELIMINATION:
            others = neighbours[variable].difference(ranks.keys() & neighbours[variable])
            for other in others:
                neighbours[other] |= others
                neighbours[other].discard(variable)
                heights[other] = max(heights[other], heights[variable] + 1)
                heapq.heappush(queue, key(other))
    return {variable: rank for variable, rank in ranks.items() if variable in sampling}
