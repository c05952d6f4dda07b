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
_FIRST_REACH, _MOST_REACH = 64, 1 << 14
NEGLIGIBLE = 1e-12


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
    """A count with no bound is listed as far as either program has more than a negligible mass."""
    reach = _FIRST_REACH
    while reach <= _MOST_REACH:
        answers = [own.solver.infer(f"max({-reach}, min({own.on}, {reach}))").answers[0] for own in (p, q)]
        tails = [_rows(answer).get(end, (0, 0))[1] for answer in answers for end in (-reach, reach)]
        if max(tails) <= NEGLIGIBLE / 2:
            return side_by_side(answers[0], answers[1], (-reach, reach))._replace(
                fractions=None, precision="numeric"
            )
        reach *= 4
    raise NoAnswer(f"{p.on} has too many values to list")
