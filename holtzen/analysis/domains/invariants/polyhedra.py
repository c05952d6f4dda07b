"""Exact questions about small polyhedra, by the simplex method with Bland's rule.

There are thousands of them, each too small to repay a call of Z3.
"""

import math
from collections.abc import Iterable
from functools import cached_property

from holtzen.analysis.bounds import Bounds, Number
from holtzen.analysis.domains.invariants.polynomials import Fact, Facts, Poly, atom, between, ratio

Row = dict[int, Number]


class GiveUp(Exception):
    """The work has passed its limit, or the program has something that this domain cannot stand for."""


UNSUPPORTED = (GiveUp, RecursionError, OverflowError)
"""What ends a search for a proof, and leaves the trivial bounds."""


class Budget:
    """Work is counted, so that a busy machine proves as much as an idle one."""

    def __init__(self, steps: int) -> None:
        self._left = steps
        self._polyhedra: dict[frozenset[Fact], Polyhedron] = {}

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise GiveUp

    def polyhedron(self, facts: Facts) -> Polyhedron:
        self.spend(len(facts))
        key = frozenset(facts)
        if key not in self._polyhedra:
            self._polyhedra[key] = Polyhedron(facts, self)
        return self._polyhedra[key]


class Polyhedron:
    def __init__(self, facts: Facts, budget: Budget) -> None:
        self._budget = budget
        self._strict = [fact.form for fact in facts if fact.strict]
        self._forms: dict[int, Poly] = {}
        """What each column stands for: a symbol, or a negative number for a longer form."""
        self._low: Row = {}
        self._high: Row = {}
        self._rows: dict[int, Row] = {}
        self._absurd = False
        columns: dict[Poly, int] = {}
        for form, _ in facts:
            budget.spend(3 * len(form.terms))
            if form.is_constant:
                self._absurd |= form.offset < 0
                continue
            (first,) = min(filter(None, form.terms))
            scale = form.coefficient(first)
            slope = Poly({own: ratio(value, scale) for own, value in form.terms.items() if own})
            column = first if len(slope.terms) == 1 else columns.setdefault(slope, -1 - len(columns))
            self._forms[column] = slope
            end = ratio(-form.offset, scale)
            if scale > 0:
                self._low[column] = max(self._low.get(column, -math.inf), end)
            else:
                self._high[column] = min(self._high.get(column, math.inf), end)
        ends = self._high | self._low
        self._at: Row = {own: ends[own] for own in self._forms if own > 0}
        for slope, column in columns.items():
            row = self._rows[column] = {symbol: scale for (symbol,), scale in slope.terms.items()}
            self._at[column] = sum(scale * self._at.setdefault(own, 0) for own, scale in row.items())

    @cached_property
    def is_empty(self) -> bool:
        # By convexity, strict facts that can each hold can all hold together.
        return not self._is_feasible or any(self.least(-form) >= 0 for form in self._strict)

    def bounds(self, form: Poly) -> Bounds:
        return Bounds(self.least(form), -self.least(-form))

    def least(self, form: Poly) -> Number:
        """The least value of an affine form on the closure."""
        if not self._is_feasible:
            return math.inf
        if any(symbol not in self._at for symbol in form.symbols):
            return -math.inf
        cost: Row = {}
        for (symbol,), scale in form.slope.terms.items():
            _add(cost, self._rows.get(symbol, {symbol: 1}), scale)
        while (column := self._movable(cost, -1)) is not None:
            sign = -1 if cost[column] > 0 else 1
            rates = {own: sign * row[column] for own, row in self._rows.items() if column in row}
            stops = [
                (ratio(ends[own] - self._at[own], rate), own)
                for own, rate in (*rates.items(), (column, sign))
                if own in (ends := self._high if rate > 0 else self._low)
            ]
            if not stops:
                return -math.inf
            distance, stop = min(stops)
            self._move(column, sign * distance)
            if stop != column:
                self._pivot(stop, column)
                _add(cost, self._rows[column], cost.pop(column))
        return sum(scale * (self._at[own[0]] if own else 1) for own, scale in form.terms.items())

    def forms_about(self, symbols: Iterable[int]) -> list[Poly]:
        """Forms that are at least 0 here: the tightest in each direction, among those linked to the symbols."""
        linked = set(symbols)
        size = -1
        while size < len(linked):
            size = len(linked)
            self._budget.spend(len(self._forms))
            for column, slope in self._forms.items():
                if column < 0 and not linked.isdisjoint(slope.symbols):
                    linked |= slope.symbols
        return [
            fact.form
            for own, slope in self._forms.items()
            if slope.symbols <= linked
            for fact in between(self._low.get(own, -math.inf), slope, self._high.get(own, math.inf))
        ]

    def pinned(self) -> list[Poly]:
        """Forms that are stated to be 0."""
        return [
            self._forms.get(own, atom(own)) - low
            for own, low in self._low.items()
            if self._high.get(own) == low
        ]

    @cached_property
    def _is_feasible(self) -> bool:
        if self._absurd or any(low > self._high.get(own, low) for own, low in self._low.items()):
            return False
        while gaps := [(own, gap) for own in self._rows if (gap := self._gap(own))]:
            basic, gap = min(gaps)
            column = self._movable(self._rows[basic], gap)
            if column is None:
                return False
            self._move(column, ratio(gap, self._rows[basic][column]))
            self._pivot(basic, column)
        return True

    def _gap(self, column: int) -> Number:
        at = self._at[column]
        return min(max(at, self._low.get(column, -math.inf)), self._high.get(column, math.inf)) - at

    def _movable(self, row: Row, direction: Number) -> int | None:
        """The first column that can move the row's value in this direction."""
        self._budget.spend(len(row) + len(self._rows))
        free = (
            own
            for own, scale in row.items()
            if self._at[own] != (self._high if (scale > 0) == (direction > 0) else self._low).get(own)
        )
        return min(free, default=None)

    def _move(self, column: int, distance: Number) -> None:
        self._at[column] += distance
        for own, row in self._rows.items():
            if column in row:
                self._at[own] += row[column] * distance

    def _pivot(self, basic: int, column: int) -> None:
        old = self._rows.pop(basic)
        scale = old.pop(column)
        new = {own: ratio(-value, scale) for own, value in old.items()} | {basic: ratio(1, scale)}
        for row in self._rows.values():
            if column in row:
                self._budget.spend(len(new))
                _add(row, new, row.pop(column))
        self._rows[column] = new


def _add(row: Row, other: Row, scale: Number) -> None:
    for own, value in other.items():
        if total := row.get(own, 0) + scale * value:
            row[own] = total
        else:
            del row[own]
