"""An engine that hands calls of `drift(reading)` to a NumPyro model that already exists."""

import holtzen


def drift_model(reading):
    import numpyro
    from numpyro.distributions import Normal, StudentT

    level = numpyro.sample("level", Normal(0, 2))
    numpyro.sample("reading", StudentT(4, level, 1), obs=reading)


class Drift:
    """drift(reading), by its NumPyro model."""

    name = "drift"
    functions = {"drift"}

    def bid(self, subquery):
        if not subquery.call or subquery.call.name not in self.functions:
            raise holtzen.Decline("it is not a call of drift")
        if subquery.needs_evidence:
            raise holtzen.Decline("NUTS gives no marginal likelihood")
        return holtzen.Bid("sampled", 1, "NumPyro has this model")

    def solve(self, subquery, bid, budget):
        import jax
        from numpyro.infer import MCMC, NUTS

        mcmc = MCMC(NUTS(drift_model), num_warmup=500, num_samples=int(3 * budget.effort), progress_bar=False)
        mcmc.run(jax.random.key(budget.seed), *subquery.call.arguments)
        return holtzen.from_samples(subquery, mcmc.get_samples()["level"])
