"""Refusing a question about a state that a variable does not have, whose answer would be a misleading 0 or 1."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from holtzen.frontend.expressions import Expressions
from holtzen.frontend.machine import Halt
from holtzen.frontend.predicates import free_names
from holtzen.frontend.scopes import Frame
from holtzen.ir.domain import Domain
from holtzen.ir.errors import InputError, Source, nearest
from holtzen.ir.node import Node

_MOST_SHOWN = 40


def require_known_states(tree: ast.expr, compiler: Expressions, model: Source, is_condition: bool) -> None:
    free = set(free_names(tree))

    def domain_of(node: ast.expr) -> Domain | None:
        value = None
        if _is_variable(node, free):
            with suppress(Halt), compiler.machine.trial():
                value = compiler.compile(node)(Frame([], None))
        return compiler.machine.graph.node(value).domain if type(value) in (Node, str) else None

    for variable, state in _comparisons(tree):
        if (domain := domain_of(variable)) and _lacks(domain, state.value, model):
            advice = f"{nearest(str(state.value), _texts(domain))} {_listing(domain)}".strip()
            raise InputError(
                f"{ast.unparse(variable)} has no state {state.value!r}", compiler.span(state), advice
            )
    for variable in [tree] * is_condition + list(_tested(tree)):
        domain = domain_of(variable)
        if domain and 1 < domain.size == len(states := _texts(domain)) and all(states):
            name = ast.unparse(variable)
            advice = f"Write {name} == {states[0]!r}. {_listing(domain)}"
            raise InputError(f"{name} is a string, which is always true", compiler.span(variable), advice)


def _is_variable(node: ast.expr, free: set[ast.Name]) -> bool:
    while isinstance(node, ast.Subscript) and isinstance(
        getattr(node.slice, "operand", node.slice), ast.Constant
    ):
        node = node.value
    return node in free


def _lacks(domain: Domain, state: object, model: Source) -> bool:
    """A variable that is the same on every run may have lost its other states to constant folding."""
    if domain.numeric:
        return isinstance(state, str)
    if state in domain.values or not (texts := _texts(domain)):
        return False
    if not isinstance(state, str):
        return len(texts) == domain.size
    return domain.size > 1 or not any(f"{quote}{state}{quote}" in model.text for quote in "'\"")


def _texts(domain: Domain) -> list[str]:
    return [] if domain.numeric else [value for value in domain.values if isinstance(value, str)]


def _listing(domain: Domain) -> str:
    if domain.numeric:
        return f"It is {'True or False' if domain.kind == 'bool' else 'a number'}, with no quotes."
    more = f", and {domain.size - _MOST_SHOWN:,} more" * (domain.size > _MOST_SHOWN)
    return f"Its states are {', '.join(map(repr, domain.values[:_MOST_SHOWN]))}{more}."


def _comparisons(tree: ast.expr) -> Iterator[tuple[ast.expr, ast.Constant]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            for left, op, right in zip(
                [node.left, *node.comparators], node.ops, node.comparators, strict=False
            ):
                if isinstance(op, ast.In | ast.NotIn):
                    for item in getattr(right, "elts", ()):
                        yield from _pairs(left, item)
                elif isinstance(op, ast.Eq | ast.NotEq) or isinstance(getattr(right, "value", None), bool):
                    yield from _pairs(left, right)


def _pairs(a: ast.expr, b: ast.expr) -> Iterator[tuple[ast.expr, ast.Constant]]:
    if isinstance(a, ast.Tuple | ast.List) and isinstance(b, ast.Tuple | ast.List):
        if not any(isinstance(part, ast.Starred) for part in (*a.elts, *b.elts)):
            for parts in zip(a.elts, b.elts, strict=False):
                yield from _pairs(*parts)
    elif isinstance(b, ast.Constant):
        yield a, b
    elif isinstance(a, ast.Constant):
        yield b, a


def _tested(tree: ast.expr) -> Iterator[ast.expr]:
    """The expressions whose truth is asked for. In `name or default`, the last one's is not."""
    for node in ast.walk(tree):
        match node:
            case ast.BoolOp(values=values):
                yield from values if node is tree or isinstance(node.op, ast.And) else values[:-1]
            case ast.UnaryOp(ast.Not(), operand) | ast.IfExp(test=operand):
                yield operand
