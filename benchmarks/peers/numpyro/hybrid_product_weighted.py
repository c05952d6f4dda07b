"""Split by hand: the grid summed exactly, the walk in closed form, and its start by likelihood weighting."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from hybrid_product_split import below_one_given
from numpyro.infer import Predictive, log_likelihood

DRAWS = 10_000


def model():
    start = numpyro.sample("start", dist.Normal(0.6, 1.5))
    numpyro.sample("square", dist.Normal(start * start, 0.3), obs=3.0)


@jax.jit
def weighted_draws():
    prior = Predictive(model, num_samples=DRAWS, return_sites=["start"], parallel=True)(jax.random.key(0))
    return below_one_given(prior["start"]), log_likelihood(model, prior, parallel=True)["square"]


values, log_weights = map(np.asarray, weighted_draws())
weights = np.exp(log_weights) / np.exp(log_weights).sum()
value = weights @ values
print("answer", value, 1.96 * np.linalg.norm(weights * (values - value)))
