"""`scipy.special`, with its commonest functions taken from `math` where few values are needed.

Importing SciPy takes longer than most queries do.
"""

import math
from importlib import import_module
from typing import Any

import numpy as np

_MOST_ENTRIES = 4096
_LARGEST = 1e5
"""Beyond this, differences of log gammas lose digits that SciPy keeps."""


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    function = globals()[name] = _from_scipy(name)
    return function


def _from_scipy(name: str) -> Any:
    return getattr(import_module("scipy.special"), name)


def _is_easy(x: Any) -> bool:
    return np.size(x) <= _MOST_ENTRIES and bool(np.all((x > 0) & (x < _LARGEST)))


def _are_small_naturals(x: Any) -> bool:
    """As in a table of binomial masses, whose many entries share a few factorials."""
    if np.size(x) <= _MOST_ENTRIES or x.flat[0] % 1:
        return False
    return bool(x.min() >= 1 and x.max() <= _MOST_ENTRIES and np.all(x == np.floor(x)))


def gammaln(x: Any) -> Any:
    if isinstance(x, float) and 0 < x < _LARGEST:
        return np.float64(math.lgamma(x))
    if _is_easy(x):
        return np.reshape(list(map(math.lgamma, np.ravel(x).tolist())), np.shape(x))
    if _are_small_naturals(x):
        return gammaln(np.arange(1.0, x.max() + 1))[x.astype(int) - 1]
    return _from_scipy("gammaln")(x)


def betaln(a: Any, b: Any) -> Any:
    if not (_is_easy(a) and _is_easy(b)):
        return _from_scipy("betaln")(a, b)
    return gammaln(a) + gammaln(b) - gammaln(a + b)
