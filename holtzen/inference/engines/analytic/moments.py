"""Moments and quantiles that need no integration."""

from typing import Any, NamedTuple

import numpy as np

from holtzen.inference.numeric.problem import Problem, draws_in
from holtzen.inference.numeric.values import evaluate
from holtzen.inference.protocol import QUANTILE_LEVELS, Table
from holtzen.ir.linear import linear_form
from holtzen.ir.node import Node
from holtzen.ir.weights import Array

_DEEPEST = 100
_FINER = 10


class _Moments(NamedTuple):
    mean: Any
    variance: Any
    draws: frozenset[Node] = frozenset()


def closed_form(problem: Problem) -> Table | None:
    """The table of a problem with no cells and no observations, if formulas give all of it."""
    (target,) = problem.targets
    if problem.observations or target.cells:
        return None
    if target.moment is None:
        return Table(np.zeros(()))
    found = _moments(target.moment, target.detail == "mean", _DEEPEST)
    quantiles = exact_quantiles(problem)
    if found is None or (quantiles is None and target.detail == "quantiles"):
        return None
    variance = 0.0 if target.detail == "mean" and np.isnan(found.variance) else found.variance
    return Table(
        np.zeros(()),
        means=np.array(found.mean, float),
        variances=np.array(variance, float),
        quantiles=quantiles,
    )


def _moments(node: Node, mean_only: bool, depth: int) -> _Moments | None:
    """Of sums and products of independent draws. With `mean_only`, a variance may be NaN for unknown."""
    constant, terms = linear_form(node)
    mean, variance, draws = constant, 0.0, set[Node]()
    for term, coefficient in terms.items():
        part = _of_term(term, mean_only, depth - 1) if depth else None
        if part is None or not (mean_only or draws.isdisjoint(part.draws)):
            return None
        if not draws.isdisjoint(part.draws):
            if not np.isfinite(mean + part.mean * 1.0):
                return None
            variance = np.nan
        mean, variance = mean + coefficient * part.mean, variance + coefficient**2 * part.variance
        draws |= part.draws
    return _Moments(mean, variance, frozenset(draws))


def _of_term(node: Node, mean_only: bool, depth: int) -> _Moments | None:
    if node.op == "draw" and all(arg.op == "const" for arg in node.args):
        mean, variance = node.data.moments(*(arg.data for arg in node.args))
        return _Moments(mean, variance, frozenset([node]))
    if node.op not in ("mul", "pow"):
        return None
    base, last = node.args
    if base is last if node.op == "mul" else last.op == "const" and last.data == 2:
        a = _moments(base, False, depth) if mean_only else None
        return _Moments(a.variance + a.mean**2, np.nan, a.draws) if a and np.isfinite(a.mean * 1.0) else None
    if node.op != "mul":
        return None
    a, b = _moments(base, mean_only, depth), _moments(last, mean_only, depth)
    if a is None or b is None or a.draws & b.draws or np.isinf(a.variance + b.variance):
        return None
    variance = a.variance * b.variance + a.variance * b.mean**2 + b.variance * a.mean**2
    return _Moments(a.mean * b.mean, variance, a.draws | b.draws)


def exact_quantiles(problem: Problem) -> Array | None:
    """If they are wanted, and the queried number is a monotone function of one draw that nothing weighs."""
    (target,) = problem.targets
    if target.detail != "quantiles" or target.moment is None or problem.observations or target.cells:
        return None
    draws = draws_in([target.moment])
    if not draws:
        return np.full(len(QUANTILE_LEVELS), evaluate([target.moment], {})[0])
    draw = draws[0]
    if len(draws) > 1 or draw.op != "draw" or not (draw.data.quantile or draw.data.name == "unif"):
        return None
    parts = _FINER * (len(QUANTILE_LEVELS) + 1)
    (values,) = evaluate([target.moment], {draw: _quantiles_of(draw, np.arange(1, parts) / parts)})
    steps = np.diff(values)
    return np.sort(values)[_FINER - 1 :: _FINER] if (steps >= 0).all() or (steps <= 0).all() else None


def _quantiles_of(draw: Node, below: Array) -> Any:
    parameters = evaluate(draw.args, {})
    if draw.data.continuous:
        return draw.data.quantile(below, below[::-1], *parameters)
    return parameters[0] + np.ceil(below * float(draw.domain.size)) - 1
