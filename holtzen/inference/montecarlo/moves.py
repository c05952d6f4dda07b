"""Metropolis proposals that need no gradient."""

from typing import Any

import numpy as np

from holtzen.inference.montecarlo.mixtures import Mixture, log_total
from holtzen.inference.montecarlo.tempering import Move, Rung
from holtzen.ir.weights import Array


class Jump:
    """To a fresh point of the fitted mixture, which carries particles between modes."""

    acceptance, largest_step = 0.0, 1.0

    def propose(
        self, points: Array, rung: Rung, step: float, generator: np.random.Generator
    ) -> tuple[Array, Any]:
        mixture = rung.shape.defended
        fresh = mixture.sample(points.shape[1], generator)
        return fresh, mixture.log_density(points) - mixture.log_density(fresh)


class Drift:
    """A Crank-Nicolson step within one component. It keeps the fitted mixture, so it scales to many dimensions."""

    acceptance, largest_step = 0.35, 1.0

    def propose(
        self, points: Array, rung: Rung, step: float, generator: np.random.Generator
    ) -> tuple[Array, Any]:
        parts = rung.shape.parts(points)
        chosen = (
            np.argmax(parts + generator.gumbel(size=parts.shape), axis=0) if len(parts) > 1 else 0 * parts[0]
        )
        moved = np.empty_like(points)
        for place, component in enumerate(rung.shape.components):
            own = np.flatnonzero(chosen == place)
            centre, here = component.centre[:, None], points[:, own]
            noise = component.offsets(len(own), generator, np.square(component.whitened(here)).sum(axis=0))
            steps = np.minimum(step * np.exp(generator.uniform(-1, 0.7, len(own))), 1)
            moved[:, own] = centre + np.sqrt(1 - steps**2) * (here - centre) + steps * noise
        return moved, log_total(parts) - rung.shape.log_density(moved)


class Walk:
    """A random step. Unlike the moves above, it reaches tails that the fitted mixture misses."""

    acceptance, largest_step = 0.3, 8.0

    def propose(
        self, points: Array, rung: Rung, step: float, generator: np.random.Generator
    ) -> tuple[Array, Any]:
        size, count = points.shape
        centred = Mixture([own._replace(centre=0 * own.centre) for own in rung.shape.components])
        return points + centred.sample(count, generator) * (
            step / np.sqrt(size) * generator.standard_exponential(count)
        ), 0.0


class Redraw:
    """A few coordinates afresh from the prior, which suits discrete draws and unions of events."""

    acceptance, largest_step = 0.3, 0.5

    def propose(
        self, points: Array, rung: Rung, step: float, generator: np.random.Generator
    ) -> tuple[Array, Any]:
        size, count = points.shape
        redrawn = generator.random((size, count)) < step / 2
        redrawn[generator.integers(size, size=count), np.arange(count)] = True
        moved = np.where(redrawn, generator.standard_normal(points.shape), points)
        return moved, 0.5 * (np.square(moved) - np.square(points)).sum(axis=0)


def plain_moves(rough: bool) -> list[Move]:
    """`rough` densities have steps or walls."""
    return [Jump(), Drift(), Walk(), *([Redraw()] if rough else [])]
