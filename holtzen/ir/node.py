"""The nodes of the value graph, and walks over them.

A node is a total function of the draws. Draws in a branch that is not taken still happen, unread.

| op            | args                       | data           | value                                     |
|---------------|----------------------------|----------------|-------------------------------------------|
| "const"       |                            | the scalar     |                                           |
| an operator   | operands                   |                | any value of its domain where Python fails|
| "pick"        | selector, one option each  |                | the option at the selector's position     |
| "draw"        | parameters, always valid   | a Distribution |                                           |
| "table"       | parents                    | Weights        | a draw from the row that the parents name |
| "nondet"      |                            |                | an adversary's Boolean                    |
| "invoke"      | guard, reward, arguments   | a Procedure    | a run of a loop or a recursive function   |
| "result"      | an invocation              | a place        | the output at that place                  |
| "variable"    |                            | a name         | an input of a procedure                   |

An observation is a Boolean node that must hold, or one of these, which multiplies a run's weight:

| "density"     | guard, point, parameters   | a Distribution | its mass or density, where guard holds    |
| "weight"      | a number                   |                | that number                               |
| "factor"      | finite nodes               | Weights        | the entry at their positions              |
| "plate"       | what all rows share        | a Plate        | the product of its densities over its rows|
"""

import itertools
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any

from holtzen.ir.domain import Domain, identity, single
from holtzen.ir.errors import Span

RANDOM_OPS = frozenset({"draw", "table", "nondet", "invoke"})
WEIGHT_OPS = frozenset({"density", "weight", "factor", "plate"})

_serials = itertools.count()
by_age: Callable[[Node], int] = attrgetter("serial")


def next_serial() -> int:
    """A number above that of every node so far, and below that of every later one."""
    return next(_serials)


class Node:
    """One value of a run. Its serial number exceeds those of its arguments."""

    __slots__ = ("args", "data", "domain", "op", "serial", "span")

    def __init__(self, op: str, args: tuple[Node, ...], data: Any, domain: Domain, span: Span | None):
        self.op = op
        self.args = args
        self.data = data
        self.domain = domain
        self.span = span
        self.serial = next(_serials)

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self is TRUE or self is FALSE:
            return "TRUE" if self.data else "FALSE"
        return Node, (self.op, self.args, self.data, self.domain, self.span)

    def __repr__(self) -> str:
        return repr(self.data) if self.op == "const" else f"<{self.op} #{self.serial}>"


TRUE = Node("const", (), True, single(True), None)
FALSE = Node("const", (), False, single(False), None)


def ancestors(roots: Iterable[Node], border: Container[Node] = ()) -> list[Node]:
    """The roots and all that they depend on, oldest first. Constants and `border` nodes are left out."""
    seen: set[Node] = set()
    found: list[Node] = []
    for node in (pending := list(roots)):
        if node not in seen:
            seen.add(node)
            if node.op != "const" and node not in border:
                found.append(node)
                pending += node.args
    found.sort(key=by_age)
    return found


def use_counts(nodes: Iterable[Node], roots: Iterable[Node] = ()) -> Counter[Node]:
    """How often each node is an argument of `nodes`, or is one of `roots`."""
    return Counter(itertools.chain(itertools.chain.from_iterable(node.args for node in nodes), roots))


class Partition:
    """Disjoint sets of nodes."""

    def __init__(self) -> None:
        self._parent: dict[Node, Node] = {}

    def find(self, node: Node) -> Node:
        parent = self._parent
        root = node
        while root in parent:
            root = parent[root]
        while node is not root:
            parent[node], node = root, parent[node]
        return root

    def join(self, first: Node, others: Iterable[Node]) -> None:
        root = self.find(first)
        for other in others:
            if other.op != "const" and (other := self.find(other)) is not root:
                if other.serial < root.serial:
                    root, other = other, root
                self._parent[other] = root


def components(nodes: Iterable[Node]) -> Partition:
    """Nodes in different sets share no draw, so they are independent."""
    partition = Partition()
    for node in nodes:
        partition.join(node, node.args)
    return partition


def shape_key(nodes: Sequence[Node], roots: Iterable[Node]) -> Hashable:
    """A key shared by graphs that differ only in the identity of their nodes."""
    place: dict[Node, Hashable] = {node: index for index, node in enumerate(nodes)}

    def names(args: Iterable[Node]) -> tuple[Hashable, ...]:
        return tuple([place[arg] if arg in place else identity(arg.data) for arg in args])

    steps = [(node.op, node.data, node.domain.size and node.domain, names(node.args)) for node in nodes]
    return tuple(steps), names(roots)


def is_soft(node: Node) -> bool:
    """Whether the node is a value with no finite domain: continuous, an unbounded count, or too many floats."""
    return not node.domain.size and node.op not in WEIGHT_OPS


def can_weigh(node: Node) -> bool:
    """Whether evidence that rests on the node weighs runs, instead of rejecting them."""
    return node.op in WEIGHT_OPS or (node.op == "eq" and "real" in (arg.domain.kind for arg in node.args))


def graft(
    nodes: Iterable[Node], replace: Callable[[Node, tuple[Node, ...]], Node | None]
) -> dict[Node, Node]:
    """The new form of each node that changes. Nothing is simplified, so every domain stays as it was.

    `replace` gets a node and its new arguments, and gives a node to stand in for it, or None.
    """
    changed: dict[Node, Node] = {}
    for node in nodes:
        args = tuple([changed.get(arg, arg) for arg in node.args])
        if stand_in := replace(node, args):
            changed[node] = stand_in
        elif args != node.args:
            changed[node] = Node(node.op, args, node.data, node.domain, node.span)
    return changed


def tainted(nodes: Iterable[Node], is_source: Callable[[Node], bool]) -> set[Node]:
    """The sources among `nodes`, which come oldest first, and all that depend on one."""
    found: set[Node] = set()
    for node in nodes:
        if is_source(node) or not found.isdisjoint(node.args):
            found.add(node)
    return found


def is_symmetric(node: Node) -> bool:
    """Whether it is a draw with fixed parameters whose density is even."""
    fixed = node.op == "draw" and all(arg.op == "const" for arg in node.args)
    return fixed and node.data.symmetric and node.args[-2].data == 0


def is_uniform(node: Node) -> bool:
    """Whether it is a draw of one integer from a range."""
    return node.op == "draw" and node.data.name == "unif"
