"""Which equalities in a graph need a density, and which hold always or almost never."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, Node, ancestors, is_soft, tainted, use_counts
from holtzen.ir.operators import FAILURES, OPERATORS
from holtzen.ir.weights import simplest_fraction

_LARGEST_IDENTITY = 200
_TRIALS = 12


def is_real(node: Node) -> bool:
    return node.domain.kind == "real"


def has_soft_mass(node: Node) -> bool:
    """Whether `node` is a discrete draw that no finite table describes."""
    return node.op == "draw" and not is_real(node) and any(map(is_soft, (node, *node.args)))


class Survey:
    def __init__(self, roots: Sequence[Node]) -> None:
        nodes = ancestors(roots)
        self.uses = use_counts(nodes, roots)
        self.counts: set[Node] = set()
        """Discrete draws that no finite table describes, and the sums and picks of them."""
        self.pinnable: dict[bool, set[Node]] = {True: set(), False: set()}
        """The Boolean nodes that can take each value through an equality that needs pinning."""
        for node in nodes:
            parts = node.args[node.op == "pick" :]
            passes_on = node.op in ("pick", "add", "sub") and node.domain.kind == "int"
            if has_soft_mass(node) or (passes_on and not self.counts.isdisjoint(parts)):
                self.counts.add(node)
            for value in (True, False) if node.domain.kind == "bool" else ():
                if self._is_pinnable(node, value, parts):
                    self.pinnable[value].add(node)

    def needs_density(self, test: Node) -> bool:
        """Whether a test needs a density to go one of its ways. A discrete draw can simply be summed over."""
        if test not in self.pinnable[True] and test not in self.pinnable[False]:
            return False
        return any(is_real(arg) for node in ancestors([test]) if node.op == "eq" for arg in node.args)

    def _is_pinnable(self, node: Node, value: bool, parts: Sequence[Node]) -> bool:
        if node.op == "eq":
            return value and any(is_real(arg) or arg in self.counts for arg in parts)
        if node.op == "pick" and self.needs_density(node.args[0]):
            return True
        if node.op in ("and", "or", "pick", "not"):
            return not self.pinnable[value != (node.op == "not")].isdisjoint(parts)
        return has_soft_mass(node) and self.uses[node] == 1


def _makes_atom(node: Node) -> bool:
    scaled = node.op in ("mul", "div", "pow") and any(a.op != "const" and not is_real(a) for a in node.args)
    return is_real(node) and (node.op == "pick" or scaled)


def _arithmetic(roots: Iterable[Node]) -> list[Node]:
    """The continuous nodes that the roots are computed from, back to their draws."""
    found: dict[Node, None] = {}
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in found and is_real(node):
            found[node] = None
            pending += node.args if node.op != "draw" else ()
    return sorted(found, key=lambda node: node.serial)


def continuous_draws(node: Node) -> list[Node]:
    return [part for part in _arithmetic([node]) if part.op == "draw"]


def may_have_atoms(node: Node) -> bool:
    return not is_real(node) or (not node.domain.atomless and any(map(_makes_atom, _arithmetic([node]))))


def is_positive(node: Node) -> bool:
    """Almost surely."""
    return node.domain.low > 0 or (node.domain.low == 0 and not may_have_atoms(node))


def without_ties(condition: Node) -> Node:
    """Drop the ties between smooth continuous values, which have probability zero."""
    graph, nodes = Graph(), ancestors([condition])
    lumpy = tainted(nodes, _makes_atom)

    def rule(original: Node, node: Node) -> Node:
        if node.op not in ("eq", "le", "lt") or not any(map(is_real, node.args)):
            return node
        if are_identical(*node.args):
            return graph.node(node.op != "lt")
        if (
            original in lumpy
            or node.op == "lt"
            or any(part.op == "abs" for part in _arithmetic(node.args) if node.op == "eq")
        ):
            return node
        return FALSE if node.op == "eq" else graph.apply("lt", *node.args)

    return graph.rewrite(nodes, rule).get(condition, condition)


def are_identical(a: Node, b: Node) -> bool:
    """Whether two smooth functions are one, as `sum(dirichlet(...))` and 1 are. Floats would tell them apart.

    Analytic functions that differ agree almost nowhere, so a few scattered points settle it.
    """
    nodes = _arithmetic([a, b]) if all(is_real(side) or side.op == "const" for side in (a, b)) else []
    uses = use_counts([node for node in nodes if node.op != "draw"], (a, b))
    if len(nodes) > _LARGEST_IDENTITY or all(uses[node] == 1 for node in nodes):
        return False
    for node in nodes:
        others = any(arg.op != "const" and not is_real(arg) for arg in node.args)
        if node.op != "draw" and (others or node.op not in OPERATORS or node.op in ("abs", "mod")):
            return False
    verdicts = [_agree(nodes, a, b, trial) for trial in range(_TRIALS)]
    return False not in verdicts and verdicts.count(True) >= 2


def _agree(nodes: Sequence[Node], a: Node, b: Node, trial: int) -> bool | None:
    """At one point. Rational steps are exact. None if the point lies outside a function's domain."""
    values: dict[Node, Any] = {}

    def value(node: Node) -> Any:
        return values[node] if node in values else simplest_fraction(float(node.data))

    try:
        for place, node in enumerate(nodes):
            if node.op == "draw":
                low = node.domain.low if node.domain.low > -math.inf else min(-3, node.domain.high - 6)
                share = (1 + trial * 0.61803 + place * (trial + 1) * 0.41421) % 1 * 0.98 + 0.01
                values[node] = simplest_fraction(round(low + share * min(node.domain.high - low, 6), 12))
            else:
                values[node] = OPERATORS[node.op].function(*map(value, node.args))
        left, right = value(a), value(b)
    except FAILURES:
        return None
    return bool(
        left == right or (float in (type(left), type(right)) and math.isclose(left, right, rel_tol=1e-13))
    )
