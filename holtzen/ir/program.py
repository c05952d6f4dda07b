"""The residual program: what is left of a model once everything deterministic has run."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from holtzen.ir.errors import Span
from holtzen.ir.node import Node

if TYPE_CHECKING:
    from holtzen.ir.procedures import Round

Guards = tuple[Node, ...]
"""The conditions of the enclosing random branches, outermost first."""


class Observation(NamedTuple):
    holds: Node
    """True on the runs that survive, those that never reach the `observe` included."""
    span: Span


class Check(NamedTuple):
    """A crash, which is an error if it has positive probability."""

    happens: Node
    survived: int
    """How many observations come before it."""
    span: Span
    cause: str
    advice: str


class Update(NamedTuple):
    """A statement that changes predicates."""

    guards: Guards
    values: dict[str, Node]
    span: Span


class Assume(NamedTuple):
    """An `observe` statement."""

    guards: Guards
    condition: Node
    observation: Observation

    @property
    def span(self) -> Span:
        return self.observation.span


class Call(NamedTuple):
    """A call of one of the model's functions that made draws, with arguments that are not random."""

    name: str
    arguments: tuple[Any, ...]
    value: Node
    observations: tuple[Node, ...]
    start: int
    """No node that the call made has a lower serial number."""


class Cut(NamedTuple):
    """The runs that are still in a loop or a recursion where its unrolling stops. They count as rejected."""

    place: int
    """Of the observation that rejects them."""
    span: Span
    reason: str
    """Why it could not be summarised instead."""


Statement = Update | Assume

Formula = str | tuple[Any, ...]
"""A predicate's name, or ("not" | "and" | "or", formula, ...)."""

QueryKind = Literal["probability", "distribution", "mean", "variance", "map", "log_evidence"]


class Query(NamedTuple):
    text: str
    kind: QueryKind
    nodes: tuple[Node, ...]
    span: Span
    formula: Formula = ""
    """Of a probability: the query over its atoms."""
    atoms: dict[str, Node] = {}
    assemble: Callable[[Sequence[Any]], Any] = tuple
    """The queried value, from one value for each node."""
    subject: Literal["values", "termination", "reward"] = "values"
    """Only values are conditional on termination."""


class Program(NamedTuple):
    observations: list[Observation]
    checks: list[Check]
    statements: list[Statement]
    """Updates and assumptions are recorded only when the user gives predicates."""
    predicates: dict[str, Node]
    """The final values of the user's predicates."""
    queries: list[Query]
    names: dict[Node, str]
    """The top-level variable that holds a node at the end, where one does."""
    soft: bool
    """Whether any value has no finite domain."""
    adversarial: bool = False
    """Whether it calls `nondet()`."""
    halted: bool = False
    """Whether every run crashed or was rejected before the end."""
    calls: Sequence[Call] = ()
    cuts: Sequence[Cut] = ()
    rounds: Mapping[Node, Round] = {}
    """For each invocation of a loop, if the plans follow predicates through loops."""
    milestones: Sequence[tuple[str, Node]] = ()
    """In that case, the values that the predicates have between statements."""
