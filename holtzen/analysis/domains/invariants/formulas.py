"""Polynomials and ranges as people write them."""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction

from holtzen.analysis.bounds import Bounds, Number
from holtzen.analysis.domains.invariants.polynomials import Fact, Poly

_MOST_PLAIN_DENOMINATOR = 100
_GRID = 10**4


def written(poly: Poly, names: Mapping[int, str]) -> str:
    """Positive terms first, and among them higher degrees and larger coefficients."""
    terms = [
        ("*".join(names[symbol] for symbol in own), scale, len(own)) for own, scale in poly.terms.items()
    ]
    text = ""
    for name, scale, _ in sorted(terms, key=lambda own: (own[1] < 0, -own[2], -abs(own[1]), own[0])):
        size = "" if name and abs(scale) == 1 else _number(abs(scale))
        gap = " " if name and size and (len(name.rstrip("'")) > 1 or not size.isdigit()) else ""
        sign = (" + " if scale > 0 else " - ") if text else "-" * (scale < 0)
        text += f"{sign}{size}{gap}{name}"
    return text or "0"


def inequality(fact: Fact, names: Mapping[int, str]) -> str:
    above = Poly({own: scale for own, scale in fact.form.terms.items() if scale > 0})
    return f"{written(above, names)} {'>' if fact.strict else '>='} {written(above - fact.form, names)}"


def interval(name: str, ends: Bounds, strict: Sequence[bool] = (False, False)) -> list[str]:
    """One line, or none if both ends are infinite."""
    low, high = (None if abs(own) == math.inf else _number(own) for own in ends)
    above, below = ("" if own else "=" for own in strict)
    if high is None:
        return [f"{name} >{above} {low}"] if low else []
    if low == high:
        return [f"{name} = {low}"]
    return [f"{low} <{above} {name} <{below} {high}" if low else f"{name} <{below} {high}"]


def rounded_up(poly: Poly, is_nonnegative: Callable[[int], bool]) -> Poly:
    """A polynomial that is no less, with four decimals in place of long fractions where that can be done."""
    terms = {
        own: Fraction(math.ceil(scale * _GRID), _GRID)
        if scale.denominator > _GRID and all(map(is_nonnegative, own))
        else scale
        for own, scale in poly.terms.items()
    }
    return Poly({own: scale for own, scale in terms.items() if scale})


def _number(value: Number) -> str:
    """A long fraction as a decimal, if it has a short one."""
    if (
        value.denominator > _MOST_PLAIN_DENOMINATOR
        and 10**12 % value.denominator == 0
        and abs(value) < 10**12
    ):
        return f"{Decimal(value.numerator) / value.denominator:f}"
    return str(value)
