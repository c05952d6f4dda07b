"""Learning about a node by evaluating it at a few fixed points."""

from collections.abc import Collection, Sequence

import numpy as np

from holtzen.inference.numeric.problem import draws_in
from holtzen.inference.numeric.values import evaluate
from holtzen.ir.domain import Domain, reals
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node

_TAILS = np.array([1e-15, 0.5, 1 - 1e-15])
_ARBITRARY = 0.7390851


def likely_range(node: Node) -> Domain:
    """The span of a node's values, with its draws at mixtures of their middles and far tails."""
    generator, values = np.random.default_rng(0), {}
    for draw in draws_in([node]):
        side = generator.integers(3, size=256)
        if draw.domain.size:
            values[draw] = np.array([draw.domain.low, draw.domain.low, draw.domain.high])[side]
        elif draw.data.continuous:
            values[draw] = draw.data.quantile(_TAILS[side], _TAILS[2 - side], *evaluate(draw.args, values))
        else:
            mean, variance = draw.data.moments(*evaluate(draw.args, values))
            values[draw] = np.rint(np.maximum(mean + 25 * (side - 1) * np.sqrt(variance), draw.domain.low))
    (found,) = evaluate([node], values)
    return reals(max(np.nanmin(found), node.domain.low), min(np.nanmax(found), node.domain.high))


def where_cancelled(graph: Graph, nodes: Sequence[Node], draws: Collection[Node]) -> list[Node]:
    """Those of the nodes out of which the draws cancel, as in `x + y - y`, rewritten without them."""
    if not nodes:
        return []
    # Points come in pairs that differ only in the draws.
    steps = np.arange(12)
    values = {
        draw: 3 * np.sin((place + 1) * (1.0 + (steps if draw in draws else steps // 2)))
        for place, draw in enumerate(draws_in(nodes))
    }
    results = zip(nodes, evaluate(nodes, values), strict=True)
    kept = [node for node, result in results if np.allclose(result[::2], result[1::2], rtol=1e-9, atol=1e-12)]
    fixed = {draw: graph.node(1 if draw.domain.integral else _ARBITRARY) for draw in draws}
    return graph.substitute(kept, {draw: draw for draw in values} | fixed)
