"""All the sampling for one sub-query: a main estimate, and one more for each cell that is too rare for it.

A rare cell is solved as a sub-query of its own, with the cell as further evidence. Its marginal likelihood
is the cell's weight, to a relative error.
"""

import math
from typing import Any

import numpy as np

from holtzen.abstraction.prover import Prover
from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.montecarlo.estimation import Estimate, Ladder
from holtzen.inference.montecarlo.model import Resources
from holtzen.inference.montecarlo.strata import Strata
from holtzen.inference.montecarlo.tally import BATCHES
from holtzen.inference.montecarlo.tempering import NoSurvivor
from holtzen.inference.protocol import Budget, Decline, Solution, Table
from holtzen.ir.graph import Graph
from holtzen.ir.node import WEIGHT_OPS, Node, ancestors, is_soft

Cell = tuple[int, int]
"""The place of a target, and a flat position in its table."""

_LIGHT_SHARE = 0.01
_FEW_HITS = 25
_FEW_CELLS = 4
_MOST_RARE_CELLS = 64
_MOST_PROOFS = 512
_PLAIN_EFFORT = 100_000
_RARE_EFFORT = 3000
_CHEAP_SAMPLE = 5.0
_MOST_PROBED_GUARDS = 4
_UNSEEN_HITS = 3
"""A cell that would have this many hits on average is missed less than once in twenty times."""


