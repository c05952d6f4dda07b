"""Reachability over links that may be down, as Boolean nodes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node

Link = tuple[Hashable, Hashable, Node]


def reached(graph: Graph, links: Sequence[Link], source: Hashable, directed: bool) -> dict[Hashable, Node]:
    """Gaussian elimination over (or, and): removing a vertex links each of its predecessors to each successor.

    Vertices go in breadth-first order, so that each new link spans only the frontier and its diagram stays
    small. Repeated relaxation reaches the same diagrams through far larger ones.
    """
    into: dict[Hashable, dict[Hashable, Node]] = {source: {}}
    out_of: dict[Hashable, dict[Hashable, Node]] = {source: {}}

    def connect(a: Hashable, b: Hashable, up: Node) -> None:
        for start, end in [(a, b)] if directed else [(a, b), (b, a)]:
            if start != end and end != source:
                known = out_of[start].get(end, FALSE)
                out_of[start][end] = into[end][start] = graph.apply("or", known, up)

    for a, b, up in links:
        for vertex in (a, b):
            into.setdefault(vertex, {})
            out_of.setdefault(vertex, {})
        connect(a, b, up)
    order = _breadth_first(out_of, source)[1:]
    done: set[Hashable] = set()
    for vertex in order:
        done.add(vertex)
        joined: set[tuple[Hashable, Hashable]] = set()
        successors = [(end, up) for end, up in out_of[vertex].items() if end not in done]
        for start, inward in [pair for pair in into[vertex].items() if pair[0] not in done]:
            for end, outward in successors:
                if directed or (end, start) not in joined:
                    joined.add((start, end))
                    connect(start, end, graph.apply("and", inward, outward))
    result = {source: TRUE}
    for vertex in reversed(order):
        routes = [
            graph.apply("and", result[start], up) for start, up in into[vertex].items() if start in result
        ]
        result[vertex] = graph.any_of(routes)
    return {vertex: result.get(vertex, FALSE) for vertex in into}


def _breadth_first(neighbours: dict[Hashable, dict[Hashable, Node]], start: Hashable) -> list[Hashable]:
    order, seen = [start], {start}
    for vertex in order:
        fresh: Iterable[Hashable] = [other for other in neighbours[vertex] if other not in seen]
        seen.update(fresh)
        order += fresh
    return order
