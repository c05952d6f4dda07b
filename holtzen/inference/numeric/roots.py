"""Finding numerically the roots of conditions that cannot be solved for their draw."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from holtzen.inference.numeric.amounts import ranges
from holtzen.inference.protocol import Decline
from holtzen.ir.weights import Array

Functions = Callable[[Array, Array], Array]
"""From rows and coordinates to the values of some functions, along the first axis."""

_HALVINGS = 48
_MOST_VALUES = 20_000_000
"""Every function is evaluated at every point."""


class _Brackets(NamedTuple):
    functions: Array
    rows: Array
    low: Array
    high: Array

    def values(self, evaluate: Functions, t: Array) -> Array:
        _require_few(len(t) * (self.functions.max(initial=0) + 1))
        return np.asarray(evaluate(self.rows, t)[self.functions, np.arange(len(t))])


def _require_few(values: int) -> None:
    if values > _MOST_VALUES:
        raise Decline("its conditions have too many roots to find")


def find_roots(evaluate: Functions, edges: Array) -> Array:
    """Between the sorted `edges`. Both they and the result have a column for each row, with NaN for none."""
    count = edges.shape[1]
    steps = np.linspace(0, 1, 256 if count == 1 else 16, endpoint=False)
    t = (edges[:-1, None] + steps[:, None] * np.diff(edges, axis=0)[:, None]).reshape(-1, count)
    t = np.sort(np.vstack([t, np.fmax.reduce(edges)]), axis=0)
    _require_few(len(evaluate(np.zeros(1, int), t[0, :1])) * t.size)
    values = evaluate(np.tile(np.arange(count), len(t)), t.ravel()).reshape(-1, *t.shape)
    signs = np.sign(values)
    functions, places, rows = np.nonzero((signs[:, 1:] != signs[:, :-1]) & (t[1:] > t[:-1]))
    crossings = _Brackets(functions, rows, t[places, rows], t[places + 1, rows])
    brackets = _Brackets(*map(np.concatenate, zip(crossings, *_dips(evaluate, t, values), strict=True)))
    counts = np.bincount(brackets.rows, minlength=count)
    roots = np.full((counts.max(), count), np.nan)
    if len(roots):
        roots[ranges(counts)[::-1]] = _bisected(evaluate, brackets)[np.argsort(brackets.rows)]
    return roots


def _dips(evaluate: Functions, t: Array, values: Array) -> list[_Brackets]:
    """The pairs of roots that lie between two points of the grid, where a function turns back near zero."""
    sizes, signs = np.abs(values), np.sign(values)
    before, here, after = sizes[:, :-2], sizes[:, 1:-1], sizes[:, 2:]
    turning = (here <= before) & (here < after) & (here < 0.8 * np.maximum(before, after))
    one_sided = (signs[:, :-2] == signs[:, 1:-1]) & (signs[:, 2:] == signs[:, 1:-1])
    functions, places, rows = np.nonzero(turning & one_sided & (t[2:] > t[:-2]))
    if not len(rows):
        return []
    whole = _Brackets(functions, rows, t[places, rows], t[places + 2, rows])
    low, high, sign = whole.low, whole.high, signs[functions, places, rows]
    for _ in range(_HALVINGS):
        left, right = 0.55 * low + 0.45 * high, 0.45 * low + 0.55 * high
        falling = sign * whole.values(evaluate, left) > sign * whole.values(evaluate, right)
        low, high = np.where(falling, left, low), np.where(falling, high, right)
    crossed = sign * whole.values(evaluate, low) <= 0
    halves = whole._replace(high=low), whole._replace(low=low)
    return [_Brackets(*(field[crossed] for field in half)) for half in halves]


def _bisected(evaluate: Functions, brackets: _Brackets) -> Array:
    low, high = brackets.low, brackets.high
    sign = np.sign(brackets.values(evaluate, low))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        same = np.sign(brackets.values(evaluate, middle)) == sign
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return low
