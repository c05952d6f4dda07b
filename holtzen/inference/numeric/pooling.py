"""Many normal observations of one mean, replaced by one of their average and a factor for their scatter."""

import math
from functools import partial
from typing import Any

import numpy as np

from holtzen.inference.numeric.networks import NORMAL
from holtzen.inference.numeric.problem import (
    Problem,
    Sheet,
    descendants,
    draws_in,
    finite_draws,
    log_factor,
    sheets,
)
from holtzen.inference.numeric.values import evaluate
from holtzen.ir.distributions import Backend
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node, ancestors
from holtzen.ir.weights import Array

_LEAST_ROWS = 8


def pool_normals(problem: Problem, graph: Graph) -> Problem:
    gone: set[Node] = set()
    factors, count = [], 0
    nodes = problem.nodes()
    switched = descendants(nodes, finite_draws(nodes))
    for sheet in sheets(node for node in problem.observations if node not in switched):
        if len(points := _seen_points(sheet)) >= _LEAST_ROWS:
            mu, sigma = sheet.densities[0].args[2:]
            error = graph.apply("mul", sigma, len(points) ** -0.5)
            factors.append(graph.density(NORMAL, True, float(points.mean()), mu, error))
            factors.append(log_factor(graph, partial(_log_scatter, len(points), points.var()), sigma))
            gone.update(sheet.sources)
            count += len(points) - 1
    kept = [node for node in problem.observations if node not in gone]
    return problem._replace(observations=(*kept, *factors), densities=problem.densities + count)


def _seen_points(sheet: Sheet) -> Array:
    """Nothing, unless the sheet is one normal density whose rows differ only in known points."""
    if len(sheet.densities) != 1 or sheet.densities[0].data is not NORMAL or sheet.rows < _LEAST_ROWS:
        return np.empty(0)
    seen, parameters = sheet.densities[0].args[:2], sheet.densities[0].args[2:]
    varying = sheet.sources[0].op == "plate" and any(node in sheet.columns for node in ancestors(parameters))
    if varying or draws_in(seen):
        return np.empty(0)
    guard, point = (np.broadcast_to(values, sheet.rows) for values in evaluate(seen, sheet.columns))
    return np.asarray(point[guard != 0], float)


def _log_scatter(count: int, variance: float, backend: Backend, sigma: Any) -> Any:
    peak = NORMAL.log_density(backend, 0.0, 0.0, sigma)
    return (count - 1) * peak - math.log(count) / 2 - count * variance / (2 * sigma**2)
