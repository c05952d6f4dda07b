"""Two kinds of loop that end with probability 1, though their states cannot be listed and nothing linear shows it."""

from __future__ import annotations

import copy
import itertools
import math

from holtzen.analysis.lowering import lower
from holtzen.analysis.states.simulation import Simulation
from holtzen.frontend.layouts import settled
from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, Node, ancestors, graft
from holtzen.ir.procedures import FIRST_ARGUMENT, Procedure, invocations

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


def with_even_chances(loop: Procedure) -> Procedure | None:
    """The loop with 1/2 for each chance that is random, but the same in all rounds and never 0 or 1.

    Whether a finite chain surely ends depends only on which of its chances are 0.
    """
    if loop.kind != "loop":
        return None
    changing, half = loop.changing, Graph().node(0.5)

    def evened(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op != "draw" or node.data.name != "flip" or not args[0].domain.atomless:
            return None
        steady = not any(own in changing or own.op in RANDOM_OPS for own in ancestors(args))
        return Node("draw", (half,), node.data, node.domain, node.span) if steady else None

    if not (changed := graft(ancestors(loop.roots), evened)):
        return None
    twin = copy.copy(loop)
    twin.rewrite(lambda node: changed.get(node, node))
    return twin
