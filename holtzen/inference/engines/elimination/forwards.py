"""Rewriting what a program assembles from its end backwards, so that it can be computed as the draws are made.

The value that a loop with an exit leaves, and the result of a recursion or a search, nest like
`a if c else (b if d else ...)` or `a or (c and (b or ...))`. As they stand, every part must be kept to the end.
"""

import heapq
from collections.abc import Callable, Sequence

from holtzen.ir.domain import BOOLEAN
from holtzen.ir.node import RANDOM_OPS, TRUE, Node, use_counts

_LEAST_DEPTH = 3
_LOGIC = ("and", "or")
_MOST_GROWTH = 4

Current = Callable[[Node], Node]


def run_forwards(nodes: Sequence[Node], roots: Sequence[Node]) -> dict[Node, Node]:
    """The new form of each node that changes. All keep their values and domains."""
    uses, times = use_counts(nodes, roots), _times(nodes)
    nested = {
        node: place for node in nodes if (place := _later_choice(node, times)) and uses[node.args[place]] == 1
    }
    inner = {node.args[place] for node, place in nested.items()}
    outermost = set(roots)
    for node in nodes:
        if node.op != "or" and not _early_factor(node, times):
            outermost.update(node.args)
    changed: dict[Node, Node] = {}

    def current(node: Node) -> Node:
        return changed.get(node, node)

    allowance = _MOST_GROWTH * len(nodes)
    for node in nodes:
        new = None
        if node in nested and node not in inner:
            new = _first_that_holds(node, nested, current)
        elif node.op in _LOGIC and node in outermost and allowance > 0:
            spine = _spine(node, times)
            allowance -= len(spine)
            new = _multiplied_out(spine, times, current)
        if not new and not changed.keys().isdisjoint(node.args):
            new = Node(node.op, tuple(map(current, node.args)), node.data, node.domain, node.span)
        if new:
            changed[node] = new
    return changed


def _times(nodes: Sequence[Node]) -> dict[Node, int]:
    """When the program first reads the last of the draws that each node depends on."""
    times: dict[Node, int] = {}
    clock = 0
    for node in nodes:
        for arg in node.args:
            if arg not in times:
                clock += 1
                times[arg] = clock if arg.op in RANDOM_OPS else 0
        if node.op not in RANDOM_OPS:
            times[node] = max(map(times.__getitem__, node.args), default=0)
    return times


def _later_choice(node: Node, times: dict[Node, int]) -> int:
    """The place among the arguments of a two-way pick of another such pick that chooses later, or 0."""
    if not _is_two_way(node):
        return 0
    later = [(times[arg.args[0]], place) for place, arg in enumerate(node.args) if place and _is_two_way(arg)]
    time, place = max(later, default=(0, 0))
    return place if time > times[node.args[0]] else 0


def _is_two_way(node: Node) -> bool:
    return node.op == "pick" and node.args[0].domain is BOOLEAN


def _first_that_holds(root: Node, nested: dict[Node, int], current: Current) -> Node | None:
    """Carry the value so far, and whether it is final."""
    cases, node = [], root
    while node in nested:
        place = nested[node]
        cases.append((current(node.args[0]), place, current(node.args[3 - place])))
        node = node.args[place]
    cases.append((current(node.args[0]), 1, current(node.args[2])))
    if len(cases) < _LEAST_DEPTH:
        return None
    settled: Node | None = None
    value = cases[0][2]
    later = [*(case[2] for case in cases[1:]), current(node.args[1])]
    for (selector, place, _), following in zip(cases, later, strict=True):
        stops = selector if place == 1 else _logic("not", selector)
        settled = _logic("or", settled, stops) if settled else stops
        value = Node("pick", (settled, following, value), None, root.domain, root.span)
    return value


def _early_factor(node: Node, times: dict[Node, int]) -> Node | None:
    if node.op != "and" or times[node.args[0]] == times[node.args[1]]:
        return None
    return min(node.args, key=times.__getitem__)


def _spine(root: Node, times: dict[Node, int]) -> dict[Node, list[Node]]:
    """The logic that waits for the root's last draw and is linear in what does: newest first, each with its terms."""
    spine: dict[Node, list[Node]] = {}
    pending, seen = [(-root.serial, root)], {root}
    while pending:
        node = heapq.heappop(pending)[1]
        early = _early_factor(node, times)
        opens = node.op in _LOGIC and times[node] == times[root] and (early or node.op == "or")
        spine[node] = [arg for arg in node.args if arg is not early] if opens else []
        for term in spine[node]:
            if term not in seen:
                seen.add(term)
                heapq.heappush(pending, (-term.serial, term))
    return spine


def _multiplied_out(spine: dict[Node, list[Node]], times: dict[Node, int], current: Current) -> Node | None:
    """Carry, for each node of the spine, whether it would make the root true."""
    if sum(node.op == "and" for node, terms in spine.items() if terms) < _LEAST_DEPTH:
        return None
    suffices, result = {next(iter(spine)): TRUE}, None
    for node, terms in spine.items():
        own, factor = suffices[node], _early_factor(node, times) if terms else node
        if factor:
            own = current(factor) if own is TRUE else _logic("and", own, current(factor))
        if not terms:
            result = _logic("or", result, own) if result else own
        for term in terms:
            known = suffices.get(term, own)
            suffices[term] = (
                TRUE if TRUE in (known, own) else own if known is own else _logic("or", known, own)
            )
    return result


def _logic(op: str, *args: Node) -> Node:
    return Node(op, args, None, BOOLEAN, args[-1].span)
