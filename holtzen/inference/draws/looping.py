"""Draws from a program with loops, by running it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.engines.loops.readout import Readout
from holtzen.inference.engines.loops.simulating import runs_until
from holtzen.ir.node import Node


def draw(
    nodes: Sequence[Node], evidence: Sequence[Node], count: int, generator: np.random.Generator
) -> tuple[list[list[Any]], bool]:
    """The values of each node, and whether they are exact rather than resampled."""
    readout = Readout(SubQuery([Target(tuple(nodes))], evidence))
    runs, logs = runs_until(readout, int(generator.integers(1 << 62)), count)
    kept = [run for run in runs if run is not None]
    if readout.weights:
        weights = np.exp(logs - logs.max())
        kept = [kept[at] for at in generator.choice(len(kept), count, p=weights / weights.sum())]
    columns = readout.columns(kept[:count])
    return [columns[node] for node in nodes], not readout.weights
