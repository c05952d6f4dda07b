"""Normal draws that are only added together, merged into one. Each would be a dimension of its own."""

from collections.abc import Iterator

from holtzen.abstraction.subquery import SubQuery
from holtzen.ir.graph import Graph
from holtzen.ir.linear import linear_parts
from holtzen.ir.node import Node, ancestors, use_counts


def with_noise_merged(subquery: SubQuery) -> SubQuery:
    sums = {max(terms, key=lambda draw: draw.serial): terms for terms in _sums(subquery) if len(terms) > 1}
    if not sums:
        return subquery
    graph, merged = Graph(), {draw: draw for terms in sums.values() for draw in terms}

    def rule(old: Node, new: Node) -> Node:
        """The newest draw of each sum takes the place of all."""
        if old not in merged:
            return new
        merged[old] = new
        mean = variance = graph.node(0.0)
        if old not in sums:
            return mean
        for draw, scale in sums[old].items():
            mu, sigma = (graph.apply("mul", scale / sums[old][old], arg) for arg in merged[draw].args)
            mean = graph.apply("add", mean, mu)
            variance = graph.apply("add", variance, graph.apply("mul", sigma, sigma))
        return graph.draw(old.data, [mean, graph.apply("sqrt", variance)])

    return subquery.over(graph.rewrite(subquery.nodes, rule))


def _sums(subquery: SubQuery) -> Iterator[dict[Node, float]]:
    """For each whole sum or comparison under the evidence: the normal draws that only it reads, and their scales."""
    uses, opened = use_counts(subquery.nodes, subquery.roots), set[Node]()
    for whole in reversed(ancestors(subquery.observations)):
        if whole in opened:
            continue
        pending = (
            [*zip(whole.args, (1, -1), strict=True)] if whole.op in ("lt", "le") else linear_parts(whole)
        )
        terms = {}
        for node, scale in pending:
            if node.domain.kind == "real" and uses[node] == 1 and scale:
                opened.add(node)
                pending += [(part, scale * own) for part, own in linear_parts(node)]
                if node.op == "draw" and node.data.name == "normal":
                    terms[node] = scale
        yield terms
