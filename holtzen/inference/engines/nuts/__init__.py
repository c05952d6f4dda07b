"""Hamiltonian Monte Carlo with NumPyro: NUTS chains, or tempering with HMC moves where chains will not do."""

from collections.abc import Iterator

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.engines.nuts.loading import load_jax
from holtzen.inference.montecarlo.campaign import Campaign, require_samplable
from holtzen.inference.montecarlo.chains import Chains
from holtzen.inference.montecarlo.direct import Importance, Rejection, survey
from holtzen.inference.montecarlo.estimation import Sampler
from holtzen.inference.montecarlo.model import Resources
from holtzen.inference.montecarlo.moves import Jump, Redraw
from holtzen.inference.montecarlo.tempering import Move, Tempering
from holtzen.inference.protocol import Bid, Budget, Decline, Solution

_START_WORK = 4_000_000
_WORK_PER_NODE = 1000
_MOST_SEARCHED_DRAWS = 60
_MANY_STAGES = 40
_NEAR_FIT = 0.2


class Nuts:
    name = "nuts"

    def bid(self, subquery: SubQuery) -> Bid:
        require_samplable(subquery)
        if subquery.finite:
            raise Decline("it has no continuous draws")
        work = _START_WORK + _WORK_PER_NODE * len(subquery.nodes)
        return Bid("sampled", work, "its posterior has a gradient to follow", Campaign(subquery, _ladder))

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        campaign: Campaign = bid.plan
        return campaign.solve(budget)


def _ladder(subquery: SubQuery, resources: Resources) -> Iterator[Sampler]:
    if not subquery.observations:
        yield Rejection(subquery, resources)
        return
    found = survey(subquery, resources)
    model = found.model
    proposal = found.proposal(may_temper=model.dimension <= _MOST_SEARCHED_DRAWS)
    if not model.dimension:
        yield Importance(model, proposal)
        return

    load_jax()
    # A long circuit costs much the same for one point as for many, so it is better run on all particles at once.
    if found.suits_chains and (
        len(model.log_program.stages) < _MANY_STAGES or proposal.efficiency < _NEAR_FIT
    ):
        from holtzen.inference.engines.nuts.trees import Trees

        yield Chains(model, proposal.fitted, Trees(model))
    from holtzen.inference.engines.nuts.leapfrog import Hamiltonian

    moves: list[Move] = [Jump(), Hamiltonian(model, proposal.mixture)]
    tempering = Tempering(model, proposal.mixture, moves if model.is_smooth else [*moves, Redraw()], 512, 10)
    tempering.start_work = _START_WORK
    yield tempering
