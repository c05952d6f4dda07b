"""Sampling in NumPy: simulation, adaptive importance sampling, and chains or tempering where no proposal fits."""

from collections.abc import Iterator

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.montecarlo.campaign import Campaign, require_samplable
from holtzen.inference.montecarlo.chains import Chains
from holtzen.inference.montecarlo.direct import Importance, Rejection, survey
from holtzen.inference.montecarlo.estimation import Sampler
from holtzen.inference.montecarlo.exploration import MANY_DRAWS, is_rough
from holtzen.inference.montecarlo.model import Model, Resources, core_draws
from holtzen.inference.montecarlo.moves import plain_moves
from holtzen.inference.montecarlo.tempering import Tempering
from holtzen.inference.montecarlo.trajectories import Trajectories
from holtzen.inference.protocol import Bid, Budget, Decline, Solution
from holtzen.ir.node import WEIGHT_OPS, ancestors

_WORK_PER_NODE = 100
_SEARCH_WORK = 100_000
_WORST_REJECTION_WORK = 100.0
"""For each surviving run."""
_LEAST_EFFICIENCY = 0.04
_LEAST_VAST_EFFICIENCY = 0.15


class Sampling:
    name = "sampling"

    def bid(self, subquery: SubQuery) -> Bid:
        require_samplable(subquery)
        work, reason = _WORK_PER_NODE * len(subquery.nodes), "with no evidence, it can be simulated"
        if subquery.observations:
            work, reason = work + _SEARCH_WORK, "a proposal can be fitted to its posterior"
        return Bid("sampled", min(work, 2_500_000), reason, Campaign(subquery, _ladder))

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        campaign: Campaign = bid.plan
        return campaign.solve(budget)


def _ladder(subquery: SubQuery, resources: Resources) -> Iterator[Sampler]:
    if not any(node.op in WEIGHT_OPS for node in subquery.observations):
        rejection = Rejection(subquery, resources)
        searchable = all(draw.domain.size < 1 << 40 for draw in core_draws(subquery.observations))
        rejection.measure(1 + subquery.finite if searchable else 3)
        cheap = rejection.work_per_sample < _WORST_REJECTION_WORK * rejection.efficiency
        if cheap or rejection.efficiency > 0.1 or (rejection.efficiency and not searchable):
            yield rejection
    found = survey(subquery, resources)
    model = found.model
    # In many smooth dimensions, gradients beat random moves, and a mediocre fit hides very heavy weights.
    vast = model.is_smooth and not found.is_walled and model.dimension > MANY_DRAWS
    proposal = found.proposal(may_temper=not vast)
    by_chains = vast and found.suits_chains
    fits = proposal.efficiency > (_LEAST_VAST_EFFICIENCY if vast else _LEAST_EFFICIENCY)
    if fits and not (by_chains and _has_random_scale(model)):
        yield Importance(model, proposal)
    if by_chains and Trajectories.suit(model):
        yield Chains(model, proposal.fitted, Trajectories(model))
    if vast:
        raise Decline(f"no proposal fits the posterior of its {model.dimension:,} continuous draws")
    if model.dimension:
        yield Tempering(model, proposal.mixture, plain_moves(is_rough(model)), 1024, 12)


def _has_random_scale(model: Model) -> bool:
    """Many draws under one such scale form a funnel, whose ends even a proposal that seems to fit never visits."""
    for node in ancestors(model.observations):
        random = [arg.op != "const" for arg in node.args]
        if node.op == "draw" and any(random[node.data.name == "normal" :]):
            return True
        if node.op in ("mul", "div") and all(random):
            return True
    return False
