"""One strongly connected polynomial system whose least solution is positive: Newton's method, and its proofs."""

import math
from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from holtzen.analysis.bounds import Number
from holtzen.ir.weights import Array

Polynomial = list[tuple[Number, tuple[Any, ...]]]
"""Terms: a coefficient, and the unknowns that it multiplies."""
System = Mapping[Any, Polynomial]
Point = Mapping[Any, Number]

_MOST_EXACT_UNKNOWNS = 150
_MOST_DENSE_UNKNOWNS = 400
_MOST_STEPS = 80
_DENOMINATORS = (100, 10_000, 1_000_000, 100_000_000)
_MARGINS = (1e-14, 1e-12, 1e-10, 1e-8, 1e-6)


def value_at(polynomial: Polynomial, point: Point) -> Number:
    values = [(scale, [point[own] for own in factors]) for scale, factors in polynomial]
    return sum([math.prod(factors, start=scale) for scale, factors in values if all(factors)])


def derivative(polynomial: Polynomial, point: Point) -> dict[Any, Number]:
    slopes: dict[Any, Number] = defaultdict(int)
    for scale, factors in polynomial:
        for place, unknown in enumerate(factors):
            slopes[unknown] += math.prod(
                [point[own] for at, own in enumerate(factors) if at != place], start=scale
            )
    return slopes


def exact_solution(system: System) -> Point | None:
    """The least solution, if it is infinite, or rational and cheap."""
    terms = [term for own in system.values() for term in own]
    if any(scale == math.inf for scale, _ in terms):
        return dict.fromkeys(system, math.inf)
    if all(len(factors) < 2 for _, factors in terms) and len(system) <= _MOST_EXACT_UNKNOWNS:
        zero = dict.fromkeys(system, 0)
        solved = _eliminated(system, zero, {key: value_at(own, zero) for key, own in system.items()})
        return solved or dict.fromkeys(system, math.inf)
    if len(system) <= _MOST_EXACT_UNKNOWNS and (near := _newton(system)):
        for most in _DENOMINATORS:
            guess = {key: Fraction(value).limit_denominator(most) for key, value in near[0].items()}
            # A fixed point is the least if the spectral radius of F' there is at most 1.
            if all(value_at(own, guess) == guess[key] for key, own in system.items()):
                return guess if _eliminated(system, guess, dict.fromkeys(system, 0)) else None
    return None


def _eliminated(system: System, point: Point, constants: dict[Any, Number]) -> Point | None:
    """Solves x = F'(point) x + constants. None unless the radius is below 1, or is 1 and the constants are 0."""
    rows = {key: derivative(own, point) for key, own in system.items()}
    done = []
    while rows:
        row = rows.pop(key := min(rows, key=lambda own: len(rows[own])))
        pivot = Fraction(1 - row.pop(key, 0))
        if pivot < 0 or (pivot == 0 and (rows or constants[key])):
            return None
        done.append((key, row, pivot or 1))
        for other, own in rows.items():
            if share := own.pop(key, 0):
                constants[other] += share * constants[key] / pivot
                for unknown, slope in row.items():
                    own[unknown] += share * slope / pivot
    solved: dict[Any, Number] = {}
    for key, row, divisor in reversed(done):
        solved[key] = (constants[key] + sum(slope * solved[own] for own, slope in row.items())) / divisor
    return solved


def enclosure(system: System, upper: bool) -> Point | None:
    """A point just above or below the least solution.

    F(u) < u puts the solution below u, and makes it the only fixed point there. So l <= F(l) puts it above l.
    """
    if not (near := _newton(system)):
        return None
    point, direction = near
    for margin in _MARGINS:
        low, high = (
            {key: Fraction(max(0.0, point[key] + sign * margin * direction[key])) for key in system}
            for sign in (-1, 1)
        )
        if all(
            value_at(own, high) < high[key] and low[key] <= value_at(own, low) for key, own in system.items()
        ):
            return high if upper else low
    return None


def _newton(system: System) -> tuple[dict[Any, float], dict[Any, float]] | None:
    """The least solution x in floats, and a direction along which F - x falls."""
    floats = {key: [(float(scale), factors) for scale, factors in own] for key, own in system.items()}
    places = {key: place for place, key in enumerate(system)}
    values = direction = np.zeros(len(system))
    for _ in range(_MOST_STEPS):
        point = dict(zip(system, values.tolist(), strict=True))
        image = np.array([value_at(own, point) for own in floats.values()], float)
        if np.all(image - values <= 4e-16 * values) and direction.all():
            break
        slopes = [
            (places[key], places[at], s)
            for key, own in floats.items()
            for at, s in derivative(own, point).items()
        ]
        solved = _solved(np.array(slopes).T, np.stack([image - values, image], axis=1))
        if not np.isfinite(solved).all() or solved[:, 1].min() < -1e-9 * solved[:, 1].max():
            break
        values, direction = values + solved[:, 0], solved[:, 1]
    if not values.any():
        return None
    return dict(zip(system, values.tolist(), strict=True)), dict(zip(system, direction.tolist(), strict=True))


def _solved(slopes: Array, sides: Array) -> Array:
    """Of (I - J) x = sides, where J is given as rows, columns and entries."""
    size, places = len(sides), (slopes[0].astype(int), slopes[1].astype(int))
    if size <= _MOST_DENSE_UNKNOWNS:
        matrix = np.eye(size)
        matrix[places] -= slopes[2]
        try:
            return np.linalg.solve(matrix, sides)
        except np.linalg.LinAlgError:
            return sides * np.nan
    from scipy import sparse

    try:
        lu = sparse.linalg.splu(
            sparse.eye_array(size, format="csc") - sparse.csc_array((slopes[2], places), (size, size))
        )
    except RuntimeError:  # It is singular.
        return sides * np.nan
    return np.asarray(lu.solve(sides))
