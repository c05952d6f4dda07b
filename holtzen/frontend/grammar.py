"""Parsing with lark, and its failures as located errors."""

import sys
from collections.abc import Callable
from io import BytesIO
from typing import Any

from lark import Lark, UnexpectedInput, UnexpectedToken, __version__
from lark.lexer import TerminalDef

from holtzen.ir.errors import InputError, Source
from holtzen.system.cache import cached

_MOST_ALTERNATIVES = 6


def build_parser(name: str, grammar: str, start: list[str]) -> Lark:
    """Analysing a grammar takes longer than most queries, so its tables are cached."""

    def tables() -> bytes:
        saved = BytesIO()
        Lark(grammar, parser="lalr", start=start).save(saved)
        return saved.getvalue()

    return Lark.load(
        BytesIO(cached(f"{name}-parser", repr((grammar, start, __version__, sys.version)), tables))
    )


def parse(parser: Lark, source: Source, start: str, hint: Callable[[str, int], str]) -> Any:
    """`hint` may know a better advice, for the text and the offset of a fault, than what was expected there."""
    try:
        return parser.parse(source.text, start=start)
    except UnexpectedInput as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        offset = len(source.text.rstrip()) if at_end else error.pos_in_stream or 0
        found = "the end of the text" if at_end else repr(source.text[offset : offset + 20].split()[0])
        advice = hint(source.text, offset) or _expectation(parser, error)
        raise InputError(f"syntax error: did not expect {found}", source.span_at(offset), advice) from None


def _expectation(parser: Lark, error: UnexpectedInput) -> str:
    names = getattr(error, "accepts", None) or getattr(error, "allowed", None) or ()
    wanted = sorted(_spelling(terminal) for terminal in parser.terminals if terminal.name in names)
    if 0 < len(wanted) <= _MOST_ALTERNATIVES:
        return f"Expected {' or '.join(wanted)}."
    return "Check the syntax at and before this place."


def _spelling(terminal: TerminalDef) -> str:
    return repr(terminal.pattern.value) if terminal.pattern.type == "str" else f"a {terminal.name.lower()}"
