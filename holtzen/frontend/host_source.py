"""Finding the syntax tree of a live function, in its file or its notebook cell."""

import ast
import linecache
from types import CodeType, FunctionType

from holtzen.frontend.syntax import parse_python
from holtzen.ir.errors import InputError, Source

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Sources:
    """Each file is parsed once, and whole, so that places in it are the ones that an editor shows."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[Source, list[Definition]]] = {}

    def find(self, function: FunctionType) -> tuple[Source, ast.FunctionDef]:
        code = function.__code__
        if code.co_filename not in self._files:
            self._files[code.co_filename] = _read(function)
        source, definitions = self._files[code.co_filename]
        matches = [node for node in definitions if _defines(node, code)]
        if not matches:
            cause = f"{source.name}: {code.co_name}() is no longer at line {code.co_firstlineno}"
            raise InputError(cause, advice="The file has changed since it was imported. Import it again.")
        found = matches[-1]  # Of nested lambdas, the innermost.
        if isinstance(found, ast.AsyncFunctionDef):
            raise InputError(f"{source.name}:{found.lineno}: async def is not supported in a model")
        return source, _as_def(found) if isinstance(found, ast.Lambda) else found


def _read(function: FunctionType) -> tuple[Source, list[Definition]]:
    name = function.__code__.co_filename
    linecache.checkcache(name)
    source = Source(name, "".join(linecache.getlines(name, function.__globals__)))
    if not source.text:
        advice = "Define it in a file or a notebook cell, or pass the model as text."
        raise InputError(f"Python has kept no source for {function.__name__}()", advice=advice)
    tree = parse_python(source, already_compiled=True)
    return source, [node for node in ast.walk(tree) if isinstance(node, Definition)]


def _defines(node: Definition, code: CodeType) -> bool:
    if isinstance(node, ast.Lambda):
        return (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno) and _covers(node.body, code)
    first = min(part.lineno for part in (node, *node.decorator_list))
    return (code.co_name, code.co_firstlineno) == (node.name, first)


def _covers(body: ast.expr, code: CodeType) -> bool:
    """Several lambdas may share a line, so compare the places of the instructions."""
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    return all(
        start <= (line, column) < end
        for line, _, column, end_column in code.co_positions()
        if line and column and end_column
    )


def _as_def(node: ast.Lambda) -> ast.FunctionDef:
    template = ast.parse("def _(): pass").body[0]
    assert isinstance(template, ast.FunctionDef)
    template.name, template.args = "lambda", node.args
    template.body = [ast.copy_location(ast.Return(node.body), node.body)]
    return ast.copy_location(template, node)
