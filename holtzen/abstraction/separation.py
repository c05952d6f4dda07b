"""Rewriting comparisons that mix finite and continuous values, so that the two meet only in Booleans.

`y * floor(z) < 1`, with `y` in 0..3 and `z` positive, becomes `y < 1 or z < 1`.
"""

import math
from collections.abc import Sequence
from typing import Any

from holtzen.ir.equalities import are_identical, is_real
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node, ancestors, by_age, is_soft, tainted
from holtzen.ir.operators import OPERATORS

_MOST_VALUES = 64
_MOST_THRESHOLDS = 8
_MOST_CONE_NODES = 40


def separate(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    """Equivalent roots."""

    def rule(original: Node, node: Node) -> Node:
        if original.domain.size and not node.domain.size:
            # Its bounds came from a comparison that is now written another way.
            return Node(node.op, node.args, node.data, original.domain, node.span)
        return _separated(graph, node, 2)

    changed = graph.rewrite(ancestors(roots), rule)
    return [changed.get(root, root) for root in roots]


def _separated(graph: Graph, node: Node, depth: int) -> Node:
    if node.op not in ("lt", "le", "eq") or not any(map(is_soft, node.args)):
        return node
    graph.span = node.span
    if are_identical(*node.args):
        return graph.node(node.op != "lt")
    if node.op != "eq" and sorted(arg.op for arg in node.args) == ["const", "pick"]:
        return _through_picks(graph, node, depth)
    cone, finite = _cone(node)
    if not depth or len(finite) != 1 or finite[0].domain.size > _MOST_VALUES:
        return _peeled(graph, node)
    selector, cases = finite[0], []
    for value in selector.domain.values:
        given = {selector: graph.node(value)}
        for inner in cone:
            if any(arg in given for arg in inner.args):
                given[inner] = graph.rebuild(inner, [given.get(arg, arg) for arg in inner.args])
        cases.append(_separated(graph, given[node], depth - 1))
    distinct = list(dict.fromkeys(cases))
    if len(distinct) > _MOST_THRESHOLDS:
        return _peeled(graph, node)
    result = distinct[-1]
    for case in reversed(distinct[:-1]):
        result = graph.select(_among(graph, selector, [other is case for other in cases]), case, result)
    return result


def _through_picks(graph: Graph, comparison: Node, depth: int) -> Node:
    """Compare each option instead. A maximum is below a level if all its operands are, whichever is greatest."""
    below = comparison.args[1].op == "const"
    root, level = comparison.args[not below], comparison.args[below]
    spine: dict[Node, bool] = {}
    pending = [root]
    while pending:
        node = pending.pop()
        if node not in spine:
            spine[node] = node.op == "pick" and is_soft(node)
            pending += node.args[1:] if spine[node] else ()
    results: dict[Node, Node] = {}
    for node in sorted(spine, key=by_age):
        if not spine[node]:
            leaf = graph.apply(comparison.op, *((node, level) if below else (level, node)))
            results[node] = _separated(graph, leaf, depth)
            continue
        selector, options = node.args[0], [results[option] for option in node.args[1:]]
        if selector.op in ("lt", "le") and set(selector.args) == set(node.args[1:]):
            is_maximum = selector.args == node.args[1:]
            results[node] = graph.apply("and" if is_maximum == below else "or", *options)
        else:
            results[node] = graph.pick(selector, options)
    return results[root]


def _cone(comparison: Node) -> tuple[list[Node], list[Node]]:
    """The arithmetic that feeds a comparison, back to its draws, and the finite nodes that enter it."""
    cone, pending = {comparison: None}, list(comparison.args)
    finite: dict[Node, None] = {}
    while pending:
        node = pending.pop()
        if len(cone) > _MOST_CONE_NODES:
            return [], []
        if node.op == "const" or node in cone:
            continue
        if not is_soft(node):
            finite[node] = None
        elif node.op == "pick" or node.op in OPERATORS:
            cone[node] = None
            pending += node.args
    return sorted(cone, key=by_age), list(finite)


def _among(graph: Graph, selector: Node, chosen: list[bool]) -> Node:
    """Whether the selector is at a chosen position, written as one comparison where that is possible."""
    count, values = sum(chosen), selector.domain.values
    if selector.domain.kind in ("int", "float") and all(chosen[:count]) and values[count - 1] < values[count]:
        return graph.apply("lt", selector, values[count])
    return graph.at_position(selector, chosen.index(True)) if count == 1 else graph.pick(selector, chosen)


def _peeled(graph: Graph, comparison: Node) -> Node:
    """Move constants and `floor` across an inequality, so that equivalent thresholds become one node."""
    if comparison.op == "eq" or "const" not in (comparison.args[0].op, comparison.args[1].op):
        return comparison
    below = comparison.args[1].op == "const"
    node, level = comparison.args[not below], comparison.args[below].data
    # From here on the comparison is `node < level` if strict, else `node <= level`, negated unless `below`.
    strict = (comparison.op == "lt") == below
    while math.isfinite(level) and is_soft(node) and node.domain.kind != "float":
        other = next((arg for arg in node.args if arg.op != "const"), node)
        constant: Any = next((arg.data for arg in node.args if arg.op == "const"), None)
        if node.op == "floor":
            level, strict = (math.ceil(level) if strict else math.floor(level) + 1), True
        elif node.op in ("add", "sub") and node.args[1].op == "const" and is_real(node) and is_real(other):
            level = level - constant if node.op == "add" else level + constant
        elif node.op == "neg" or (node.op == "mul" and constant):
            factor = -1 if node.op == "neg" else constant
            level = level / factor
            if factor < 0:
                below, strict = not below, not strict
        else:
            break
        node = other
    if node in comparison.args:
        return comparison
    result = graph.apply("lt" if strict else "le", node, int(level) if level == int(level) else level)
    return result if below else graph.negate(result)


def found_predicates(root: Node, most: int) -> list[Node]:
    """The thresholds on continuous values that `root` combines by logic, with the finite conditions beside them.

    Nothing, unless there are a few such parts and they are independent.
    """
    soft = tainted(ancestors([root]), is_soft)
    parts: dict[Node, None] = {}
    pending = [root]
    for _ in range(4 * most):
        node = pending.pop()
        logical = node.op in ("and", "or", "not", "pick") and all(
            arg.domain.kind == "bool" for arg in node.args
        )
        if logical and node in soft:
            pending += reversed(node.args)
        elif node not in (TRUE, FALSE):
            parts[node] = None
        if not pending:
            return list(parts) if 1 < len(parts) <= most else []
    return []
