"""Tighter domains under a condition, so that `x + 1 if x < 9 else x` stays below 10 however often it runs."""

from collections.abc import Callable

from holtzen.ir.domain import Domain, integers, of_values, union
from holtzen.ir.node import Node
from holtzen.ir.operators import OPERATORS

Facts = dict[Node, Domain]
ImageOf = Callable[[str, tuple[Domain, ...]], Domain]

_DEPTH = 4


def facts_from(condition: Node, holds: bool) -> Facts:
    """The domains that shrink where `condition` has the value `holds`."""
    facts: Facts = {}
    pending = [(condition, holds, 0)]
    while pending:
        node, holds, depth = pending.pop()
        if node.op == "not":
            pending.append((node.args[0], not holds, depth))
        elif node.op == ("and" if holds else "or") and depth < _DEPTH:
            pending += [(arg, holds, depth + 1) for arg in node.args]
        elif node.op in ("lt", "le", "eq") and all(arg.domain.numeric for arg in node.args):
            _learn(facts, node.op, node.args[0], node.args[1], holds)
    for node, domain in list(facts.items()):
        if node.op == "abs":
            inner = node.args[0]
            facts[inner] = _clip(facts.get(inner, inner.domain), -domain.high, domain.high)
    return facts


def _learn(facts: Facts, op: str, a: Node, b: Node, holds: bool) -> None:
    left, right = facts.get(a, a.domain), facts.get(b, b.domain)
    gap = int(left.integral and right.integral)
    if op == "eq" and holds:
        facts[a], facts[b] = _clip(left, right.low, right.high), _clip(right, left.low, left.high)
    elif op == "eq":
        if gap and right.size == 1:
            facts[a] = _clip(left, left.low + (left.low == right.low), left.high - (left.high == right.low))
    elif holds:
        gap *= op == "lt"
        facts[a] = _clip(left, left.low, right.high - gap)
        facts[b] = _clip(right, left.low + gap, right.high)
    else:
        _learn(facts, "le" if op == "lt" else "lt", b, a, True)


def _clip(domain: Domain, low: float, high: float) -> Domain:
    low, high = max(low, domain.low), min(high, domain.high)
    if (low == domain.low and high == domain.high) or low > high:
        return domain
    if domain.size and not isinstance(domain.values, range):
        kept = [value for value in domain.values if not (value < low or value > high)]
        return of_values(kept) if kept else domain
    if domain.integral:
        return integers(low, high) if high - low >= 1 or low == int(low) else domain
    return Domain(domain.kind, low, high, atomless=domain.atomless)


def narrowed(node: Node, facts: Facts, image_of: ImageOf, depth: int = _DEPTH) -> Domain:
    """The domain of `node` where `facts` hold."""
    if node in facts:
        return facts[node]
    if not depth or node.domain.kind == "bool" or not (node.op in OPERATORS or node.op == "pick"):
        return node.domain
    args = node.args[1:] if node.op == "pick" else node.args
    if len(args) > 2:
        return node.domain
    domains = tuple([narrowed(arg, facts, image_of, depth - 1) for arg in args])
    if all(domain is arg.domain for domain, arg in zip(domains, args, strict=True)):
        return node.domain
    wider = union(domains) if node.op == "pick" else image_of(node.op, domains)
    return _clip(wider, node.domain.low, node.domain.high) if wider.numeric else wider


def signed(node: Node, domain: Domain, condition: Node, holds: bool) -> Domain:
    """Where `condition` orders two integers, the sign of their difference is known."""
    if node.op != "sub" or condition.op not in ("lt", "le") or not domain.integral:
        return domain
    less, greater = condition.args if holds else condition.args[::-1]
    if node.args == (greater, less):
        return _clip(domain, 0, domain.high)
    return _clip(domain, domain.low, 0) if node.args == (less, greater) else domain
