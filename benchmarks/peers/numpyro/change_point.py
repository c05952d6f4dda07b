"""The year of the change summed out with cumulative sums. Usage: change_point.py COAL_DISASTERS.csv"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import nuts

table = np.genfromtxt(sys.argv[1], delimiter=",", names=True)
years, counts = table["year"], table["disasters"]
years_before = np.arange(len(years))
counts_before = np.cumsum(counts) - counts


def model():
    early, late = numpyro.sample("rates", dist.Exponential(1).expand([2]))
    before = counts_before * jnp.log(early) - years_before * early
    after = (counts.sum() - counts_before) * jnp.log(late) - (len(years) - years_before) * late
    numpyro.factor("counts", jax.nn.logsumexp(before + after))
    numpyro.deterministic("in_1892", jax.nn.softmax(before + after)[np.searchsorted(years, 1892)])


nuts.report(model, lambda draws: [nuts.probability(draws["in_1892"]), nuts.mean(draws["rates"][..., 0])])
