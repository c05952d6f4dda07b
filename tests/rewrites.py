"""Rewrites of a generated case that cannot change its answers."""

import ast
import re

_PURE_CALLS = {
    "flip",
    "unif",
    "normal",
    "uniform",
    "exponential",
    "gamma",
    "beta",
    "laplace",
    "abs",
    "max",
    "min",
}


def renamed(case):
    """Each variable gets a name that sorts the other way."""
    tree = ast.parse(case.source)
    names = sorted(
        {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    )
    new = {name: f"é{len(names) - place:02}" for place, name in enumerate(names)}

    def rename(text):
        tree = ast.parse(text)
        for node in ast.walk(tree):
            for field in ("id", "arg"):
                if getattr(node, field, None) in new:
                    setattr(node, field, new[getattr(node, field)])
            if isinstance(node, ast.Global | ast.Nonlocal):
                node.names = [new.get(name, name) for name in node.names]
        return ast.unparse(tree)

    predicates = list(map(rename, case.predicates))
    return type(case)(rename(case.source) + "\n", predicates, *map(rename, case[2:]))


def outlined(case):
    """The inverse of inlining: the right side of each top-level assignment becomes a call."""
    tree = ast.parse(case.source)
    for statement in tree.body:
        if isinstance(statement, ast.Assign) and ":=" not in (text := ast.unparse(statement.value)):
            statement.value = ast.parse(f"(lambda: {text})()", mode="eval").body
    return case._replace(source=ast.unparse(tree) + "\n")


def reordered(case):
    """Neighbouring assignments that share no name, and call nothing with an effect, change places."""
    tree = ast.parse(case.source)
    body = tree.body
    for place in range(len(body) - 1):
        first, second = (_names_if_pure(statement) for statement in body[place : place + 2])
        if first and second and first.isdisjoint(second):
            body[place : place + 2] = body[place + 1], body[place]
    return case._replace(source=ast.unparse(tree) + "\n")


def _names_if_pure(statement):
    text = ast.unparse(statement)
    calls = {ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)}
    if (
        isinstance(statement, ast.Assign)
        and calls <= _PURE_CALLS
        and not re.search(r"\[.*=|key=|\bit\b", text)
    ):
        return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)} - _PURE_CALLS
    return None


REWRITES = [renamed, outlined, reordered]
