"""Variable elimination: for programs whose tables stay small, such as networks, chains and sums."""

import math
from typing import TYPE_CHECKING

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.circuits.arithmetics import evaluate_floats
from holtzen.inference.circuits.compiled import CircuitEngine, Compiled, Repeated, require_finite
from holtzen.inference.engines.elimination.factors import Lowering
from holtzen.inference.engines.elimination.parts import Problem
from holtzen.inference.engines.elimination.plans import Plan, cheapest
from holtzen.inference.protocol import Bid, Budget, Decline, Solution, Table
from holtzen.ir.demands import shrunk

if TYPE_CHECKING:
    from holtzen.inference.engines.elimination.sparse import Sparse

_MOST_ENTRIES_HELD = 1 << 29
_SPARSE_START_WORK = 20_000
_SPARSE_WORK_PER_NODE = 100
"""With the last, what sparse tables cost however few their rows."""
_MOST_SPARSE_WORK = 12e6


class Elimination(CircuitEngine):
    name = "elimination"

    def __init__(self, most_sparse_work: float = _MOST_SPARSE_WORK) -> None:
        self._most_sparse_work = most_sparse_work

    def bid(self, subquery: SubQuery) -> Bid:
        require_finite(subquery)
        repeats = subquery.repeats if isinstance(subquery, Repeated) else 1
        best = subquery.targets[0].detail == "best"
        if any(node.op == "eq" and node.args[0].op == node.args[1].op == "draw" for node in subquery.nodes):
            from holtzen.ir.collisions import with_repeats

            subquery = subquery.over(with_repeats(subquery.nodes, subquery.roots))
        rival = _SparseRival(None if best else subquery, self._most_sparse_work)
        try:
            lowering = Lowering(subquery.over(shrunk(subquery.nodes, subquery.roots)))
            problem = Problem(lowering.sizes, lowering.factors, lowering.scopes)
            plan = cheapest(
                problem, lowering.decided_by(lowering.scopes[0]) if best else (), repeats, rival.plan
            )
        except Decline:
            if sparse := rival.plan(math.inf):
                return _sparse_bid(sparse)
            raise
        work = plan.circuit.work + lowering.slow_entries
        sparse = rival.plan(work * min(repeats, 4))
        if sparse and sparse.circuit.work <= work:
            return _sparse_bid(sparse)
        reason = f"{len(lowering.sizes):,} variables, and no table over {plan.circuit.largest:,} entries"
        return Bid("exact", work, reason, (problem, plan))

    def compile(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Compiled:
        circuit, outputs, _ = bid.plan[1]
        if bid.work > budget.work:
            raise Decline(f"its tables need {circuit.products:.2g} operations")
        if circuit.products > _MOST_ENTRIES_HELD and (peak := circuit.peak(outputs)) > _MOST_ENTRIES_HELD:
            raise Decline(f"its tables would take {8 * peak / 1e9:.0f} GB at once")
        return Compiled(circuit, outputs)

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        if subquery.targets[0].detail != "best":
            return super().solve(subquery, bid, budget)
        self.compile(subquery, bid, budget)
        return [[_heaviest(*bid.plan)]]


class _SparseRival:
    """Sparse tables, tried once there is enough work at stake, and only as far as they could save it."""

    def __init__(self, subquery: SubQuery | None, most_work: float) -> None:
        self._most_work = most_work
        self._subquery = subquery
        self._sparse: Sparse | None = None

    def plan(self, most_work: float) -> Plan | None:
        if not (subquery := self._subquery):
            return None
        if not self._sparse:
            if most_work < _SPARSE_START_WORK + _SPARSE_WORK_PER_NODE * len(subquery.nodes):
                return None
            # In a network of tables most joint values do occur.
            if most_work < math.inf and 2 * sum(node.op == "table" for node in subquery.nodes) > len(
                subquery.nodes
            ):
                return None
            from holtzen.inference.engines.elimination.sparse import Sparse

            self._sparse = Sparse(subquery)
        compiled = self._sparse.within(min(most_work, self._most_work))
        return compiled and Plan(compiled.circuit, list(compiled.outputs), [])


def _sparse_bid(plan: Plan) -> Bid:
    rows = max(map(math.prod, plan.circuit.shapes))
    reason = f"only the values that occur together, and no table over {rows:,} rows"
    # Finding the rows was most of the work. No engine that starts afresh could now be quicker.
    return Bid("exact", min(plan.circuit.work, _SPARSE_START_WORK / 2), reason, (None, plan))


def _heaviest(problem: Problem, plan: Plan) -> Table:
    """Trace the maximum back through the buckets, and weigh it against the total."""
    registers = [*plan.outputs, *(message.register for _, bucket in plan.trace for message in bucket)]
    values = dict(zip(registers, evaluate_floats(plan.circuit, registers, {}), strict=True))
    chosen: dict[int, int] = {}
    for variable, bucket in reversed(plan.trace):
        scores, densities = np.zeros(problem.sizes[variable]), np.zeros(problem.sizes[variable])
        for message in bucket:
            index = tuple(chosen.get(own, np.arange(problem.sizes[own])) for own in message.scope)
            if message.form:
                scores += np.where(message.form.codes[index[:-1]] == index[-1], 0, -np.inf)
            else:
                logs, counts, _ = values[message.register].to_logs()
                scores, densities = scores + logs[index][..., 0], densities + counts[index][..., 0]
        chosen[variable] = int(np.lexsort((-scores, densities, np.isinf(scores)))[0])
    positions = tuple(chosen[variable] for variable in problem.scopes[0])
    whole = cheapest(problem._replace(scopes=[()]))
    (total,) = Compiled(whole.circuit, whole.outputs).tables({}, None)
    peak, _, scale = values[plan.outputs[0]].to_logs()
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.minimum(np.nan_to_num(peak + scale - total.log_scale - total.log_weights, nan=0), 0)
        logs = np.concatenate([np.log(-np.expm1(share)), share]) + total.log_weights
    return Table(logs, total.log_scale, int(np.max(total.densities)), best=positions)
