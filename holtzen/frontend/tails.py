"""Cutting off the tail of a count, for the operations that need a list of its values.

As with a loop that is cut short, the model is read with the cut ever further out, until it no longer matters.
"""

from functools import partial

from holtzen.frontend.machine import Machine
from holtzen.ir.node import Node, ancestors

LONG_TAIL = "this needs a list of the values of a count, and too many of them are likely"


def is_left_by_a_loop(node: Node) -> bool:
    """Then the loop's states list its values, though its domain does not."""
    return node.domain.kind != "real" and any(own.op == "invoke" for own in ancestors([node]))


def without_tail(machine: Machine, node: Node) -> Node:
    """An integer with no bound, on the runs where it is small. Any other node stays as it is."""
    domain, graph, depth = node.domain, machine.graph, machine.plans.depth // 2 - 1
    if domain.size or not domain.integral or machine.columns:
        return node
    # With a cut in a loop as well, no engine could weigh the runs that are lost in good time.
    if machine.summaries or machine.plans.failures or is_left_by_a_loop(node):
        return node
    low, high = max(domain.low, min(domain.high, 0) - depth), min(domain.high, max(domain.low, 0) + depth)
    machine.effects += 1
    beyond = graph.apply("or", graph.apply("lt", node, low), graph.apply("lt", high, node))
    machine.when(beyond, partial(machine.cut, LONG_TAIL))
    raised = graph.select(graph.apply("lt", node, low), low, node)
    return graph.select(graph.apply("lt", high, raised), high, raised)
