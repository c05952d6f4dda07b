"""NUTS chains from dispersed starts. They share one metric, learnt during warm-up, and each is one batch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc_util import IntegratorState, build_tree, velocity_verlet

from holtzen.inference import workers
from holtzen.inference.engines.nuts.jitted import Jitted
from holtzen.inference.engines.nuts.leapfrog import MOST_DENSE, kinetic
from holtzen.inference.engines.nuts.tracing import log_density
from holtzen.inference.integrand import Evaluation
from holtzen.inference.montecarlo import mixtures
from holtzen.inference.montecarlo.estimation import Unreliable
from holtzen.inference.montecarlo.mixtures import Mixture, as_matrix, times
from holtzen.inference.montecarlo.model import Model
from holtzen.inference.montecarlo.tally import BATCHES
from holtzen.ir.tape import Program
from holtzen.ir.weights import Array
from holtzen.system.progress import counted

_BLOCK = 16
"""Transitions of each chain in one compiled call."""
_GROUP = 4
_WARM_UP = (1, 1, 2, 3)
"""The blocks in each window. The metric is refitted after each."""
_ACCEPTANCES = (0.85, 0.97)
_DEEPEST_TREE = 9
_MOST_DIVERGENT = 0.002
_WORST_R_HAT = 1.05
_FEWEST_JUDGED = 64
_MOST_EXTRA_ROUNDS = 4
_MOST_KEPT_ENTRIES = 20_000_000
_WORK_PER_LEAP = 3.0
_ENTRIES_PER_STAGE = 500
_FEW_STAGES = 30


class _State(NamedTuple):
    point: Any
    energy: Any
    slope: Any


class _Kernel:
    """A block of transitions for a group of chains. All its randomness is given, so it can run anywhere."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._log_density = log_density(program)
        self.compiled = Jitted(self._block)
        self.in_lockstep = len(program.stages) > max(_FEW_STAGES, program.entries / _ENTRIES_PER_STAGE)
        """Chains then share the overhead of each operation, but all wait for the deepest tree."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Kernel, (self._program,)

    def _block(self, states: Any, root: Any, tuning: Any, noise: Any, seeds: Any) -> Any:
        """Each chain's last state, and its points, steps, divergences and leaps on the way."""
        first_log_step, acceptance, first_rate = tuning

        def transition(carried: Any, randomness: Any) -> Any:
            (point, energy, slope), log_step, rate = carried

            def place(shift: Any) -> Any:
                return point + times(root, shift[:, None])[:, 0]

            _, leap = velocity_verlet(lambda shift: -self._log_density(place(shift)[:, None])[0], kinetic)
            start = IntegratorState(0 * point, randomness[0], energy, slope)
            key = jax.random.wrap_key_data(randomness[1], impl="threefry2x32")
            unit, step = jnp.ones_like(point), jnp.exp(log_step)
            tree = build_tree(leap, kinetic, start, unit, step, key, max_tree_depth=_DEEPEST_TREE)
            log_step += rate * (tree.sum_accept_probs / tree.num_proposals - acceptance)
            state = _State(place(tree.z_proposal), tree.z_proposal_pe, tree.z_proposal_grad)
            return (state, log_step, 0.9 * rate), (state.point, log_step, tree.diverging, tree.num_proposals)

        def chain(own: Any) -> Any:
            last, records = jax.lax.scan(transition, (own[0], first_log_step, first_rate), own[1:])
            return last[0], records

        inputs = states, noise, seeds
        return jax.vmap(chain)(inputs) if self.in_lockstep else jax.lax.map(chain, inputs)


def _run(kernel: _Kernel, call: Sequence[Any]) -> Any:
    return kernel.compiled.map([call])[0]


