"""Places in users' files, and the errors that point at them."""

from collections.abc import Iterable
from typing import NamedTuple

_WIDEST_EXCERPT = 100


class Source:
    """A named text: a file, a query or a predicate."""

    __slots__ = ("name", "text")

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    def span_at(self, offset: int) -> Span:
        """The place of the character at `offset`."""
        return Span(self, self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset))


class Span(NamedTuple):
    """A place in a source. Lines and columns count from 1."""

    source: Source
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The source line with a caret under the column, or nothing if there is no such line."""
        lines = self.source.text.split("\n")
        if self.line > len(lines) or not lines[self.line - 1].strip():
            return ""
        start = max(0, self.column - _WIDEST_EXCERPT * 3 // 4)
        shown = lines[self.line - 1][start : start + _WIDEST_EXCERPT]
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
        return f"    {shown}\n    {' ' * (self.column - 1 - start)}^"


class HoltzenError(Exception):
    """The base of every error that holtzen reports."""

    def __init__(self, cause: str, span: Span | None = None, advice: str = "") -> None:
        super().__init__(cause, span, advice)
        self.cause = cause
        self.span = span
        self.advice = advice

    def __str__(self) -> str:
        parts = [f"{self.span}: {self.cause}", self.span.excerpt()] if self.span else [self.cause]
        return printable("\n".join(part for part in [*parts, self.advice] if part))


class InputError(HoltzenError):
    """A program, query, predicate, option or data file is wrong or unsupported."""


class ImpossibleEvidence(InputError):
    """No run survives the observations."""


class NoAnswer(HoltzenError):
    """No engine can give a trustworthy answer within the limits."""


class EngineError(NoAnswer):
    """An engine that is not built in failed, or broke the protocol."""


def printable(text: str) -> str:
    """A model's text must not steer the terminal."""
    return "".join(
        letter if letter.isprintable() or letter == "\n" else repr(letter)[1:-1] for letter in text
    )


def nearest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """Advice that offers the known name closest to a misspelt one."""
    import difflib

    by_case = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_case, n=1)
    return f"Did you mean {by_case[matches[0]]!r}?" if matches else otherwise
