"""Questions about a network, whose variables may have names that Python would not read."""

import ast
import re
from collections.abc import Collection

from holtzen.frontend.bif import respellings
from holtzen.frontend.syntax import parse_expression
from holtzen.ir.errors import InputError, Source

_STRING = r"""'[^'\n]*'|"[^"\n]*\""""
_SYNTAX = frozenset({"and", "or", "not", "in", "is", "if", "else", "for", "True", "False", "None"})


def parse_network_question(question: Source, network: Source, variables: Collection[str]) -> ast.expr:
    """A name may be written as in the file, or in backticks if it looks like a number or a word of Python."""
    words = re.findall(r"[^\s(),=!\[\]]+", re.sub(_STRING, " ", question.text))
    if all(word in variables or word in _SYNTAX for word in words):
        return parse_expression(question)
    known = respellings(network)
    bare = {
        name: own
        for name, own in known.items()
        if name != own and name not in _SYNTAX and not name.isdecimal()
    }
    forms = bare | {f"`{name}`": own for name, own in known.items()}
    places: dict[tuple[int, int], str] = {}

    def blanked(match: re.Match[str]) -> str:
        """A name of the same length keeps every place in the question."""
        if not match["name"]:
            return match[0]
        lines = question.text[: match.start()].split("\n")
        places[len(lines), len(lines[-1].encode())] = forms[match[0]]
        return "_" * len(match[0].encode())

    names = "|".join(map(re.escape, sorted((form for form in forms if form in question.text), key=len)[::-1]))
    text = re.sub(rf"(?<!\w)(?P<name>{names or '(?!)'})(?!\w)|{_STRING}", blanked, question.text)
    try:
        tree = parse_expression(Source(question.name, text))
    except InputError as error:
        raise InputError(
            error.cause, error.span and error.span._replace(source=question), error.advice
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = places.get((node.lineno, node.col_offset), node.id)
    return tree
