"""Solved sub-queries, and the values that follow from them under resampling."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from holtzen.inference import tables
from holtzen.inference.protocol import METHODS, Method, Solution, Table


class Run:
    """What one engine did with one sub-query."""

    def __init__(self, engine: str, method: Method, reason: str, lines: Sequence[int]) -> None:
        self.engine = engine
        self.method = method
        self.reason = reason
        self.lines = lines
        self.seconds = self.work = 0.0
        self.solution: Solution = ()
        self.refine: Callable[[float, bool], None] = lambda growth, rare: None
        """Sample more: by what factor, and whether rare cells are what matters."""

    @property
    def has_unseen_cells(self) -> bool:
        return any(
            table.unseen is not None and np.max(table.unseen) > -np.inf
            for batch in self.solution
            for table in batch
        )

    def table(self, target: int, varied: bool) -> Table:
        """The estimate. If `varied`: it with each batch left out in turn, then with unseen cells at their bound."""
        batches = [tables.with_scenario_axis(batch[target]) for batch in self.solution]
        if len(batches) == 1:
            return batches[0]
        count, whole = len(batches), tables.stacked(batches, (len(batches),))
        kept = 1 - np.eye(count, count + 1) if varied else np.ones((count, 1))
        with np.errstate(divide="ignore"):
            logs = np.log(kept / kept.sum(axis=0)).reshape(count, *[1] * (whole.log_weights.ndim - 2), -1)
        pooled = tables.collapsed(
            whole._replace(
                log_weights=whole.log_weights + logs, quantiles=None if varied else whole.quantiles
            ),
            (0,),
        )
        return _with_unseen(pooled, batches) if varied else pooled


def _with_unseen(pooled: Table, batches: Sequence[Table]) -> Table:
    bounds = [
        batch.unseen + (batch.log_scale - pooled.log_scale) for batch in batches if batch.unseen is not None
    ]
    if not bounds:
        return pooled
    last = pooled.log_weights[..., -1]
    empty = last == -np.inf
    # Each batch's bound falls as 1/n, so all of them together give a bound that many times less.
    pooled.log_weights[..., -1] = np.where(empty, np.max(bounds, axis=0) - math.log(len(batches)), last)
    densities = np.asarray(pooled.densities)[..., -1]
    densities[...] = np.where(empty, densities.max(), densities)
    if pooled.means is not None and not empty.all():
        pooled.means[..., -1] = np.where(empty, pooled.means[..., -1][~empty].mean(), pooled.means[..., -1])
    return pooled


class Scenario:
    """One evaluation of derived values: at the estimates, or with one run's estimate varied."""

    def __init__(self, varied: Run | None = None, base: Scenario | None = None) -> None:
        self.varied = varied
        self.base = base
        self._known: dict[Derived[Any], Any] = {}

    def __call__[T](self, derived: Derived[T]) -> T:
        if self.base and self.varied not in derived.runs:
            return self.base(derived)
        if derived not in self._known:
            self._known[derived] = derived.compute(self)
        value: T = self._known[derived]
        return value


class Derived[T]:
    """A value that is recomputed as its runs are resampled or refined."""

    def __init__(self, compute: Callable[[Scenario], T], runs: dict[Run, None]) -> None:
        self.compute = compute
        self.runs = runs

    @property
    def method(self) -> Method:
        if len(self.runs) == 1:
            return next(iter(self.runs)).method
        return max((run.method for run in self.runs), key=METHODS.index, default="exact")

    @property
    def sampled(self) -> list[Run]:
        return [run for run in self.runs if run.method == "sampled"]


def derive[T](function: Callable[..., T], *parts: Derived[Any], by: Run | None = None) -> Derived[T]:
    """A function of other derived values. `by` is the run that computes it, if an engine does."""
    runs = {by: None} if by else {}
    for part in parts:
        runs.update(part.runs)
    return Derived(lambda scenario: function(*map(scenario, parts)), runs)


def table_of(run: Run, target: int) -> Derived[Table]:
    return Derived(lambda scenario: run.table(target, scenario.varied is run), {run: None})