class Chains:
    absolute = False
    efficiency = 0.6

    def __init__(self, model: Model, guess: Mixture) -> None:
        self._model = model
        self._kernel = _Kernel(model.log_program)
        self._parcel = workers.Parcel(self._kernel)
        self._guess = guess
        self._step = model.dimension**-0.25
        self._history: list[Array] = []
        self._divergent = self._transitions = 0
        self._states: _State | None = None
        self._root = np.ones(model.dimension)
        self.work_per_sample = 8 * (model.work_per_point + _WORK_PER_LEAP)

    def _block(self, tuning: Array, noise: Array, seeds: Array) -> Any:
        """The groups of chains are the same however many threads or workers share them."""
        size, team = BATCHES if self._kernel.in_lockstep else _GROUP, workers.current()

        def call(start: int) -> tuple[Any, ...]:
            states, *randomness = jax.tree.map(
                lambda whole: whole[start : start + size], (self._states, noise, seeds)
            )
            return states, self._root, tuning, *randomness

        calls = list(map(call, range(0, BATCHES, size)))
        if (
            team.scheduler
            and len(calls) > 1
            and self.work_per_sample * BATCHES * _BLOCK > workers.WORTH_SENDING
        ):
            results = list(team.run(_run, [(self._parcel, own) for own in calls]))
        else:
            results = self._kernel.compiled.map(calls, team.jobs)
        return jax.tree.map(lambda *parts: np.concatenate(parts), *results)

    def _advance(self, blocks: int, acceptance: float = 0.0) -> Array:
        """The next points, with the axes (coordinates, chains, transitions). An `acceptance` tunes the step."""
        resources, paths = self._model.resources, []
        for _ in counted("tuning chains" if acceptance else "chains", range(blocks)):
            noise = resources.generator.standard_normal((BATCHES, _BLOCK, self._model.dimension))
            seeds = resources.generator.integers(1 << 32, size=(BATCHES, _BLOCK, 2), dtype=np.uint32)
            tuning = np.array([math.log(self._step), acceptance, 1.5 * bool(acceptance)])
            self._states, (path, log_steps, divergent, leaps) = self._block(tuning, noise, seeds)
            self.work_per_sample = float(leaps.mean()) * (self._model.work_per_point + _WORK_PER_LEAP)
            resources.spend(self.work_per_sample * leaps.size)
            if acceptance:
                self._step = math.exp(np.median(log_steps[:, _BLOCK // 2 :].mean(axis=1)))
            self._divergent += int(divergent.sum())
            self._transitions += divergent.size
            paths.append(path.transpose(2, 0, 1))
        return np.concatenate(paths, axis=2)

    def _restart(self, points: Array, cloud: Array, count: float) -> None:
        """With a metric fitted to a cloud worth `count` points.

        The first leap goes without a gradient, which does no harm in warm-up and saves compiling it twice.
        """
        dense = len(cloud) <= MOST_DENSE
        root = mixtures.gaussian(cloud, np.ones(cloud.shape[1]), count * dense).root
        self._root = as_matrix(root) if dense else root
        self._states = _State(points.T, -self._model.density(points).logs, 0 * points.T)

    def _warm_up(self) -> None:
        generator = self._model.resources.generator
        cloud = self._guess.sample(max(64 * BATCHES, min(8 * self._model.dimension, 2048)), generator)
        starts = cloud[:, : 8 * BATCHES]
        possible = starts[:, self._model.density(starts).constrained > -np.inf]
        if possible.shape[1] < BATCHES:
            raise Unreliable("too few starting points meet the evidence")
        self._restart(possible[:, :BATCHES], cloud, cloud.shape[1])
        for blocks in _WARM_UP:
            path = self._advance(blocks, _ACCEPTANCES[0])[..., _BLOCK // 2 :]
            self._restart(path[..., -1], path.reshape(len(path), -1), path[0].size / 2)
        for acceptance in _ACCEPTANCES:
            self._advance(1 + (acceptance > _ACCEPTANCES[0]), acceptance)
            self._divergent = self._transitions = 0
            self._advance(2)
            if self._divergent <= _MOST_DIVERGENT * self._transitions / 2:
                break

    def draw(self, size: int) -> Evaluation:
        """Chains pass through the hard constraints, and the points outside them weigh nothing."""
        if self._states is None:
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


def r_hat(paths: Array) -> float:
    """The worst split R-hat over the coordinates and their distances from the centre."""
    halves = paths.reshape(len(paths), 2 * paths.shape[1], -1)
    both = np.concatenate([halves, np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))])
    return float(
        np.sqrt(both.var(axis=(1, 2)) / np.maximum(both.var(axis=2, ddof=1).mean(axis=1), 1e-300)).max()
    )
