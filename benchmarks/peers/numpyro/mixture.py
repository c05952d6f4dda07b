"""The labels summed out, and equal waits counted once. Usage: mixture.py OLD_FAITHFUL.csv"""

import sys

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import nuts

waits, repeats = np.unique(
    np.genfromtxt(sys.argv[1], delimiter=",", names=True)["waiting"], return_counts=True
)


def model():
    short = numpyro.sample("short", dist.Normal(50, 10))
    long = numpyro.sample("long", dist.Normal(85, 10))
    numpyro.factor("ordered", jnp.where(short < long, 0, -jnp.inf))
    share = numpyro.sample("share", dist.Uniform(0, 1))
    as_short = jnp.log(share) + dist.Normal(short, 6).log_prob(waits)
    as_long = jnp.log1p(-share) + dist.Normal(long, 6).log_prob(waits)
    numpyro.factor("waits", jnp.logaddexp(as_short, as_long) @ repeats)


nuts.report(model, lambda draws: [nuts.mean(draws["share"]), nuts.mean(draws["long"] - draws["short"])])
