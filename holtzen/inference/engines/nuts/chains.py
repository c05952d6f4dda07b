"""NUTS chains from dispersed starts. They share one metric, learnt during warm-up, and each is one batch."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc_util import IntegratorState, build_tree, velocity_verlet

from holtzen.inference.engines.nuts.tracing import log_density
from holtzen.inference.integrand import Evaluation
from holtzen.inference.montecarlo import mixtures
from holtzen.inference.montecarlo.estimation import Unreliable
from holtzen.inference.montecarlo.mixtures import Mixture, as_matrix, times
from holtzen.inference.montecarlo.model import Model
from holtzen.inference.montecarlo.tally import BATCHES
from holtzen.ir.weights import Array

_BLOCK = 16
"""Transitions of each chain in one compiled call."""
_WARM_UP = (1, 1, 2, 3)
"""The blocks in each window. The metric is refitted after each."""
_ACCEPTANCES = (0.85, 0.97)
_DEEPEST_TREE = 9
_MOST_DIVERGENT = 0.002
_WORST_R_HAT = 1.05
_FEWEST_JUDGED = 64
_MOST_EXTRA_ROUNDS = 4
_MOST_KEPT_ENTRIES = 20_000_000
_MOST_DENSE = 200
_WORK_PER_LEAP = 3.0
_ENTRIES_PER_STAGE = 500
_FEW_STAGES = 30


class Chains:
    absolute = False
    efficiency = 0.6

    def __init__(self, model: Model, guess: Mixture) -> None:
        self._model = model
        self._log_density = log_density(model.log_program)
        self._compiled = jax.jit(self._block)
        self._guess = guess
        self._step = model.dimension**-0.25
        self._history: list[Array] = []
        self._divergent = self._transitions = 0
        self._points = np.zeros((model.dimension, 0))
        self._root = np.ones(model.dimension)
        self.work_per_sample = 8 * (model.work_per_point + _WORK_PER_LEAP)

    def _block(
        self, points: Any, root: Any, log_step: Any, acceptance: Any, learning: Any, noise: Any, seeds: Any
    ) -> Any:
        def transition(state: Any, randomness: Any) -> Any:
            point, log_step, rate = state

            def place(shift: Any) -> Any:
                return point + times(root, shift[:, None])[:, 0]

            begin, leap = velocity_verlet(
                lambda shift: -self._log_density(place(shift)[:, None])[0], _kinetic
            )
            start: IntegratorState = begin(0 * point, randomness[0])
            key = jax.random.wrap_key_data(randomness[1], impl="threefry2x32")
            tree = build_tree(
                leap,
                _kinetic,
                start,
                jnp.ones_like(point),
                jnp.exp(log_step),
                key,
                max_tree_depth=_DEEPEST_TREE,
            )
            log_step += rate * (tree.sum_accept_probs / tree.num_proposals - acceptance)
            point = place(tree.z_proposal)
            return (point, log_step, 0.9 * rate), (point, log_step, tree.diverging, tree.num_proposals)

        def chain(own: Any) -> Any:
            return jax.lax.scan(transition, (own[0], log_step, learning), own[1:])[1]

        # In lockstep, chains share the overhead of each operation, but all wait for the deepest tree.
        program, inputs = self._model.log_program, (points, noise, seeds)
        lockstep = (
            program.entries < _ENTRIES_PER_STAGE * len(program.stages) and len(program.stages) > _FEW_STAGES
        )
        return jax.vmap(chain)(inputs) if lockstep else jax.lax.map(chain, inputs)

    def _advance(self, blocks: int, acceptance: float = 0.0) -> Array:
        """The next points, with the axes (coordinates, chains, transitions). An `acceptance` tunes the step."""
        session, paths = self._model.session, []
        for _ in range(blocks):
            noise = session.generator.standard_normal((BATCHES, _BLOCK, len(self._points)))
            seeds = session.generator.integers(1 << 32, size=(BATCHES, _BLOCK, 2), dtype=np.uint32)
            tuning = (math.log(self._step), acceptance, 1.5 * bool(acceptance))
            with jax.enable_x64(True):
                path, log_steps, divergent, leaps = map(
                    np.array, self._compiled(self._points.T, self._root, *tuning, noise, seeds)
                )
            work = float(leaps.mean()) * (self._model.work_per_point + _WORK_PER_LEAP)
            session.spend(work * leaps.size)
            self.work_per_sample, self._points = work, path[:, -1].T
            self._step = math.exp(np.median(log_steps[:, _BLOCK // 2 :].mean(axis=1)))
            self._divergent, self._transitions = (
                self._divergent + int(divergent.sum()),
                self._transitions + divergent.size,
            )
            paths.append(path.transpose(2, 0, 1))
        return np.concatenate(paths, axis=2)

    def _fit_metric(self, points: Array, count: float) -> None:
        size, flat = len(points), points.reshape(len(points), -1)
        root = mixtures.gaussian(flat, np.ones(flat.shape[1]), count * (size <= _MOST_DENSE)).root
        self._root = as_matrix(root) if size <= _MOST_DENSE else root

    def _warm_up(self) -> None:
        generator = self._model.session.generator
        cloud = self._guess.sample(max(64 * BATCHES, min(8 * self._model.dimension, 2048)), generator)
        self._fit_metric(cloud, cloud.shape[1])
        starts = cloud[:, : 8 * BATCHES]
        possible = starts[:, self._model.density(starts).constrained > -np.inf]
        if possible.shape[1] < BATCHES:
            raise Unreliable("too few starting points meet the evidence")
        self._points = possible[:, :BATCHES]
        for blocks in _WARM_UP:
            path = self._advance(blocks, _ACCEPTANCES[0])[..., _BLOCK // 2 :]
            self._fit_metric(path, path[0].size / 2)
        for acceptance in _ACCEPTANCES:
            self._advance(1 + (acceptance > _ACCEPTANCES[0]), acceptance)
            self._divergent = self._transitions = 0
            self._advance(2)
            if self._divergent <= _MOST_DIVERGENT * self._transitions / 2:
                break

    def draw(self, size: int) -> Evaluation:
        """Chains pass through the hard constraints, and the points outside them weigh nothing."""
        if not self._points.size:
            self._warm_up()
        length = size // BATCHES
        path = self._advance(-(-length // _BLOCK))
        self._check(path)
        points = path[..., :length].reshape(len(path), -1)
        if not self._model.has_constraints and self._model.has_fixed_count:
            counts = self._model.density(points[:, :1]).counts
            return self._model.evaluation(points, np.zeros(size), counts.repeat(size))
        density = self._model.density(points)
        return self._model.evaluation(points, np.where(density.violations > 0, -np.inf, 0.0), density.counts)

    def _check(self, path: Array) -> None:
        if sum(own.size for own in self._history) < _MOST_KEPT_ENTRIES:
            self._history.append(path)
        for _ in range(_MOST_EXTRA_ROUNDS):
            if self._divergent > _MOST_DIVERGENT * self._transitions + 2:
                raise Unreliable(f"{self._divergent / self._transitions:.1%} of its transitions diverged")
            whole = np.concatenate(self._history, axis=2)
            if (worst := r_hat(whole)) <= _WORST_R_HAT and whole.shape[2] >= _FEWEST_JUDGED:
                return
            self._history.append(self._advance(whole.shape[2] // _BLOCK))
        raise Unreliable(f"its chains disagree: R-hat is {worst:.2f}")


def _kinetic(_: Any, momentum: Any) -> Any:
    return 0.5 * jnp.square(momentum).sum()


def r_hat(paths: Array) -> float:
    """The worst split R-hat over the coordinates and their distances from the centre."""
    halves = paths.reshape(len(paths), 2 * paths.shape[1], -1)
    both = np.concatenate([halves, np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))])
    return float(
        np.sqrt(both.var(axis=(1, 2)) / np.maximum(both.var(axis=2, ddof=1).mean(axis=1), 1e-300)).max()
    )
