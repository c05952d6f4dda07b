"""Linear expectation invariants: proved bounds for programs over unbounded and continuous variables."""

from holtzen.analysis.domains.invariants.queries import Invariants
from holtzen.analysis.domains.invariants.summaries import summary

__all__ = ["Invariants", "summary"]
