"""Finding where the posterior lies, and fitting a proposal to it.

Three searches feed one mixture: the prior's own samples, Newton's method from many starts, and tempering.
Rounds of importance sampling then correct its weights and shapes.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.montecarlo import mixtures, modes
from holtzen.inference.montecarlo.ascent import Sloped
from holtzen.inference.montecarlo.hierarchies import fit_guide
from holtzen.inference.montecarlo.mixtures import Mixture, effective_size
from holtzen.inference.montecarlo.model import Model
from holtzen.inference.montecarlo.moves import plain_moves
from holtzen.inference.montecarlo.tempering import Tempering
from holtzen.inference.protocol import Decline
from holtzen.ir.arrays import LOG_NEGLIGIBLE
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node
from holtzen.ir.plate import Plate
from holtzen.ir.weights import Array

MANY_DRAWS = 30
_PILOT_WORK = 60_000
_NEWTON_WORK = 300_000
_MOST_NEWTON_WORK = 8_000_000
_FEWEST_STARTS = 8
_MOST_STARTS = 256
_HITS_FOR_ONE_MODE = 7
_HITS_FOR_EACH_MODE = 4
_PRIOR_COVERS = 100
"""With this effective size, the prior's own samples show where the posterior lies."""
_MOST_POLISHING_WORK = 40_000_000
_CHEAP_POINT = 8.0
"""Tempering is always tried where a point takes less work than this."""
_PRIOR_SUFFICES = 0.25
_GOOD = 0.5
_POOR = 0.1
_MOST_REFITS = 5
_MOST_COMPONENTS = 16
_SEARCH_ROWS = 500
_FEWEST_LEADS = 10


class Proposal(NamedTuple):
    fitted: Mixture
    mixture: Mixture
    """The one to sample: `fitted` with its defences."""
    efficiency: float
    """The effective sample size of importance sampling, for each sample."""


