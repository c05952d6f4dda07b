"""Many normal observations of one mean, replaced by their sufficient statistics."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from holtzen.inference.numeric.networks import NORMAL
from holtzen.inference.numeric.problem import Problem, Sheet, draws_in, finite_draws, log_factor, sheets
from holtzen.inference.numeric.values import evaluate
from holtzen.ir.distributions import Backend
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node, ancestors
from holtzen.ir.weights import Array

_LEAST_ROWS = 8


def pool_normals(problem: Problem, graph: Graph) -> Problem:
    gone: set[Node] = set()
    factors, count = [], 0
    for sheet in sheets(problem.observations):
        if len(points := _seen_points(sheet)) >= _LEAST_ROWS:
            formula = partial(_log_likelihood, len(points), points.mean(), points.var())
            factors.append(log_factor(graph, formula, *sheet.densities[0].args[2:]))
            gone.update(sheet.sources)
            count += len(points)
    kept = [node for node in problem.observations if node not in gone]
    return problem._replace(observations=(*kept, *factors), densities=problem.densities + count)


def _seen_points(sheet: Sheet) -> Array:
    """Nothing, unless the sheet is one normal density whose rows differ only in known points."""
    if len(sheet.densities) != 1 or sheet.densities[0].data is not NORMAL or sheet.rows < _LEAST_ROWS:
        return np.empty(0)
    seen, parameters = sheet.densities[0].args[:2], ancestors(sheet.densities[0].args[2:])
    varying = finite_draws(parameters) or any(node in sheet.columns for node in parameters)
    if varying or draws_in(seen):
        return np.empty(0)
    guard, point = (np.broadcast_to(values, sheet.rows) for values in evaluate(seen, sheet.columns))
    return np.asarray(point[guard != 0], float)


def _log_likelihood(count: int, mean: float, variance: float, backend: Backend, mu: Any, sigma: Any) -> Any:
    return count * (NORMAL.log_density(backend, mean, mu, sigma) - variance / (2 * sigma**2))
