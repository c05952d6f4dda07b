"""Stopping a counter once it has passed every number that it is compared with."""

from __future__ import annotations

import math

from holtzen.analysis.hypergraph import Assign, Call, HyperGraph, Seq, expressions_at, variables_in
from holtzen.ir.graph import Graph
from holtzen.ir.linear import Linear, linear_form
from holtzen.ir.node import Node, ancestors


def saturate(graph: HyperGraph) -> None:
    """Changes the graph, but not its results. A variable qualifies if it only feeds such comparisons, and other
    such variables without making them smaller."""
    nodes, flows, read = (
        Graph(),
        [own for point in graph.points for own in point.flows],
        list[Node](graph.main.results),
    )
    for point in graph.points:
        if not isinstance(point.edge, Call) and not (
            isinstance(point.edge, Seq) and isinstance(point.edge.action, Assign)
        ):
            read += expressions_at(point)
    stoppable = {own for own, _ in flows if own.domain.kind == "int" and own.domain.high == math.inf}
    if not stoppable:
        return
    everything = ancestors([*read, *(value for _, value in flows)])
    tests = {
        node
        for node in everything
        if node.op in ("lt", "le", "eq") and all(arg.domain.numeric for arg in node.args)
    }
    ceiling = 0

    def disqualify(expressions: list[Node]) -> None:
        stoppable.difference_update(ancestors(expressions, tests))

    def rising(form: Linear) -> float:
        """Keeps the variables that count at least once towards the form, and gives the least that the rest adds."""
        disqualify([term for term, scale in form.terms.items() if term.op != "variable" or scale < 1])
        lows = {
            term: min(scale * term.domain.low, scale * term.domain.high) for term, scale in form.terms.items()
        }
        return float(
            form.constant + sum(min(low, 0) if term in stoppable else low for term, low in lows.items())
        )

    disqualify(read)
    for test in tests:
        if not stoppable.isdisjoint(variables_in([test])):
            sides = test.args[:: 1 if test.args[1].domain.high < math.inf else -1]
            if (least := rising(linear_form(nodes.apply("sub", *sides)))) == -math.inf:
                disqualify(list(sides))
            else:
                ceiling = max(ceiling, math.floor(-least) + 1)
    size = -1
    while size != (size := len(stoppable)):
        for variable, value in flows:
            if variable not in stoppable or rising(linear_form(value)) < 0:
                disqualify([value])
    for point in graph.points:
        if isinstance(edge := point.edge, Seq) and isinstance(edge.action, Assign):
            values = {
                key: _capped(nodes, own, ceiling) if key in stoppable else own
                for key, own in edge.action.values.items()
            }
            point.edge = edge._replace(action=Assign(values))
        elif isinstance(edge, Call):
            pairs = zip(edge.routine.parameters, edge.arguments, strict=True)
            point.edge = edge._replace(
                arguments=tuple(
                    _capped(nodes, own, ceiling) if key in stoppable else own for key, own in pairs
                )
            )


def _capped(nodes: Graph, value: Node, ceiling: int) -> Node:
    return nodes.select(nodes.apply("lt", value, ceiling), value, ceiling)
