"""Python's scoping rules: where each name lives."""

import ast
from collections.abc import Iterable, Iterator

from holtzen.frontend.builtins import BUILTINS
from holtzen.frontend.language import LANGUAGE
from holtzen.frontend.machine import Exit
from holtzen.frontend.values import UNBOUND, Cell

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
PREDEFINED = {**BUILTINS, **LANGUAGE}


class Frame:
    """The variables of one call or comprehension."""

    __slots__ = ("cells", "exits", "parent")

    def __init__(self, cells: list[Cell], parent: Frame | None) -> None:
        self.cells = cells
        self.parent = parent
        self.exits: dict[object, Exit] = {}


class Globals(dict[str, Cell]):
    def __missing__(self, name: str) -> Cell:
        cell = self[name] = Cell(PREDEFINED.get(name, UNBOUND), 0)
        return cell

    def assigned(self) -> dict[str, Cell]:
        return {name: cell for name, cell in self.items() if cell.value is not PREDEFINED.get(name, UNBOUND)}


class Scope:
    """The local names of a function or comprehension. The module's scope has none."""

    def __init__(self, parent: Scope | None, names: Iterable[str] = (), module_names: Iterable[str] = ()):
        self.parent = parent
        self.slots = {name: slot for slot, name in enumerate(dict.fromkeys(names))}
        self.module_names = frozenset(module_names)

    def locate(self, name: str) -> tuple[int, int] | None:
        """How many frames out the name lives, and in which slot. None for a global."""
        scope: Scope | None = self
        depth = 0
        while scope and name not in scope.module_names:
            if name in scope.slots:
                return depth, scope.slots[name]
            scope, depth = scope.parent, depth + 1
        return None

    def names_of_cells(self, frame: Frame | None) -> dict[Cell, str]:
        outer = self.parent.names_of_cells(frame.parent) if self.parent and frame else {}
        return outer | dict(zip(frame.cells if frame else (), self.slots, strict=False))

    def visible(self) -> list[str]:
        return [*self.slots, *(self.parent.visible() if self.parent else [])]


def function_scope(parent: Scope, parameters: list[str], body: Iterable[ast.AST]) -> Scope:
    nodes = list(own_nodes(body))
    outer = {
        name: type(node)
        for node in nodes
        if isinstance(node, ast.Global | ast.Nonlocal)
        for name in node.names
    }
    names = [name for name in bound_names(nodes) if name not in outer]
    return Scope(parent, [*parameters, *names], [name for name, kind in outer.items() if kind is ast.Global])


def own_nodes(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of a body, less those that belong to the scopes nested in it."""
    pending = list(body)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, COMPREHENSIONS):
            pending += [inner.target for inner in ast.walk(node) if isinstance(inner, ast.NamedExpr)]
        elif isinstance(node, ast.FunctionDef | ast.Lambda):
            pending += [node.args, *getattr(node, "decorator_list", ())]
        else:
            pending += list(ast.iter_child_nodes(node))[::-1]


def bound_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.FunctionDef | ast.TypeVar | ast.TypeVarTuple | ast.ParamSpec):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.MatchAs | ast.MatchStar) and node.name:
            yield node.name
        elif isinstance(node, ast.MatchMapping) and node.rest:
            yield node.rest
