"""Turning a program's result into rewards, so that the counters which only feed it need no states."""

from typing import Any

from holtzen.analysis.components import components
from holtzen.analysis.hypergraph import (
    Assign,
    Call,
    HyperGraph,
    Point,
    Reward,
    Routine,
    Sample,
    Seq,
    expressions_at,
    variables_in,
)
from holtzen.analysis.states.listing import rational
from holtzen.ir.graph import Graph
from holtzen.ir.linear import linear_form
from holtzen.ir.node import Node

Weights = dict[Node, Any]
"""At a point: how much the result grows with each counter."""


class _Clash(Exception):
    """These variables have different weights on different paths, so they must be part of the state."""

    def __init__(self, variables: list[Node]) -> None:
        self.variables = variables


def with_counters_as_rewards(graph: HyperGraph) -> HyperGraph | None:
    """A graph with no results, whose rewards add up to the first result. None if it would spare no loop a variable."""
    order = [point for own in components([graph.main.entry], _targets) for point in reversed(own)]
    assignments = [own for own in graph.actions() if isinstance(own, Assign)]
    kept = {own for routine in graph.routines[1:] for own in routine.results}
    for point in graph.points:
        if not (isinstance(point.edge, Seq) and isinstance(point.edge.action, Assign)):
            kept.update(variables_in(expressions_at(point)))
    while True:
        size = -1
        while size != (size := len(kept)):
            kept.update(
                variables_in(own.values[key] for own in assignments for key in kept.intersection(own.values))
            )
        try:
            return _Conversion(graph, kept).converted(order)
        except _Clash as clash:
            kept.update(clash.variables)


def _targets(point: Point) -> tuple[Point, ...]:
    return point.targets


class _Conversion:
    def __init__(self, graph: HyperGraph, kept: set[Node]) -> None:
        self.graph = graph
        self.kept = kept
        self.nodes = Graph()
        self.weights: dict[Point, Weights] = {graph.main.exit: {graph.main.results[0]: 1}}
        self.main = Routine((), (), graph.main.source)
        self.copies = {graph.main.entry: self.main.entry, graph.main.exit: self.main.exit}

    def converted(self, order: list[Point]) -> HyperGraph | None:
        # Each sweep gives more points their weights. The last one checks them all.
        known = -1
        while known != (known := len(self.weights)):
            for point in order:
                self._convert(point)
        spares = any(self.weights.get(point) for point in order if point.loop)
        return HyperGraph(self.main) if spares else None

    def _copy(self, point: Point) -> Point:
        return self.copies.get(point) or self.copies.setdefault(point, Point(None, point.loop))

    def _convert(self, point: Point) -> None:
        edge, onward = point.edge, list(map(self._copy, point.targets))
        if edge is None:
            return
        # A path that never reaches the exit gives no weights, and its rewards count for nothing.
        known = [self.weights[target] for target in point.targets if target in self.weights]
        weights, gains = dict(known[0] if known else {}), list[tuple[Node, Any]]()
        if clashing := [key for own in known for key in {*own, *weights} if own.get(key) != weights.get(key)]:
            raise _Clash(clashing)
        if isinstance(edge, Seq) and isinstance(edge.action, Assign):
            changes = edge.action.values
            for value, weight in [
                (value, weights.pop(key)) for key, value in changes.items() if key in weights
            ]:
                self._spread(value, weight, weights, gains)
            rest = Point(
                Seq(Assign({key: own for key, own in changes.items() if key in self.kept}), onward[0])
            )
            self._copy(point).edge = self._earning(gains, rest).edge
        elif isinstance(edge, Seq | Call):
            made = (
                edge.results
                if isinstance(edge, Call)
                else edge.action[:1]
                if isinstance(edge.action, Sample)
                else ()
            )
            gains = [(own, weights.pop(own)) for own in made if own in weights]
            self._copy(point).edge = edge._replace(then=self._earning(gains, onward[0]))
        else:
            self._copy(point).edge = edge._replace(yes=onward[0], no=onward[1])
        if known:
            self.weights[point] = {key: weight for key, weight in weights.items() if weight}

    def _spread(
        self, value: Node, weight: Any, weights: dict[Node, Any], gains: list[tuple[Node, Any]]
    ) -> None:
        constant, terms = linear_form(value)
        gains.append((self.nodes.node(constant), weight))
        for term, scale in terms.items():
            if term.op == "variable" and term not in self.kept:
                weights[term] = weights.get(term, 0) + weight * rational(scale)
            elif lacking := [own for own in variables_in([term]) if own not in self.kept]:
                raise _Clash(lacking)
            else:
                gains.append((term, weight * rational(scale)))

    def _earning(self, gains: list[tuple[Node, Any]], then: Point) -> Point:
        for node, weight in gains:
            if node.op != "const" or node.data:
                scaled = self.nodes.apply("mul", node, weight.numerator)
                then = Point(
                    Seq(
                        Reward(
                            scaled
                            if weight.denominator == 1
                            else self.nodes.apply("div", scaled, weight.denominator)
                        ),
                        then,
                    )
                )
        return then
