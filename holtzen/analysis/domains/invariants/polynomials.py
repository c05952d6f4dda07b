"""Polynomials with rational coefficients, and inequalities between them.

A symbol is an integer: positive for a value of the program, negative for an unknown of a linear program.
"""

import math
from collections.abc import Container, Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from holtzen.analysis.bounds import Number

Monomial = tuple[int, ...]
"""Its symbols in ascending order."""


def ratio(above: Number, below: Number) -> Number:
    """An exact quotient. It is an integer where it can be, since those are much faster."""
    if below == 1 or below == -1:
        return above * int(below)
    quotient = Fraction(above, below)
    return quotient.numerator if quotient.denominator == 1 else quotient


class Poly:
    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[Monomial, Number]) -> None:
        self.terms = terms
        """No coefficient is zero."""
        self._hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __repr__(self) -> str:
        return " + ".join(f"{scale}{list(own) or ''}" for own, scale in self.terms.items()) or "0"

    def __add__(self, other: Poly | Number) -> Poly:
        return combination([(1, self), (1, other) if isinstance(other, Poly) else (other, ONE)])

    def __sub__(self, other: Poly | Number) -> Poly:
        return combination([(1, self), (-1, other) if isinstance(other, Poly) else (-other, ONE)])

    def __neg__(self) -> Poly:
        return self * -1

    def __mul__(self, other: Poly | Number) -> Poly:
        if not isinstance(other, Poly):
            return combination([(other, self)])
        return _collected(
            (tuple(sorted(first + second)), a * b)
            for first, a in self.terms.items()
            for second, b in other.terms.items()
        )

    @property
    def offset(self) -> Number:
        return self.terms.get((), 0)

    @property
    def is_constant(self) -> bool:
        return not any(self.terms)

    @property
    def symbols(self) -> set[int]:
        """Those of the program."""
        return {symbol for own in self.terms for symbol in own if symbol > 0}

    @property
    def degree(self) -> int:
        """In the symbols of the program."""
        return max((sum(symbol > 0 for symbol in own) for own in self.terms), default=0)

    @property
    def slope(self) -> Poly:
        """The terms that hold a symbol of the program."""
        return Poly({own: scale for own, scale in self.terms.items() if own and own[-1] > 0})

    def coefficient(self, symbol: int) -> Number:
        return self.terms.get((symbol,), 0)

    def substituted(self, values: Mapping[int, Poly]) -> Poly:
        terms: list[tuple[Monomial, Number]] = []
        for own, scale in self.terms.items():
            replaced = [values[symbol] for symbol in own if symbol in values]
            if not replaced:
                terms.append((own, scale))
                continue
            product = Poly({tuple([symbol for symbol in own if symbol not in values]): scale})
            for factor in replaced:
                product *= factor
            terms += product.terms.items()
        return _collected(terms)


def _collected(terms: Iterable[tuple[Monomial, Number]]) -> Poly:
    total: dict[Monomial, Number] = {}
    for own, scale in terms:
        total[own] = total[own] + scale if own in total else scale
    return Poly({own: scale for own, scale in total.items() if scale})


def combination(parts: Iterable[tuple[Number, Poly]]) -> Poly:
    return _collected(
        (own, scale if weight == 1 else weight * scale)
        for weight, part in parts
        for own, scale in part.terms.items()
    )


def constant(value: Number) -> Poly:
    return Poly({(): value} if value else {})


def atom(symbol: int) -> Poly:
    return Poly({(symbol,): 1})


ZERO, ONE = constant(0), constant(1)


class Fact(NamedTuple):
    """An affine form is at least 0, or above 0."""

    form: Poly
    strict: bool = False


Facts = tuple[Fact, ...]


def between(low: Poly | Number, form: Poly, high: Poly | Number) -> Facts:
    """An infinite end says nothing."""
    above = () if low == -math.inf else (Fact(form - low),)
    return above if high == math.inf else (*above, Fact(-form + high))


def symbols_of(facts: Iterable[Fact]) -> set[int]:
    return {symbol for fact in facts for symbol in fact.form.symbols}


def primitive(form: Poly) -> Poly:
    """The positive multiple whose symbols have coprime integer coefficients."""
    scales = [scale for own, scale in form.terms.items() if own]
    above = math.gcd(*(scale.numerator for scale in scales))
    below = math.lcm(*(scale.denominator for scale in scales))
    return Poly({own: ratio(scale * below, above or 1) for own, scale in form.terms.items()})


def tightened(facts: Iterable[Fact], integers: Container[int]) -> Facts | None:
    """The facts without the trivial ones, rounded where they are about integers. None if one is plainly false."""
    kept = []
    for form, strict in facts:
        if form.is_constant:
            if form.offset < 0 or (strict and not form.offset):
                return None
            continue
        form = primitive(form)
        if all(symbol in integers for symbol in form.symbols):
            form, strict = (
                form.slope + (math.ceil(form.offset) - 1 if strict else math.floor(form.offset)),
                False,
            )
        kept.append(Fact(form, strict))
    return tuple(kept)


def echelon(rows: Iterable[Poly]) -> dict[int, Poly]:
    """Solve linear equations `row = 0` for their least symbols, each in terms of those that stay free."""
    solved: dict[int, Poly] = {}
    for row in rows:
        row = row.substituted(solved)
        if not row.is_constant:
            (symbol,) = min(filter(None, row.terms))
            step = {symbol: atom(symbol) - row * ratio(1, row.coefficient(symbol))}
            solved = {own: value.substituted(step) for own, value in solved.items()} | step
    return solved
