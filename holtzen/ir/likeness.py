"""Merging values that the program moves about, and then cannot tell apart.

Balls that are shuffled and drawn, and then only checked against a ticket, are of two kinds. Moving the kinds
instead leaves far fewer distinct states.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from holtzen.ir.domain import Domain, Scalar, identity
from holtzen.ir.graph import Graph, is_lookup
from holtzen.ir.node import Node, Partition, graft
from holtzen.ir.operators import OPERATORS
from holtzen.ir.tabulated import value_at

_MOST_ENTRIES = 500_000


def by_kinds(nodes: Sequence[Node], roots: Iterable[Node]) -> dict[Node, Node]:
    """The new form of each node that changes. Every domain stays as it was."""
    networks = _Networks(nodes, roots)
    graph, movers, readings = Graph(), dict[Node, _Kinds](), dict[Node, _Kinds]()
    for members in networks.closed():
        own = [node for node in members if networks.sources[node] is node]
        tests = [node for node in members if node in networks.read]
        entries = sum(networks.sources[node].domain.size * len(node.args) for node in members)
        if entries > _MOST_ENTRIES or not tests:
            continue
        kinds = _Kinds(members, tests, networks.sources)
        if 2 * len(kinds.outcomes) <= max(node.domain.size for node in own):
            movers |= dict.fromkeys(own, kinds)
            readings |= dict.fromkeys(tests, kinds)
    moved: dict[Node, Node] = {}

    def replace(node: Node, args: tuple[Node, ...]) -> Node | None:
        graph.span = node.span
        if kinds := movers.get(node):
            options = [
                moved.get(old) or graph.pick(new, list(map(kinds.of, old.domain.values)))
                for old, new in zip(node.args[1:], args[1:], strict=True)
            ]
            moved[node] = graph.pick(args[0], options)
        elif kinds := readings.get(node):
            source, place = moved[networks.sources[node]], kinds.places[node]
            values = [
                node.domain.values[max(kinds.outcomes[kind][place], 0)] for kind in source.domain.values
            ]
            return Node("pick", (source, *map(graph.node, values)), None, node.domain, node.span)
        return None

    return graft(nodes, replace) if movers else {}


class _Networks:
    """Picks that hand values on to each other, and the nodes that are functions of one such pick alone."""

    def __init__(self, nodes: Sequence[Node], roots: Iterable[Node]) -> None:
        self.sources: dict[Node, Node] = {}
        self.read = set(roots)
        """What the rest of the program looks at."""
        self._partition = Partition()
        for node in nodes:
            inputs = [arg for arg in node.args if arg.op != "const"]
            sources = {self.sources.get(arg) for arg in inputs}
            if _moves(node):
                self.sources[node] = node
                handed = [option for option in node.args[1:] if self.sources.get(option) is option]
                self._partition.join(node, handed)
                self.read.update(node.args[:1], set(node.args[1:]).difference(handed))
            elif len(sources) == 1 and (source := sources.pop()) and _is_tabulable(node):
                self.sources[node] = source
            else:
                self.read.update(inputs)

    def closed(self) -> list[list[Node]]:
        """The members of each network whose values are never read as they are, oldest first."""
        members = defaultdict(list)
        for node, source in self.sources.items():
            members[self._partition.find(source)].append(node)
        return [own for own in members.values() if self.read.isdisjoint(map(self.sources.__getitem__, own))]


def _moves(node: Node) -> bool:
    domains = [own.domain for own in (node, *node.args[1:])] if node.op == "pick" else []
    alike = all(own.kind == node.domain.kind and _is_plain(own) for own in domains)
    return bool(domains) and alike and not is_lookup(node)


def _is_plain(domain: Domain) -> bool:
    """A range would take True for 1."""
    return domain.listed and (isinstance(domain.values, range) or bool not in map(type, domain.values))


def _is_tabulable(node: Node) -> bool:
    return node.domain.listed and (node.op in OPERATORS or is_lookup(node))


class _Kinds:
    """Two values are of one kind if all `tests` give the same on them."""

    def __init__(self, members: Sequence[Node], tests: Sequence[Node], sources: dict[Node, Node]) -> None:
        columns: dict[Node, Sequence[Scalar]] = {node: node.domain.values for node in members}
        for node in members:
            if (source := sources[node]) is not node:
                operands = [columns.get(arg) or [arg.data] * source.domain.size for arg in node.args]
                columns[node] = [value_at(node, row) for row in zip(*operands, strict=True)]
        results: dict[Hashable, list[int]] = defaultdict(lambda: [-1] * len(tests))
        for place, test in enumerate(tests):
            for value, result in zip(sources[test].domain.values, columns[test], strict=True):
                results[identity(value)][place] = test.domain.position(result)
        numbers: dict[tuple[int, ...], int] = {}
        self._kinds = {key: numbers.setdefault(tuple(own), len(numbers)) for key, own in results.items()}
        self.outcomes = list(numbers)
        """For each kind, the position of each test's result, or -1 where it cannot reach that test."""
        self.places = {test: place for place, test in enumerate(tests)}

    def of(self, value: Scalar) -> int:
        """A value that reaches no test may pass for any kind."""
        return self._kinds.get(identity(value), 0)
