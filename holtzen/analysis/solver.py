"""The one backward, interprocedural solver. It follows Bourdoncle's recursive order."""

from collections.abc import Container, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from holtzen.analysis.algebra import Algebra
from holtzen.analysis.components import components
from holtzen.analysis.hypergraph import Call, Cond, HyperGraph, Ndet, Point, Prob, Seq, dependencies


class _Cycle(NamedTuple):
    head: Point
    inside: Sequence[Point | _Cycle]


def solve[V](graph: HyperGraph, domain: Algebra[V]) -> dict[Point, V]:
    """For each point, the summary of all that follows it up to its routine's exit."""
    solver = _Solver(graph, domain)
    solver.run(_order([graph.main.entry], graph.sources))
    return solver.values


def _order(roots: Iterable[Point], among: Container[Point]) -> list[Point | _Cycle]:
    def onward(point: Point) -> list[Point]:
        return [target for target in dependencies(point) if target in among]

    return [
        _Cycle(head, _order(filter(set(rest).__contains__, onward(head)), set(rest)))
        if rest or head in onward(head)
        else head
        for head, *rest in components(roots, onward)
    ]


class _Solver[V]:
    def __init__(self, graph: HyperGraph, domain: Algebra[V]) -> None:
        self.graph = graph
        self.domain = domain
        self.values: dict[Point, V] = {}

    def run(self, order: Sequence[Point | _Cycle]) -> None:
        for item in order:
            if isinstance(item, _Cycle):
                self.values[item.head] = self.domain.fixpoint(item.head, partial(self._round, item))
            elif item.edge and len(self.graph.sources[item]) > 1:
                self.values[item] = self.domain.shared(item, self._value(item))
            else:
                self.values[item] = self._value(item)

    def _round(self, cycle: _Cycle, assumed: V) -> V:
        self.values[cycle.head] = assumed
        self.run(cycle.inside)
        return self._value(cycle.head)

    def _value(self, point: Point) -> V:
        domain, values = self.domain, self.values
        match point.edge:
            case Seq(action, then):
                return domain.seq(domain.action(action), values[then])
            case Call(routine, _, _, then) as call:
                return domain.seq(domain.call(call, values[routine.entry]), values[then])
            case Cond(test, yes, no):
                return domain.cond(test, values[yes], values[no])
            case Prob(chance, yes, no):
                return domain.prob(chance, values[yes], values[no])
            case Ndet(choice, yes, no):
                return domain.ndet(choice, values[yes], values[no])
        return domain.one
