"""The `sampling` engine where a sub-query holds a loop: whole runs, weighted by the densities that they meet."""

import math
from typing import Any

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.analysis.findings import Analysis
from holtzen.analysis.states.simulation import Simulation
from holtzen.inference.engines.loops.readout import Readout
from holtzen.inference.protocol import Bid, Budget, Decline, Solution, Table
from holtzen.ir.procedures import is_return
from holtzen.ir.weights import Array

BATCHES = 16
MOST_STEPS = 20_000_000
LONGEST_RUN = 1_000_000
_PILOT_STEPS = 300_000
_UNSEEN_RUNS = 3.7
"""An event that is expected this many times goes unseen once in 40."""

Run = tuple[Any, ...] | None
"""Its results, or None if it was rejected."""


def runs_until(readout: Readout, seed: int, effective: float) -> tuple[list[Run], Array]:
    """Runs with at least this effective sample size, and the log weights of those that are not rejected."""
    simulation = Simulation(readout.graph, seed)
    runs: list[Run] = []
    wanted = effective
    while True:
        for _ in range(BATCHES * math.ceil((wanted - len(runs)) / BATCHES)):
            block, results, _ = simulation.run(LONGEST_RUN)
            if block.kind == "unexplored" or simulation.steps > MOST_STEPS:
                raise Decline(f"its runs take more than {LONGEST_RUN:,} steps each, or {MOST_STEPS:,} in all")
            runs.append(results if block.kind == "exit" else None)
        kept = [run for run in runs if run is not None]
        logs, counts = readout.weighed(readout.columns(kept), np.zeros(len(kept)))
        logs = np.where(counts == counts[logs > -np.inf].min(initial=1 << 40), logs, -np.inf)
        weights = np.exp(logs - logs.max(initial=-1e300))
        size = weights.sum() ** 2 / (weights**2).sum() if weights.any() else 0
        if size >= effective:
            return runs, logs
        growth = effective / max(size, 1)
        if simulation.steps > _PILOT_STEPS and simulation.steps * growth > MOST_STEPS:
            raise Decline("too few of its runs fit the evidence")
        wanted = len(runs) * min(1.1 * growth, 8)


class Simulating:
    name = "sampling"

    def bid(self, subquery: SubQuery) -> Bid:
        readout = Readout(subquery)
        program = readout.analysis.program
        prior = Analysis(
            program._replace(observations=[own for own in program.observations if is_return(own.holds)])
        )
        if not prior.termination().is_certain:
            raise Decline("its loops are not proved to end")
        readout.require_moments()
        return Bid("sampled", 500_000, "its loops are proved to end, so its runs can be simulated")

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        if budget.rare and budget.effort > 200_000:
            raise Decline("the event is too rare to meet by simulation")
        readout = Readout(subquery)
        runs, _ = runs_until(readout, budget.seed, budget.effort)
        count = len(runs) // BATCHES

        def batch(own: list[Run]) -> list[Table]:
            kept = [run for run in own if run is not None]
            tables = readout.tables(kept, np.full(len(kept), -math.log(count)))
            return [table._replace(unseen=_unseen(table, budget.effort / BATCHES)) for table in tables]

        return [batch(runs[start : start + count]) for start in range(0, len(runs), count)]


def _unseen(table: Table, effective: float) -> Array:
    logs = np.asarray(table.log_weights)
    most = np.logaddexp.reduce(logs, None) + math.log(_UNSEEN_RUNS / effective)
    return np.asarray(np.where(logs > -np.inf, -np.inf, most))
