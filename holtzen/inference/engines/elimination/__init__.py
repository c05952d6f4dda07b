"""Variable elimination: for programs whose tables stay small, such as networks, chains and sums."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.circuits.arithmetics import evaluate_floats
from holtzen.inference.circuits.compiled import CircuitEngine, Compiled, require_finite
from holtzen.inference.engines.elimination import orders
from holtzen.inference.engines.elimination.buckets import Buckets, Message, TooCostly
from holtzen.inference.engines.elimination.factors import MOST_CELLS, Lowering
from holtzen.inference.protocol import Bid, Budget, Decline, Solution, Table

_MOST_WORK = 1e8
_WORK_PER_SCORE = 80
"""What a greedy order costs to find, for each variable. A plan cheaper than a few of those is kept."""
_MOST_RESTARTS = 12
_HOPELESS = 150
"""If a greedy order is stuck with this many variables left, no other will get through."""


class _Plan(NamedTuple):
    buckets: Buckets
    outputs: list[int]
    trace: list[tuple[int, list[Message]]]
    """Each maximised variable, with the factors that it was eliminated from."""


class Elimination(CircuitEngine):
    name = "elimination"

    def bid(self, subquery: SubQuery) -> Bid:
        require_finite(subquery)
        lowering = Lowering(subquery)
        best = subquery.targets[0].detail == "best"
        plan = _cheapest(lowering, lowering.scopes[0] if best else ())
        circuit = plan.buckets.circuit
        reason = f"{len(lowering.sizes):,} variables, and no table over {circuit.largest:,} entries"
        return Bid("exact", circuit.work + lowering.slow_entries, reason, (lowering, plan))

    def compile(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Compiled:
        if bid.work > budget.work:
            raise Decline(f"its tables need {bid.plan[1].buckets.circuit.products:.2g} operations")
        return Compiled(bid.plan[1].buckets.circuit, bid.plan[1].outputs)

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        if subquery.targets[0].detail != "best":
            return super().solve(subquery, bid, budget)
        self.compile(subquery, bid, budget)
        return [[_heaviest(*bid.plan)]]


def _candidates(lowering: Lowering, last: Collection[int]) -> Iterator[Iterable[int]]:
    scopes = [*(factor.scope for factor in lowering.factors), *([] if last else lowering.scopes)]
    # Ending on a lone target makes the backward pass trivial.
    last = set(last or (lowering.scopes[0] if len(lowering.scopes) == 1 else ()))
    yield orders.sweep(scopes, last)
    yield orders.greedy(scopes, lowering.sizes, last, orders.smallest_table)
    for seed in range(_MOST_RESTARTS):
        yield orders.greedy(scopes, lowering.sizes, last, orders.least_growth, seed)


def _cheapest(lowering: Lowering, maximised: Collection[int]) -> _Plan:
    search_work = _WORK_PER_SCORE * len(lowering.sizes)
    best, work = None, _MOST_WORK
    for tried, order in enumerate(_candidates(lowering, maximised), 1):
        try:
            plan = _plan(lowering, order, maximised, work)
            if plan.buckets.circuit.work < work:
                best, work = plan, plan.buckets.circuit.work
        except TooCostly as stuck:
            if best is None and tried > 1 and (stuck.variables_left > _HOPELESS or tried > 4):
                break
        if best and best.buckets.circuit.products / 300 < tried * search_work:
            break
    if best is None:
        raise Decline(
            f"too many values depend on each other at once: a table would pass {MOST_CELLS:,} entries"
        )
    return best


def _plan(lowering: Lowering, order: Iterable[int], maximised: Collection[int], most_work: float) -> _Plan:
    buckets = Buckets(lowering.sizes, lowering.factors, most_work)
    maximised = set(maximised)
    probes = [] if maximised else [buckets.probe(scope) for scope in lowering.scopes]
    trace = []
    for variable in order:
        bucket = buckets.eliminate(variable, variable in maximised, maximised)
        if variable in maximised:
            trace.append((variable, bucket))
    return _Plan(buckets, [buckets.total().register] if maximised else buckets.tables(probes), trace)


def _heaviest(lowering: Lowering, plan: _Plan) -> Table:
    """Trace the maximum back through the buckets, and weigh it against the total."""
    registers = [*plan.outputs, *(message.register for _, bucket in plan.trace for message in bucket)]
    values = dict(zip(registers, evaluate_floats(plan.buckets.circuit, registers, {}), strict=True))
    chosen: dict[int, int] = {}
    for variable, bucket in reversed(plan.trace):
        scores, densities = np.zeros(lowering.sizes[variable]), np.zeros(lowering.sizes[variable])
        for message in bucket:
            index = tuple(chosen.get(own, np.arange(lowering.sizes[own])) for own in message.scope)
            if message.form:
                scores += np.where(message.form.codes[index[:-1]] == index[-1], 0, -np.inf)
            else:
                logs, counts, _ = values[message.register].to_logs()
                scores, densities = scores + logs[index][..., 0], densities + counts[index][..., 0]
        chosen[variable] = int(np.lexsort((-scores, densities, np.isinf(scores)))[0])
    positions = tuple(chosen[variable] for variable in lowering.scopes[0])
    lowering.scopes = [()]
    whole = _cheapest(lowering, ())
    (total,) = Compiled(whole.buckets.circuit, whole.outputs).tables({}, None)
    peak, _, scale = values[plan.outputs[0]].to_logs()
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.minimum(np.nan_to_num(peak + scale - total.log_scale - total.log_weights, nan=0), 0)
        logs = np.concatenate([np.log(-np.expm1(share)), share]) + total.log_weights
    return Table(logs, total.log_scale, int(np.max(total.densities)), best=positions)
