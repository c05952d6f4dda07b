"""The scalars that a loop carries or a call passes, and their domains, which widen until they hold every round."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from holtzen.frontend.machine import Machine
from holtzen.frontend.plans import Unsummarised
from holtzen.frontend.shapes import Builder, Fitting, Leaves, Place, Shape, Shapeless, snapshot
from holtzen.frontend.values import Container, Value, plain
from holtzen.ir import narrowing
from holtzen.ir.domain import Domain, integers, union
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node
from holtzen.ir.procedures import UNNAMED, some_value

Slot = Hashable
"""A cell, or the name of a parameter."""

_PLAIN_GROWTHS = 2
_LEVELS = (-math.inf, -1024, -32, -1, 0, 1, 32, 1024, math.inf)
_MOST_TEXTS = 500


class State(NamedTuple):
    """The slots' values on the runs where `condition` holds. Containers born before `opened` keep their identity."""

    values: Mapping[Slot, Value]
    condition: Node
    opened: int

    @classmethod
    def now(cls, machine: Machine, values: Mapping[Any, Value], condition: Node, opened: int) -> State:
        copies: dict[int, Value] = {}
        return cls(
            {slot: snapshot(machine, own, opened, copies) for slot, own in values.items()}, condition, opened
        )


class Layout:
    def __init__(self, machine: Machine, site: Hashable) -> None:
        self.machine = machine
        self.site = site
        self.shapes: dict[Slot, Shape | None] = {}
        """None for a slot that has no shape, which is harmless unless it is read."""
        self.domains: dict[Place, Domain] = {}
        self._growths: Counter[Place] = Counter()
        self._grew = False

    def _leaves(self, state: State) -> Leaves:
        fitting = Fitting(self.machine, state.opened, state.condition)
        found: Leaves = {}
        for slot, value in state.values.items():
            self._grew |= slot not in self.shapes
            if shape := self.shapes.setdefault(slot, Shape()):
                try:
                    whole = not isinstance(slot, Container)
                    found |= (
                        fitting.leaves(shape, value, (slot,))
                        if whole
                        else fitting.contents(shape, type(slot), value, (slot,))
                    )
                except Shapeless, Unsummarised:
                    self._forget(slot)
        self._grew |= fitting.grew
        return found

    def _forget(self, slot: Slot) -> None:
        self.shapes[slot], self._grew = None, True

    def _seen(self, states: Sequence[State]) -> dict[Place, Domain]:
        # A shape that grows for one state changes the leaves of the others.
        grew, self._grew = self._grew, True
        while self._grew:
            self._grew = False
            found = [(self._leaves(state), state.condition) for state in states]
            grew |= self._grew
        self._grew = grew
        seen: dict[Place, list[Domain]] = {}
        for leaves, condition in found:
            for place, node in leaves.items():
                seen.setdefault(place, []).append(_domain_where(self.machine.graph, condition, node))
        return {place: union(domains) for place, domains in seen.items()}

    def widen(self, states: Sequence[State]) -> bool:
        """Make room for the states. Gives whether anything changed."""
        seen = self._seen(states)
        changed, old, self.domains = self._grew, self.domains, {}
        for place, domain in seen.items():
            if place in old and place[-1] != "form" and not _covers(old[place], domain):
                self._growths[place] += 1
                domain = union([old[place], domain])
                if self._growths[place] > _PLAIN_GROWTHS and place[-1] == "number":
                    domain = _widened(old[place], domain)
            elif place in old and place[-1] != "form":
                domain = old[place]
            changed |= place not in old or not _covers(old[place], domain)
            if not domain.numeric and (domain.size > _MOST_TEXTS or self._growths[place] > _MOST_TEXTS // 10):
                self._forget(place[0])
            self.domains[place] = domain
        self.domains = {place: domain for place, domain in self.domains.items() if self.shapes[place[0]]}
        changed, self._grew = changed or self._grew, False
        return changed

    def fit(self, states: Sequence[State]) -> None:
        """Hold the states and no more. After widening, that takes back what it overshot."""
        self.domains = self._seen(states)

    def nodes(self, state: State | None) -> list[Node]:
        leaves, graph = self._leaves(state) if state else {}, self.machine.graph
        return [leaves.get(place) or graph.node(some_value(own)) for place, own in self.domains.items()]

    def values(self, nodes: Iterable[Node]) -> dict[Slot, Value]:
        """What the slots hold, given one node for each domain."""
        leaves = {
            place: domain.values[0] if domain.size == 1 else plain(node)
            for (place, domain), node in zip(self.domains.items(), nodes, strict=True)
        }
        builder = Builder(self.machine, leaves, self.site)

        def build(slot: Slot, shape: Shape | None) -> Value:
            if shape is None:
                return builder.forgotten(not isinstance(slot, Container))
            if isinstance(slot, Container):
                return builder.contents(shape, type(slot), (slot,))
            return builder.value(shape, (slot,))

        return {slot: build(slot, shape) for slot, shape in self.shapes.items()}

    def names(self, of_slots: Mapping[Slot, str]) -> list[str]:
        def name(slot: Slot, *path: Hashable) -> str:
            stem = (slot if isinstance(slot, str) else of_slots.get(slot, UNNAMED)) + "".join(
                f"[{key!r}]" for key in path[1::2]
            )
            return {"length": f"len({stem})", "form": f"type({stem})"}.get(str(path[-1]), stem)

        return [name(*place) for place in self.domains]


def _covers(wide: Domain, narrow: Domain) -> bool:
    if wide.size and not isinstance(wide.values, range):
        return narrow.listed and all(wide.position(value) >= 0 for value in narrow.values)
    kinds = ("bool", "int", "float", "real")
    return (
        narrow.numeric
        and kinds.index(narrow.kind) <= kinds.index(wide.kind)
        and wide.low <= narrow.low
        and narrow.high <= wide.high
        and wide.atomless <= narrow.atomless
    )


def _widened(old: Domain, new: Domain) -> Domain:
    low = new.low if new.low >= old.low else max(level for level in _LEVELS if level <= new.low)
    high = new.high if new.high <= old.high else min(level for level in _LEVELS if level >= new.high)
    return integers(low, high) if new.integral else Domain(new.kind, low, high, atomless=new.atomless)


def settled(condition: Node, node: Node) -> Node:
    """`node` without the outer branches that `condition` decides."""
    known, pending = {}, [(condition, TRUE)]
    while pending:
        part, value = pending.pop()
        known[part] = value
        if part.op == "not":
            pending.append((part.args[0], FALSE if value is TRUE else TRUE))
        elif part.op == ("and" if value is TRUE else "or"):
            pending += [(arg, value) for arg in part.args]
    while node.op == "pick" and node.args[0] in known:
        node = node.args[1 + known[node.args[0]].data]
    return known.get(node, node)


def _domain_where(graph: Graph, condition: Node, node: Node) -> Domain:
    inner = settled(condition, node)
    facts = narrowing.facts_from(condition, True)
    domain = narrowing.narrowed(inner, facts, lambda op, domains: graph.image(op, domains).domain)
    return domain if _covers(node.domain, domain) else node.domain
