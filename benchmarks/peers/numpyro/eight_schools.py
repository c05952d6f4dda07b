"""The schools' own effects integrated out, which removes the funnel."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import nuts

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def model():
    mean = numpyro.sample("mean", dist.Normal(0, 5))
    spread = numpyro.sample("spread", dist.HalfCauchy(5))
    numpyro.sample("effects", dist.Normal(mean, jnp.sqrt(spread**2 + ERRORS**2)), obs=EFFECTS)


nuts.report(model, lambda draws: [nuts.mean(draws["mean"]), nuts.probability(draws["spread"] < 1)])
