"""Hamiltonian chains from dispersed starts. They share one metric, learnt during warm-up, and each is one batch."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from holtzen.inference.integrand import Evaluation
from holtzen.inference.montecarlo import mixtures
from holtzen.inference.montecarlo.estimation import Unreliable
from holtzen.inference.montecarlo.mixtures import Mixture, as_matrix
from holtzen.inference.montecarlo.model import Model
from holtzen.inference.montecarlo.tally import BATCHES
from holtzen.ir.weights import Array
from holtzen.system.progress import counted

BLOCK = 16
MOST_DENSE = 200
_WARM_UP = (1, 1, 2, 3)
"""The blocks in each window. The metric is refitted after each."""
_ACCEPTANCES = (0.85, 0.97)
_MOST_DIVERGENT = 0.002
_WORST_R_HAT = 1.05
_FEW_LEAPS = 7
_MIXED_R_HAT = 1.35
"""A metric under which short trajectories mix this well within one window needs no refit."""
_FEWEST_JUDGED = 64
_MOST_EXTRA_ROUNDS = 4
_MOST_KEPT_ENTRIES = 20_000_000


class State(NamedTuple):
    point: Any
    energy: Any
    slope: Any


class Block(NamedTuple):
    """`BLOCK` transitions of every chain. The first axis is that of the chains."""

    states: State
    path: Array
    log_steps: Array
    divergent: Array
    leaps: Array


class Transitions(Protocol):
    work_per_leap: float

    def advance(self, states: State, root: Array, step: float, acceptance: float) -> Block:
        """An `acceptance` tunes the step as it goes. The work is spent."""


class Chains:
    absolute = False
    efficiency = 0.6

    def __init__(self, model: Model, guess: Mixture, transitions: Transitions) -> None:
        self._model = model
        self._kernel = transitions
        self._guess = guess
        self._step = model.dimension**-0.25
        self._history: list[Array] = []
        self._divergent = self._transitions = 0
        self._states: State | None = None
        self._root = np.ones(model.dimension)
        self.work_per_sample = 8 * transitions.work_per_leap

    def _advance(self, blocks: int, acceptance: float = 0.0) -> Array:
        """The next points, with the axes (coordinates, chains, transitions). An `acceptance` tunes the step."""
        paths = []
        for _ in counted("tuning chains" if acceptance else "chains", range(blocks)):
            assert self._states
            block = self._kernel.advance(self._states, self._root, self._step, acceptance)
            self._states, path, log_steps, divergent, leaps = block
            self.work_per_sample = float(leaps.mean()) * self._kernel.work_per_leap
            if acceptance:
                self._step = math.exp(np.median(log_steps[:, BLOCK // 2 :].mean(axis=1)))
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
        self._states = State(points.T, -self._model.density(points).logs, 0 * points.T)

    def _warm_up(self) -> None:
        generator = self._model.resources.generator
        cloud = self._guess.sample(max(64 * BATCHES, min(8 * self._model.dimension, 2048)), generator)
        starts = cloud[:, : 8 * BATCHES]
        possible = starts[:, self._model.density(starts).constrained > -np.inf]
        if possible.shape[1] < BATCHES:
            raise Unreliable("too few starting points meet the evidence")
        self._restart(possible[:, :BATCHES], cloud, cloud.shape[1])
        if len(own := self._guess.components) == 1 and own[0].root.ndim == 2:
            self._root = own[0].root
        for blocks in _WARM_UP:
            path = self._advance(blocks, _ACCEPTANCES[0])[..., BLOCK // 2 :]
            if self.work_per_sample < _FEW_LEAPS * self._kernel.work_per_leap and r_hat(path) < _MIXED_R_HAT:
                break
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
        path = self._advance(-(-length // BLOCK))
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
            self._history.append(self._advance(whole.shape[2] // BLOCK))
        raise Unreliable(f"its chains disagree: R-hat is {worst:.2f}")


def r_hat(paths: Array) -> float:
    """The worst split R-hat over the coordinates and their distances from the centre."""
    halves = paths.reshape(len(paths), 2 * paths.shape[1], -1)
    both = np.concatenate([halves, np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))])
    return float(
        np.sqrt(both.var(axis=(1, 2)) / np.maximum(both.var(axis=2, ddof=1).mean(axis=1), 1e-300)).max()
    )
