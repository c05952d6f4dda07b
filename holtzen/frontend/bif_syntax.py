"""The outline of a BIF file: its declarations, without comments and properties."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from holtzen.ir.errors import InputError, Source

_ASIDE = re.compile(
    r"""(?P<quoted>"[^"\n]*")
      | //[^\n]* | /\*(?s:.*?)\*/
      | (?<![^\s{};/])property\b(?!\s*[,|){}]) (?:"[^"\n]*"|\{[^{}\n]*\}|[^;{}\n])*+ \s*;
      | (?P<unclosed>"|/\*)""",
    re.VERBOSE,
)
# Between quotes, punctuation hides as private-use characters, so that plain splitting finds the structure.
_HIDE = {ord(sign): 0xF0000 + ord(sign) for sign in "{}();"}
_REVEAL = {hidden: sign for sign, hidden in _HIDE.items()}
_WORD = re.compile(r'"([^"\n]*)"|([^\s,|"]+)')
_KEYWORD = re.compile(r"[\s;]*+(?:(network|variable|probability)\b)?")
_HEADINGS = {
    "network": (re.compile(r"([^{}\n]*)\s*\{"), "network NAME {"),
    "variable": (re.compile(r'\s*("[^"\n]+"|[^\s{}()",|;]+)\s*\{'), "variable NAME {"),
    "probability": (re.compile(r"\s*\(([^(){}]*)\)\s*\{"), "probability ( CHILD | PARENT, ... ) {"),
}
_STATE_LIST = re.compile(r"[^{}]*\{[^{}]*\}")


class Declaration(NamedTuple):
    """`start` and `body_start` are offsets in the source."""

    keyword: str
    names: list[str]
    body: str
    start: int
    body_start: int


def words(text: str) -> list[str]:
    if '"' not in text:
        return text.replace(",", " ").replace("|", " ").split()
    return [quoted.translate(_REVEAL) or bare for quoted, bare in _WORD.findall(text)]


def declarations(source: Source) -> Iterator[Declaration]:
    text, offset = _without_asides(source), 0
    while (opening := _KEYWORD.match(text, offset)) and opening[1]:
        keyword, start = opening[1], opening.start(1)
        pattern, form = _HEADINGS[keyword]
        heading = pattern.match(text, opening.end())
        if not heading:
            advice = "Put a name that has spaces or brackets in double quotes."
            raise InputError(f"expected `{form}`", source.span_at(start), advice)
        end = _block_end(text, heading.end(), keyword)
        if end < 0:
            raise InputError("this block is not closed", source.span_at(heading.end() - 1), "Add its `}`.")
        yield Declaration(keyword, words(heading[1]), text[heading.end() : end], start, heading.end())
        offset = end + 1
    if stray := re.compile(r"[^\s;]{1,20}").search(text, offset):
        cause = f"expected `network`, `variable` or `probability`, not {stray[0]!r}"
        advice = "Check the braces above. Only the text form of BIF is read, not XMLBIF."
        raise InputError(cause, source.span_at(stray.start()), advice)


def _block_end(text: str, start: int, keyword: str) -> int:
    """The offset of the closing brace, or -1. The only braces inside a block are those of a list of states."""
    if keyword == "variable" and (states := _STATE_LIST.match(text, start)):
        start = states.end()
    end = text.find("}", start)
    return -1 if text.find("{", start, end) >= 0 else end


def _without_asides(source: Source) -> str:
    """Comments and properties become spaces, so that offsets hold."""

    def replacement(match: re.Match[str]) -> str:
        if sign := match["unclosed"]:
            closing = "*/" if sign == "/*" else sign
            raise InputError(
                f"this `{sign}` is not closed", source.span_at(match.start()), f"Add `{closing}`."
            )
        return match[0].translate(_HIDE) if match["quoted"] else " " * len(match[0])

    text = source.text
    has_comments = "/" in text and ("//" in text or "/*" in text)
    return _ASIDE.sub(replacement, text) if has_comments or '"' in text or "property" in text else text
