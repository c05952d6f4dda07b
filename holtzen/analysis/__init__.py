"""Static analysis of loops, recursion and adversaries, after PMAF (Wang, Hoffmann and Reps).

These names are all that a new domain needs.
"""

from holtzen.analysis.algebra import Algebra, Iterated
from holtzen.analysis.hypergraph import (
    Action,
    Assign,
    Call,
    Crash,
    HyperGraph,
    Observe,
    Point,
    Reward,
    Routine,
    Sample,
)
from holtzen.analysis.solver import solve

__all__ = [
    "Action",
    "Algebra",
    "Assign",
    "Call",
    "Crash",
    "HyperGraph",
    "Iterated",
    "Observe",
    "Point",
    "Reward",
    "Routine",
    "Sample",
    "solve",
]
