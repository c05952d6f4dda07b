"""Integrating out linear-Gaussian variables: a sparse QR factorisation by Givens rotations.

A form is a linear function of the variables, and a row is a form that is standard normal. Working with rows,
the square roots of precisions, keeps the digits that a vague prior would cost a covariance filter.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from holtzen.inference.numeric.terms import ONE, ZERO, Number, Term, Unfit, apply, is_zero, regular_quotient

Form = dict[int, Number]
"""The coefficient of each variable. Variables are numbered in their order of elimination."""
CONSTANT = 1 << 62
"""The key of a form's constant."""

_MOST_WORK = 1.5e6
_TERM_WORK = 400
"""An entry that builds nodes costs this many entries that are numbers, once its evaluations are counted."""


def add_to(form: Form, scale: Number, other: Form) -> Form:
    for key, coefficient in other.items():
        total = form[key] + scale * coefficient if key in form else scale * coefficient
        if is_zero(total):
            form.pop(key, None)
        else:
            form[key] = total
    return form


def dot(a: Form, b: Form) -> Number:
    return sum([entry * b[key] for key, entry in a.items() if key in b], ZERO)


class Factorisation:
    """The product of the rows' densities, as a constant times one conditional density for each variable.

    A defined variable equals a form in later variables. It keeps a running sum from making every row long.
    """

    def __init__(self, rows: Iterable[Form], definitions: Mapping[int, Form], variables: int) -> None:
        self._definitions = definitions
        self._pivots: dict[int, Form] = {}
        self._work = 0.0
        self.misfit: Number = ZERO
        """The least sum of squares of the rows."""
        starting = defaultdict(list)
        for row in rows:
            starting[min(row, default=CONSTANT)].append(row)
        for variable in [*range(variables), CONSTANT]:
            for row in starting.pop(variable, ()):
                self._insert(row)
            if variable in definitions and (row := self._pivots.pop(variable, {})):
                self._insert(add_to(row, row.pop(variable), definitions[variable]))

    def diagonal(self) -> list[Number]:
        return [row[variable] for variable, row in self._pivots.items()]

    def _insert(self, row: Form) -> None:
        while (variable := min(row, default=CONSTANT)) != CONSTANT:
            pivot = self._pivots.setdefault(variable, row)
            if pivot is row:
                return
            a, b = pivot.pop(variable), row.pop(variable)
            length = apply("sqrt", a * a + b * b)
            cosine, sine = regular_quotient(a, length), regular_quotient(b, length)
            self._pivots[variable] = add_to(add_to({variable: length}, cosine, pivot), sine, row)
            row = add_to(add_to({}, cosine, row), -sine, pivot)
            self._spend(len(row) + 4, Term in map(type, (length, *row.values())))
        if row:
            self.misfit = self.misfit + row[CONSTANT] * row[CONSTANT]

    def _spend(self, entries: int, symbolic: bool) -> None:
        self._work += entries * (_TERM_WORK if symbolic else 1)
        if self._work > _MOST_WORK:
            raise Unfit

    def mean(self, form: Form) -> Number:
        return dot(form, self._means)

    @cached_property
    def _means(self) -> Form:
        """By back substitution: at the mean, each pivot row is zero."""
        means = {CONSTANT: ONE}
        for variable in sorted(self._pivots.keys() | self._definitions.keys(), reverse=True):
            if variable in self._definitions:
                means[variable] = dot(self._definitions[variable], means)
            else:
                row = self._pivots[variable]
                means[variable] = -regular_quotient(dot(row, means), row[variable])
        return means

    def whitened(self, form: Form) -> Form:
        """The posterior of a form: its mean plus multiples of independent standard normals."""
        rest, result = dict(form), {}
        pending = sorted(rest)
        while pending and (variable := heapq.heappop(pending)) != CONSTANT:
            if variable not in rest:
                continue
            if variable in self._definitions:
                scale, row = rest.pop(variable), self._definitions[variable]
            else:
                row = self._pivots[variable]
                result[variable] = regular_quotient(rest[variable], row[variable])
                scale = -result[variable]
            for key in row:
                if key not in rest:
                    heapq.heappush(pending, key)
            add_to(rest, scale, row).pop(variable, None)
            self._spend(len(row), type(scale) is Term)
        return result | rest
