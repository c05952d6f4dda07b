"""Taking out of a sub-query all that has a closed form."""

from functools import lru_cache

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.numeric.conjugacy import absorb_conjugates
from holtzen.inference.numeric.gaussians import integrate_gaussians
from holtzen.inference.numeric.networks import NORMAL
from holtzen.inference.numeric.pooling import pool_normals
from holtzen.inference.numeric.problem import Problem
from holtzen.inference.protocol import Decline
from holtzen.ir.graph import Graph


@lru_cache(maxsize=1)
def reduced(subquery: SubQuery) -> Problem:
    """The last result is kept, as both engines ask for it in turn."""
    if any(target.detail == "best" for target in subquery.targets):
        raise Decline("it does not search for the most probable value")
    graph, problem, nodes = Graph(), Problem(subquery.targets, subquery.observations), subquery.nodes
    with np.errstate(all="ignore"):
        if any(node.data is NORMAL or node.op == "plate" for node in nodes):
            problem = integrate_gaussians(pool_normals(problem, graph), graph)
            nodes = problem.nodes()
        problem = absorb_conjugates(problem, nodes, graph)
    if not problem.log_scale < np.inf:
        raise Decline("a density is infinite at the observed point")
    return problem
