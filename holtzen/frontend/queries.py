"""Queries and conditions over a program's final values."""

import ast
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from holtzen.frontend.expressions import Expressions
from holtzen.frontend.iteration import length_of
from holtzen.frontend.machine import Halt, Machine
from holtzen.frontend.mathematics import math_module
from holtzen.frontend.merging import flattened
from holtzen.frontend.native import for_each_option, freeze, is_concrete
from holtzen.frontend.plans import Unsummarised
from holtzen.frontend.predicates import Predicate
from holtzen.frontend.scopes import Frame, Globals, Scope
from holtzen.frontend.states import require_known_states
from holtzen.frontend.syntax import brace_name, parse_expression
from holtzen.frontend.tails import is_left_by_a_loop, without_tail
from holtzen.frontend.values import ATOMS, UNBOUND, Choice, Container, Dict, List, Set, Value, type_name
from holtzen.ir.errors import InputError, Source, Span
from holtzen.ir.node import TRUE, Node
from holtzen.ir.program import Formula, Query, QueryKind

_MOMENTS: dict[str, QueryKind] = {"E": "mean", "Var": "variance", "MAP": "map"}
_MOST_ATOMS = 6
_DEEPEST_ITEM = 6
_MOST_DEFAULT_CELLS = 4096


class Asker:
    def __init__(self, machine: Machine, variables: Globals, predicates: Sequence[Predicate], network: bool):
        self.machine = machine
        self.globals = variables
        self.network = network
        self.tabulates = True
        """Whether the answers are to be tables rather than draws."""
        self._spellings = {ast.dump(predicate.tree): predicate.name for predicate in predicates}
        self._assigned = variables.assigned()
        self._model = machine.span.source
        self._boolean_program = self._model.name.lower().endswith(".ppl")
        self._frame = Frame([], None)

    def _parse(self, source: Source, is_condition: bool = False) -> tuple[ast.expr, Expressions]:
        if self._boolean_program:
            from holtzen.frontend.brace import parse_question

            tree = _over_variables(parse_question(source), self._assigned)
        elif self.network:
            from holtzen.frontend.bif_questions import parse_network_question

            tree = parse_network_question(source, self._model, self._assigned)
        else:
            tree = parse_expression(source)
        if "math" in source.text and self.globals["math"].value is UNBOUND:
            self.machine.write(self.globals["math"], math_module())
        compiler = Expressions(self.machine, source, self.globals, Scope(None))
        self.machine.graph.span = compiler.span(tree)
        require_known_states(tree, compiler, self._model, is_condition)
        return tree, compiler

    def assume(self, source: Source) -> None:
        tree, compiler = self._parse(source, is_condition=True)
        holds = compiler.test(tree)(self._frame)
        self.machine.graph.span = compiler.span(tree)
        self.machine.observe(holds)

    def ask(self, source: Source) -> Query:
        tree, compiler = self._parse(source)
        text, span = source.text, compiler.span(tree)
        match tree:
            case ast.Name("log_evidence") if "log_evidence" not in self._assigned:
                return Query(text, "log_evidence", (), span)
            case ast.Name("terminates") if "terminates" not in self._assigned:
                return Query(text, "probability", (TRUE,), span, text, {text: TRUE}, subject="termination")
            case ast.Subscript(ast.Name(word), inner) if word in _MOMENTS and not self._is_lookup(
                word, inner
            ):
                is_reward = (
                    isinstance(inner, ast.Name) and inner.id == "reward" and "reward" not in self._assigned
                )
                value = self.machine.reward.value if is_reward else compiler.compile(inner)(self._frame)
                self.machine.graph.span = span
                query = self._about(text, _MOMENTS[word], value, span)
                return (
                    query._replace(subject="reward")
                    if is_reward and not self.machine.plans.carries_reward
                    else query
                )
        effects = self.machine.effects
        value = compiler.compile(tree)(self._frame)
        if type(value) not in ATOMS or self.machine.graph.node(value).domain.kind != "bool":
            return self._about(text, "distribution", value, span)
        node = self.machine.graph.node(value)
        atoms: dict[str, ast.expr] = {}
        formula = self._formula(tree, source, atoms)
        if len(atoms) > _MOST_ATOMS or self.machine.effects != effects or isinstance(formula, str):
            name = self._name(tree, source)
            return Query(text, "probability", (node,), span, name, {name: node})
        tests = {name: partial(compiler.test(atom), self._frame) for name, atom in atoms.items()}
        values = {
            name: self.machine.attempt(test)[0] or self.machine.graph.node(False)
            for name, test in tests.items()
        }
        return Query(text, "probability", (node,), span, formula, values)

    def _is_lookup(self, word: str, index: ast.expr) -> bool:
        """`E[0]` reads the model's own list, if it has one of that name."""
        return word in self._assigned and isinstance(index, ast.Constant)

    def _name(self, tree: ast.expr, source: Source) -> str:
        if isinstance(tree, ast.Name) and tree.id.startswith("{"):
            return tree.id[1:-1]
        written = None if self._boolean_program else ast.get_source_segment(source.text, tree)
        return self._spellings.setdefault(ast.dump(tree), (written or ast.unparse(tree)).replace("\n", " "))

    def _formula(self, tree: ast.expr, source: Source, atoms: dict[str, ast.expr]) -> Formula:
        if ast.dump(tree) not in self._spellings:
            if isinstance(tree, ast.BoolOp):
                word = "and" if isinstance(tree.op, ast.And) else "or"
                return (word, *(self._formula(part, source, atoms) for part in tree.values))
            if isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not):
                return ("not", self._formula(tree.operand, source, atoms))
        name = self._name(tree, source)
        atoms[name] = tree
        return name

    def _about(self, text: str, kind: QueryKind, value: Value, span: Span) -> Query:
        if kind in ("mean", "variance"):
            return Query(text, kind, (self.machine.graph.node(self._number(value)),), span)
        found: dict[Node, None] = {}
        thaw = freeze(self.machine, value, found)
        nodes = tuple(found)
        if self.tabulates and (kind == "map" or type(value) is not Node):
            self.machine.graph.span = span
            nodes = tuple([without_tail(self.machine, node) for node in nodes])
            if not all(node.domain.size or is_left_by_a_loop(node) for node in nodes):
                what = "MAP" if kind == "map" else "a joint distribution"
                advice = "Ask for the distribution of each such value by itself, or round it to an integer."
                raise InputError(f"{what} needs values that can be listed", span, advice)
        return Query(
            text, kind, nodes, span, assemble=lambda values: thaw(dict(zip(found, values, strict=True)))
        )

    def _number(self, value: Value) -> Value:
        if type(value) is Choice:
            return for_each_option(self.machine, value, self._number)
        if type(value) not in ATOMS or (type(value) is not Node and not isinstance(value, int | float)):
            self.machine.fail(f"a moment needs a number, not a {type_name(value)}")
        if type(value) is Node and not value.domain.numeric:
            return self.machine.split(
                value, [partial(self._number, option) for option in value.domain.values]
            )
        return value

    def everything(self, span: Span) -> list[Query]:
        """The distribution of every random top-level variable, and of each random item of a container."""
        named: list[tuple[str, Value]] = []
        for name, cell in self._assigned.items():
            with suppress(Unsummarised):  # A list that a loop makes ever longer has no table.
                named += self._random_parts(name, cell.value, 0)
        return [
            self._about(name, "distribution", value, getattr(value, "span", None) or span)
            for name, value in named
        ]

    def _random_parts(self, name: str, value: Value, depth: int) -> Iterator[tuple[str, Value]]:
        if type(value) is Node:
            yield name, value
        elif type(value) is Choice or (isinstance(value, Container) and not _has_fixed_places(value)):
            yield from self._as_a_whole(name, value)
        elif depth < _DEEPEST_ITEM and (type(value) is tuple or isinstance(value, Container)):
            items = value.value if isinstance(value, Container) else value
            for key, part in (
                items if type(value) is Dict else enumerate(items) if type(value) is not Set else ()
            ):
                yield from self._random_parts(f"{name}[{key!r}]", part, depth + 1)

    def _as_a_whole(self, name: str, value: Value) -> Iterator[tuple[str, Value]]:
        """A value whose shape is random: all of it if that makes a small table, or else its length or type."""
        machine = self.machine
        if type(value) is Choice:
            options = flattened(machine.graph, value).options
            value = Choice(value.selector, ["unassigned" if one is UNBOUND else one for one in options], True)
        nodes: dict[Node, None] = {}
        small = False
        with suppress(Halt), machine.trial():
            freeze(machine, value, nodes)
            small = 0 < math.prod(node.domain.size for node in nodes) <= _MOST_DEFAULT_CELLS
        if small:
            yield name, value
        elif type(value) is Choice:
            yield (
                f"type({name})",
                machine.graph.pick(
                    value.selector, ["unassigned" if one is UNBOUND else type_name(one) for one in options]
                ),
            )
        else:
            yield f"len({name})", length_of(machine, value.value)

    def names(self) -> dict[Node, str]:
        return {
            cell.value: name for name, cell in reversed(self._assigned.items()) if type(cell.value) is Node
        }


def _has_fixed_places(container: Container) -> bool:
    keys = (
        () if isinstance(container, List) or container.value.ragged else [key for key, _ in container.value]
    )
    return not container.value.ragged and all(map(is_concrete, keys))


def _over_variables(tree: ast.expr, variables: Sequence[str] | dict[str, Value]) -> ast.expr:
    """Each part of the expression that a Boolean program has a variable for becomes that variable."""

    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            inner = node.elts[0] if isinstance(node, ast.Set) and len(node.elts) == 1 else node
            if isinstance(inner, ast.expr) and (name := brace_name(inner)) in variables:
                return ast.copy_location(ast.Name(name, ast.Load()), node)
            return self.generic_visit(node)

    replaced = Replacer().visit(tree)
    assert isinstance(replaced, ast.expr)
    return replaced
