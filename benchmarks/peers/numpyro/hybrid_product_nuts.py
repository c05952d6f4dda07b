"""Split by hand, with NUTS on the size of the walk's start: it cannot cross between the two signs."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
import nuts
from hybrid_product_split import below_one_given
from numpyro.infer import init_to_value


def model():
    prior = dist.Normal(0.6, 1.5)
    size = numpyro.sample("size", dist.FoldedDistribution(prior))
    numpyro.sample("square", dist.Normal(size * size, 0.3), obs=3.0)
    starts = jnp.array([-size, size])
    numpyro.deterministic("below_one", jax.nn.softmax(prior.log_prob(starts)) @ below_one_given(starts))


nuts.report(
    model,
    lambda draws: [nuts.probability(draws["below_one"])],
    init_strategy=init_to_value(values={"size": 1.0}),
)
