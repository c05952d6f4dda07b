"""NumPyro's no-U-turn transitions, compiled in blocks for groups of chains."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc_util import IntegratorState, build_tree, velocity_verlet

from holtzen.inference import workers
from holtzen.inference.engines.nuts.jitted import Jitted
from holtzen.inference.engines.nuts.leapfrog import kinetic
from holtzen.inference.engines.nuts.tracing import log_density
from holtzen.inference.montecarlo.chains import BLOCK, Block, State
from holtzen.inference.montecarlo.mixtures import times
from holtzen.inference.montecarlo.model import Model
from holtzen.inference.montecarlo.tally import BATCHES
from holtzen.ir.tape import Program
from holtzen.ir.weights import Array

_GROUP = 4
_DEEPEST_TREE = 9
_WORK_PER_LEAP = 3.0
_ENTRIES_PER_STAGE = 500
_FEW_STAGES = 30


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
            state = State(place(tree.z_proposal), tree.z_proposal_pe, tree.z_proposal_grad)
            return (state, log_step, 0.9 * rate), (state.point, log_step, tree.diverging, tree.num_proposals)

        def chain(own: Any) -> Any:
            last, records = jax.lax.scan(transition, (own[0], first_log_step, first_rate), own[1:])
            return last[0], records

        inputs = states, noise, seeds
        return jax.vmap(chain)(inputs) if self.in_lockstep else jax.lax.map(chain, inputs)


def _run(kernel: _Kernel, call: Sequence[Any]) -> Any:
    return kernel.compiled.map([call])[0]


class Trees:
    def __init__(self, model: Model) -> None:
        self._resources = model.resources
        self._kernel = _Kernel(model.log_program)
        self._parcel = workers.Parcel(self._kernel)
        self.work_per_leap = model.work_per_point + _WORK_PER_LEAP
        self._work = 8 * self.work_per_leap * BATCHES * BLOCK
        """Of the latest block."""

    def advance(self, states: State, root: Array, step: float, acceptance: float) -> Block:
        """The groups of chains are the same however many threads or workers share them."""
        size, team = BATCHES if self._kernel.in_lockstep else _GROUP, workers.current()
        noise = self._resources.generator.standard_normal((BATCHES, BLOCK, len(root)))
        seeds = self._resources.generator.integers(1 << 32, size=(BATCHES, BLOCK, 2), dtype=np.uint32)
        tuning = np.array([math.log(step), acceptance, 1.5 * bool(acceptance)])

        def call(start: int) -> tuple[Any, ...]:
            own, *randomness = jax.tree.map(lambda whole: whole[start : start + size], (states, noise, seeds))
            return own, root, tuning, *randomness

        calls = list(map(call, range(0, BATCHES, size)))
        if team.scheduler and len(calls) > 1 and self._work > workers.WORTH_SENDING:
            results = list(team.run(_run, [(self._parcel, own) for own in calls]))
        else:
            results = self._kernel.compiled.map(calls, team.jobs)
        last, records = jax.tree.map(lambda *parts: np.concatenate(parts), *results)
        block = Block(last, *records)
        self._work = self.work_per_leap * float(block.leaps.sum())
        self._resources.spend(self._work)
        return block
