"""Writing the Python functions that take a state to its successors.

A state is a tuple: the number of a block, then the values of the variables that are live there. The text is made
from our own operators alone. A model's constants reach it through the namespace, never as text.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from holtzen.ir.domain import identity
from holtzen.ir.node import Node, ancestors
from holtzen.ir.operators import FAILURES, OPERATORS

State = tuple[Any, ...]
Kind = Literal["move", "choice", "call", "exit", "crash", "rejected", "endless", "unexplored"]

REJECTED, ENDLESS, UNEXPLORED = range(3)
"""The first blocks, whose states hold no values."""

_INLINE = frozenset({"not", "and", "or", "eq", "lt", "le", "add", "sub", "neg", "abs"})


class Block:
    """Its function gives a list of (chance, reward, state). A call's two states are the callee's, and the one to
    come back to, which lacks the results."""

    def __init__(self, number: int, kind: Kind, detail: Any, results: Sequence[Node]) -> None:
        self.number = number
        self.kind = kind
        self.detail = detail
        self.results = results
        """The variables at the end of its state, which a call appends."""
        self.live: dict[Node, None] = {}
        self.lines: list[str | _Jump] = []
        self.function: Any = None


class _Jump(NamedTuple):
    form: str
    target: Block
    names: Mapping[Node, str]


class Writer:
    def __init__(self, draws: Any) -> None:
        self.draws = draws
        """A `Listing` or a `Drawing`."""
        self.blocks: list[Block] = []
        self._known: dict[Hashable, Block] = {}
        self._unwritten: list[Callable[[], None]] = []
        self._namespace: dict[str, Any] = {"Marked": Marked}
        self._locals = 0
        for kind in ("rejected", "endless", "unexplored"):
            self.block(kind, kind)

    def block(
        self,
        key: Hashable,
        kind: Kind,
        write: Rest | None = None,
        detail: Any = None,
        results: Sequence[Node] = (),
    ) -> Block:
        if key not in self._known:
            self.blocks.append(block := Block(len(self.blocks), kind, detail, results))
            self._known[key] = block
            if write:
                self._unwritten.append(partial(write, Path(self, block)))
        return self._known[key]

    def constant(self, value: Any) -> str:
        self._namespace[name := f"c{len(self._namespace)}"] = value
        return name

    def local(self) -> str:
        self._locals += 1
        return f"t{self._locals}"

    def finish(self) -> None:
        while self._unwritten:
            self._unwritten.pop()()
        self._spread_liveness()
        written = [block for block in self.blocks if block.lines]
        exec("\n".join(map(_text, written)), self._namespace)
        for block in written:
            block.function = self._namespace[f"block{block.number}"]

    def _spread_liveness(self) -> None:
        arrivals: dict[Block, list[tuple[Block, _Jump]]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for line in block.lines:
                if isinstance(line, _Jump):
                    arrivals[line.target].append((block, line))
        pending = [(block, own) for block in self.blocks for own in block.live]
        while pending:
            target, own = pending.pop()
            for block, jump in () if own in target.results else arrivals[target]:
                if own not in jump.names and own not in block.live:
                    block.live[own] = None
                    pending.append((block, own))
        for block in self.blocks:
            block.live = {own: None for own in block.live if own not in block.results}


def _text(block: Block) -> str:
    def line(own: str | _Jump) -> str:
        if isinstance(own, str):
            return own
        values = [own.names.get(variable) or _name(variable) for variable in own.target.live]
        mixed = [text for variable, text in zip(own.target.live, values, strict=True) if _has_twins(variable)]
        number = f"Marked({own.target.number}, {', '.join(mixed)})" if mixed else f"{own.target.number}"
        return own.form.format(", ".join([number, *values]))

    unpacking = ", ".join(["_", *map(_name, (*block.live, *block.results))])
    head = [f"def block{block.number}(state):", f" {unpacking}, = state", " out = []"]
    return "\n".join([*head, *map(line, block.lines), " return out"])


def _has_twins(variable: Node) -> bool:
    """Whether it can take values that are equal but not the same, such as 1, 1.0 and True."""
    values = variable.domain.values
    return not isinstance(values, range) and len(set(values)) < len(values)


class Marked(int):
    """A block's number, which keeps apart two equal states if these values of theirs differ in type."""

    key: Hashable

    def __new__(cls, number: int, *values: Any) -> Marked:
        self = super().__new__(cls, number)
        self.key = getattr(number, "key", number), *map(identity, values)
        return self

    def __eq__(self, other: object) -> bool:
        return type(other) is Marked and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


def _name(variable: Node) -> str:
    return f"v{variable.serial}"


class Path(NamedTuple):
    """A place in a block's text, and what holds there."""

    writer: Writer
    block: Block
    indent: int = 1
    names: Mapping[Node, str] = {}
    """Of the variables that have been set since the block began. Other branches still need the old values."""
    chance: str = ""
    reward: str = ""
    length: int = 0
    fan: float = 1
    """How many times this place is reached in one call."""

    def say(self, line: str) -> None:
        self.block.lines.append(" " * self.indent + line)

    def within(self, heading: str) -> Path:
        self.say(heading)
        return self._replace(indent=self.indent + 1, length=self.length + 1)

    def kept(self, text: str) -> str:
        self.say(f"{(name := self.writer.local())} = {text}")
        return name

    def times(self, chance: str) -> Path:
        return self._replace(chance=self.kept(f"{self.chance} * {chance}") if self.chance else chance)

    def binding(self, names: Mapping[Node, str]) -> Path:
        return self._replace(names={**self.names, **names})

    def jump(self, target: Block) -> None:
        form = f"out.append(({self.chance or 1}, {self.reward or 0}, ({{}},)))"
        self.block.lines.append(_Jump(" " * self.indent + form, target, self.names))

    def values(self, expressions: Sequence[Node]) -> list[str]:
        texts: dict[Node, str] = {}

        def text(node: Node) -> str:
            return texts.get(node) or self.writer.constant(node.data)

        for node in ancestors(expressions):
            if node.op != "variable":
                texts[node] = self.kept(self._operation(node, text))
            elif node in self.names:
                texts[node] = self.names[node]
            else:
                texts[node], self.block.live[node] = _name(node), None
        return list(map(text, expressions))

    def _operation(self, node: Node, text: Callable[[Node], str]) -> str:
        constant = self.writer.constant
        if node.op == "pick":
            selector, *options = node.args
            fixed = all(option.op == "const" for option in options)
            row = constant([own.data for own in options]) if fixed else f"({', '.join(map(text, options))},)"
            return f"{row}[{constant(selector.domain.position)}({text(selector)})]"
        operator = OPERATORS[node.op]
        if node.op in _INLINE or (node.op == "mul" and "const" in (node.args[0].op, node.args[1].op)):
            return operator.form.format(*map(text, node.args))
        return f"{constant(partial(_total, operator.function))}({', '.join(map(text, node.args))})"


Rest = Callable[[Path], None]
"""Writes what follows."""


def _total(function: Callable[..., Any], *operands: Any) -> Any:
    """Where an operator fails, a crash or a branch keeps its value from being read."""
    try:
        return function(*operands)
    except OverflowError:
        raise
    except FAILURES:
        return 0
