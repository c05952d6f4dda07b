"""Importing JAX without disturbing the host."""

import sys
from importlib import import_module

import numpy as np

_MOST_DRAWN = 32


def load_jax() -> None:
    """It takes a few numbers from NumPy's global generator. They are put back, unless another thread took more."""
    if "jax" in sys.modules:
        return
    before, twin = np.random.get_state(), np.random.RandomState()
    import_module("jax")
    after = np.random.get_state()
    if isinstance(before, tuple) and isinstance(after, tuple):
        twin.set_state(after)
        upcoming = twin.random_sample()
        twin.set_state(before)
        if upcoming in twin.random_sample(_MOST_DRAWN):
            np.random.set_state(before)
