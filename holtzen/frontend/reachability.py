"""Reachability over links that may be down, as Boolean nodes.

Vertices with one or two neighbours are bypassed. The others are added one at a time, keeping the transitive closure
on the frontier alone. Those nodes say just what the rest of the graph can see of the part so far, so their diagrams
and tables stay small. Repeated relaxation reaches the same result through far larger ones.
"""

from collections.abc import Hashable, Iterable, Sequence

from holtzen.frontend.vertex_orders import narrow_order
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node

Link = tuple[Hashable, Hashable, Node]
Row = dict[Hashable, Node]


def reached(graph: Graph, links: Sequence[Link], source: Hashable, directed: bool) -> dict[Hashable, Node]:
    network = _Network(graph, source, directed, [source, *(end for link in links for end in link[:2])])
    vertices = list(network.into)
    for link in links:
        network.connect(*link)
    network.bypass_thin_vertices()
    network.sweep(narrow_order(network.into, network.out_of, source))
    result = {source: TRUE}
    for vertex, routes in reversed(network.routes.items()):
        result[vertex] = _through(graph, [(result.get(start, FALSE), up) for start, up in routes.items()])
    return {vertex: result.get(vertex, FALSE) for vertex in vertices}


def _through(graph: Graph, pairs: Iterable[tuple[Node, Node]]) -> Node:
    return graph.any_of(graph.apply("and", *pair) for pair in pairs)


class _Network:
    def __init__(self, graph: Graph, source: Hashable, directed: bool, vertices: Sequence[Hashable]) -> None:
        self.graph, self.source, self.directed = graph, source, directed
        self.into: dict[Hashable, Row] = {vertex: {} for vertex in vertices}
        self.out_of: dict[Hashable, Row] = {vertex: {} for vertex in vertices}
        self.routes: dict[Hashable, Row] = {}
        """A vertex is reached if one of these leads to it from a reached vertex: the source, or a later key."""

    def connect(self, a: Hashable, b: Hashable, up: Node) -> None:
        for start, end in [(a, b)] if self.directed else [(a, b), (b, a)]:
            if start != end and end != self.source and up is not FALSE:
                known = self.out_of[start].get(end, FALSE)
                self.out_of[start][end] = self.into[end][start] = self.graph.apply("or", known, up)

    def bypass_thin_vertices(self) -> None:
        pending = list(self.into)
        for vertex in pending:
            if vertex == self.source or vertex in self.routes:
                continue
            inward, outward = self.into[vertex], self.out_of[vertex]
            if max(len(inward), len(outward)) > 2 or len(neighbours := [*inward | outward]) > 2:
                continue
            self.routes[vertex] = inward
            del self.into[vertex], self.out_of[vertex]
            for start in inward:
                del self.out_of[start][vertex]
            for end in outward:
                del self.into[end][vertex]
            pairs = [(start, end) for start in inward for end in outward if start != end]
            for start, end in pairs if self.directed else pairs[:1]:
                self.connect(start, end, self.graph.apply("and", inward[start], outward[end]))
            pending += neighbours

    def sweep(self, order: Sequence[Hashable]) -> None:
        """An entrance is the source, or has links in from a vertex yet to come. An exit has such links out."""
        graph, place = self.graph, {vertex: index for index, vertex in enumerate(order)}

        def last(row: Row) -> int:
            return max([place.get(vertex, -1) for vertex in row], default=-1)

        entered = {vertex: last(self.into[vertex]) for vertex in order} | {self.source: len(order)}
        needed = {vertex: max(entered[vertex], last(self.out_of[vertex])) for vertex in entered}
        closure: dict[Hashable, Row] = {self.source: {self.source: TRUE}}
        """For each entrance, whether it reaches each entrance and exit through the vertices so far."""
        for now, vertex in enumerate(order):
            inward, outward = self.into[vertex].items(), self.out_of[vertex].items()
            arriving = {
                start: _through(graph, [(row[other], up) for other, up in inward if other in row])
                for start, row in closure.items()
            }
            leaving = {} if self.directed else dict(arriving)
            for other, up in outward if self.directed else ():
                for end, onward in closure.get(other, {}).items():
                    leaving[end] = graph.apply("or", leaving.get(end, FALSE), graph.apply("and", up, onward))
            closure[vertex] = {**leaving, vertex: TRUE}
            finished = [start for start in closure if entered[start] <= now]
            closure = {start: row for start, row in closure.items() if entered[start] > now}
            self._extend(closure, vertex, arriving, leaving)
            for end in finished:
                self.routes[end] = {start: row[end] for start, row in closure.items() if end in row}
            for start, row in closure.items():
                closure[start] = {end: up for end, up in row.items() if needed[end] > now and up is not FALSE}

    def _extend(self, closure: dict[Hashable, Row], vertex: Hashable, arriving: Row, leaving: Row) -> None:
        """Add the paths through the new vertex."""
        done: set[Hashable] = set()
        for start, row in closure.items():
            if start != vertex and arriving[start] is not FALSE:
                row[vertex] = arriving[start]
                for end, onward in leaving.items():
                    if not self.directed and end in done:
                        row[end] = closure[end][start]
                    elif end != start:
                        route = self.graph.apply("and", arriving[start], onward)
                        row[end] = self.graph.apply("or", row.get(end, FALSE), route)
                done.add(start)
