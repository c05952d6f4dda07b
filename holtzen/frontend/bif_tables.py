"""The body of a BIF probability block: a whole table, a default, or one row for each state of the parents."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from holtzen.ir.domain import Domain
from holtzen.ir.weights import ROW_TOLERANCE, Array

_WORD = re.compile(r'"([^"\n]*)"|([^\s,|"]+)')
_UNLABELLED = re.compile(r"\s*(table|default)\b(.*)", re.DOTALL)


class TableFault(Exception):
    def __init__(self, cause: str, offset: int, advice: str = "") -> None:
        self.cause, self.offset, self.advice = cause, offset, advice


def words(text: str) -> list[str]:
    if '"' not in text:
        return text.replace(",", " ").replace("|", " ").split()
    return [quoted or bare for quoted, bare in _WORD.findall(text)]


def row_places(parents: Sequence[Domain]) -> dict[str, int]:
    """Each row's place, by its label. The table's reader adds other spellings as it meets them."""
    labels = map("\n  ({}".format, map(", ".join, itertools.product(*(parent.values for parent in parents))))
    return dict(zip(labels, itertools.count()))


def read_table(
    text: str, name: str, parents: Sequence[str], domains: Sequence[Domain], places: dict[str, int]
) -> Array:
    return _TableReader(text, name, parents, domains).read(places)


class _TableReader:
    def __init__(self, text: str, name: str, parents: Sequence[str], domains: Sequence[Domain]) -> None:
        self.entries = text.split(";")
        self.name = name
        self.parents = parents
        self.domains = domains
        self.shape = tuple(domain.size for domain in domains)

    def _fault(self, cause: str, entry: int, advice: str = "") -> TableFault:
        text = self.entries[entry]
        offset = sum(map(len, self.entries[:entry])) + entry + len(text) - len(text.lstrip())
        return TableFault(cause, offset, advice)

    def read(self, known: dict[str, int]) -> Array:
        if self.entries[-1].strip():
            raise self._fault("expected `;` after these probabilities", len(self.entries) - 1)
        rows = np.full((math.prod(self.shape[:-1]), self.shape[-1]), np.nan)
        sources = np.zeros(len(rows), int)
        split = [entry.partition(")") for entry in self.entries[:-1]]
        labelled = [entry for entry, parts in enumerate(split) if parts[1]]
        for entry in (entry for entry, parts in enumerate(split) if not parts[1]):
            rows[:], sources[:] = self._unlabelled(entry), entry
        if labelled:
            labels, _, texts = zip(*map(split.__getitem__, labelled), strict=True)
            for place in [place for place, label in enumerate(labels) if label not in known]:
                known[labels[place]] = self._place(labels[place], labelled[place])
            places = list(map(known.__getitem__, labels))
            if len(set(places)) < len(places):
                again = next(at for at, place in enumerate(places) if places.index(place) < at)
                raise self._fault("this row is given twice", labelled[again])
            rows[places], sources[places] = self._rows(texts, labelled), labelled
        self._check(rows, sources)
        return rows.reshape(self.shape)

    def _unlabelled(self, entry: int) -> Array:
        match = _UNLABELLED.fullmatch(self.entries[entry])
        if not match:
            raise self._fault("expected `table ...;`, `default ...;` or `(states) ...;`", entry)
        counts = [math.prod(self.shape), *self.shape[-1:] * (match[1] == "default")]
        # In a whole table the child varies slowest.
        return self._numbers(match[2], entry, counts).reshape(self.shape[-1], -1).T

    def _place(self, label: str, entry: int) -> int:
        before, bracket, inside = label.partition("(")
        states, place = words(inside), 0
        if before.strip() or not bracket:
            raise self._fault("expected `;` before the next row, and `(` to open it", entry)
        if len(states) != len(self.parents):
            raise self._fault(f"this row names {len(states)} states, for {len(self.parents)} parents", entry)
        for parent, state, domain in zip(self.parents, states, self.domains, strict=False):
            if (position := domain.position(state)) < 0:
                advice = f"Its states are {', '.join(domain.values)}."
                raise self._fault(f"{parent} has no state {state!r}", entry, advice)
            place = place * domain.size + position
        return place

    def _rows(self, texts: Sequence[str], entries: Sequence[int]) -> Array:
        distinct = dict(zip(texts, entries, strict=True))
        try:
            rows = np.loadtxt([text or "?" for text in distinct], delimiter=",", ndmin=2, comments=None)
        except ValueError:
            rows = np.empty((0, 0))
        if rows.shape != (len(distinct), self.shape[-1]):
            # Row by row is slower, but takes any separators, and names the row at fault.
            rows = np.array([self._numbers(text, entry, self.shape[-1:]) for text, entry in distinct.items()])
        return rows[list(map(dict(zip(distinct, itertools.count())).__getitem__, texts))]

    def _numbers(self, text: str, entry: int, counts: Sequence[int]) -> Array:
        try:
            numbers = np.array(words(text), float)
        except ValueError as error:
            raise self._fault(
                f"expected a probability, not {str(error).rpartition(': ')[2]}", entry
            ) from None
        if len(numbers) not in counts:
            raise self._fault(f"expected {counts[-1]} probabilities, but found {len(numbers)}", entry)
        return numbers

    def _check(self, rows: Array, sources: Array) -> None:
        totals = rows.sum(axis=1)
        if abs(totals - 1).max() <= ROW_TOLERANCE and rows.min() >= 0:
            return
        place = int(np.flatnonzero(~(abs(totals - 1) <= ROW_TOLERANCE) | (rows.min(axis=1) < 0))[0])
        positions = np.unravel_index(place, self.shape[:-1])
        states = [domain.values[int(at)] for domain, at in zip(self.domains, positions, strict=False)]
        row = f"{self.name} given ({', '.join(states)})" if states else self.name
        fault = "are missing" if np.isnan(totals[place]) else f"sum to {totals[place]:.8g}, not 1"
        fault = "include a negative number" if rows[place].min() < 0 else fault
        raise self._fault(f"the probabilities of {row} {fault}", int(sources[place]))
