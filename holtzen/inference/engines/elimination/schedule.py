"""The order in which sparse tables are joined, and what is computed and kept after each join.

Every draw starts a table. Tables are joined as late as the program allows, and each node is computed as soon as
its arguments share a table. What is kept is then a function of anything else that could be, so it has the
fewest distinct rows. The operands of a sum, a conjunction or a disjunction are combined in whatever order they meet.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from holtzen.abstraction.subquery import SubQuery
from holtzen.ir.chains import conjuncts, inner_links, is_link, operands
from holtzen.ir.domain import BOOLEAN, integers
from holtzen.ir.node import RANDOM_OPS, WEIGHT_OPS, Node, ancestors, by_age

UNIT = -1
"""The table of one row and no columns."""
_WEIGHED = RANDOM_OPS | WEIGHT_OPS


class Stage(NamedTuple):
    """Makes one table, which is known by the place of its stage, and is read by at most one later stage."""

    left: int
    right: int | Node
    """Another table, or a draw or a weight whose arguments are in `left`."""
    computed: list[tuple[Node, tuple[Node, ...]]]
    """Each with the arguments to compute it from."""
    observed: list[Node]
    kept: list[Node]
    targets: list[int]
    """Those whose cells are first found together here."""


class _Group:
    """The columns that share a table."""

    __slots__ = ("columns", "stage")

    def __init__(self) -> None:
        self.columns: dict[Node, None] = {}
        self.stage = UNIT


class Schedule:
    def __init__(self, subquery: SubQuery) -> None:
        self.stages: list[Stage] = []
        self.observations = dict.fromkeys(conjuncts(subquery.observations))
        self._cells = [target.cells for target in subquery.targets]
        roots = [*self.observations, *(cell for cells in self._cells for cell in cells)]
        nodes = ancestors(roots)
        inner = inner_links(nodes, roots)
        self._needs: dict[Node | int, Sequence[Node]] = dict(enumerate(self._cells))
        for node in nodes:
            if node not in inner:
                self._needs[node] = operands(node, inner) if is_link(node) else _variable(node.args)
        self._readers: dict[Node, Counter[Node | int]] = defaultdict(Counter)
        for reader, needed in self._needs.items():
            for node in needed:
                self._readers[node][reader] += 1
        self._chains: dict[Node, dict[_Group, Node]] = {n: {} for n in nodes if is_link(n) and n not in inner}
        """For each chain, what each table has combined of it."""
        self._links_left = {node: len(self._needs[node]) - 1 for node in self._chains}
        self._home: dict[Node, _Group] = {}
        self._done: set[Node | int] = set()
        self._follow(nodes, inner)

    def _follow(self, nodes: Iterable[Node], inner: set[Node]) -> None:
        due: dict[Node, list[int]] = defaultdict(list)
        for place, cells in enumerate(self._cells):
            if cells:
                due[max(cells, key=by_age)].append(place)
        for node in nodes:
            if is_link(node):
                for arg in node.args:
                    if arg not in inner:
                        self._force(arg)
            elif len(self._needs[node]) > 1 and node.op not in RANDOM_OPS:
                self._force(node)
            if node in self.observations:
                self._force(node)
            for place in due.get(node, ()):
                self._force(place)

    def _force(self, goal: Node | int) -> None:
        pending = [goal]
        while pending:
            reader = pending.pop()
            if reader in self._done:
                continue
            needed = self._needs[reader]
            if missing := [node for node in needed if node not in self._done]:
                pending += [reader, *missing[::-1]]
                continue
            parts = self._chains[reader].values() if reader in self._chains else needed
            first, *others = dict.fromkeys(self._home[node] for node in parts) or [_Group()]
            for other in others:
                first = self._join(first, other)
            if isinstance(reader, Node) and reader.op in _WEIGHED:
                self._close(
                    first, Stage(first.stage, reader, [], [], [], []), self._add(reader, first, needed)
                )
            elif isinstance(reader, Node) and not needed:
                stage = Stage(UNIT, UNIT, [(reader, reader.args)], [], [], [])
                self._close(first, stage, self._add(reader, first, ()))

    def _join(self, a: _Group, b: _Group) -> _Group:
        stage = Stage(a.stage, b.stage, [], [], [], [])
        large, small = (a, b) if len(a.columns) >= len(b.columns) else (b, a)
        large.columns |= small.columns
        for node in small.columns:
            self._home[node] = large
            for reader in self._readers[node]:
                if isinstance(reader, Node) and reader in self._chains:
                    self._chains[reader].pop(small, None)
        self._close(large, stage, list(small.columns))
        return large

    def _add(self, node: Node, group: _Group, used: Iterable[Node], reader: Node | None = None) -> list[Node]:
        for arg in used:
            self._release(arg, reader or node)
        self._done.add(node)
        self._home[node] = group
        group.columns[node] = None
        return [node]

    def _release(self, node: Node, reader: Node | int) -> None:
        readers = self._readers[node]
        readers[reader] -= 1
        if not readers[reader]:
            readers.pop(reader)

    def _close(self, group: _Group, stage: Stage, fresh: list[Node]) -> None:
        """Compute all that the fresh columns allow."""
        for node in fresh:
            for reader, times in list(self._readers[node].items()):
                if isinstance(reader, Node) and reader in self._chains:
                    for _ in range(times):
                        fresh += self._combine(reader, node, group, stage)
                elif reader not in self._done and all(
                    self._home.get(n) is group for n in self._needs[reader]
                ):
                    if isinstance(reader, int):
                        self._done.add(reader)
                        stage.targets.append(reader)
                    elif reader.op not in _WEIGHED:
                        stage.computed.append((reader, reader.args))
                        fresh += self._add(reader, group, self._needs[reader])
        stage.observed.extend(node for node, _ in stage.computed if node in self.observations)
        if (
            isinstance(stage.right, Node)
            and stage.right.op in RANDOM_OPS
            and stage.right in self.observations
        ):
            stage.observed.append(stage.right)
        stage.kept.extend(node for node in group.columns if self._readers[node])
        for place in stage.targets:
            for cell in self._cells[place]:
                self._release(cell, place)
        group.columns = dict.fromkeys(node for node in stage.kept if self._readers[node])
        group.stage = len(self.stages)
        self.stages.append(stage)

    def _combine(self, chain: Node, operand: Node, group: _Group, stage: Stage) -> list[Node]:
        """Gives the chain's own node, once that is complete."""
        parts = self._chains[chain]
        if group not in parts:
            parts[group] = operand
            return []
        args = (parts[group], operand)
        self._links_left[chain] -= 1
        result = parts[group] = _partial(chain, *args) if self._links_left[chain] else chain
        stage.computed.append((result, args))
        if result is chain:
            return self._add(chain, group, args)
        self._readers[result][chain] = 1
        self._add(result, group, args, chain)
        return []


def _variable(args: Iterable[Node]) -> list[Node]:
    return [arg for arg in dict.fromkeys(args) if arg.op != "const"]


def _partial(chain: Node, a: Node, b: Node) -> Node:
    low, high = a.domain.low + b.domain.low, a.domain.high + b.domain.high
    return Node(chain.op, (a, b), None, integers(low, high) if chain.op == "add" else BOOLEAN, chain.span)
