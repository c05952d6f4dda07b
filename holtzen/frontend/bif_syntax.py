"""The outline of a BIF file: its declarations, without comments and properties."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, UnexpectedInput

from holtzen.frontend.grammar import build_parser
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
_HEADINGS = {
    "network": (r"network\b[^{}\n]*\s*\{", "network NAME {"),
    "variable": (r'variable\b\s*("[^"\n]+"|[^\s{}()",|;]+)\s*\{', "variable NAME {"),
    "probability": (r"probability\s*\([^(){}]*\)\s*\{", "probability ( CHILD | PARENT, ... ) {"),
}
# A declaration is one token, with the space after it: a token for every number would take seconds.
_GRAMMAR = rf"""
start: (NETWORK | VARIABLE | PROBABILITY)*
NETWORK: /{_HEADINGS["network"][0]}[^{{}}]*\}}\s*/
VARIABLE: /{_HEADINGS["variable"][0]}[^{{}}]*+(\{{[^{{}}]*\}}[^{{}}]*)?\}}\s*/
PROBABILITY: /{_HEADINGS["probability"][0]}[^}}]*\}}\s*/
%ignore /[\s;]+/
"""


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


@cache
def _parser() -> Lark:
    return build_parser("bif", _GRAMMAR, ["start"])


def declarations(source: Source) -> Iterator[Declaration]:
    text = _without_asides(source)
    try:
        tokens: list[Any] = _parser().parse(text).children
    except UnexpectedInput as error:
        raise _fault(source, text, error.pos_in_stream or 0) from None
    for token in tokens:
        keyword, start, opening = token.type.lower(), token.start_pos, token.index("{")
        body = token[opening + 1 : token.rindex("}")]
        if keyword == "probability" and "{" in body:
            raise _fault(source, text, start)
        names = words(token[len(keyword) : opening].strip().strip("()"))
        yield Declaration(keyword, names, body, start, start + opening + 1)


def _fault(source: Source, text: str, start: int) -> InputError:
    """Why no declaration could be read at `start`."""
    word = re.match(r"\w+|[^\s;]{0,20}", text[start : start + 40])
    if not word or word[0] not in _HEADINGS:
        cause = f"expected `network`, `variable` or `probability`, not {word and word[0][:20]!r}"
        advice = "Check the braces above. Only the text form of BIF is read, not XMLBIF."
        return InputError(cause, source.span_at(start), advice)
    pattern, form = _HEADINGS[word[0]]
    if heading := re.compile(pattern).match(text, start):
        return InputError("this block is not closed", source.span_at(heading.end() - 1), "Add its `}`.")
    advice = "Put a name that has spaces or brackets in double quotes."
    return InputError(f"expected `{form}`", source.span_at(start), advice)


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
