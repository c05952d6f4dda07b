"""NumPyro's enumeration over one noisy-or table per node, run once per step for all 30 observations."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
import nuts
from enumeration import log_evidence

SIZE = 4


def connected(rate):
    reached = {(0, 0): 1}
    for i in range(SIZE):
        for j in range(SIZE):
            if i or j:
                feeds = reached.get((i - 1, j), 0) + reached.get((i, j - 1), 0)
                missed = jnp.array([1, rate, rate * rate])[feeds]
                seen = 1 if i == j == SIZE - 1 else None
                reached[i, j] = numpyro.sample(f"reached_{i}_{j}", dist.Bernoulli(1 - missed), obs=seen)


def model():
    rate = numpyro.sample("rate", dist.Beta(2, 8))
    with numpyro.handlers.block():
        works = jnp.exp(log_evidence(connected, rate))
    numpyro.sample("successes", dist.Binomial(30, numpyro.deterministic("works", works)), obs=24)


nuts.report(model, lambda draws: [nuts.mean(draws["rate"]), nuts.probability(draws["works"])])
