"""Fitting a model's guide and its upper levels in turn. What is left of the guided draws is nearly standard."""

import numpy as np

from holtzen.inference.montecarlo import modes
from holtzen.inference.montecarlo.guidance import Likelihood
from holtzen.inference.montecarlo.mixtures import Component, Mixture
from holtzen.inference.montecarlo.model import Density, Model
from holtzen.ir.weights import Array

_ROUNDS = 6
_CLOUD = 32
_MOST_WORK_PER_ROUND = 300_000


def fit_guide(model: Model) -> Mixture:
    """Changes the meaning of the guided coordinates, and gives a guess at the posterior in the new ones."""
    upper = [place for place, draw in enumerate(model.coordinates) if draw not in model.guide.places]
    likelihood = Likelihood(model.observations, model.summed, model.coordinates)
    point, root = np.zeros(model.dimension), np.eye(model.dimension)
    point[upper] = 0.5  # At 0, a spread such as abs(cauchy(0, 1)) would vanish.
    for _ in range(_ROUNDS):
        # The upper levels vary too, since their peak may lie where a spread vanishes.
        noise = model.resources.generator.standard_normal((model.dimension, _CLOUD))
        cloud = model.values(point[:, None] + root @ noise)
        values = np.median(cloud, axis=1)
        distances = np.abs(cloud - values[:, None])
        spreads = 1.5 * np.median(distances, axis=1)
        model.resources.spend(likelihood.fit(model.guide, values, spreads))
        if peak := _upper_peak(model, upper, point[upper, None]):
            point[upper], root[np.ix_(upper, upper)] = peak.point, peak.root
    return Mixture([Component.around(1, point, root)])


def _upper_peak(model: Model, upper: list[int], start: Array) -> modes.Peak | None:
    """With the guided coordinates at 0, the density is Laplace's approximation to the upper levels' own."""

    def density(points: Array) -> Density:
        whole = np.zeros((model.dimension, points.shape[1]))
        whole[upper] = points
        return model.density(whole)

    if not upper or modes.work_per_start(len(upper), model.work_per_point) > _MOST_WORK_PER_ROUND:
        return None
    height = density(start).constrained
    return modes.climb(density, modes.starting_at(start, height))[0] if height[0] > -np.inf else None
