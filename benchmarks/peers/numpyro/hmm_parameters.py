"""The states summed out by a scaled forward pass on scalars. Usage: hmm_parameters.py READINGS.json"""

import json
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import nuts


def model(readings):
    low = numpyro.sample("low", dist.Normal(-1, 1))
    high = numpyro.sample("high", dist.Normal(1, 1))
    numpyro.factor("ordered", jnp.where(low < high, 0, -jnp.inf))
    noise = numpyro.sample("noise", dist.LogNormal(0, 0.5))
    rise, fall = numpyro.sample("switches", dist.Beta(2, 8).expand([2]))
    if_low = dist.Normal(low, noise).log_prob(readings)
    ratios = jnp.exp(dist.Normal(high, noise).log_prob(readings) - if_low)

    def step(is_high, ratio):
        total = 1 - is_high + is_high * ratio
        return rise + (1 - fall - rise) * is_high * ratio / total, total

    _, totals = jax.lax.scan(step, 0.5, ratios)
    numpyro.factor("readings", jnp.sum(if_low + jnp.log(totals)))


def estimate(draws):
    return [nuts.mean(draws["high"] - draws["low"]), nuts.mean(draws["switches"][..., 0])]


nuts.report(model, estimate, np.array(json.loads(Path(sys.argv[1]).read_text())["readings"]))
