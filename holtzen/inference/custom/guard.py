"""A user's engine, held to the protocol: whatever goes wrong in it becomes an error that names it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.protocol import Bid, Budget, Decline, Engine, Solution, Table
from holtzen.ir.errors import EngineError
from holtzen.ir.weights import ROW_TOLERANCE
from holtzen.system.threads import Background, stop

DEFAULT_TIMEOUT = 600.0
_FEWEST_BATCHES = 16


class Guarded:
    def __init__(self, engine: Engine) -> None:
        self.name = engine.name
        self.functions = frozenset(getattr(engine, "functions", ()))
        self._engine = engine
        self._timeout: float = getattr(engine, "timeout", DEFAULT_TIMEOUT)

    def _error(self, subquery: SubQuery, fault: str) -> EngineError:
        span = next((node.span for node in reversed(subquery.draws) if node.span), None)
        return EngineError(
            f"the engine {self.name!r} {fault}", span, "Fix it, or leave it out with --engine."
        )

    def _call[T](self, subquery: SubQuery, action: Callable[[], T]) -> T:
        call = Background(action)
        if not call.wait(self._timeout):
            stop(call)
            raise self._error(subquery, f"did not finish within its timeout of {self._timeout:g} s")
        try:
            return call.result()
        except Decline:
            raise
        except (Exception, SystemExit) as error:
            raise self._error(subquery, f"raised {type(error).__name__}: {error}") from error

    def bid(self, subquery: SubQuery) -> Bid:
        bid = self._call(subquery, lambda: self._engine.bid(subquery))
        if not isinstance(bid, Bid) or bid.method not in ("exact", "numeric", "sampled") or not bid.work >= 0:
            raise self._error(
                subquery, f"must bid 'exact', 'numeric' or 'sampled' with its work, not {bid!r}"
            )
        return bid

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        solution = self._call(subquery, lambda: self._engine.solve(subquery, bid, budget))
        try:
            fault = _solution_fault(subquery, bid, solution)
        except TypeError, ValueError, AttributeError:
            fault = "something other than batches of tables"
        if fault:
            raise self._error(subquery, f"returned {fault}")
        return solution


def _solution_fault(subquery: SubQuery, bid: Bid, solution: Any) -> str:
    if len(solution) < _FEWEST_BATCHES if bid.method == "sampled" else len(solution) != 1:
        return f"{len(solution)} batches for the method {bid.method!r}"
    normalised = bid.method != "sampled" and not subquery.observations
    pairs = (pair for batch in solution for pair in zip(subquery.targets, batch, strict=True))
    return next(filter(None, (_table_fault(target, table, normalised) for target, table in pairs)), "")


def _table_fault(target: Target, table: Table, normalised: bool) -> str:
    logs = table.log_weights
    if logs.shape != target.shape:
        return f"a table of shape {logs.shape} for a target of shape {target.shape}"
    if not np.all(logs + table.log_scale < np.inf):
        return "a weight that is infinite or not a number"
    if normalised and abs((total := np.exp(logs + table.log_scale).sum()) - 1) > ROW_TOLERANCE:
        return f"probabilities that sum to {total:.6g}"
    if target.moment and (table.means is None or table.variances is None or np.any(table.variances < 0)):
        return "no mean, or no valid variance, for a target that asks for moments"
    return "no quantiles for a target that asks for them" * (
        target.detail == "quantiles" and table.quantiles is None
    )
