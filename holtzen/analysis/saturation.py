"""Keeping no more of a counter than matters: up to the numbers that it is compared with, or its remainder."""

import math
from collections.abc import Callable, Collection

from holtzen.analysis.hypergraph import Assign, Call, HyperGraph, Seq, expressions_at, variables_in
from holtzen.ir.graph import Graph
from holtzen.ir.linear import Linear, linear_form
from holtzen.ir.node import Node, ancestors


def saturate(graph: HyperGraph) -> None:
    """Changes the graph, but not its results."""
    flows = [own for point in graph.points for own in point.flows]
    counters = {own for own, _ in flows if own.domain.kind == "int" and not own.domain.size}
    if not counters:
        return
    read = list[Node](graph.main.results)
    read += [own for point in graph.points if not point.flows for own in expressions_at(point)]
    nodes = Graph()
    stoppable, ceiling = _stoppable({own for own in counters if own.domain.high == math.inf}, flows, read)
    _replace(graph, stoppable, lambda own: nodes.select(nodes.apply("lt", own, ceiling), own, ceiling))
    periodic, period = _periodic(counters - stoppable, flows, read)
    _replace(graph, periodic, lambda own: nodes.apply("mod", own, period))


def _stoppable(
    stoppable: set[Node], flows: list[tuple[Node, Node]], read: list[Node]
) -> tuple[set[Node], int]:
    """The variables that only feed comparisons with numbers, and each other without making them smaller. With a
    ceiling above those numbers."""
    nodes = Graph()
    tests = {
        node
        for node in ancestors([*read, *(value for _, value in flows)])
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
    return stoppable, ceiling


def _periodic(periodic: set[Node], flows: list[tuple[Node, Node]], read: list[Node]) -> tuple[set[Node], int]:
    """The variables that only feed remainders, and each other, by whole multiples. With a period common to all."""
    remainders = {
        node
        for node in ancestors([*read, *(value for _, value in flows)])
        if node.op == "mod" and node.domain.integral and node.args[1].op == "const" and node.args[1].data
    }

    def keep_multiples(value: Node) -> None:
        others = [term for term in linear_form(value).terms if term.op != "variable"]
        periodic.difference_update(ancestors(others, remainders))

    periodic.difference_update(ancestors(read, remainders))
    for node in remainders:
        keep_multiples(node.args[0])
    size = -1
    while size != (size := len(periodic)):
        for variable, value in flows:
            if variable in periodic:
                keep_multiples(value)
            else:
                periodic.difference_update(ancestors([value], remainders))
    divisors = [node.args[1].data for node in remainders if not periodic.isdisjoint(ancestors([node]))]
    return periodic if divisors else set(), math.lcm(*divisors)


def _replace(graph: HyperGraph, variables: Collection[Node], new: Callable[[Node], Node]) -> None:
    """Change each value that is assigned or passed to one of the variables."""
    for point in graph.points:
        if isinstance(edge := point.edge, Seq) and isinstance(edge.action, Assign):
            values = {key: new(own) if key in variables else own for key, own in edge.action.values.items()}
            point.edge = edge._replace(action=Assign(values))
        elif isinstance(edge, Call):
            pairs = zip(edge.routine.parameters, edge.arguments, strict=True)
            point.edge = edge._replace(
                arguments=tuple(new(own) if key in variables else own for key, own in pairs)
            )
