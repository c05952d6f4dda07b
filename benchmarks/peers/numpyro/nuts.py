"""NUTS under jit, run in short blocks until every interval is as narrow as holtzen promises by default.

`MCMC.run` would compile again for each block, and spends seconds outside jit before its first step.
One chain is used: compilation dominates, and a second chain on another host device saved no time.
"""

from typing import NamedTuple

import jax
import numpy as np
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import NUTS, init_to_median

BLOCK = 100
# Fewer blocks than this give an unreliable effective sample size.
FEWEST_BLOCKS = 4


class Estimate(NamedTuple):
    value: float
    half_width: float
    widest: float


def mean(draws):
    """The mean of a chain, wanted to a twentieth of its deviation."""
    draws = np.asarray(draws, dtype=float)
    half_width = 1.96 * draws.std() / np.sqrt(effective_sample_size(draws[None]))
    return Estimate(draws.mean(), half_width, draws.std() / 20)


def probability(draws):
    """The mean of indicators or of conditional probabilities."""
    estimate = mean(draws)
    return estimate._replace(widest=min(0.01, estimate.value / 10))


def blocks_of_draws(kernel, arguments, warmup):
    @jax.jit
    def start(arguments):
        return kernel.init(jax.random.PRNGKey(0), warmup, model_args=arguments, model_kwargs={})

    @jax.jit
    def advance(state, arguments):
        def step(state, _):
            state = kernel.sample(state, arguments, {})
            return state, state.z

        state, positions = jax.lax.scan(step, state, length=BLOCK)
        return state, jax.vmap(kernel.postprocess_fn(arguments, {}))(positions)

    state = start(arguments)
    for _ in range(warmup // BLOCK):
        state, _ = advance(state, arguments)
    while True:
        state, draws = advance(state, arguments)
        yield jax.device_get(draws)


def report(model, estimate, *arguments, warmup=300, init_strategy=init_to_median, **settings):
    """Print `estimate(draws)`, a list of estimates, once all of them are narrow enough."""
    kernel = NUTS(model, init_strategy=init_strategy, **settings)
    blocks = []
    for block in blocks_of_draws(kernel, jax.device_put(arguments), warmup):
        blocks.append(block)
        if len(blocks) >= FEWEST_BLOCKS:
            estimates = estimate({name: np.concatenate([each[name] for each in blocks]) for name in block})
            if all(each.half_width <= each.widest for each in estimates):
                break
    for each in estimates:
        print("answer", each.value, each.half_width)
