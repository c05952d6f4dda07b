"""Samplers whose samples are independent."""

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.integrand import Evaluation
from holtzen.inference.montecarlo.exploration import Proposal, Survey
from holtzen.inference.montecarlo.model import Model, Resources, simulation, summed_model
from holtzen.inference.montecarlo.pieces import Independent
from holtzen.inference.montecarlo.tempering import NoSurvivor
from holtzen.ir.weights import Array

_TRIAL_SIZES = (1 << 11, 1 << 14, 1 << 17)
_ENOUGH_SURVIVORS = 40


class Rejection(Independent):
    """Simulation, for evidence that only accepts or rejects."""

    absolute = True

    def __init__(self, subquery: SubQuery, resources: Resources) -> None:
        self._reader = simulation(subquery)
        self.resources = resources
        self.work_per_sample = self._reader.program.work_per_member
        self.efficiency = 0.0 if subquery.observations else 1.0

    def measure(self, trials: int) -> None:
        """Find the share that survives, with up to this many of the trial sizes."""
        for size in _TRIAL_SIZES[:trials]:
            if (
                not self.efficiency
                and (alive := int(np.isfinite(self.draw(size).log_weights).sum())) >= _ENOUGH_SURVIVORS
            ):
                self.efficiency = alive / size

    def draw(self, size: int) -> Evaluation:
        return self.resources.read(self._reader, np.zeros((0, size)))


class Importance(Independent):
    absolute = True

    def __init__(self, model: Model, proposal: Proposal) -> None:
        self._model = model
        self.resources = model.resources
        self._mixture = proposal.mixture
        self.efficiency = proposal.efficiency
        self.work_per_sample = model.work_per_point

    def draw(self, size: int) -> Evaluation:
        points: Array = self._mixture.sample(size, self.resources.generator)
        density = self._model.density(points)
        return self._model.evaluation(
            points, density.constrained - self._mixture.log_density(points), density.counts
        )


def survey(subquery: SubQuery, resources: Resources) -> Survey:
    """Summed draws hide how near a run is to meeting a constraint, so they are sampled if the prior meets none."""
    found = Survey(summed_model(subquery, resources))
    model = found.model
    empty = not model.dimension and not found.prior.efficiency
    # Where a distribution function stands in for a draw, a mass of 0 may only have underflowed.
    if empty and model.subquery is subquery:
        raise NoSurvivor(-np.inf)
    return Survey(Model(subquery, (), resources)) if empty or (model.summed and found.is_lost) else found
