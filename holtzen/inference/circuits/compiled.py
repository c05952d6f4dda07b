"""A sub-query compiled to circuits, and the engines that work that way."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.circuits.arithmetics import evaluate_exactly, evaluate_logs
from holtzen.inference.circuits.circuit import Bindings, Circuit
from holtzen.inference.protocol import Bid, Budget, Decline, Solution, Table
from holtzen.ir.node import is_soft
from holtzen.ir.weights import Array, Weights


class Compiled(NamedTuple):
    circuit: Circuit
    outputs: Sequence[int]
    """The register of each target's weights."""

    def tables(self, bindings: Bindings, exact: Mapping[Weights, Array] | None) -> list[Table]:
        """Tables whose log weights keep the bindings' batch axis. Fractions need `exact` values for all slots."""
        weights = evaluate_logs(self.circuit, self.outputs, bindings)
        fractions = None if exact is None else evaluate_exactly(self.circuit, self.outputs, exact)
        return [
            Table(logs, scale, densities, fractions[place] if fractions else None)
            for place, (logs, densities, scale) in enumerate(weights)
        ]


class Repeated(SubQuery):
    """One whose circuit is to run on many rows, so that each product in it counts many times."""

    repeats = 1000


class CircuitEngine(ABC):
    """An exact engine for finite sub-queries. Their tables may be slots, to be filled later."""

    name: str

    @abstractmethod
    def bid(self, subquery: SubQuery) -> Bid: ...

    @abstractmethod
    def compile(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Compiled: ...

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        return [[unbatched(table) for table in self.compile(subquery, bid, budget).tables({}, {})]]


def unbatched(table: Table) -> Table:
    assert not isinstance(table.densities, int)
    return Table(table.log_weights[..., 0], table.log_scale, table.densities[..., 0], *table[3:])


def require_finite(subquery: SubQuery) -> None:
    if not subquery.finite:
        node = next(filter(is_soft, subquery.nodes))
        what = {"real": "is continuous", "int": "is an unbounded count"}.get(
            node.domain.kind, "takes too many values"
        )
        raise Decline(f"a value{f' at line {node.span.line}' if node.span else ''} {what}")
    if any(target.moment for target in subquery.targets):
        raise Decline("the queried number takes too many values to list")
