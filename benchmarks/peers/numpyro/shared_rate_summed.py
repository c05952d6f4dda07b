"""The links summed out beforehand into a polynomial, and the 30 observations merged into one binomial."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import nuts
from grid import uniform_reliability

LINKS = 24
# Interpolation at the polynomial's own degree is exact, and the Chebyshev basis is stable in float32.
COEFFICIENTS = np.polynomial.chebyshev.chebinterpolate(
    np.vectorize(lambda point: uniform_reliability(4, (1 + point) / 2)), LINKS
)


def model():
    rate = numpyro.sample("rate", dist.Beta(2, 8))
    works = jnp.cos(np.arange(LINKS + 1) * jnp.arccos(1 - 2 * rate)) @ COEFFICIENTS
    works = numpyro.deterministic("works", jnp.clip(works, 1e-6, 1 - 1e-6))
    numpyro.sample("successes", dist.Binomial(30, works), obs=24)


nuts.report(model, lambda draws: [nuts.mean(draws["rate"]), nuts.probability(draws["works"])])
