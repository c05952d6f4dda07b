"""Boolean programs: statements over predicates, in which each open choice is a `*` or a `flip(θ)`."""

import itertools
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from holtzen.abstraction.prover import Cell
from holtzen.ir.errors import Span
from holtzen.ir.node import TRUE, Node

OPEN = "*"


class Decision:
    """The value of `target` as far as the `conditions` decide it, on the runs where `guard` holds."""

    def __init__(
        self,
        target: Node,
        conditions: dict[str, Node],
        guard: Node,
        evidence: int,
        cells: dict[Cell, bool | str],
        span: Span,
    ) -> None:
        self.target = target
        self.conditions = conditions
        self.guard = guard
        self.evidence = evidence
        """How many of the program's observations it is conditional on."""
        self.cells = cells
        """True, False, OPEN or a flip, for each joint value of the conditions that is not proved impossible."""
        self.span = span


def cells_from(count: int, possible: Container[Cell] | None) -> dict[Cell, bool | str]:
    """From the joint values that `count` conditions and then the target may take. None means any."""
    cells: dict[Cell, bool | str] = {}
    for row in itertools.product((True, False), repeat=count + 1):
        if possible is None or row in possible:
            cells[row[:-1]] = OPEN if row[:-1] in cells else row[-1]
    return cells


def copy_of(name: str, node: Node, span: Span) -> Decision:
    """The value of the variable that holds `node`."""
    return Decision(node, {name: node}, TRUE, 0, {(True,): True, (False,): False}, span)


class Assign(NamedTuple):
    name: str
    value: Decision


class Observe(NamedTuple):
    value: Decision


class If(NamedTuple):
    value: Decision
    then: list[Step]
    otherwise: list[Step]


class While(NamedTuple):
    value: Decision
    body: list[Step]


Step = Assign | Observe | If | While


class BooleanProgram(NamedTuple):
    steps: list[Step]
    notes: list[str]


def decisions(steps: Sequence[Step]) -> Iterator[Decision]:
    for step in steps:
        yield step.value
        if isinstance(step, If):
            yield from decisions([*step.then, *step.otherwise])
        elif isinstance(step, While):
            yield from decisions(step.body)


class Test(NamedTuple):
    """A node of a decision tree, whose leaves are anything else."""

    name: str
    yes: Any
    no: Any


def decision_tree(names: Sequence[str], cells: Mapping[Cell, Hashable]) -> Any:
    """A small tree that gives each cell its leaf. Cells that are missing cannot occur, so any leaf suits them."""
    if len(set(cells.values())) <= 1:
        return next(iter(cells.values()), False)
    names, cells = _without_idle(list(names), cells)

    def sides(place: int) -> list[dict[Cell, Hashable]]:
        return [
            {_drop(cell, place): leaf for cell, leaf in cells.items() if cell[place] == side}
            for side in (True, False)
        ]

    place = min(range(len(names)), key=lambda at: sum(len(set(side.values())) for side in sides(at)))
    rest = names[:place] + names[place + 1 :]
    return Test(names[place], *(decision_tree(rest, side) for side in sides(place)))


def _drop(cell: Cell, place: int) -> Cell:
    return cell[:place] + cell[place + 1 :]


def _without_idle(
    names: list[str], cells: Mapping[Cell, Hashable]
) -> tuple[list[str], Mapping[Cell, Hashable]]:
    for place in reversed(range(len(names))):
        merged: dict[Cell, Hashable] = {}
        if all(merged.setdefault(_drop(cell, place), leaf) == leaf for cell, leaf in cells.items()):
            cells = merged
            del names[place]
    return names, cells


def leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, Test):
        yield from leaves(tree.yes)
        yield from leaves(tree.no)
    else:
        yield tree


def open_tree(decision: Decision) -> Any:
    return decision_tree(list(decision.conditions), decision.cells)


def render(
    program: BooleanProgram,
    tree_of: Callable[[Decision], Any] = open_tree,
    leaf_text: Callable[[Any], tuple[str, str]] = lambda leaf: (str(leaf), ""),
) -> str:
    """The program in the brace notation. `leaf_text` gives an open leaf's text, and a comment for its line."""
    lines = [f"# {note}" for note in program.notes]

    def emit(form: str, decision: Decision, indent: str) -> None:
        tree = tree_of(decision)
        comments = [leaf_text(leaf)[1] for leaf in leaves(tree) if not isinstance(leaf, bool)]
        comment = "; ".join(filter(None, dict.fromkeys(comments)))
        text = _expression(tree, lambda leaf: leaf_text(leaf)[0])[0]
        lines.append(indent + form.replace("\0", text) + (f"  # {comment}" if comment else ""))

    def block(steps: Sequence[Step], indent: str) -> None:
        for step in steps:
            if isinstance(step, If):
                emit("if (\0) {", step.value, indent)
                block(step.then, indent + "  ")
                if step.otherwise:
                    lines.append(indent + "} else {")
                    block(step.otherwise, indent + "  ")
                lines.append(indent + "}")
            elif isinstance(step, While):
                emit("while (\0) {", step.value, indent)
                block(step.body, indent + "  ")
                lines.append(indent + "}")
            else:
                emit(
                    f"{{{step.name}}} = \0" if isinstance(step, Assign) else "observe(\0)", step.value, indent
                )

    block(program.steps, "")
    return "\n".join(lines)


def _expression(tree: Any, leaf_text: Callable[[Any], str]) -> tuple[str, str]:
    """The text, and its outermost operator."""
    if not isinstance(tree, Test):
        return (str(tree).lower() if isinstance(tree, bool) else leaf_text(tree)), ""
    name = f"{{{tree.name}}}"

    def inner(part: Any, operator: str) -> str:
        text, own = _expression(part, leaf_text)
        return text if own in ("", operator) else f"({text})"

    if isinstance(tree.yes, bool) and isinstance(tree.no, bool):
        return ("" if tree.yes else "!") + name, ""
    for constant, rest, sign in ((tree.yes, tree.no, True), (tree.no, tree.yes, False)):
        if isinstance(constant, bool):
            operator = "||" if constant else "&&"
            return f"{'' if constant == sign else '!'}{name} {operator} {inner(rest, operator)}", operator
    return f"{name} ? {inner(tree.yes, '')} : {inner(tree.no, '')}", "?"
