"""What an engine is: it looks at a sub-query, bids or declines, and then solves it within a budget."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.ir.weights import Array

Method = Literal["exact", "numeric", "bounds", "sampled"]
METHODS: tuple[Method, ...] = ("exact", "numeric", "bounds", "sampled")
"""Strongest first."""

QUANTILE_LEVELS = np.arange(1, 200) / 200


class Table(NamedTuple):
    """The solution for one target. Each array has one axis for each of the target's cells."""

    log_weights: Array
    """The log of the total weight of the runs in each cell, less `log_scale`."""
    log_scale: float = 0.0
    densities: Array | int = 0
    """How many density factors each weight holds. Among runs in one cell, only those with the fewest count."""
    fractions: Array | None = None
    """The weights as exact fractions, where that is cheap."""
    means: Array | None = None
    variances: Array | None = None
    """Either is infinite where it diverges, and NaN where it does not exist."""
    quantiles: Array | None = None
    """With one more axis, for `QUANTILE_LEVELS`."""
    unseen: Array | None = None
    """From a sampler: a bound on the log weight of each cell that it never met and cannot rule out, else -inf."""
    best: tuple[int, ...] = ()
    """For the heaviest cell: its positions. The weights are then those of all the other cells, and of this."""


Solution = Sequence[Sequence[Table]]
"""Batches of one table for each target. A sampler gives 16 or more, which are independent and whose mean is
the estimate; their spread is its error. Any other engine gives one."""


class Bid(NamedTuple):
    method: Method
    work: float
    """Expected, in units of about a microsecond. Counted rather than timed, so that a seed fixes the report."""
    reason: str
    plan: Any = None
    """Whatever the engine wants back when it is asked to solve, each time."""


class Budget(NamedTuple):
    work: float
    seed: int
    effort: float
    """For a sampler: the effective sample size to reach. It grows between calls if the answer needs that."""
    rare: bool = False
    """For a sampler: the answer hangs on the lightest or unseen cells, so they need relative precision."""


class Decline(Exception):
    """Raised by an engine, with the reason, when a sub-query is not for it or outgrows the budget."""


class Engine(Protocol):
    name: str

    def bid(self, subquery: SubQuery) -> Bid:
        """Quickly, and with no heavy imports."""

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution: ...
