"""Untuned models with many continuous draws, each in the coordinates that mix best: `untuned.py NAME [DATA.json]`."""

import json
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import nuts


def item_response(answers):
    ability = numpyro.sample("ability", dist.Normal().expand(answers.shape[:1]))
    difficulty = numpyro.sample("difficulty", dist.Normal().expand(answers.shape[1:]))
    numpyro.sample("answers", dist.Bernoulli(logits=ability[:, None] - difficulty), obs=answers)
    numpyro.deterministic("asked", ability[0])


def overdispersed(counts):
    mean, spread = numpyro.sample("asked", dist.Normal(0, 2)), numpyro.sample("spread", dist.Uniform(0.1, 2))
    logs = numpyro.sample("logs", dist.Normal(mean, spread).expand(counts.shape))
    numpyro.sample("counts", dist.Poisson(jnp.exp(logs)), obs=counts)


def _autoregression(steps, memory, noise):
    states = numpyro.sample("states", dist.Normal().expand([steps + 1]).mask(False))
    moves = dist.Normal(memory * states[:-1], noise).log_prob(states[1:])
    numpyro.factor("prior", dist.Normal().log_prob(states[0]) + moves.sum())
    numpyro.deterministic("asked", states[-1])
    return states[1:]


def robust_walk(readings):
    numpyro.sample("readings", dist.StudentT(3, _autoregression(len(readings), 1, 0.3), 0.5), obs=readings)


def volatility():
    t = np.arange(200)
    scales = jnp.exp(_autoregression(200, 0.95, 0.25) / 2)
    numpyro.sample("returns", dist.Normal(0, scales), obs=np.sin(t * t) * (1 + t // 40 % 2))


name, *paths = sys.argv[1:]
columns = json.loads(Path(paths[0]).read_text()).values() if paths else ()
nuts.report(
    globals()[name], lambda draws: [nuts.mean(draws["asked"])], *(np.array(own, float) for own in columns)
)
