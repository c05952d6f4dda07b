"""Loops and recursive functions that do not unroll.

Each is a graph of its own over "variable" nodes. Another graph runs it by an "invoke" node, and reads what it
leaves through "result" nodes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from holtzen.ir.domain import Domain, Scalar, reals
from holtzen.ir.errors import Span
from holtzen.ir.node import FALSE, Node
from holtzen.ir.program import Check, Observation

RETURNED = -1
"""The place of the result that is true where a run comes back unrejected, or was not started. It is observed."""
FIRST_ARGUMENT = 2
"""An "invoke" node's arguments follow its guard, and the reward that was earned before it."""

UNNAMED = "a value"

_OPAQUE = reals()


class Procedure:
    """One round of a loop, or the body of a recursive function."""

    def __init__(self, kind: Literal["loop", "recursion", "program"], name: str, span: Span) -> None:
        self.kind = kind
        self.name = name
        self.span = span
        self.inputs: list[Node] = []
        self.observations: list[Observation] = []
        self.checks: list[Check] = []
        self.reward = FALSE
        """What is earned after its last invocation of another."""
        self.again = FALSE
        """Whether a loop goes round once more, with `updates` as its inputs. If not, it leaves `outputs`."""
        self.updates: list[Node] = []
        self.outputs: list[Node] = []
        self.results: list[Node] = []
        """A variable for each output, with its name and domain."""

    @property
    def title(self) -> str:
        return f"the loop at line {self.span.line}" if self.kind == "loop" else f"{self.name}()"

    @property
    def roots(self) -> list[Node]:
        conditions = [*(own.holds for own in self.observations), *(check.happens for check in self.checks)]
        return [*conditions, self.reward, self.again, *self.updates, *self.outputs]

    @property
    def changing(self) -> dict[Node, Node]:
        """The inputs that a round of a loop changes, with their next values."""
        return {own: new for own, new in zip(self.inputs, self.updates, strict=False) if new is not own}

    def is_plain(self, variable: Node) -> bool:
        """Whether it is a variable of the model as it stands, and not one form of a value that has several."""
        name = variable.data
        is_mixed = any(own.data == f"type({name})" and own.domain.size > 1 for own in self.results)
        return not (is_mixed or name.startswith((UNNAMED, "type(")))

    def rewrite(self, new: Callable[[Node], Node]) -> None:
        self.observations = [own._replace(holds=new(own.holds)) for own in self.observations]
        self.checks = [own._replace(happens=new(own.happens)) for own in self.checks]
        self.reward, self.again = new(self.reward), new(self.again)
        self.updates, self.outputs = list(map(new, self.updates)), list(map(new, self.outputs))


class Round(NamedTuple):
    """A loop as one invocation runs it, with the value of each predicate at three places."""

    body: Procedure
    """It reads the caller's nodes as they are, not through inputs."""
    start: int
    """The caller's nodes have lower serial numbers than this, and the body's own have higher ones."""
    before: dict[str, Node]
    head: dict[str, Node]
    tail: dict[str, Node]
    """At the end of a round, whether or not another follows. It is empty if no run gets there."""


def variable(name: str, domain: Domain) -> Node:
    return Node("variable", (), name, domain, None)


def invoke(procedure: Procedure, args: Sequence[Node], span: Span | None) -> Node:
    return Node("invoke", tuple(args), procedure, _OPAQUE, span)


def result(invocation: Node, place: int, domain: Domain) -> Node:
    return Node("result", (invocation,), place, domain, invocation.span)


def is_return(node: Node) -> bool:
    return node.op == "result" and node.data == RETURNED


def invocations(observations: Iterable[Observation]) -> list[Node]:
    return [own.holds.args[0] for own in observations if is_return(own.holds)]


def procedures(invoked: Iterable[Node]) -> Iterator[Procedure]:
    """Those that the invocations run, directly or not, each once and the outer ones first."""
    found = list(dict.fromkeys(node.data for node in invoked))
    for procedure in found:
        yield procedure
        found += dict.fromkeys(n.data for n in invocations(procedure.observations) if n.data not in found)


def some_value(domain: Domain) -> Scalar:
    """A stand-in, for a value that no run reads."""
    value: Scalar = domain.values[0] if domain.size else min(max(0, domain.low), domain.high)
    return value
