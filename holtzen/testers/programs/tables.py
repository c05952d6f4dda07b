"""Two distributions that the engines have computed, side by side."""

from __future__ import annotations

from collections.abc import Hashable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from holtzen.inference.results import Answer
from holtzen.ir.errors import NoAnswer
from holtzen.ir.weights import Array
from holtzen.testers.programs.subjects import Program, key_of

_ROUNDING = {"fractions": 1e-13, "exact": 1e-9, "numeric": 2e-6}
"""Probabilities this near are equal. Even fractions get some room, since 1 - 0.7 is not the float 0.3."""
_PILOT_DRAWS = 16
_WIDEST_RANGE = 1 << 13
_NEGLIGIBLE = 1e-12


class Table(NamedTuple):
    outcomes: list[Any]
    p: Array
    q: Array
    fractions: list[tuple[Fraction, Fraction]] | None
    precision: str

    @property
    def log_ratios(self) -> Array:
        """Of P to Q. Those that are only rounding are 0."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.p) - np.log(self.q)
        return np.where(np.abs(logs) <= self.rounding, 0, logs)

    @property
    def rounding(self) -> float:
        return _ROUNDING[self.precision]


def _rows(answer: Answer) -> dict[Hashable, tuple[Any, float, Any]]:
    if answer.method not in ("exact", "numeric") or answer.distribution is None:
        raise NoAnswer(f"the engines cannot compute the whole distribution of {answer.query}")
    return {key_of(row.value): (row.value, row.probability or 0, row.fraction) for row in answer.distribution}


def side_by_side(first: Answer, second: Answer, dropped: tuple[Any, ...] = ()) -> Table:
    ours, theirs, absent = _rows(first), _rows(second), (None, 0.0, Fraction(0))
    rows = [
        (row[0], ours.get(key, absent), theirs.get(key, absent))
        for key, row in (ours | theirs).items()
        if key not in dropped
    ]
    rows = [row for row in rows if max(row[1][1], row[2][1]) > np.finfo(float).tiny * 1e20]
    fractions = [(own[2], other[2]) for _, own, other in rows]
    p, q = np.array([(own[1], other[1]) for _, own, other in rows], float).T
    is_rational = all(own is not None for pair in fractions for own in pair)
    precision = (
        "numeric" if "numeric" in (first.method, second.method) else "fractions" if is_rational else "exact"
    )
    return Table([row[0] for row in rows], p, q, fractions if is_rational else None, precision)


def listed(p: Program, q: Program) -> Table:
    """Raises NoAnswer if the engines cannot list both distributions."""
    if all(node.domain.listed for program in (p, q) for node in program.query.nodes):
        return side_by_side(*map(_distribution, (p, q)))
    if all(len(program.query.nodes) == 1 and _is_integer(program) for program in (p, q)):
        return _without_tails(p, q)
    raise NoAnswer(f"{p.on} has too many values to list")


def _distribution(program: Program) -> Answer:
    """A Boolean is listed too, since 1 less its probability would lose the rarer side."""
    query = program.query
    if query.kind == "probability":
        query = query._replace(kind="distribution", assemble=lambda values: values[0])
    return program.solver.answers(program.on, [query])[0]


def _is_integer(program: Program) -> bool:
    node = program.query.nodes[0]
    return node.domain.kind == "int" and program.query.assemble([node.domain.low]) == node.domain.low


def _without_tails(p: Program, q: Program) -> Table:
    """A count with no bound is listed over a range outside which both programs have a negligible mass."""
    seen = [*p.draws(_PILOT_DRAWS), *q.draws(_PILOT_DRAWS)]
    margin = 2 * (max(seen) - min(seen)) + 8
    while (width := max(seen) - min(seen) + 2 * margin) <= _WIDEST_RANGE:
        low = min(seen) - margin
        # The remainder shows the engines that the values are few. The tails are counted at `width`.
        place = f"(lambda n: n % {width} if 0 <= n < {width} else {width})(({p.on}) - {low})"
        first, second = (program.solver.infer(place).answers[0] for program in (p, q))
        if all(_rows(answer).get(width, (0, 0))[1] <= _NEGLIGIBLE for answer in (first, second)):
            table = side_by_side(first, second, (width,))
            return Table([low + own for own in table.outcomes], table.p, table.q, None, "numeric")
        margin *= 3
    raise NoAnswer(f"{p.on} has too many values to list")
