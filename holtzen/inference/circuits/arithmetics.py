"""The numbers that a circuit can run on."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from holtzen.inference.circuits.circuit import Bindings, Circuit, Contract, Scatter, Shape
from holtzen.inference.circuits.tensors import accumulate, aligned, contract, gather
from holtzen.ir.weights import DENSITY_EXPONENT, Array, Rows, Weights, Wide, simplest_fraction

_HEADROOM = 960
_ZERO_EXPONENT = -(1 << 61)
_FEW_ENTRIES = 100
"""So few are quicker to scan as a list."""
_MOST_EXACT_PRODUCTS = 60_000
_MOST_EXACT_LEAF_ENTRIES = 3_000
_MOST_EXACT_BITS = 400


class _OutOfRange(Exception):
    """The numbers have outgrown the arithmetic."""


def evaluate_floats(circuit: Circuit, outputs: Sequence[int], bindings: Bindings) -> list[Wide]:
    """Values that never underflow: on one scale for each tensor if that is enough, else on one for each entry."""
    try:
        scaled = circuit.evaluate(_Scaled(bindings), outputs)
        return [Wide(array, _filled(array, exponent)) for array, exponent, _, _ in scaled]
    except _OutOfRange:
        return circuit.evaluate(_Unbounded(bindings), outputs)


def evaluate_logs(
    circuit: Circuit, outputs: Sequence[int], bindings: Bindings
) -> list[tuple[Array, Array, float]]:
    """`evaluate_floats`, with each value as `Wide.to_logs` gives it."""
    try:
        scaled = circuit.evaluate(_Scaled(bindings), outputs)
    except _OutOfRange:
        return [wide.to_logs() for wide in circuit.evaluate(_Unbounded(bindings), outputs)]
    with np.errstate(divide="ignore"):
        return [
            (np.log(array), np.zeros(array.shape, int), exponent * math.log(2))
            if abs(exponent) < DENSITY_EXPONENT // 2
            else Wide(array, _filled(array, exponent)).to_logs()
            for array, exponent, _, _ in scaled
        ]


def _filled(like: Array, exponent: int) -> Array:
    return np.broadcast_to(exponent, like.shape) if like.size > 1000 else np.full(like.shape, exponent)


def evaluate_exactly(
    circuit: Circuit, outputs: Sequence[int], bindings: Mapping[Weights, Array]
) -> list[Array] | None:
    """Fractions, if all the leaves are rational and the fractions stay short."""
    leaves = [step for step in circuit.steps if isinstance(step, Weights)]
    if (
        circuit.products > _MOST_EXACT_PRODUCTS
        or sum(math.prod(leaf.shape) for leaf in leaves) > _MOST_EXACT_LEAF_ENTRIES
        or not all(leaf.exact or leaf in bindings for leaf in leaves)
    ):
        return None
    try:
        results = circuit.evaluate(_Exact(bindings), outputs)
    except _OutOfRange:
        return None
    from fractions import Fraction

    return [np.frompyfunc(Fraction, 2, 1)(top, np.array([bottom], object))[..., 0] for top, bottom in results]


def leaf_values(weights: Weights, bindings: Bindings) -> Array | Wide:
    if weights.make is None:
        return bindings[weights]
    values = weights.make()
    if isinstance(values, Wide):
        return Wide(np.asarray(values.mantissas)[..., None], np.asarray(values.exponents)[..., None])
    return np.asarray(values, float)[..., None]


def _plain_scatter(step: Scatter, left: Array, right: Array, shape: Shape) -> tuple[Array, int]:
    indices = step.indices()
    terms = gather(left, indices.left) * gather(right, indices.right)
    return accumulate(terms, indices.result, shape, step.maximise), len(terms)


_ScaledTensor = tuple[Array, int, float, float]
"""An array, its power of two, and bounds on the base-2 logs of its positive entries."""


class _Scaled:
    """Bounds travel with each tensor, so that only an occasional step has to look at the entries."""

    def __init__(self, bindings: Bindings) -> None:
        self.bindings = bindings

    def leaf(self, weights: Weights) -> _ScaledTensor:
        values = leaf_values(weights, self.bindings)
        if not isinstance(values, Wide):
            return _centred(values, 0)
        exponents = values.exponents[values.mantissas > 0]
        top = int(exponents.max()) if exponents.size else 0
        if exponents.size and top - exponents.min() > _HEADROOM:
            raise _OutOfRange
        return _centred(np.ldexp(values.mantissas, np.clip(values.exponents - top, -_HEADROOM, 0)), top)

    def _ready(self, left: _ScaledTensor, right: _ScaledTensor) -> tuple[_ScaledTensor, _ScaledTensor]:
        if left[2] + right[2] < -_HEADROOM or left[3] + right[3] > _HEADROOM:
            left, right = _centred(*left[:2]), _centred(*right[:2])
            if left[3] + right[3] > _HEADROOM:
                raise _OutOfRange
        return left, right

    def contract(
        self, step: Contract, left: _ScaledTensor, right: _ScaledTensor, terms: int
    ) -> _ScaledTensor:
        a, b = self._ready(left, right)
        return contract(step, a[0], b[0], terms), a[1] + b[1], a[2] + b[2], a[3] + b[3] + terms.bit_length()

    def scatter(
        self, step: Scatter, left: _ScaledTensor, right: _ScaledTensor, shape: Shape
    ) -> _ScaledTensor:
        a, b = self._ready(left, right)
        result, terms = _plain_scatter(step, a[0], b[0], shape)
        return result, a[1] + b[1], a[2] + b[2], a[3] + b[3] + terms.bit_length()


def _centred(array: Array, exponent: int) -> _ScaledTensor:
    if array.size <= _FEW_ENTRIES:
        entries = array.ravel().tolist()
        greatest, least = max(entries), min(filter(None, entries), default=0)
    else:
        greatest = float(array.max())
        least = array.min(where=array > 0, initial=greatest)
    if not greatest:
        return array, exponent, 0, 0
    low, high = math.frexp(least)[1] - 1, math.frexp(greatest)[1]
    shift = (low + high) // 2 if max(-low, high) > 100 else 0
    return np.ldexp(array, -shift) if shift else array, exponent + shift, low - shift, high - shift


class _Unbounded:
    """An exponent for each entry. Slower, but it has room for any range, and for counts of densities."""

    def __init__(self, bindings: Bindings) -> None:
        self.bindings = bindings

    def leaf(self, weights: Weights) -> Wide:
        values = leaf_values(weights, self.bindings)
        return _tidy(*values) if isinstance(values, Wide) else _tidy(values, np.zeros(values.shape, np.int64))

    def contract(self, step: Contract, left: Wide, right: Wide, terms: int) -> Wide:
        a, b, summed = aligned(step, left.mantissas, right.mantissas)
        i, j, _ = aligned(step, left.exponents, right.exponents)
        exponents = i + j
        top = exponents.max(axis=summed)
        products = _lowered(a * b, exponents - top)
        return _tidy(products.max(axis=summed) if step.maximise else products.sum(axis=summed), top)

    def scatter(self, step: Scatter, left: Wide, right: Wide, shape: Shape) -> Wide:
        i, j, result = step.indices()
        exponents = gather(left.exponents, i) + gather(right.exponents, j)
        top = accumulate(exponents, result, shape, True, 2 * _ZERO_EXPONENT)
        products = _lowered(
            gather(left.mantissas, i) * gather(right.mantissas, j), exponents - gather(top, result)
        )
        return _tidy(accumulate(products, result, shape, step.maximise), top)


def _lowered(mantissas: Array, by: Array) -> Array:
    return np.asarray(np.ldexp(mantissas, np.maximum(by, -2000).astype(np.int32)))


def _tidy(mantissas: Array, exponents: Array) -> Wide:
    fractions, shifts = np.frexp(mantissas)
    return Wide(fractions, np.where(fractions > 0, exponents + shifts, _ZERO_EXPONENT))


_ExactTensor = tuple[Array, int]
"""Integer numerators over one denominator."""


class _Exact:
    def __init__(self, bindings: Mapping[Weights, Array]) -> None:
        self.bindings = bindings

    def leaf(self, weights: Weights) -> _ExactTensor:
        if isinstance(weights, Rows):
            return _shares(weights.given)
        entries = np.asarray(weights.exact() if weights.exact else self.bindings[weights]).ravel().tolist()
        tops, bottom = _over_one_denominator([(entry.numerator, entry.denominator) for entry in entries])
        return np.array(tops, object).reshape(*weights.shape, 1), bottom

    def contract(self, step: Contract, left: _ExactTensor, right: _ExactTensor, terms: int) -> _ExactTensor:
        return _reduced(contract(step, left[0], right[0], terms), left[1] * right[1])

    def scatter(self, step: Scatter, left: _ExactTensor, right: _ExactTensor, shape: Shape) -> _ExactTensor:
        return _reduced(_plain_scatter(step, left[0], right[0], shape)[0], left[1] * right[1])


def _over_one_denominator(ratios: Sequence[tuple[int, int]]) -> tuple[list[int], int]:
    bottom = 1
    for own in {own for _, own in ratios}:
        bottom = math.lcm(bottom, own)
        if bottom.bit_length() > _MOST_EXACT_BITS:
            raise _OutOfRange
    return [top * (bottom // own) for top, own in ratios], bottom


def _shares(rows: Array) -> _ExactTensor:
    """`Rows.exact` in integers, which are many times faster than fractions."""
    ratios = [simplest_fraction(entry).as_integer_ratio() for entry in rows.ravel().tolist()]
    tops, bottom = _over_one_denominator(ratios)
    width = rows.shape[-1]
    totals = list(map(sum, zip(*[iter(tops)] * width, strict=True)))
    if totals.count(bottom) < len(totals):
        rescaled = [(top, totals[at // width]) for at, top in enumerate(tops)]
        tops, bottom = _over_one_denominator(
            [(a // (common := math.gcd(a, b)), b // common) for a, b in rescaled]
        )
    return np.array(tops, object).reshape(*rows.shape, 1), bottom


def _reduced(tops: Array, bottom: int) -> _ExactTensor:
    if bottom.bit_length() > _MOST_EXACT_BITS:
        common = math.gcd(bottom, *tops.ravel().tolist())
        tops, bottom = tops // np.array([common], object), bottom // common
        if bottom.bit_length() > _MOST_EXACT_BITS:
            raise _OutOfRange
    return tops, bottom
