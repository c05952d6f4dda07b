"""`scipy.special`, with its commonest functions taken from `math` on small arrays.

Importing SciPy takes longer than most integrals do.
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
    return getattr(import_module("scipy.special"), name)


def _is_easy(x: Any) -> bool:
    return np.size(x) <= _MOST_ENTRIES and bool(np.all((x > 0) & (x < _LARGEST)))


def gammaln(x: Any) -> Any:
    if not _is_easy(x):
        return __getattr__("gammaln")(x)
    return np.reshape(list(map(math.lgamma, np.ravel(x).tolist())), np.shape(x))


def betaln(a: Any, b: Any) -> Any:
    if not (_is_easy(a) and _is_easy(b)):
        return __getattr__("betaln")(a, b)
    return gammaln(a) + gammaln(b) - gammaln(a + b)
