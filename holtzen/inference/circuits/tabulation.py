"""Finite nodes as arrays: the results of operators, the masses of draws, and the weights of observations.

A value is coded by its position in its domain. Combinations of arguments that cannot occur, or on which
Python would crash, get an arbitrary code.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from holtzen.ir.distributions import NUMPY, Distribution
from holtzen.ir.domain import Domain
from holtzen.ir.node import Node
from holtzen.ir.operators import FAILURES, OPERATORS
from holtzen.ir.weights import Array, Weights, Wide, simplest_fraction

_SAFE_INTEGER = 1 << 31
_INTEGER_UFUNCS: dict[str, Any] = {
    "not": np.logical_not,
    "and": np.logical_and,
    "or": np.logical_or,
    "eq": np.equal,
    "lt": np.less,
    "le": np.less_equal,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "floordiv": np.floor_divide,
    "mod": np.mod,
    "neg": np.negative,
    "abs": np.abs,
    "bitand": np.bitwise_and,
    "bitor": np.bitwise_or,
    "bitxor": np.bitwise_xor,
    "rshift": np.right_shift,
}
_MOST_EXACT_TRIALS = 200


def values_at(domain: Domain, codes: Array, dtype: Any = object) -> Array:
    if isinstance(domain.values, range) and dtype is not object:
        return np.asarray(codes + domain.low, dtype)
    return np.asarray(np.array(list(domain.values), dtype)[codes], dtype)


def recode(source: Domain, target: Domain, codes: Array) -> Array:
    if source is target:
        return codes
    return np.asarray(np.array([max(target.position(value), 0) for value in source.values])[codes])


def is_vectorised(op: str, domains: Sequence[Domain]) -> bool:
    """Whether NumPy's integers agree with Python's here. The last domain is the result's."""
    return (
        op in _INTEGER_UFUNCS
        and all(domain.integral and max(-domain.low, domain.high) < _SAFE_INTEGER for domain in domains)
        and (
            domains[-1].kind == "bool"
            or bool
            not in map(
                type, domains[-1].values[:3] if isinstance(domains[-1].values, range) else domains[-1].values
            )
        )
    )


def operator_codes(op: str, domains: Sequence[Domain], codes: Sequence[Array], result: Domain) -> Array:
    if is_vectorised(op, (*domains, result)):
        with np.errstate(divide="ignore"):
            values = _INTEGER_UFUNCS[op](
                *(values_at(domain, at, np.int64) for domain, at in zip(domains, codes, strict=True))
            )
        if result.kind == "bool" or isinstance(result.values, range):
            places = np.asarray(values, np.int64) - int(result.low)
        else:
            places = np.searchsorted(result.values, values)
        raised = np.maximum(places, 0)
        return np.asarray(np.minimum(raised, result.size - 1))
    function = OPERATORS[op].function

    def code(*operands: Any) -> int:
        try:
            return max(result.position(function(*operands)), 0)
        except FAILURES:
            return 0

    with np.errstate(all="ignore"):
        return np.asarray(
            np.frompyfunc(code, len(codes), 1)(*map(values_at, domains, codes, strict=True)), np.int64
        )


@lru_cache(maxsize=4096)
def masses(family: Distribution, parameters: tuple[Any, ...], low: int, size: int, exact: bool) -> Array:
    """The probabilities of the values from `low` on. Parameters that cannot occur together give any row."""
    assert family.masses
    # A float near 1 has lost the digits of its complement, which the fraction that it stands for keeps.
    rational = exact or any(0 < 1 - value < 1e-5 for value in parameters)
    own = family.masses(
        *(simplest_fraction(v) if rational and isinstance(v, float) else v for v in parameters)
    )
    start = int(family.ends(*parameters)[0]) - low
    row = np.zeros(size, object if rational else float)
    if start < 0 or start + len(own) > size or not any(own):
        start, own = 0, [1]
    row[start : start + len(own)] = own
    total = simplest_fraction(1.0) * row.sum() if rational else row.sum()
    return np.asarray(row / total, object if exact else float)


def draw_rows(draw: Node, parameters: Sequence[Array], exact: bool) -> Array:
    """A row of probabilities for each entry of the broadcast parameter values."""
    columns = np.broadcast_arrays(*parameters)
    low, size = int(draw.domain.low), draw.domain.size
    rows = [
        masses(draw.data, row, low, size, exact)
        for row in zip(*(column.ravel().tolist() for column in columns), strict=True)
    ]
    return np.array(rows).reshape(*columns[0].shape, size)


def may_underflow(draw: Node) -> bool:
    return bool(draw.op == "draw" and draw.data.name == "binomial")


def draw_weights(draw: Node, parameters: Sequence[Array], shape: tuple[int, ...]) -> Weights:
    """`draw_rows` as a leaf, by way of logarithms where a mass could underflow."""

    def floats() -> Array | Wide:
        if not may_underflow(draw):
            return draw_rows(draw, parameters, False)
        points = values_at(draw.domain, np.arange(draw.domain.size), float)
        return Wide.from_logs(
            _log_weights(draw.data, points, [np.asarray(value, float)[..., None] for value in parameters])
        )

    cheap = not may_underflow(draw) or draw.domain.size <= _MOST_EXACT_TRIALS
    return Weights(
        (*shape, draw.domain.size), floats, (lambda: draw_rows(draw, parameters, True)) if cheap else None
    )


def _log_weights(family: Distribution, points: Array, parameters: Sequence[Array]) -> Array:
    with np.errstate(all="ignore"):
        logs = family.log_weight(NUMPY, points, *parameters)
    return np.asarray(np.nan_to_num(logs, nan=-np.inf, posinf=1e9, neginf=-np.inf))


def observed_weights(node: Node, arguments: Sequence[Array], shape: tuple[int, ...]) -> Weights:
    """A density, a plate or a weight, at each entry of the broadcast values of its arguments."""

    def density() -> Wide:
        guard, point, *parameters = (np.asarray(value, float) for value in np.broadcast_arrays(*arguments))
        logs = np.where(guard, _log_weights(node.data, point, parameters), 0.0)
        return Wide.from_logs(logs, (guard * node.data.continuous).astype(np.int64))

    if node.op == "density":
        return Weights(shape, density)
    if node.op == "plate":
        from holtzen.ir.plate_weights import plate_log_weights

        return Weights(shape, lambda: Wide.from_logs(*plate_log_weights(node.data, arguments)))
    numbers = np.nan_to_num(np.asarray(arguments[0], float), posinf=0)
    rational = math.prod(shape) <= 64
    return Weights(
        shape,
        lambda: numbers,
        (lambda: np.asarray(np.frompyfunc(simplest_fraction, 1, 1)(numbers))) if rational else None,
    )
