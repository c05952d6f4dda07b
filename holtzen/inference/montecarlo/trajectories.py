"""Hamiltonian transitions in NumPy. All chains take the same number of leaps, so that they are one batch."""

import math

import numpy as np

from holtzen.inference.montecarlo.chains import BLOCK, Block, State
from holtzen.inference.montecarlo.estimation import Unreliable
from holtzen.inference.montecarlo.mixtures import times
from holtzen.inference.montecarlo.model import Model
from holtzen.inference.montecarlo.tally import BATCHES
from holtzen.ir.weights import Array

_QUARTER_TURN = 1.5
"""In posterior deviations. After it a normal draw has forgotten its start."""
_MOST_LEAPS = 32
_MOST_TUNING_LEAPS = 12
_DIVERGENT_ENERGY = 1000.0
_MOST_OVERHEAD = 1500.0
"""Past this work for each call, whatever its batch, compiling the stages pays."""


class Trajectories:
    def __init__(self, model: Model) -> None:
        assert model.slopes
        self._model = model
        self._length = _QUARTER_TURN
        self.work_per_leap = model.slopes.cost * model.log_program.work(BATCHES) / BATCHES

    @staticmethod
    def suit(model: Model) -> bool:
        return model.log_program.work_per_call < _MOST_OVERHEAD and model.slopes is not None

    def advance(self, states: State, root: Array, step: float, acceptance: float) -> Block:
        if not acceptance and self._length > _MOST_LEAPS * step:
            raise Unreliable("its posterior is too curved for trajectories of one length")
        generator, points = self._model.resources.generator, states.point.T
        logs, slopes = self._model.sloped(points)
        records = []
        for turn in range(BLOCK):
            # Lengths and steps vary, so that none resonates with a period.
            leaps = max(int(generator.uniform(_QUARTER_TURN, self._length) / step + generator.random()), 1)
            leaps = min(leaps, _MOST_TUNING_LEAPS) if acceptance else leaps
            steps = step * generator.uniform(0.7, 1.3, BATCHES)
            ends, end_logs, end_slopes, cooling = self._follow(points, slopes, root, steps, leaps)
            gains = np.nan_to_num(end_logs - logs + cooling, nan=-np.inf)
            chances = np.exp(np.minimum(gains, 0))
            moves = generator.random(BATCHES) < chances
            points, logs = np.where(moves, ends, points), np.where(moves, end_logs, logs)
            slopes = np.where(moves, end_slopes, slopes)
            if acceptance:
                step *= math.exp(1.5 * 0.9**turn * (chances.mean() - acceptance))
            records.append((points.T, np.full(BATCHES, math.log(step)), gains < -_DIVERGENT_ENERGY, [leaps]))
        block = Block(
            State(points.T, -logs, -slopes.T), *(np.stack(own, 1) for own in zip(*records, strict=True))
        )
        if acceptance:
            self._length = _length_for(block.path[:, BLOCK // 2 :], root)
        return block

    def _follow(
        self, points: Array, slopes: Array, root: Array, steps: Array, leaps: int
    ) -> tuple[Array, Array, Array, Array]:
        """The ends, their log densities and slopes, and the kinetic energy lost on the way."""
        first = self._model.resources.generator.standard_normal(points.shape)
        with np.errstate(all="ignore"):
            momenta = first + steps / 2 * times(root.T, slopes)
            for leap in range(leaps, 0, -1):
                points = points + steps * times(root, momenta)
                logs, slopes = self._model.sloped(points)
                momenta += (steps if leap > 1 else steps / 2) * times(root.T, slopes)
            return points, logs, slopes, (np.square(first) - np.square(momenta)).sum(axis=0) / 2


def _length_for(path: Array, root: Array) -> float:
    """A quarter turn of the direction that the metric fits worst, if that is wider than noise would make it."""
    points = path.reshape(-1, len(root)).T
    offsets = points - points.mean(axis=1, keepdims=True)
    whitened = offsets / root[:, None] if root.ndim == 1 else np.linalg.solve(root, offsets)
    # The direction comes from half the chains and its spread from the others, so that noise does not count.
    one, other = np.split(whitened, 2, axis=1)
    direction = one @ np.linalg.eigh(one.T @ one)[1][:, -1]
    spread = float(np.std(direction @ other) / max(np.linalg.norm(direction), 1e-300))
    return _QUARTER_TURN * min(max(spread, 1), 6)
