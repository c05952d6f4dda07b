"""Chains of one associative operator: sums of integers, conjunctions and disjunctions."""

from collections.abc import Container, Iterable, Iterator, Sequence

from holtzen.ir.node import Node, use_counts

_LARGEST = 1 << 29
"""Operands that meet in another order make partial sums that are known only by their bounds, which must be small."""


def is_link(node: Node) -> bool:
    if node.op == "add":
        return all(
            own.op != "const" and own.domain.integral and max(-own.domain.low, own.domain.high) < _LARGEST
            for own in (node, *node.args)
        )
    return node.op in ("and", "or") and all(arg.op != "const" for arg in node.args)


def inner_links(nodes: Sequence[Node], roots: Iterable[Node]) -> set[Node]:
    """The links that nothing reads but the next link of their chain."""
    uses = use_counts(nodes, roots)
    return {
        arg
        for node in nodes
        if is_link(node)
        for arg in node.args
        if arg.op == node.op and uses[arg] == 1 and is_link(arg)
    }


def operands(last: Node, inner: Container[Node]) -> list[Node]:
    """Of the chain that ends in `last`, from left to right."""
    found, pending = [], list(last.args[::-1])
    while pending:
        node = pending.pop()
        if node in inner:
            pending += node.args[::-1]
        else:
            found.append(node)
    return found


def conjuncts(conditions: Sequence[Node]) -> Iterator[Node]:
    seen: set[Node] = set()
    pending = list(conditions[::-1])
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            if node.op == "and":
                pending += node.args[::-1]
            else:
                yield node
