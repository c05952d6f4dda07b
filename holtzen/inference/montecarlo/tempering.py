"""Sequential Monte Carlo: from a start distribution into the hard constraints, then up to the posterior.

A pilot run chooses the ladder and tunes the moves. Independent islands of particles then climb the fixed
ladder, so each gives an unbiased estimate of the weights.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from holtzen.inference.integrand import Evaluation
from holtzen.inference.montecarlo import mixtures
from holtzen.inference.montecarlo.mixtures import Mixture, effective_size, resampled, shares
from holtzen.inference.montecarlo.model import Model
from holtzen.inference.montecarlo.pieces import Independent
from holtzen.inference.montecarlo.tally import BATCHES
from holtzen.inference.protocol import Decline
from holtzen.ir.arrays import LOG_NEGLIGIBLE
from holtzen.ir.weights import Array
from holtzen.system.progress import counted

_SURVIVING_A_LEVEL = 0.25
_SURVIVING_A_POWER = 0.5
_MOST_LEVELS = 900
_MOST_POWERS = 200
_MOST_STALLS = 6
_DECORRELATED = 0.35
_MOST_COMPONENTS = 8


class NoSurvivor(Decline):
    def __init__(self, log_bound: float) -> None:
        super().__init__("it found no run that meets the evidence")
        self.log_bound = log_bound
        """On the start distribution's chance of meeting the hard constraints."""


class Particles(NamedTuple):
    points: Array
    starts: Array
    """The log density of the start distribution."""
    logs: Array
    violations: Array
    counts: Array

    def at(self, indices: Array) -> Particles:
        return Particles(*(field[..., indices] for field in self))


class Rung(NamedTuple):
    """The density `start^(1 - power) * posterior^power` where the violation is at most `level`."""

    level: float
    power: float
    shape: Mixture
    steps: tuple[float, ...]
    sweeps: int

    def log_density(self, particles: Particles) -> Array:
        logs = particles.starts + self.power * (particles.logs - particles.starts)
        alive = (particles.violations <= self.level) & ((particles.logs > LOG_NEGLIGIBLE) | (self.power == 0))
        return np.where(alive, logs, -np.inf)


class Move(Protocol):
    acceptance: float
    """The rate that its step is tuned to."""
    largest_step: float

    def propose(
        self, points: Array, rung: Rung, step: float, generator: np.random.Generator
    ) -> tuple[Array, Any]:
        """New points, and the log of the backward over the forward proposal density."""


