"""A list of steps as a decision tree. Each branch settles one atom, and the steps that are left simplify."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from holtzen.analysis.hypergraph import (
    Cond,
    Crash,
    Edge,
    Ndet,
    Observe,
    Point,
    Prob,
    Reward,
    Sample,
    Seq,
)
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node, ancestors, tainted
from holtzen.ir.procedures import Procedure, some_value

DRAWS = ("draw", "table", "nondet")
_CONNECTIVES = ("not", "and", "or")
_CONDITIONAL = ("observe", "crash", "invoke", "end")
"""The steps whose first operand is a condition."""


class Step(NamedTuple):
    kind: str
    node: Node | None
    operands: tuple[Node, ...]
    detail: Any = None
    """The variables that it sets; of a crash, its check; of the end, how many of its values are updates."""


Steps = tuple[tuple[int, tuple[Node, ...]], ...]
"""The place of each step that is left, and its operands as they now stand."""


class TooLarge(Exception):
    pass


def _branches(node: Node) -> bool:
    return node.op in _CONNECTIVES or (node.op == "pick" and node.args[0].domain is BOOLEAN)


def is_atom(node: Node) -> bool:
    return node.domain is BOOLEAN and not _branches(node)


def is_wide_choice(node: Node) -> bool:
    """Counters are seen only if these are edges."""
    return node.op == "pick" and _branches(node) and not node.domain.listed


class Expressions:
    def __init__(self) -> None:
        self.graph = Graph()

    def rebuilt(self, node: Node, args: Sequence[Node]) -> Node:
        if node.op == "pick":
            args = [self.within(args[0], node.args[0]), *args[1:]]
        return self.graph.rebuild(node, args)

    def within(self, new: Node, old: Node) -> Node:
        """`new` in the domain of `old`, which the path to it ensures but its own bounds may not show."""
        if new.domain.listed and (new.domain.size <= old.domain.size or not new.domain.integral):
            return new
        return Node("add", (new, self.graph.node(0)), None, old.domain, new.span)

    def substituted(self, steps: Steps, known: dict[Node, Node]) -> Steps:
        for node in ancestors([own for _, operands in steps for own in operands], known):
            if not known.keys().isdisjoint(node.args):
                known[node] = self.rebuilt(node, [known.get(arg, arg) for arg in node.args])
        return tuple([(place, tuple([known.get(own, own) for own in operands])) for place, operands in steps])


class Tree:
    def __init__(
        self,
        expressions: Expressions,
        steps: Sequence[Step],
        enter: Callable[[Procedure, Sequence[Node], Sequence[Node], Point], Point],
        end: Callable[[bool, Sequence[Node]], Point],
        most_points: int | None,
        coarse: bool,
    ) -> None:
        """If `coarse`, it branches only on whole conditions, and leaves other choices inside expressions."""
        self._coarse = coarse
        self._expressions = expressions
        self._steps = steps
        self._enter = enter
        self._end = end
        self._most_points = most_points
        self._points: dict[Steps, Point] = {}
        self.root = self._point(tuple([(place, step.operands) for place, step in enumerate(steps)]))

    def _point(self, steps: Steps) -> Point:
        steps = self._pruned(steps)
        if steps not in self._points:
            if self._most_points and len(self._points) > self._most_points:
                raise TooLarge
            atom = self._decidable(steps)
            self._points[steps] = Point(Cond(atom, *self._cases(steps, atom))) if atom else self._first(steps)
        return self._points[steps]

    def _pruned(self, steps: Steps) -> Steps:
        """Without the steps that do nothing or are never reached, and the values that nothing reads."""
        kept = []
        for place, operands in steps:
            step = self._steps[place]
            if step.kind == "invoke" and operands[0] is FALSE:
                unread = {own: self._expressions.graph.node(some_value(own.domain)) for own in step.detail}
                rest = tuple([own for own in steps if own[0] != place])
                return self._pruned(self._expressions.substituted(rest, unread))
            if step.kind == "end" and operands[0].op == "const":
                operands = _chosen(operands, step.detail)
            if step.kind in ("observe", "crash") and operands[0].op == "const":
                if operands[0].data != (step.kind == "observe"):
                    kept.append((place, operands))
                    break
            elif step.kind != "reward" or operands[0].op != "const" or operands[0].data:
                kept.append((place, operands))
        read: set[Node] = set()
        live = []
        for place, operands in reversed(kept):
            if self._steps[place].kind not in DRAWS or self._steps[place].detail in read:
                read.update(ancestors(operands, read))
                live.append((place, operands))
        return tuple(live[::-1])

    def _decidable(self, steps: Steps) -> Node | None:
        """The oldest atom that reads no variable of a step to come."""
        unset = {own for place, _ in steps for own in _set_by(self._steps[place])}
        nodes = ancestors([own for _, operands in steps for own in operands])
        waiting = tainted(nodes, unset.__contains__)
        tested = {operands[0] for place, operands in steps if self._steps[place].kind in _CONDITIONAL}
        if self._coarse:
            tested.update(node.args[0] for node in nodes if is_wide_choice(node))
            return next((node for node in nodes if node in tested and node not in waiting), None)
        for node in filter(_branches, nodes):
            tested.update(node.args[:1] if node.op == "pick" else node.args)
        ready = (node for node in nodes if node not in waiting and is_atom(node))
        return next((node for node in ready if node.op != "variable" or node in tested), None)

    def _cases(self, steps: Steps, atom: Node) -> tuple[Point, Point]:
        implied = {}
        if atom.op == "eq" and atom.args[1].op == "const":
            side, value = atom.args
            # Equal is not the same for 1, 1.0 and True.
            if side.domain.kind == value.domain.kind and value.domain.kind in ("int", "other"):
                implied = {side: value}
        substituted = self._expressions.substituted
        return self._point(substituted(steps, {atom: TRUE, **implied})), self._point(
            substituted(steps, {atom: FALSE})
        )

    def _first(self, steps: Steps) -> Point:
        (place, operands), rest = steps[0], steps[1:]
        kind, node, _, detail = self._steps[place]
        if kind == "end":
            again = operands[0] is TRUE
            return self._end(again, operands[1 : 1 + detail] if again else operands[1 + detail :])
        if kind in ("observe", "crash"):
            return Point(Seq(Observe() if kind == "observe" else Crash(detail), Point()))
        if kind == "reward":
            return Point(Seq(Reward(operands[0]), self._point(rest)))
        assert node
        if kind == "invoke":
            return self._enter(node.data, operands[1:], detail, self._point(rest))
        if kind == "table":
            operands = tuple(map(self._position_keeping, operands, node.args, strict=True))
        own = Node(node.op, operands, node.data, node.domain, node.span)
        edge: Edge
        if kind == "nondet":
            edge = Ndet(node, *self._cases(rest, detail))
        elif kind == "draw" and node.data.name == "flip":
            edge = Prob(operands[0], *self._cases(rest, detail))
        else:
            edge = Seq(Sample(detail, own), self._point(rest))
        return Point(edge)

    def _position_keeping(self, new: Node, old: Node) -> Node:
        """A table's rows are laid out by the domains of its first parents."""
        if new.domain is old.domain:
            return new
        new = self._expressions.within(new, old)
        values = [self._expressions.graph.node(value) for value in new.domain.values]
        return Node("pick", (new, *values), None, old.domain, new.span)


def _chosen(operands: tuple[Node, ...], updates: int) -> tuple[Node, ...]:
    """The end's operands, with the side that is not taken blanked."""
    again = operands[0] is TRUE
    return (operands[0], *(own if (at < updates) == again else FALSE for at, own in enumerate(operands[1:])))


def _set_by(step: Step) -> Sequence[Node]:
    return step.detail if step.kind == "invoke" else [step.detail] if step.kind in DRAWS else ()
