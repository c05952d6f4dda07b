"""Two distributions that the engines have computed, side by side."""

from collections.abc import Hashable
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from holtzen.inference.draws.results import describe_termination
from holtzen.inference.results import Answer, Outcome
from holtzen.ir.errors import NoAnswer
from holtzen.ir.weights import Array
from holtzen.testers.programs.subjects import Program, key_of

NEGLIGIBLE = 1e-12
"""The mass that may be lost where a count or a loop is cut short."""
_ROUNDING = {"fractions": 1e-13, "exact": 1e-9, "numeric": 2e-6}
"""Probabilities this near are equal. Even fractions get some room, since 1 - 0.7 is not the float 0.3."""
_PILOT_DRAWS = 16
_WIDEST_PAGE = 1 << 10
_WIDEST_RANGE = 1 << 15
_ABSENT = Outcome(None, 0.0, 0.0, 0.0, Fraction(0))


class _Endless:
    """The outcome of a run that never ends."""

    def __repr__(self) -> str:
        return "<never ends>"


_ENDLESS = _Endless()


class Listing(NamedTuple):
    rows: dict[Hashable, Outcome]
    is_numeric: bool
    is_cut: bool
    """Whether each probability may be off by a negligible mass, however small it is itself."""


class Table(NamedTuple):
    outcomes: list[Any]
    p: Array
    q: Array
    fractions: list[tuple[Fraction, Fraction]] | None
    precision: str
    is_cut: bool

    @property
    def log_ratios(self) -> Array:
        """Of P to Q. Those that are only rounding are 0."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.p) - np.log(self.q)
        is_lost = np.abs(self.p - self.q) <= 2 * NEGLIGIBLE * self.is_cut
        return np.where((np.abs(logs) <= self.rounding) | is_lost, 0, logs)

    @property
    def rounding(self) -> float:
        return _ROUNDING[self.precision]


def listing_of(program: Program, answer: Answer) -> Listing:
    if answer.method not in ("exact", "numeric") or answer.distribution is None:
        raise NoAnswer(f"the engines cannot compute the whole distribution of {program.on} in {program.name}")
    is_numeric = answer.method == "numeric"
    rows = {key_of(row.value): row for row in answer.distribution}
    return Listing(rows, is_numeric, is_numeric and program.is_unbounded)


def side_by_side(first: Listing, second: Listing) -> Table:
    rows = [
        (row.value, first.rows.get(key, _ABSENT), second.rows.get(key, _ABSENT))
        for key, row in (first.rows | second.rows).items()
    ]
    rows = [row for row in rows if max(row[1].high, row[2].high) > np.finfo(float).tiny * 1e20]
    p, q = np.array([(own.probability or 0, other.probability or 0) for _, own, other in rows], float).T
    fractions: list[Any] = [(own.fraction, other.fraction) for _, own, other in rows]
    is_rational = all(own is not None for pair in fractions for own in pair)
    precision = (
        "numeric" if first.is_numeric or second.is_numeric else "fractions" if is_rational else "exact"
    )
    is_cut = first.is_cut or second.is_cut
    return Table([row[0] for row in rows], p, q, fractions if is_rational else None, precision, is_cut)


def listed(p: Program, q: Program) -> Table:
    """Raises NoAnswer if the engines cannot list both distributions."""
    return side_by_side(*(_with_endless(program, _listing(program)) for program in (p, q)))


def _listing(program: Program) -> Listing:
    nodes = program.query.nodes
    if all(node.domain.listed for node in nodes):
        return _whole(program)
    if program.has_loops or not program.size and nodes[1:]:
        with suppress(NoAnswer):
            return _whole(program)
    domain = nodes[0].domain
    if len(nodes) == 1 and domain.kind == "int" and program.query.assemble([domain.low]) == domain.low:
        return _without_tails(program)
    raise NoAnswer(f"{program.on} has too many values to list in {program.name}")


def _whole(program: Program) -> Listing:
    """As a tuple, a Boolean is listed too. 1 less its probability would lose the rarer side."""
    listing = listing_of(program, program.answers(f"({program.term},)")[0])
    rows = [row._replace(value=row.value[0]) for row in listing.rows.values()]
    return listing._replace(rows={key_of(row.value): row for row in rows})


def _without_tails(program: Program) -> Listing:
    """A count with no bound is listed a page at a time, outwards until the rest has a negligible mass."""
    seen = sorted(program.draws(_PILOT_DRAWS))
    spread, rows = seen[-1] - seen[0], dict[Hashable, Outcome]()
    width = min(4 * spread + 32, _WIDEST_PAGE)
    first = low = high = seen[len(seen) // 2] - width // 2
    pages = [(first, first + width)]
    while pages:
        start, stop = pages.pop()
        low, high = min(low, start), max(high, stop)
        if max(2 * spread, high - low) > _WIDEST_RANGE:
            raise NoAnswer(f"{program.on} has too many values to list in {program.name}")
        page = _clipped(program, start - 1, stop)
        width = min(high - low, _WIDEST_PAGE)
        if page.pop(start - 1, _ABSENT).high > NEGLIGIBLE and start <= first:
            pages.append((start - width, start))
        if page.pop(stop, _ABSENT).high > NEGLIGIBLE and start >= first:
            pages.append((stop, stop + width))
        rows |= page
    return Listing(rows, True, True)


def _clipped(program: Program, low: int, high: int) -> dict[Hashable, Outcome]:
    """The model may have its own `min` and `max`. The first form suits counts, and the second rounded values."""

    def rows(clip: str) -> dict[Hashable, Outcome]:
        return listing_of(program, program.answers(f"(lambda n: {clip})({program.term})")[0]).rows

    with suppress(NoAnswer):
        return rows(f"(lambda m: {high} if m > {high} else m)({low} if n < {low} else n)")
    return rows(f"{low} if n <= {low} else {high} if n >= {high} else n")


def _with_endless(program: Program, listing: Listing) -> Listing:
    """The engines' answers are given that the run ends. Here it is an outcome that it does not."""
    if not program.termination:
        return listing
    low, high = program.termination
    if high - low > _ROUNDING["exact"] * min(low, 1 - high):
        raise NoAnswer(describe_termination(program.name, program.termination))
    chances = {key: (row.value, (row.probability or 0) * low) for key, row in listing.rows.items()}
    chances[_ENDLESS] = _ENDLESS, 1 - low
    rows = {key: Outcome(value, own, own, own, None) for key, (value, own) in chances.items()}
    return Listing(rows, listing.is_numeric or low < high, listing.is_cut)
