"""Python's integer operators on words of diagrams: two's complement, least significant bit first."""

from collections.abc import Callable
from typing import Any

from holtzen.ir.domain import Domain

Diagram = Any
Word = list[Diagram]


def width_of(domain: Domain) -> int:
    return max(int(domain.high).bit_length(), int(~int(domain.low)).bit_length()) + 1


def resized(word: Word, width: int) -> Word:
    return word[:width] + word[-1:] * (width - len(word))


def choose(test: Diagram, yes: Diagram, no: Diagram) -> Diagram:
    return yes if yes == no else (test & yes) | (~test & no)


def _differ(a: Diagram, b: Diagram) -> Diagram:
    return (a & ~b) | (~a & b)


def _paired(a: Word, b: Word, extra: int = 0) -> list[tuple[Diagram, Diagram]]:
    width = max(len(a), len(b)) + extra
    return list(zip(resized(a, width), resized(b, width), strict=True))


class Words:
    """`check` is called between the steps of long operations, and raises if they must stop."""

    def __init__(self, true: Diagram, false: Diagram, check: Callable[[], None]) -> None:
        self.true, self.false, self.check = true, false, check

    def constant(self, value: int) -> Word:
        return [self.true if value >> bit & 1 else self.false for bit in range(value.bit_length() + 1)]

    def select(self, test: Diagram, yes: Word, no: Word) -> Word:
        return [choose(test, a, b) for a, b in _paired(yes, no)]

    def eq(self, a: Word, b: Word) -> Diagram:
        same = self.true
        for x, y in _paired(a, b):
            self.check()
            same = same & ~_differ(x, y)
        return same

    def lt(self, a: Word, b: Word) -> Diagram:
        less, pairs = self.false, _paired(a, b)
        for x, y in [*pairs[:-1], pairs[-1][::-1]]:
            self.check()
            less = (~x & y) | ((~x | y) & less)
        return less

    def le(self, a: Word, b: Word) -> Diagram:
        return ~self.lt(b, a)

    def add(self, a: Word, b: Word, carry_in: bool = False) -> Word:
        total, carry = [], self.true if carry_in else self.false
        for x, y in _paired(a, b, 1):
            self.check()
            odd = _differ(x, y)
            total.append(_differ(odd, carry))
            carry = (x & y) | (odd & carry)
        return total

    def sub(self, a: Word, b: Word) -> Word:
        return self.add(a, [~bit for bit in b], True)

    def neg(self, a: Word) -> Word:
        return self.sub([self.false], a)

    def abs(self, a: Word) -> Word:
        return self.select(a[-1], self.neg(a), a)

    def floor(self, a: Word) -> Word:
        return a

    def mul(self, a: Word, b: Word) -> Word:
        if sum(bit != self.false for bit in a) < sum(bit != self.false for bit in b):
            a, b = b, a
        product, width = [self.false], len(a) + len(b)
        for place, bit in enumerate(b):
            if bit != self.false:
                term = [self.false] * place + [bit & other for other in a]
                product = (self.sub if place == len(b) - 1 else self.add)(product, term)[:width]
        return product

    def _divmod(self, a: Word, b: Word) -> tuple[Word, Word]:
        """Long division of the magnitudes, then rounded towards minus infinity."""
        if b.count(self.true) == 1 and b.count(self.false) == len(b) - 1 and b[-1] == self.false:
            shift = b.index(self.true)
            return a[shift:] or a[-1:], [*resized(a, shift), self.false]
        divisor, quotient, rest = self.abs(b), [self.false], [self.false]
        for bit in reversed(self.abs(a)[:-1]):
            rest = [bit, *rest][: len(divisor) + 1]
            fits = self.le(divisor, rest)
            rest = self.select(fits, self.sub(rest, divisor), rest)
            quotient.insert(0, fits)
        opposite = _differ(a[-1], b[-1])
        quotient = self.select(opposite, self.neg(quotient), quotient)
        rest = self.select(a[-1], self.neg(rest), rest)
        inexact = opposite & ~self.eq(rest, [self.false])
        return self.sub(quotient, [inexact, self.false]), self.select(inexact, self.add(rest, b), rest)

    def floordiv(self, a: Word, b: Word) -> Word:
        return self._divmod(a, b)[0]

    def mod(self, a: Word, b: Word) -> Word:
        return self._divmod(a, b)[1]

    def bitand(self, a: Word, b: Word) -> Word:
        return [x & y for x, y in _paired(a, b)]

    def bitor(self, a: Word, b: Word) -> Word:
        return [x | y for x, y in _paired(a, b)]

    def bitxor(self, a: Word, b: Word) -> Word:
        return [_differ(x, y) for x, y in _paired(a, b)]

    def lshift(self, a: Word, b: Word) -> Word:
        for place, bit in enumerate(b[:-1]):
            a = self.select(bit, [self.false] * (1 << place) + a, a)
        return a

    def rshift(self, a: Word, b: Word) -> Word:
        for place, bit in enumerate(b[:-1]):
            a = self.select(bit, a[1 << place :] or a[-1:], a)
        return a


BIT_OPERATORS = frozenset(
    {"eq", "lt", "le", "add", "sub", "neg", "abs", "floor", "mul", "floordiv", "mod"}
    | {"bitand", "bitor", "bitxor", "lshift", "rshift"}
)
