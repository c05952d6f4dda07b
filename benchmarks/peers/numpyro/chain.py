"""`scan` with enumeration, under one jit."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from enumeration import log_evidence
from numpyro.contrib.control_flow import scan

STEPS = 10_000


def step(x, time):
    x = numpyro.sample("x", dist.Bernoulli(jnp.where(time == 0, 0.5, jnp.where(x, 0.9999, 0.0002))))
    numpyro.sample("ends_true", dist.Bernoulli(jnp.where(time == STEPS, x, 1.0)), obs=1)
    return x, None


def model():
    scan(step, 0, jnp.arange(STEPS + 1))


numpyro.enable_x64()
print("answer", jax.jit(lambda: jnp.exp(log_evidence(model)))())
