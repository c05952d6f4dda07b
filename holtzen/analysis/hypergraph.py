"""Control-flow hyper-graphs. Each point but an exit has one edge, which may have two targets.

An expression is a node of the value graph whose leaves are constants and "variable" nodes. Its Boolean branches
are edges instead, unless the graph was lowered coarsely. A variable's value lies in its domain whenever it is read.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from holtzen.ir.node import Node, ancestors
from holtzen.ir.procedures import Procedure
from holtzen.ir.program import Check


class Assign(NamedTuple):
    """All at once."""

    values: Mapping[Node, Node]


class Sample(NamedTuple):
    variable: Node
    draw: Node
    """A "draw" or "table" node over expressions."""


class Observe(NamedTuple):
    """No run that gets here survives the evidence."""


class Crash(NamedTuple):
    """Python would raise here."""

    check: Check


class Reward(NamedTuple):
    amount: Node


Action = Assign | Sample | Observe | Crash | Reward


class Point:
    __slots__ = ("edge", "loop")

    def __init__(self, edge: Edge | None = None, loop: Procedure | None = None) -> None:
        self.edge = edge
        self.loop = loop
        """Set at the head of a loop, whose inputs then hold its state."""

    @property
    def targets(self) -> tuple[Point, ...]:
        edge = self.edge
        return () if edge is None else (edge.then,) if isinstance(edge, Seq | Call) else (edge.yes, edge.no)

    @property
    def flows(self) -> list[tuple[Node, Node]]:
        """The variables that its edge assigns or passes, each with its value."""
        match self.edge:
            case Seq(Assign(values)):
                return list(values.items())
            case Call(routine, arguments, results):
                return [
                    *zip(routine.parameters, arguments, strict=True),
                    *zip(results, routine.results, strict=True),
                ]
        return []


class Routine:
    """The program, or a recursive function. Each call of it has variables of its own."""

    def __init__(self, parameters: Sequence[Node], results: Sequence[Node], source: Procedure | None) -> None:
        self.parameters = tuple(parameters)
        self.results = tuple(results)
        """The variables that are read at its exit."""
        self.source = source
        self.entry = Point()
        self.exit = Point()


class Seq(NamedTuple):
    action: Action
    then: Point


class Call(NamedTuple):
    routine: Routine
    arguments: tuple[Node, ...]
    results: tuple[Node, ...]
    """The caller's variables that receive the routine's results. Its others keep their values."""
    then: Point


class Cond(NamedTuple):
    test: Node
    """A comparison, a Boolean variable or a lookup."""
    yes: Point
    no: Point


class Prob(NamedTuple):
    chance: Node
    yes: Point
    no: Point


class Ndet(NamedTuple):
    choice: Node
    """The "nondet" node, for its place in the source."""
    yes: Point
    no: Point


Edge = Seq | Call | Cond | Prob | Ndet


class HyperGraph:
    def __init__(self, main: Routine) -> None:
        self.main = main
        self.routines = [main]
        self.points: list[Point] = []
        """All that can be reached, each routine's from its entry on."""
        self.sources: dict[Point, list[Point]] = {main.entry: []}
        """Where each point is reached from: by edges and, for an entry, by calls."""
        pending = [main.entry]
        while pending:
            self.points.append(point := pending.pop())
            for target in dependencies(point):
                if target not in self.sources:
                    pending.append(target)
                self.sources.setdefault(target, []).append(point)
            if isinstance(point.edge, Call) and point.edge.routine not in self.routines:
                self.routines.append(point.edge.routine)

    def actions(self) -> Iterator[Action]:
        return (point.edge.action for point in self.points if isinstance(point.edge, Seq))

    def has(self, kind: type) -> bool:
        """Whether some edge or action is of this kind."""
        return any(isinstance(own, kind) for own in (*(point.edge for point in self.points), *self.actions()))


def dependencies(point: Point) -> tuple[Point, ...]:
    """The points whose summaries that of `point` is made from."""
    return (point.edge.routine.entry, *point.targets) if isinstance(point.edge, Call) else point.targets


def variables_in(expressions: Iterable[Node]) -> list[Node]:
    return [node for node in ancestors(expressions) if node.op == "variable"]


def expressions_at(point: Point) -> Sequence[Node]:
    match point.edge:
        case Seq(Assign(values)):
            return list(values.values())
        case Seq(Sample(_, draw)):
            return draw.args
        case Seq(Reward(own)) | Cond(own) | Prob(own):
            return [own]
        case Call(_, arguments):
            return arguments
    return []
