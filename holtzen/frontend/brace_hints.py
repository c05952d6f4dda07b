"""Habits from other languages that the brace notation refuses, and what to write instead."""

import re

from holtzen.ir.errors import InputError, Source

# Each pattern is searched for in the line at fault, where § marks the fault itself.
_HINTS = {
    r"§/\*": "Close the comment with */.",
    r"§[&|]": "Write && for `and`, and || for `or`.",
    r"§\^": "Write ** for a power, and != for an exclusive or.",
    r"§(~|:=|<-)": "Assign with =, as in x = flip(0.5).",
    r"§(\+\+|--)|[-+]§[-+]": "Write x += 1 or x -= 1.",
    r"§[^\x00-\x7f]": "Write operators and quotes in ASCII: <=, >=, !=, &&, ||, !, -.",
    r"§elif\b|\b(elsif|elseif)\b.*§": "Write `else if`.",
    r"^\s*§?(for|def|fun|function|import|from)\b": "Only `if` and `while` exist here. A .py model has the rest.",
    r"^\s*§?return\b": "A program returns nothing. Ask about its variables with --query.",
    r"^\s*(let|var|int|bool|float|double|real) +§": "Variables need no declaration: write x = 1.",
    r"\b(observe|assert) +§": "Put the condition in brackets, as in observe(x > 0).",
    r"\b(if|while|observe|assert)\s*\([^{]*§=": "Compare with ==.",
    r"\b(if|while) *§|\b(if|while)\b.*\)\s*§|\belse\s*§": "Write if (condition) { ... } else { ... }.",
    r"\d§,\d": "Write decimals with a point, as in 0.5.",
}
_COMMENT_AFTER_OPERAND = re.compile(
    r"""^(?:[^#"'/\n]|/(?![/*]))*[\w)\]][ \t]*(//)([\w \t.+\-*/%()<>=!&|?:{}]+)(?:[;#]|$)""", re.MULTILINE
)


def hint(text: str, offset: int) -> str:
    """Advice on the syntax error at `offset`, or nothing."""
    if offset == len(text.rstrip()) and text.count("{") > text.count("}"):
        return "A block is still open. Close it with }."
    line = text[:offset].rpartition("\n")[2][-200:] + "§" + text[offset : offset + 20]
    return next((advice for pattern, advice in _HINTS.items() if re.search(pattern, line)), "")


def refuse_floor_division(source: Source, variables: set[str]) -> None:
    """`//` opens a comment, so `x = n // 2` would quietly mean `x = n`."""
    for match in _COMMENT_AFTER_OPERAND.finditer(source.text):
        operands = re.findall(r"\w+", match[2])
        is_arithmetic = not re.search(r"\w\s+\w|[-+*/%]\s*$|^\s*[*/%]", match[2])
        if operands and is_arithmetic and all(word.isdecimal() or word in variables for word in operands):
            advice = "Write floor(a / b) to divide, or # for a comment."
            raise InputError(
                "this // could be a division or a comment", source.span_at(match.start(1)), advice
            )
