"""Parsing with lark, and its failures as located errors."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedInput, UnexpectedToken

from holtzen.ir.errors import InputError, Source


def build_parser(name: str, grammar: str, start: list[str]) -> Lark:
    """Analysing a grammar takes longer than most queries, so lark keeps its tables in the user's own cache."""
    cache: str | bool
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "holtzen")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        cache = str(folder / f"{name}.lark")
    except (OSError, RuntimeError):
        cache = False
    return Lark(grammar, parser="lalr", start=start, cache=cache)


def parse(parser: Lark, source: Source, start: str = "start") -> Any:
    try:
        return parser.parse(source.text, start=start)
    except UnexpectedInput as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        offset = len(source.text.rstrip()) if at_end else error.pos_in_stream or 0
        found = "the end of the text" if at_end else repr(source.text[offset : offset + 20].split()[0])
        names = sorted(getattr(error, "expected", None) or getattr(error, "allowed", None) or ())
        wanted = [_spelling(parser, name) for name in names if name != "$END"]
        advice = (
            f"Expected {' or '.join(wanted)}."
            if 0 < len(wanted) <= 6
            else "Check the syntax at and before this place."
        )
        raise InputError(f"syntax error: did not expect {found}", source.span_at(offset), advice) from None


def _spelling(parser: Lark, terminal: str) -> str:
    pattern = parser.get_terminal(terminal).pattern
    return repr(pattern.value) if pattern.type == "str" else terminal.strip("_").lower().replace("_", " ")
