"""Calls of the functions that some engine knows, as units that the graph can be cut at."""

from collections.abc import Iterable, Sequence

from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, Node, ancestors
from holtzen.ir.pinning import pin
from holtzen.ir.program import Call


def pinned_calls(
    graph: Graph, calls: Iterable[Call], roots: Sequence[Node], observations: Sequence[Node]
) -> tuple[list[Call], list[Node]]:
    """The calls that stand alone, with their own evidence pinned, and all the observations after that."""
    kept, observations = [], list(observations)
    for call in calls:
        members = members_of(call)
        others = [node for node in observations if node not in call.observations]
        unseen = len(others) + len(call.observations) > len(observations)
        if unseen or any(node.op in RANDOM_OPS and node.serial < call.start for node in members):
            continue
        if members.isdisjoint(ancestors([*roots, *others], {call.value})):
            (value,), own = pin(graph, [call.value], call.observations)
            if value is call.value:
                kept.append(call._replace(observations=tuple(own)))
                observations = [*others, *own]
    return kept, observations


def members_of(call: Call) -> set[Node]:
    return set(ancestors([call.value, *call.observations]))


def calls_within(calls: Iterable[Call], nodes: Sequence[Node]) -> list[Call]:
    present = set(nodes)
    return [call for call in calls if call.value in present and present.issuperset(call.observations)]


def sole_call(calls: Iterable[Call], roots: Sequence[Node]) -> Call | None:
    """The call that makes all the draws behind the roots, and is seen only through its result."""
    for call in calls:
        outside = ancestors([root for root in roots if root not in call.observations], {call.value})
        if not any(node.op in RANDOM_OPS for node in outside):
            return call
    return None
