"""The links summed out by hand, and the 30 observations merged into one binomial."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
import nuts
from grid import reliability


def model():
    up = 1 - numpyro.sample("rates", dist.Beta(2, 8).expand([24]))
    works = reliability(up[:12].reshape(4, 3), up[12:].reshape(3, 4), jnp)
    numpyro.sample("successes", dist.Binomial(30, works), obs=18)


def estimate(draws):
    first = draws["rates"][..., 0]
    return [nuts.mean(first), nuts.probability(first > 0.3)]


nuts.report(model, estimate)
