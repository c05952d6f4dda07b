"""What the partial evaluator computes with.

A value is a scalar, a node, a tuple of values, a range, or one of the classes here. Constants are never
wrapped in nodes.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from holtzen.ir.errors import Span
from holtzen.ir.node import Node

Value = Any
Condition = bool | Node

SCALARS = frozenset({bool, int, float, str, type(None)})
NUMBERS = frozenset({bool, int, float})
ATOMS = SCALARS | {Node}


class _Unbound:
    __slots__ = ()


UNBOUND = _Unbound()


class Cell:
    """Anything mutable. `born` and `stamp` are times on the machine's clock; see `Machine.write`."""

    __slots__ = ("born", "stamp", "value")

    def __init__(self, value: Any, now: int) -> None:
        self.value = value
        self.born = self.stamp = now


class Maybe(NamedTuple):
    """An entry that its container holds on some runs only."""

    present: Condition
    item: Value


class Entries(list[Any]):
    """A container's contents: items, or (key, value) pairs, any of which may be wrapped in `Maybe`."""

    __slots__ = ("length", "places", "ragged", "without_gaps")

    def __init__(self, items: Iterable[Any] = (), ragged: bool = False) -> None:
        super().__init__(items)
        self.ragged = ragged
        """Whether some entry may be a `Maybe`."""
        self.length: Node | None = None
        """Known if the entries that are present always come first."""
        self.places: dict[Any, tuple[int, ...]] | None = None
        """A cache of where each key stands."""
        self.without_gaps: Entries | None = None
        """The same items with a known `length`, once a queue has needed them so."""

    def clone(self) -> Entries:
        twin = Entries(self, self.ragged)
        twin.length = self.length
        twin.places = None if self.places is None else self.places.copy()
        return twin

    def add(self, present: Condition, item: Value) -> None:
        if present is True:
            self.append(item)
        elif present is not False:
            self.append(Maybe(present, item))
            self.ragged = True
        self.length = self.without_gaps = None


def unwrap(entry: Any) -> tuple[Condition, Value]:
    return entry if type(entry) is Maybe else (True, entry)


class Container(Cell):
    __slots__ = ()
    value: Entries


class List(Container):
    __slots__ = ("is_queue",)

    def __init__(self, value: Entries, now: int) -> None:
        self.value = value
        self.born = self.stamp = now
        self.is_queue = False
        """Whether it has been popped, or has grown under a loop. This only chooses how later items are added."""


class Simplex(List):
    """The list that `dirichlet` returns: its last item follows from the others."""

    __slots__ = ()


class Dict(Container):
    __slots__ = ()


class Set(Container):
    """Its entries are (element, None) pairs."""

    __slots__ = ()


class View:
    """The keys, values or items of a dict, as they are when read."""

    __slots__ = ("part", "source")

    def __init__(self, source: Dict, part: str) -> None:
        self.source = source
        self.part = part


class Range:
    """A `range` with a random end."""

    __slots__ = ("items", "span", "start", "step", "stop")

    def __init__(self, start: Value, stop: Value, step: int, span: Span, items: List | None = None) -> None:
        self.start, self.stop, self.step = start, stop, step
        self.span = span
        self.items = items
        """Unless there may be too many to list."""


class Choice:
    """One of several unlike values: the option at the position of the selector's value."""

    __slots__ = ("flat", "options", "selector")

    def __init__(self, selector: Node, options: list[Value], flat: bool) -> None:
        self.selector = selector
        self.options = options
        self.flat = flat
        """Whether no option is itself a choice."""


class Stream:
    """A one-shot iterator. `feed(body)` calls `body` on each item until it returns a jump."""

    __slots__ = ("feed", "runs_model", "sources", "state")

    FRESH, EXHAUSTED = range(2)

    def __init__(
        self, feed: Callable[[Callable[[Value], Any]], Any], state: Cell, sources: tuple[Value, ...]
    ):
        self.feed = feed
        self.state = state
        self.sources = sources
        """The values whose items it passes on, if that is all that it does."""
        self.runs_model: bool = not sources or any(type(one) is Stream and one.runs_model for one in sources)


class Function:
    """Anything callable: `call(machine, *arguments, **keywords)`."""

    __slots__ = ("call", "name")

    def __init__(self, name: str, call: Callable[..., Value]) -> None:
        self.name = name
        self.call = call


class Module:
    __slots__ = ("members", "name")

    def __init__(self, name: str, members: dict[str, Value]) -> None:
        self.name = name
        self.members = members


def plain(node: Node) -> Value:
    """A node as a value."""
    return node.data if node.op == "const" else node


_TYPE_NAMES = {Simplex: "list", Stream: "iterator", View: "dict view", type(None): "NoneType"}
_KIND_NAMES = {"real": "float", "other": "str"}


def type_name(value: Value) -> str:
    if type(value) is Node:
        return _KIND_NAMES.get(value.domain.kind, value.domain.kind)
    return _TYPE_NAMES.get(type(value)) or type(value).__name__.lower()