class Campaign:
    def __init__(self, subquery: SubQuery, ladder: Ladder) -> None:
        self._asked = self._subquery = subquery
        self._strata: list[Strata] = []
        self.stratified = True
        """Whether the branches under a moment get cells of their own."""
        self.ladder = ladder
        self._resources = Resources()
        self._prover = Prover()
        self._main: Estimate | None = None
        self._rare: dict[Cell, Estimate] = {}
        self._bounds: dict[Cell, float] = {}
        """On the log weights of cells in which a search found nothing."""
        self._discount = 1.0

    def solve(self, budget: Budget) -> Solution:
        self._resources.begin(budget.seed, budget.work)
        if not self._strata:
            asked = self._asked
            self._strata = [Strata(target, self.stratified) for target in asked.targets]
            if (targets := tuple(own.target for own in self._strata)) != asked.targets:
                self._subquery = SubQuery(targets, asked.observations, asked.needs_evidence)
        try:
            main = self._main = self._main or self._start(self._subquery, budget.effort)
        except NoSurvivor as failure:
            if failure.log_bound > -math.inf and not self._prover.refutes(self._subquery.observations):
                raise
            return [[_impossible(target) for target in self._asked.targets]] * BATCHES
        if cells := list(dict.fromkeys([*self._hidden(main), *self._neglected(main, budget)])):
            main = self._main = self._dedicate(main, cells, budget.effort)
        for estimate in (main, *self._rare.values()):
            estimate.reach(budget.effort * self._discount)
        wholes = [self._table(main, place, table) for place, table in enumerate(main.tables())]
        return [
            [
                own.merged(_batch(whole, own.target, at))
                for whole, own in zip(wholes, self._strata, strict=True)
            ]
            for at in range(BATCHES)
        ]

    def _start(self, subquery: SubQuery, effort: float) -> Estimate:
        """Runs that skip a density outweigh all others, however rare they are, so they are searched for."""
        estimate = Estimate(subquery, self._resources, self.ladder)
        guards = _moving_guards(subquery)
        probed = guards[:: max(len(guards) // _MOST_PROBED_GUARDS, 1)]
        usual = estimate.usual_densities() if probed else 0
        escapes = [Graph().negate(guard) for guard in probed if usual > _sure_densities(subquery)]
        escapes = [escape for escape in escapes if self._usual_given(subquery, escape) < usual]
        if not escapes:
            estimate.reach(effort)
            return estimate
        if len(escapes) > 1 or len(probed) < len(guards):
            raise Decline("rare runs meet the evidence with an atom, and outweigh all that it samples")
        return self._start(
            SubQuery(subquery.targets, [*subquery.observations, *escapes], subquery.needs_evidence), effort
        )

    def _usual_given(self, subquery: SubQuery, condition: Node) -> float:
        try:
            probe = Estimate(
                SubQuery([Target(())], [*subquery.observations, condition]), self._resources, self.ladder
            )
        except NoSurvivor:
            return math.inf
        return probe.usual_densities()

    def _hidden(self, main: Estimate) -> list[Cell]:
        """The cells whose mean could be anything, since hardly a sample has fallen in them."""
        pairs = enumerate(zip(self._strata, main.tally.targets, strict=True))
        cells = [(place, at) for place, (strata, own) in pairs for at in strata.hidden(own.hits, _FEW_HITS)]
        return [
            cell
            for cell in cells
            if cell not in self._rare and cell not in self._bounds and not self._is_refuted(cell)
        ]

    def _neglected(self, main: Estimate, budget: Budget) -> list[Cell]:
        """The light cells that should get an estimate of their own."""
        light, scarce, unseen = list[Cell](), list[Cell](), list[Cell]()
        total = main.tally.log_mean + math.log(main.tally.count)
        for place, own in enumerate(main.tally.targets):
            hits = own.hits
            for at in np.flatnonzero(own.cell_logs < total + math.log(_LIGHT_SHARE))[:_MOST_PROOFS].tolist():
                if (place, at) not in self._rare and (place, at) not in self._bounds:
                    if not hits[at]:
                        unseen.append((place, at))
                    elif hits[at] < main.tally.effective_size / 10:
                        light.append((place, at))
                        scarce += [(place, at)] * bool(hits[at] < _FEW_HITS and own.cells <= _FEW_CELLS)
        if budget.rare:
            possible = [cell for cell in unseen[:_MOST_PROOFS] if not self._is_refuted(cell)]
            return [*possible, *light][: _MOST_RARE_CELLS - len(self._rare)]
        if budget.effort * self._discount > _PLAIN_EFFORT and len(light) <= _FEW_CELLS:
            return light
        # The spread of a handful of hits is a poor guide to their error.
        if main.sampler.work_per_sample >= _CHEAP_SAMPLE:
            scarce = [
                (place, at) for place, at in scarce if main.tally.targets[place].hits[at] < _UNSEEN_HITS
            ]
        return scarce if len(scarce) <= _FEW_CELLS else []

    def _conditions(self, cell: Cell) -> list[Node]:
        graph, target = Graph(), self._subquery.targets[cell[0]]
        positions = np.unravel_index(cell[1], target.shape)
        inside = [graph.at_position(node, int(at)) for node, at in zip(target.cells, positions, strict=True)]
        return [*self._subquery.observations, *inside]

    def _is_refuted(self, cell: Cell) -> bool:
        if self._prover.refutes(self._conditions(cell)):
            self._bounds[cell] = -math.inf
        return cell in self._bounds

    def _dedicate(self, main: Estimate, cells: list[Cell], effort: float) -> Estimate:
        self._discount = min(self._discount, _RARE_EFFORT / effort)
        effort *= self._discount
        for cell in cells:
            alone = self._subquery.targets[cell[0]]._replace(cells=())
            try:
                self._rare[cell] = self._start(SubQuery([alone], self._conditions(cell), True), effort)
            except NoSurvivor as failure:
                weighed = any(node.op in WEIGHT_OPS for node in self._subquery.observations)
                comparable = failure.log_bound == -math.inf or (main.sampler.absolute and not weighed)
                self._bounds[cell] = failure.log_bound if comparable else math.inf
        if main.sampler.absolute or not self._rare:
            return main
        return self._start(SubQuery(self._subquery.targets, self._subquery.observations, True), effort)

    def _table(self, main: Estimate, place: int, table: Table) -> Table:
        for (own, at), estimate in self._rare.items():
            if own == place:
                _put(table, at, estimate.tables()[0])
        size = min(main.tally.effective_size, main.tally.count * main.sampler.efficiency)
        bounds = np.full(table.log_weights.shape[1], main.tally.log_mean + math.log(_UNSEEN_HITS / size))
        for (own, at), bound in self._bounds.items():
            if own == place:
                bounds[at] = min(bounds[at], bound)
        empty = table.log_weights.max(axis=0) == -np.inf
        return table._replace(unseen=np.where(empty, bounds + math.log(BATCHES), -np.inf))


def _guards(subquery: SubQuery) -> list[Node]:
    return [node.args[0] for node in subquery.observations if node.op == "density" and node.data.continuous]


def _moving_guards(subquery: SubQuery) -> list[Node]:
    """Those that depend on a continuous value. Finite ones are summed over, so no case of theirs is missed."""
    return [guard for guard in dict.fromkeys(_guards(subquery)) if any(map(is_soft, ancestors([guard])))]


def _sure_densities(subquery: SubQuery) -> int:
    return sum(guard.op == "const" for guard in _guards(subquery))


def _put(table: Table, at: int, cell: Table) -> None:
    for field in ("log_weights", "densities", "means", "variances"):
        if getattr(table, field) is not None:
            getattr(table, field)[:, at] = getattr(cell, field)[:, 0]
    if table.quantiles is not None and cell.quantiles is not None:
        table.quantiles[at] = cell.quantiles[0]


def _batch(whole: Table, target: Target, at: int) -> Table:
    def own(array: Any) -> Any:
        return None if array is None else array[at].reshape(target.shape)

    def shared(array: Any) -> Any:
        return None if array is None else array.reshape((*target.shape, *array.shape[1:]))

    moments = own(whole.means), own(whole.variances), shared(whole.quantiles)
    return Table(own(whole.log_weights), 0.0, own(whole.densities), None, *moments, shared(whole.unseen))


def _impossible(target: Target) -> Table:
    zeros = np.zeros(target.shape) if target.moment else None
    return Table(np.full(target.shape, -np.inf), means=zeros, variances=zeros)


def require_samplable(subquery: SubQuery) -> None:
    if any(target.detail == "best" for target in subquery.targets):
        raise Decline("samples cannot show the most probable of so many values")
    if any(draw.op == "nondet" for draw in subquery.draws):
        raise Decline("an adversary's choice has no distribution")
