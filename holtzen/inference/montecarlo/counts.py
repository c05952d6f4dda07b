"""Latent counts, split so that their small values can be summed out.

Sampled one by one, counts that share a rate move together along a ridge that no proposal follows. So each
becomes a finite choice among its first values and "more", with its true mass as a weight. Only the excess in
that last case is still sampled, so nothing is cut off.
"""

from holtzen.abstraction.subquery import SubQuery
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node, ancestors

_FEW_COUNTS = 2
_FEWEST_VALUES, _MOST_VALUES = 30, 250
_REACH = 6
"""The values that are summed reach this many times the largest count that was observed."""


def with_counts_split(subquery: SubQuery) -> SubQuery:
    core = ancestors(subquery.observations)
    counts = {node for node in core if node.op == "draw" and node.domain.integral and not node.domain.size}
    counts = {node for node in counts if counts.isdisjoint(node.args)}
    points = [node.args[1] for node in core if node.op == "density" and not node.data.continuous]
    largest = max((point.data for point in points if point.op == "const"), default=0)
    last = max(_FEWEST_VALUES, int(_REACH * largest))
    if len(counts) <= _FEW_COUNTS or last > _MOST_VALUES:
        return subquery
    graph, weights = Graph(), list[Node]()

    def split(old: Node, draw: Node) -> Node:
        if old not in counts:
            return draw
        graph.span = draw.span
        choice, excess = (
            graph.draw(DISTRIBUTIONS["unif"], [0, last]),
            graph.draw(DISTRIBUTIONS["geometric"], [1 / last]),
        )
        count = graph.pick(choice, [*range(last), graph.apply("add", excess, last - 1)])
        chance = graph.apply("mul", 1 / last, graph.apply("pow", 1 - 1 / last, graph.apply("sub", excess, 1)))
        undone = graph.pick(choice, [*[last + 1.0] * last, graph.apply("div", last + 1.0, chance)])
        weights.extend([graph.density(draw.data, True, count, *draw.args), graph.weight(undone)])
        return count

    changed = graph.rewrite(subquery.nodes, split)
    return subquery.over(changed, weights)
