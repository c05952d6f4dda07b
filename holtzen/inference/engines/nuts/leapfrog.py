"""Hamiltonian proposals for tempering: all particles follow their trajectories in one compiled call."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc_util import velocity_verlet

from holtzen.inference.engines.nuts.jitted import Jitted
from holtzen.inference.engines.nuts.tracing import log_density
from holtzen.inference.montecarlo.chains import MOST_DENSE
from holtzen.inference.montecarlo.mixtures import Mixture, as_matrix, times
from holtzen.inference.montecarlo.model import Model
from holtzen.inference.montecarlo.tempering import Rung
from holtzen.ir.weights import Array

_TRAJECTORY = 1.5
"""In posterior deviations: about a quarter turn, after which a normal draw has forgotten its start."""
_MOST_LEAPS = 32
_MOST_ENTRIES = 4_000_000


def kinetic(_: Any, momentum: Any) -> Any:
    """The metric is applied to the positions, so the mass is always 1."""
    return 0.5 * jnp.square(momentum).sum()


class Hamiltonian:
    """Trajectories ignore the hard constraints. One that ends outside them is rejected."""

    acceptance, largest_step = 0.6, 1.0

    def __init__(self, model: Model, start: Mixture) -> None:
        self._model = model
        self._start = start
        self._posterior = log_density(model.log_program)
        self._width = int(np.clip(_MOST_ENTRIES // model.log_program.entries, 8, 512))
        self._compiled = Jitted(self._trajectories)

    def __reduce__(self) -> tuple[Any, ...]:
        return Hamiltonian, (self._model, self._start)

    def _trajectories(self, points: Any, momenta: Any, root: Any, steps: Any, power: Any, leaps: Any) -> Any:
        def place(shifts: Any) -> Any:
            return points + steps * times(root, shifts)

        def potential(shifts: Any) -> Any:
            moved = place(shifts)
            logs = (1 - power) * self._start.log_density(moved, jnp) + power * self._posterior(moved)
            return -logs.sum()

        begin, leap = velocity_verlet(potential, kinetic)
        # A first leap of length 0 finds the gradient, which saves compiling it twice.
        state = begin(0 * points, momenta, jnp.zeros(()), 0 * points)
        state = jax.lax.fori_loop(0, leaps + 1, lambda at, now: leap(jnp.minimum(at, 1), None, now), state)
        return place(state.z), state.r

    def propose(
        self, points: Array, rung: Rung, step: float, generator: np.random.Generator
    ) -> tuple[Array, Any]:
        count, leaps = points.shape[1], min(math.ceil(_TRAJECTORY / step), _MOST_LEAPS)
        self._model.resources.spend(leaps * count * self._model.work_per_point)
        padded = np.pad(points, ((0, 0), (0, -count % self._width)), mode="edge")
        momenta = generator.standard_normal(padded.shape)
        steps = step * np.exp(generator.uniform(-0.7, 0.3, (1, padded.shape[1])))
        parts = [
            np.split(array, padded.shape[1] // self._width, axis=1) for array in (padded, momenta, steps)
        ]
        root = _pooled_root(rung.shape)
        ends = self._compiled.map(
            [(a, b, root, c, float(rung.power), leaps) for a, b, c in zip(*parts, strict=True)]
        )
        joined = np.concatenate(ends, axis=2)[..., :count]
        moved, final = np.nan_to_num(joined, nan=1e50).clip(-1e50, 1e50)
        return moved, 0.5 * (np.square(momenta[:, :count]) - np.square(final)).sum(axis=0)


def _pooled_root(shape: Mixture) -> Array:
    """Of the covariance within components. Its form depends on the dimension alone, so nothing is recompiled."""
    roots = [as_matrix(own.root) for own in shape.components]
    covariance = sum(own.weight * root @ root.T for own, root in zip(shape.components, roots, strict=True))
    if len(roots[0]) > MOST_DENSE:
        return np.asarray(np.sqrt(np.diag(covariance)))
    variances, axes = np.linalg.eigh(covariance)
    deviations = np.sqrt(variances.clip(1e-30))
    return np.asarray(axes * deviations)
