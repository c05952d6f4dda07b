"""The engines, by name. Each is imported when the planner first needs it."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import NamedTuple

from holtzen.inference.protocol import Engine, Method


class Entry(NamedTuple):
    location: str
    strongest: Method
    """No bid of the engine is stronger, so it is not asked while a stronger method can serve."""
    least_work: float
    """No bid of the engine is cheaper, so it is not asked once another has bid less."""
    purpose: str
    least_work_per_node: float = 0


ENGINES = {
    "elimination": Entry(
        "elimination:Elimination", "exact", 0, "tables of small width: networks, chains, sums"
    ),
    "sdd": Entry(
        "sdd:Sdd", "exact", 15_000, "logic, reachability and wide integers, by knowledge compilation", 20
    ),
    "analytic": Entry("analytic:Analytic", "numeric", 0, "thresholds, linear Gaussians and conjugate pairs"),
    "quadrature": Entry("quadrature:Quadrature", "numeric", 20_000, "a few continuous draws, by integration"),
    "sampling": Entry("sampling:Sampling", "sampled", 0, "anything that can be simulated, and rare events"),
    "nuts": Entry("nuts:Nuts", "sampled", 3_000_000, "many continuous draws under evidence, with NumPyro"),
}


@cache
def load(name: str) -> Engine:
    module, attribute = ENGINES[name].location.split(":")
    engine: Engine = getattr(import_module(f"holtzen.inference.engines.{module}"), attribute)()
    return engine