class Tempering(Independent):
    absolute = True

    def __init__(
        self, model: Model, start: Mixture, moves: Sequence[Move], size: int, most_sweeps: int
    ) -> None:
        self._model = model
        self.resources = model.resources
        self._start = start
        self._moves = moves
        self._most_sweeps = most_sweeps
        self.rungs: list[Rung] = []
        self.pilot = self._explore(size)
        self.efficiency = 1 / (1 + len(self.rungs))
        self.work_per_sample = model.work_per_point * (
            1 + len(moves) * sum(rung.sweeps for rung in self.rungs)
        )

    def _particles(self, points: Array) -> Particles:
        return Particles(points, self._start.log_density(points), *self._model.density(points))

    def _explore(self, size: int) -> Particles:
        generator = self.resources.generator
        particles = self._particles(self._start.sample(size, generator))
        rung = Rung(math.inf, 0, self._start, tuple(move.largest_step / 2 for move in self._moves), 0)
        log_mass, stalls = 0.0, 0
        while rung.power < 1:
            following = _next_rung(rung, particles)
            stalls = (
                stalls + 1
                if following.power == 0 and following.level > rung.level * (1 - 1e-13) - 1e-290
                else 0
            )
            if sum(own.power > 0 for own in self.rungs) > _MOST_POWERS:
                raise Decline("the evidence is too sharp to approach by tempering")
            if stalls > _MOST_STALLS or (len(self.rungs) > _MOST_LEVELS and not following.power):
                raise NoSurvivor(log_mass + math.log(10 / size))
            gains = following.log_density(particles) - rung.log_density(particles)
            log_mass += mixtures.log_total(gains) - math.log(size)
            # A handful of survivors says nothing about the shape.
            shape = rung.shape
            if effective_size(gains) > 20:
                shape = mixtures.fit(particles.points, gains, _MOST_COMPONENTS, 0.7)
            particles = particles.at(resampled(shares(gains), size, generator))
            rung, particles = self._tuned(following._replace(shape=shape), particles)
            self.rungs.append(rung)
        return particles

    def _tuned(self, rung: Rung, particles: Particles) -> tuple[Rung, Particles]:
        before = particles
        for sweeps in range(1, self._most_sweeps + 1):
            particles, rates = self._sweep(rung, particles)
            steps = [
                min(max(step * math.exp(2 * (rate - move.acceptance)), 1e-6), move.largest_step)
                for move, step, rate in zip(self._moves, rung.steps, rates, strict=True)
            ]
            rung = rung._replace(steps=tuple(steps), sweeps=sweeps)
            # Small errors in the tails compound from level to level.
            if sweeps > bool(rung.level) and _memory(before, particles, rung) < _DECORRELATED:
                break
        return rung, particles

    def _sweep(self, rung: Rung, particles: Particles) -> tuple[Particles, list[float]]:
        generator, rates = self.resources.generator, []
        for move, step in zip(self._moves, rung.steps, strict=True):
            points, correction = move.propose(particles.points, rung, step, generator)
            trial = self._particles(points)
            with np.errstate(invalid="ignore"):
                gains = rung.log_density(trial) - rung.log_density(particles) + correction
            accepted = gains > -generator.standard_exponential(len(gains))
            particles = Particles(
                *(np.where(accepted, new, old) for new, old in zip(trial, particles, strict=True))
            )
            rates.append(float(accepted.mean()))
        return particles, rates

    def draw(self, size: int) -> Evaluation:
        generator, each = self.resources.generator, size // BATCHES
        particles = self._particles(self._start.sample(size, generator))
        before, log_masses = particles.starts, np.zeros(BATCHES)
        for rung in counted("tempering", self.rungs):
            gains = (rung.log_density(particles) - np.maximum(before, -1e300)).reshape(BATCHES, each)
            alive = gains.max(axis=1) > -np.inf
            log_masses += np.where(alive, mixtures.log_total(gains.T) - math.log(each), -np.inf)
            chosen = [resampled(shares(own), each, generator) + each * at for at, own in enumerate(gains)]
            particles = particles.at(np.concatenate(chosen))
            for _ in range(rung.sweeps):
                particles = self._sweep(rung, particles)[0]
            before = np.where(np.repeat(log_masses, each) > -np.inf, rung.log_density(particles), np.inf)
        return self._model.evaluation(particles.points, np.repeat(log_masses, each), particles.counts)


def _next_rung(rung: Rung, particles: Particles) -> Rung:
    violations = np.sort(particles.violations)
    level = float(violations[int(_SURVIVING_A_LEVEL * len(violations))])
    if level == violations[-1] > violations[0]:
        level = float(violations[violations < level][-1])
    rung = rung._replace(level=level)
    alive = (particles.violations == 0) & (particles.logs > LOG_NEGLIGIBLE)
    if level > 0 or not alive.any():
        return rung
    ratios = (particles.logs - particles.starts)[alive]
    # Bisect on the log of the rise in power, which can be tiny at first.
    low, high = -340.0, math.log(1 - rung.power)
    if effective_size(ratios * (1 - rung.power)) >= _SURVIVING_A_POWER * len(ratios):
        return rung._replace(power=1)
    for _ in range(14):
        middle = (low + high) / 2
        enough = effective_size(ratios * math.exp(middle)) >= _SURVIVING_A_POWER * len(ratios)
        low, high = (middle, high) if enough else (low, middle)
    return rung._replace(power=min(rung.power + math.exp(low), 1))


def _memory(before: Particles, after: Particles, rung: Rung) -> float:
    """How well the particles still recall where they were: in what decides their next weights, or in place."""

    def ranks(particles: Particles) -> Array:
        decisive = particles.violations if rung.level else particles.logs - particles.starts
        return np.searchsorted(np.sort(decisive), decisive)[None] * 1.0

    def correlation(a: Array, b: Array) -> float:
        a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
        each = ((a * b).sum(axis=1) + 1e-300) / (np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1)) + 1e-300)
        return float(np.quantile(each, 0.9)) if len(each) > 1 else float(each[0]) * bool(a.any())

    return max(correlation(ranks(before), ranks(after)), correlation(before.points, after.points) - 0.15)
