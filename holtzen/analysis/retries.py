"""Two kinds of loop that end with probability 1, though their states cannot be listed and nothing linear shows it."""

import copy
import itertools
import math

from holtzen.analysis.lowering import lower
from holtzen.analysis.states.simulation import Simulation
from holtzen.frontend.layouts import settled
from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, Node, ancestors, graft
from holtzen.ir.procedures import FIRST_ARGUMENT, Procedure, invocations, invoke

_MOST_ROWS = 64
_TRIES = 20_000


def is_retry(call: Node) -> bool:
    """Whether its rounds are independent trials that can succeed. One that is seen to succeed proves that they can."""
    loop, graph = call.data, Graph()
    if loop.kind != "loop" or invocations(loop.observations):
        return False
    changing = {own: settled(loop.again, new) for own, new in loop.changing.items()}
    read = ancestors([loop.again])
    if not changing.keys().isdisjoint(read) and any(node.op in RANDOM_OPS for node in read):
        return False
    (fails,) = graph.substitute([loop.again], changing)
    nodes = ancestors([fails])
    given = {
        own: arg for own, arg in zip(loop.inputs, call.args[FIRST_ARGUMENT:], strict=True) if own in nodes
    }
    if not changing.keys().isdisjoint(given) or any(node.op == "nondet" for node in nodes):
        return False
    if not 0 < math.prod(arg.domain.size for arg in given.values()) <= _MOST_ROWS:
        return False
    for row in itertools.product(*(arg.domain.values for arg in given.values())):
        values = graph.substitute([fails], dict(zip(given, map(graph.node, row), strict=True)))
        simulation = Simulation(lower(values, ()), 0)
        if not any(simulation.run(_TRIES)[1] == (False,) for _ in range(_TRIES)):
            return False
    return True


def with_even_chances(procedure: Procedure) -> Procedure | None:
    """A copy with 1/2 for each chance that is random, but the same in all rounds or calls and never 0 or 1.

    Whether a finite chain surely ends depends only on which of its chances are 0.
    """
    twin, half, calls = copy.copy(procedure), Graph().node(0.5), invocations(procedure.observations)
    changing = set(procedure.changing)
    for call in calls:
        if call.data is procedure:
            passed = zip(procedure.inputs, call.args[FIRST_ARGUMENT:], strict=True)
            changing.update(own for own, new in passed if new is not own)

    def is_steady_flip(node: Node) -> bool:
        if node.op != "draw" or node.data.name != "flip" or not node.args[0].domain.atomless:
            return False
        return not any(own in changing or own.op in (*RANDOM_OPS, "invoke") for own in ancestors(node.args))

    def evened(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op == "invoke" and node.data is procedure:
            return invoke(twin, args, node.span)
        return Node("draw", (half,), node.data, node.domain, node.span) if is_steady_flip(node) else None

    if not any(map(is_steady_flip, nodes := ancestors(procedure.roots))):
        return None
    changed = graft(nodes, evened)
    twin.rewrite(lambda node: changed.get(node, node))
    return twin
