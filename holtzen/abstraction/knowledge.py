"""What the variables of a Boolean program stand for at one place in it, and what they decide there."""

import math
from collections import deque
from collections.abc import Collection, Container, Iterable, Mapping
from typing import NamedTuple

from holtzen.abstraction.boolean import Decision, cells_from
from holtzen.abstraction.prover import Prover
from holtzen.ir.errors import Span
from holtzen.ir.node import RANDOM_OPS, TRUE, Node

LEAVES = RANDOM_OPS | {"variable", "result"}
"""The nodes that are no function of their arguments."""

_MOST_CONDITIONS = 8
_FEWEST_CONDITIONS = 3
_CELLS_AT_FULL_WIDTH = 6000
"""Once Z3 has listed this many, decisions read fewer variables, which costs precision but not truth."""
_MOST_FACTS = 50
_MOST_NODES = 300


class Reach(NamedTuple):
    """Where a walk from a node towards the draws stops."""

    names: list[str]
    """At the nodes that these variables hold."""
    hidden: set[Node]
    """At these leaves, which none does."""


def reach(starts: Iterable[Node], holders: Mapping[Node, str]) -> Reach:
    found, seen, pending = Reach([], set()), set[Node](), deque(starts)
    while pending and len(seen) < _MOST_NODES:
        node = pending.popleft()
        if node.op == "const" or node in seen:
            continue
        seen.add(node)
        if node in holders:
            found.names.append(holders[node])
        elif node.op in LEAVES:
            found.hidden.add(node)
        else:
            pending += node.args
    return found


def _depths(start: Node, border: Container[Node], sources: Mapping[Node, Node]) -> dict[Node, int]:
    depths, pending = {start: 0}, deque([start])
    while pending and len(depths) < _MOST_NODES:
        if (node := pending.popleft()) not in border:
            args = [sources[node]] if node in sources else () if node.op in LEAVES else node.args
            new = [arg for arg in dict.fromkeys(args) if arg.op != "const" and arg not in depths]
            depths |= dict.fromkeys(new, depths[node] + 1)
            pending += new
    return depths


class Knowledge:
    def __init__(self, span: Span, predicates: Collection[str]) -> None:
        self.held: dict[str, Node] = {}
        """The node whose value each variable has."""
        self.facts: list[Node] = []
        """True on every run that gets here."""
        self.sources: dict[Node, Node] = {}
        """For each result of a loop, the output of its last round."""
        self.is_crowded = False
        """Whether some value was made from more variables than a decision can read."""
        self._predicates = predicates
        self._span = span
        self._prover = Prover()
        self._cells = 0
        self._leaves: dict[Node, set[Node]] = {}

    @property
    def holders(self) -> dict[Node, str]:
        return {node: name for name, node in self.held.items()}

    def decide(self, target: Node, name: str = "") -> Decision:
        """`target` as far as the variables that bear on it most decide it. It is the next value of `name`."""
        span = target.span or self._span
        if target.op == "const":
            return Decision(target, {}, TRUE, 0, {(): bool(target.data)}, span)
        most = _MOST_CONDITIONS if self._cells < _CELLS_AT_FULL_WIDTH else _FEWEST_CONDITIONS
        names = self._bearing_on(target)
        conditions = {
            own: self.held[own] for own in (self._best(target, name, names, most) if names[most:] else names)
        }
        leaves = {leaf for node in (target, *conditions.values()) for leaf in self._leaves_of(node)}
        facts = []
        for fact in reversed(self.facts[-_MOST_FACTS:]):
            if not leaves.isdisjoint(self._leaves_of(fact)):
                facts.append(fact)
                leaves |= self._leaves_of(fact)
        possible = self._prover.possible_cells([*conditions.values(), target], facts)
        self._cells += len(possible) if possible is not None else 1 << _MOST_CONDITIONS
        return Decision(target, conditions, TRUE, 0, cells_from(len(conditions), possible), span)

    def _leaves_of(self, node: Node) -> set[Node]:
        if node not in self._leaves:
            self._leaves[node] = reach([node], {}).hidden
        return self._leaves[node]

    def _best(self, target: Node, name: str, names: list[str], most: int) -> list[str]:
        """Of too many: its last value, the flips of its hidden draws, and what tells of its nearest parts."""
        parts, hidden = reach([target], self.holders)
        self.is_crowded |= len(parts) > most // 2
        depths = _depths(target, {}, self.sources)
        leaves = {node for node in depths if node.op in LEAVES}
        draws = {leaf for leaf in hidden if leaf.op in RANDOM_OPS}

        def rank(own: str) -> tuple[bool, bool, float]:
            met = [depths[node] for node in _depths(self.held[own], depths, self.sources) if node in depths]
            return own != name, not self._leaves_of(self.held[own]) <= draws, min(met, default=math.inf)

        linked = [own for own, node in self.held.items() if leaves & self._leaves_of(node)]
        # Every coin of a long chain doubles the cells, and only the nearest can matter.
        most = min(most, _FEWEST_CONDITIONS + 2 * len(self._predicates)) if len(parts) > most // 2 else most
        return sorted(dict.fromkeys([*names, *linked]), key=rank)[:most]

    def _bearing_on(self, target: Node) -> list[str]:
        """The variables that it is made from, then those that tell of its hidden leaves, the nearest first."""
        holders = self.holders
        names, hidden = reach([target], holders)
        facts = [reach([fact], holders) for fact in reversed(self.facts[-_MOST_FACTS:])] if hidden else []
        others = sorted(holders, key=lambda node: (holders[node] not in self._predicates, -node.serial))
        new = set(hidden)
        while new and len(names) <= _MOST_CONDITIONS:
            linked = [node for node in others if holders[node] not in names and new & self._leaves_of(node)]
            further = [own for own in facts if new & own.hidden]
            direct = [name for own in further for name in own.names]
            further += [reach(node.args, holders) for node in linked if node.op not in LEAVES]
            names += [
                *direct,
                *map(holders.__getitem__, linked),
                *(name for own in further for name in own.names),
            ]
            names = list(dict.fromkeys(names))
            new = {leaf for own in further for leaf in own.hidden} - hidden
            hidden |= new
        return names