class Survey:
    """What cheap searches say about a model's posterior."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._generator = model.resources.generator
        self._pilot_size = int(np.clip(_PILOT_WORK / model.work_per_point, 256, 4096))
        self._guided = fit_guide(model) if model.guide.places else None
        searched = _thinned(model)
        standard = Mixture.standard(model.dimension)
        self._points = standard.sample(self._pilot_size, self._generator)
        density = searched.density(self._points)
        if not model.has_fixed_count and density.constrained.max() > -np.inf:
            model.fewest = density.counts[density.constrained > -np.inf].min()
            density = searched.density(self._points)
        self._heights = density.constrained
        self.is_lost = (
            bool(np.count_nonzero(density.logs > LOG_NEGLIGIBLE) < _FEWEST_LEADS) and not model.has_supports
        )
        """Whether the weight is 0 almost everywhere, with nothing to show the way."""
        self.is_walled = bool(np.mean(density.violations == 0) < _POOR)
        """Whether the hard constraints alone rule out most of the prior."""
        efficiency = effective_size(self._heights - standard.log_density(self._points)) / self._pilot_size
        self.prior = Proposal(standard, standard, efficiency * (searched is model))
        self._prior_covers = self.prior.efficiency * self._pilot_size > _PRIOR_COVERS
        self._hits: list[int] = []
        self.peaks = self._peaks(searched) if model.continuous and model.dimension else []
        self.has_distant_modes = len(self._hits) > 1
        self.has_more_modes = not self._prior_covers and _suggests_more(self._hits)
        """Whether new starts still find new modes, so that no fitted proposal can be trusted to cover them."""

    @property
    def suits_chains(self) -> bool:
        """They neither weigh modes against each other, nor pass walls, nor give a marginal likelihood."""
        model = self.model
        return model.continuous and not (
            model.subquery.needs_evidence or self.has_distant_modes or self.is_walled
        )

    def _peaks(self, searched: Model) -> list[modes.Peak]:
        """More starts are tried until each mode has been reached several times, or the work runs out."""
        work, polishing = _work_per_start(searched), _work_per_start(self.model)
        possible, sloped = np.flatnonzero(self._heights > -np.inf), _sloped(searched)
        if work * _FEWEST_STARTS > _MOST_NEWTON_WORK or polishing > _MOST_POLISHING_WORK or not possible.size:
            return []
        # The prior's best samples take turns with its first ones.
        order = np.stack([possible[np.argsort(-self._heights[possible])], possible], axis=1).ravel()
        pending = list(dict.fromkeys(order.tolist()))[: min(int(_MOST_NEWTON_WORK / work), _MOST_STARTS)]
        count, peaks = int(np.clip(_NEWTON_WORK / work, _FEWEST_STARTS, 32)), list[modes.Peak]()
        if self._prior_covers:
            pending = pending[: int(np.clip(_NEWTON_WORK / work / 3, 2, count))]
        while pending and not _is_complete(self._hits) and len(self._hits) <= modes.MOST_MODES:
            chosen, pending = pending[:count], pending[count:]
            points = self._points[:, chosen]
            starts = (
                modes.summits(sloped, points) if sloped else modes.starting_at(points, self._heights[chosen])
            )
            peaks = modes.climb(searched.density, [*peaks, *starts], sloped)
            self._hits = modes.hits_by_mode(searched.density, peaks)
        return self._polished(peaks) if searched is not self.model else peaks

    def _polished(self, peaks: list[modes.Peak]) -> list[modes.Peak]:
        """From the peaks of the thinned model to those of the whole."""
        centres = np.array([own.centre for own in modes.laplace(peaks).components]).T
        starts = modes.starting_at(centres, self.model.density(centres).constrained)
        possible_starts = [peak for peak in starts if peak.height > -np.inf]
        return modes.climb(self.model.density, possible_starts, _sloped(self.model))

    def proposal(self, may_temper: bool = True) -> Proposal:
        """The best that can be fitted. Tempering finds what slopes do not lead to, but takes many points."""
        model, guess = self.model, modes.laplace(self.peaks) if self.peaks else self._guided
        if not model.dimension:
            return self.prior._replace(efficiency=1.0)
        if self.has_more_modes:
            return self.prior
        found = [guess] if guess else []
        if self.prior.efficiency * self._pilot_size > 50 + 4 * model.dimension:
            logs = self._heights - self.prior.mixture.log_density(self._points)
            found.append(mixtures.fit(self._points, logs, _MOST_COMPONENTS))
        if self.prior.efficiency > _PRIOR_SUFFICES:
            return self._refined(found or [self.prior.fitted])
        # A climb that never settles has met a step in the density, where curvature says nothing of mass.
        costly = model.work_per_point > _CHEAP_POINT and all(peak.settled for peak in self.peaks)
        if found and (costly or not may_temper):
            best = self._refined(found)
            if best.efficiency > _POOR or not may_temper:
                return best
            found = [best.fitted]
        elif not may_temper:
            return self.prior
        try:
            found.append(self._tempered())
        except Decline:
            if not found:
                raise
        return self._refined(found)

    def _tempered(self) -> Mixture:
        model = self.model
        size = 1024 if model.work_per_point < 4 * _CHEAP_POINT else 512
        pilot = Tempering(model, self.prior.mixture, plain_moves(is_rough(model)), size, 6).pilot
        return mixtures.fit(pilot.points, np.zeros(size), _MOST_COMPONENTS, 0.5)

    def _refined(self, found: list[Mixture]) -> Proposal:
        """Refit to the weighted samples while that helps."""
        model, size = self.model, self._pilot_size
        fitted = Mixture([component for mixture in found for component in mixture.components])
        best = Proposal(fitted, fitted, -1.0)
        for _ in range(_MOST_REFITS):
            mixture = fitted.defended
            points = mixture.sample(size, self._generator)
            logs = model.density(points).constrained - mixture.log_density(points)
            previous, efficiency = best.efficiency, effective_size(logs) / size
            if efficiency > previous:
                best = Proposal(fitted, mixture, efficiency)
            if efficiency > _GOOD or efficiency < 1.1 * previous or efficiency * size < 5:
                break
            fitted = _refitted(fitted, points, logs)
            size = max(size, min(4 * size, 30 * model.dimension, 8192))
        return best


def _sloped(model: Model) -> Sloped | None:
    return model.sloped if model.dimension > MANY_DRAWS and model.slopes else None


def _work_per_start(model: Model) -> float:
    if _sloped(model) and model.slopes:
        return modes.work_per_ascent(model.dimension, model.slopes.cost * model.work_per_point)
    return modes.work_per_start(model.dimension, model.work_per_point)


def _is_complete(hits: list[int]) -> bool:
    """Whether the modes found have been reached so often that another of their kind would have shown."""
    return bool(hits) and min(hits) >= (_HITS_FOR_ONE_MODE if len(hits) == 1 else _HITS_FOR_EACH_MODE)


def _suggests_more(hits: list[int]) -> bool:
    seldom_reached = hits.count(1) > 1 or sum(hits) < (_HITS_FOR_EACH_MODE - 1) * len(hits)
    return len(hits) > modes.MOST_MODES or (len(hits) > 1 and seldom_reached)


def _refitted(old: Mixture, points: Array, logs: Array) -> Mixture:
    """The old components stay on with a small weight, so that no mode is ever forgotten."""
    wanted = min(10 * (len(points) + 3), len(logs) // 4)
    if effective_size(logs) < wanted:
        logs = np.minimum(logs, np.sort(logs[logs > -np.inf])[-wanted // 2 :][0])
    new = mixtures.fit(points, logs, _MOST_COMPONENTS)
    centres = np.array([component.centre for component in old.components]).T
    lost = new.log_density(centres) < old.log_density(centres) - 3 - len(points) / 4
    return Mixture(
        [*new.components, *(own for own, gone in zip(old.scaled(0.05), lost, strict=True) if gone)]
    )


def is_rough(model: Model) -> bool:
    return model.has_constraints or not model.is_smooth


def _thinned(model: Model) -> Model:
    """With a sample of each plate's rows, so that many starts are affordable."""
    graph = Graph()

    def thin(node: Node) -> Node:
        if node.op != "plate":
            return node
        plate: Plate = node.data
        rows = len(next(iter(plate.columns.values())))
        kept = model.resources.generator.permutation(rows)[:_SEARCH_ROWS]
        columns = {own: np.asarray(column)[kept] for own, column in plate.columns.items()}
        return graph.plate(Plate(plate.parameters, columns, plate.densities), node.args)

    if model.has_fixed_count and any(node.op == "plate" for node in model.observations):
        with suppress(Decline):
            return Model(
                SubQuery((), list(map(thin, model.observations))), model.summed, model.resources, model.guide
            )
    return model
