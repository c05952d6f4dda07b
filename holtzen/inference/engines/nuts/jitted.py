"""Functions compiled by JAX, on NumPy's doubles, whose callers can be interrupted."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from holtzen.system import children
from holtzen.system.threads import Background, stop


class Jitted:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._compiled = jax.jit(function)
        self._is_ready = False

    def _call_each(self, calls: Sequence[Sequence[Any]]) -> list[Any]:
        with jax.enable_x64(True):
            return [jax.tree.map(np.array, self._compiled(*arguments)) for arguments in calls]

    def map(self, calls: Sequence[Sequence[Any]], threads: int = 1) -> list[Any]:
        """XLA lets go of the GIL, so threads share one compilation and still run at once."""
        if not self._is_ready:
            self._is_ready = True
            return [*self.map(calls[:1]), *self.map(calls[1:], threads)]
        if children.supervised and threads == 1:
            return self._call_each(calls)
        # XLA defers Ctrl-C, so it gets other threads. They are no daemons: it aborts if Python exits under it.
        step = max(-(-len(calls) // threads), 1)
        shares = [
            Background(partial(self._call_each, calls[at : at + step]), daemon=False)
            for at in range(0, len(calls), step)
        ]
        try:
            return [result for share in shares for result in share.result()]
        except BaseException:
            stop(*shares)
            raise
