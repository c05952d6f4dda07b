"""One loop or recursion by itself, as a program."""

from collections.abc import Collection, Sequence
from functools import cache

from holtzen.analysis.findings import STATE_LIMITS, Analysis
from holtzen.analysis.hypergraph import Call
from holtzen.analysis.retries import is_retry, with_even_chances
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node, ancestors
from holtzen.ir.procedures import FIRST_ARGUMENT, RETURNED, Procedure, invoke, result
from holtzen.ir.program import Observation, Program

_MOST_VALUES = 4096


def alone(procedure: Procedure, arguments: Sequence[Node]) -> tuple[Program, list[Node]]:
    """The program that runs it on these arguments, and its outputs."""
    call = invoke(procedure, [TRUE, FALSE, *arguments], procedure.span)
    earlier = [node for node in ancestors(arguments) if node.op == "invoke"]
    returns = [Observation(result(own, RETURNED, BOOLEAN), own.data.span) for own in (*earlier, call)]
    outputs = [result(call, place, own.domain) for place, own in enumerate(procedure.results)]
    return Program(returns, [], [], {}, [], {}, True), outputs


def surely_ends(call: Node, domains: Collection[str]) -> bool:
    if is_retry(call):
        return True
    graph = Graph()

    def loosened(arg: Node) -> Node:
        if not 1 < arg.domain.size <= _MOST_VALUES:
            return arg
        return graph.pick(graph.draw(DISTRIBUTIONS["unif"], [0, arg.domain.size - 1]), arg.domain.values)

    evened = with_even_chances(call.data)
    analysis = Analysis(
        alone(evened or call.data, list(map(loosened, call.args[FIRST_ARGUMENT:])))[0],
        domains,
        STATE_LIMITS[:2],
    )

    @cache
    def proved() -> bool:
        return not evened and "invariants" in domains and analysis.invariants.termination().low == 1

    flow = analysis.graph()
    if evened and call.data.kind == "recursion" and flow.has(Call):
        return False  # Whether a branching process dies out depends on its very chances.
    for reached in analysis.explorations(flow):
        if reached.space.is_complete:
            return not reached.solve(lambda solved: solved.can_diverge)
        if proved():
            return True
    return proved()
