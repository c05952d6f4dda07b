"""Symbolic states: each variable as an affine form over the symbols of a location and the draws since."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from holtzen.analysis.bounds import Bounds, Number
from holtzen.analysis.domains.invariants import draws
from holtzen.analysis.domains.invariants.draws import Draw, ends_of, exact
from holtzen.analysis.domains.invariants.polyhedra import Budget, GiveUp
from holtzen.analysis.domains.invariants.polynomials import (
    ZERO,
    Fact,
    Facts,
    Poly,
    atom,
    between,
    combination,
    constant,
    ratio,
)
from holtzen.ir.domain import Domain
from holtzen.ir.linear import linear_parts
from holtzen.ir.node import Node, next_serial
from holtzen.ir.operators import FAILURES, OPERATORS

_MOST_TERMS = 64
_MOST_ENUMERATED = 256
_FIRST_CODE = 10**12 + Fraction(1, 7)


class Symbols:
    """What all the states of one program share."""

    def __init__(self, budget: Budget, tails: bool) -> None:
        self.budget = budget
        self.tails = tails
        """Whether a test of one draw may become a coin whose bias is known only to nine digits."""
        self.used_tails = False
        self.integers: set[int] = set()
        self.integrable = True
        """Whether every new value has a finite mean if the values before it have."""
        self._codes: dict[object, Number] = {}

    def fresh(self, integral: bool = False) -> int:
        symbol = next_serial()
        if integral:
            self.integers.add(symbol)
        return symbol

    def number(self, value: object) -> Number:
        """Strings and None stand as numbers that no program computes."""
        if isinstance(value, float) and not math.isfinite(value):
            raise GiveUp
        if isinstance(value, int | float):
            return exact(value)
        return self._codes.setdefault(value, _FIRST_CODE + len(self._codes))


class NeedsOutcome(Exception):
    """An expression would be affine if this draw were known."""

    def __init__(self, draw: Draw) -> None:
        self.draw = draw


class NeedsSign(Exception):
    """An expression would be affine if the sign of this form were known."""

    def __init__(self, form: Poly) -> None:
        self.form = form
        self.sides: list[tuple[Facts, int]] = [((Fact(form),), 1), ((Fact(-form, True),), -1)]


@dataclass
class Store:
    symbols: Symbols
    values: dict[Node, Poly]
    pending: dict[int, Draw] = field(default_factory=dict)
    """The draws that nothing has looked at yet. They can wait, as they are independent of what has been seen."""
    known: dict[int, Poly] = field(default_factory=dict)
    signs: dict[Poly, int] = field(default_factory=dict)
    earned: Poly = ZERO
    copies: int = 1
    """Into how many paths the listing of outcomes has split this one."""

    def copy(self) -> Store:
        self.symbols.budget.spend(10 + (len(self.values) + len(self.pending)) // 16)
        return replace(
            self,
            values=dict(self.values),
            pending=dict(self.pending),
            known=dict(self.known),
            signs=dict(self.signs),
        )

    def read(self, form: Poly) -> Poly:
        return form.substituted(self.known) if self.known else form

    def listable(self, symbols: Iterable[int]) -> Draw | None:
        """A waiting draw among these with few outcomes."""
        found = (self.pending[own] for own in sorted(symbols) if own in self.pending)
        return next((own for own in found if 0 < len(own.outcomes) * self.copies <= _MOST_ENUMERATED), None)

    def take(self, symbols: Iterable[int]) -> list[Draw]:
        """Remove the waiting draws that these symbols depend on, and give them oldest first."""
        taken, wanted = [], list(symbols)
        while wanted:
            if draw := self.pending.pop(wanted.pop(), None):
                if self.known:
                    draw = draw._replace(
                        support=tuple([Fact(self.read(form)) for form, _ in draw.support]),
                        mean=draw.mean and self.read(draw.mean),
                        parameters=tuple(map(self.read, draw.parameters)),
                    )
                taken.append(draw)
                wanted += draw.reads
        # A mean can be newer than its draw, but never reads another value.
        return sorted(taken, key=lambda own: own.symbol if own.reads or own.mean else 0)

    def unknown(self, ends: Bounds, integral: bool = False) -> int:
        symbol = self.symbols.fresh(integral)
        self.pending[symbol] = Draw(symbol, between(ends.low, atom(symbol), ends.high))
        return symbol

    def value(self, root: Node, seen: dict[Node, Poly] | None = None) -> Poly:
        """Sums are opened from the top, so that a long one takes linear time."""
        seen = {} if seen is None else seen
        parts: list[tuple[Number, Poly]] = []
        scales: dict[Node, Number] = {root: 1}
        newest_first = [(-root.serial, root)]
        while newest_first:
            node = heapq.heappop(newest_first)[1]
            scale = scales.pop(node)
            self.symbols.budget.spend(2)
            if not (opened := linear_parts(node)):
                if node not in seen:
                    seen[node] = self._term(node, seen)
                parts.append((scale, seen[node]))
            for part, weight in opened:
                if part not in scales:
                    heapq.heappush(newest_first, (-part.serial, part))
                number = self.symbols.number
                weight = ratio(1, number(node.args[1].data)) if node.op == "div" else number(weight)
                scales[part] = scales.get(part, 0) + scale * weight
        return combination(parts)

    def all_values(self, roots: Iterable[Node]) -> list[Poly]:
        seen: dict[Node, Poly] = {}
        return [self.value(root, seen) for root in roots]

    def shortened(self, form: Poly) -> Poly:
        """A long sum gets a symbol of its own, so that adding to it takes constant time."""
        if len(form.terms) <= _MOST_TERMS:
            return form
        symbol = self.symbols.fresh(form.symbols <= self.symbols.integers and _is_whole(form))
        self.pending[symbol] = Draw(symbol, between(form, atom(symbol), form), form, "light")
        return atom(symbol)

    def _term(self, node: Node, seen: dict[Node, Poly]) -> Poly:
        if node.op == "const":
            return constant(self.symbols.number(node.data))
        if node.op == "variable":
            return self.read(self.values[node]) if node in self.values else self._opaque(node.domain)
        args = [self.value(arg, seen) for arg in (node.args[:1] if node.op == "pick" else node.args)]
        if (form := self._simplified(node, args, seen)) is not None:
            return form
        if draw := self.listable(symbol for arg in args for symbol in arg.symbols):
            raise NeedsOutcome(draw)
        divisor = 1 if node.op == "floor" else args[1].offset if node.op == "floordiv" else 0
        near: Facts = ()
        if divisor > 0 and (node.op == "floor" or args[1].is_constant):
            form = atom(self.unknown(ends_of(node.domain), integral=True))
            slack = divisor - all(arg.domain.integral for arg in node.args)
            near = between(args[0] - slack, form * divisor, args[0])
        else:
            form = self._opaque(node.domain)
            if node.op == "mul" and all(arg.domain.numeric for arg in node.args):
                near = _envelope(form, args, [ends_of(arg.domain) for arg in node.args])
        (symbol,) = form.symbols
        self.pending[symbol] = Draw(symbol, self.pending[symbol].support + near)
        return form

    def _simplified(self, node: Node, args: Sequence[Poly], seen: dict[Node, Poly]) -> Poly | None:
        fixed = [arg.is_constant for arg in args]
        if node.op == "pick":
            place = self._position(node.args[0].domain, args[0])
            return None if place is None else self.value(node.args[1 + place], seen)
        if not all(arg.domain.numeric for arg in node.args):
            return None
        if node.op == "mul" and any(fixed):
            return args[0] * args[1]
        if node.op == "div" and fixed[1] and args[1].offset:
            return args[0] * Fraction(1, args[1].offset)
        if node.op == "abs":
            if not fixed[0] and args[0] not in self.signs:
                raise NeedsSign(args[0])
            return args[0] * self.signs.get(args[0], 1 if args[0].offset > 0 else -1)
        if all(fixed) and all(own.domain.integral for own in (node, *node.args)):
            try:
                return constant(int(OPERATORS[node.op].function(*(int(arg.offset) for arg in args))))
            except FAILURES:
                return None
        return None

    def _position(self, domain: Domain, form: Poly) -> int | None:
        if not form.is_constant:
            return None
        self.symbols.budget.spend(domain.size)
        places = [at for at, own in enumerate(domain.values) if self.symbols.number(own) == form.offset]
        return places[0] if len(places) == 1 else None

    def _opaque(self, domain: Domain) -> Poly:
        ends = ends_of(domain)
        self.symbols.integrable &= ends.high - ends.low < math.inf or not domain.numeric
        return atom(self.unknown(ends, domain.integral))

    def sample(self, node: Node) -> Poly:
        if node.op == "table":
            return self._from_table(node)
        family, parameters = node.data, tuple(self.all_values(node.args))
        ranges = [
            Bounds(own.offset, own.offset) if own.is_constant else ends_of(arg.domain)
            for own, arg in zip(parameters, node.args, strict=True)
        ]
        mean = draws.affine_mean(family, parameters)
        if mean is None and (waiting := self.listable(own for form in parameters for own in form.symbols)):
            raise NeedsOutcome(waiting)
        if mean is None and (means := draws.mean_range(family, ranges)):
            mean = atom(self.unknown(means))
        symbol = self.symbols.fresh(node.domain.integral)
        deviation = draws.deviation(family, parameters, ranges) if mean else "unknown"
        draw = Draw(symbol, draws.support(family, symbol, parameters), mean, deviation, family, parameters)
        self.pending[symbol] = (
            draw._replace(outcomes=draws.outcomes(family, c)) if (c := draw.constants) else draw
        )
        self.symbols.integrable &= mean is not None or node.domain.high - node.domain.low < math.inf
        return atom(symbol)

    def _from_table(self, node: Node) -> Poly:
        parents = [self.value(arg) for arg in node.args]
        places = [self._position(arg.domain, own) for arg, own in zip(node.args, parents, strict=True)]
        if None in places:
            if waiting := self.listable(own for form in parents for own in form.symbols):
                raise NeedsOutcome(waiting)
            return self._opaque(node.domain)
        weights = [exact(float(weight)) for weight in node.data.given[tuple(places)]]
        values = map(self.symbols.number, node.domain.values)
        outcomes = [(value, weight) for value, weight in zip(values, weights, strict=True) if weight]
        mean = ratio(sum(value * weight for value, weight in outcomes), sum(weights))
        symbol = self.symbols.fresh(node.domain.integral)
        support = between(min(outcomes)[0], atom(symbol), max(outcomes)[0])
        few = outcomes if len(outcomes) <= draws.MOST_OUTCOMES else []
        self.pending[symbol] = Draw(symbol, support, constant(mean), "light", outcomes=few)
        return atom(symbol)

    def sides(self, test: Node) -> tuple[list[tuple[Facts, bool]], bool]:
        """Regions that cover all states, each with the test's value there; and whether they may overlap."""
        if test.op not in ("lt", "le", "eq"):
            form = self.value(test)
            return [((Fact(form - 1),), True), ((Fact(-form),), False)], False
        left, right = self.all_values(test.args)
        gap = right - left
        kinds = {arg.domain.kind for arg in test.args}
        if "other" in kinds and not (test.op == "eq" and gap.is_constant):
            if draw := self.listable(gap.symbols):
                raise NeedsOutcome(draw)
            return [((), True), ((), False)], True
        # Doubles that have been rounded may fall on either side of a tie.
        loose = "real" not in kinds and any(
            arg.domain.kind == "float" and arg.op != "const" for arg in test.args
        )
        above, below = Fact(gap, not loose), Fact(-gap, not loose)
        if test.op == "eq":
            return [((Fact(gap), Fact(-gap)), True), ((above,), False), ((below,), False)], loose
        yes, no = (above, Fact(-gap)) if test.op == "lt" else (Fact(gap), below)
        return [((yes,), True), ((no,), False)], loose


def _envelope(product: Poly, factors: Sequence[Poly], ranges: Sequence[Bounds]) -> Facts:
    """McCormick's: (a - c)(b - d) has a known sign where c and d are ends of the factors' ranges."""
    first, second = (
        [(end, sign) for end, sign in zip(own, (1, -1), strict=True) if abs(end) < math.inf] for own in ranges
    )
    return tuple(
        [
            Fact((product - factors[0] * d - factors[1] * c + c * d) * (s * t))
            for c, s in first
            for d, t in second
        ]
    )


def _is_whole(form: Poly) -> bool:
    return all(scale.denominator == 1 for scale in form.terms.values())
