"""The body of a BIF probability block: a whole table, a default, or one row for each state of the parents."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from holtzen.frontend.bif_syntax import words
from holtzen.ir.domain import Domain
from holtzen.ir.weights import ROW_TOLERANCE, Array

_UNLABELLED = re.compile(r"\s*(table|default)\b(.*)", re.DOTALL)


class TableFault(Exception):
    def __init__(self, cause: str, offset: int, advice: str) -> None:
        self.cause, self.offset, self.advice = cause, offset, advice


def _usual_places(parents: Sequence[Domain]) -> dict[str, int]:
    """Each row's place, by its label as bnlearn spells it."""
    labels = map("\n  ({}".format, map(", ".join, itertools.product(*(parent.values for parent in parents))))
    return dict(zip(labels, itertools.count()))


def read_table(
    text: str, name: str, parents: Sequence[str], domains: Sequence[Domain], places: dict[str, int]
) -> Array:
    """`places` remembers the row that each label stands for, among tables whose parents have the same states."""
    return _TableReader(text, name, parents, domains).read(places)


class _TableReader:
    def __init__(self, text: str, name: str, parents: Sequence[str], domains: Sequence[Domain]) -> None:
        self.entries = text.split(";")
        self.name = name
        self.parents = parents
        self.domains = domains
        self.shape = tuple(domain.size for domain in domains)

    def _fault(self, cause: str, entry: int, advice: str) -> TableFault:
        text = self.entries[entry]
        offset = sum(map(len, self.entries[:entry])) + entry + len(text) - len(text.lstrip())
        return TableFault(cause, offset, advice)

    def read(self, known: dict[str, int]) -> Array:
        if self.entries[-1].strip():
            raise self._fault("expected `;` after these probabilities", len(self.entries) - 1, "Add it.")
        rows = np.full((math.prod(self.shape[:-1]), self.shape[-1]), np.nan)
        sources = np.zeros(len(rows), int)
        split = [entry.partition(")") for entry in self.entries[:-1]]
        labelled = [entry for entry, parts in enumerate(split) if parts[1]]
        if unlabelled := [entry for entry, parts in enumerate(split) if not parts[1] and parts[0].strip()]:
            rows[:], sources[:] = self._unlabelled(unlabelled), unlabelled[0]
        if labelled:
            labels, _, texts = zip(*map(split.__getitem__, labelled), strict=True)
            places = self._places(labels, labelled, known)
            rows[places], sources[places] = self._rows(texts, labelled), labelled
        self._check(rows, sources)
        return rows.reshape(self.shape)

    def _unlabelled(self, entries: Sequence[int]) -> Array:
        matches = [_UNLABELLED.fullmatch(self.entries[entry]) for entry in entries]
        if not matches[0] or not all(matches):
            cause = "expected `table ...;`, `default ...;` or `(states) ...;`"
            raise self._fault(cause, entries[matches.index(None)], "Check the brackets and semicolons.")
        if len(entries) > 1:
            raise self._fault("this block already has a `table` or a `default`", entries[1], "Remove one.")
        keyword, text = matches[0].groups()
        whole, one_row = math.prod(self.shape), self.shape[-1]
        numbers = self._numbers(text, entries[0], [whole, one_row] if keyword == "default" else [whole])
        # In a whole table the child varies slowest.
        return numbers.reshape(one_row, -1).T

    def _places(self, labels: Sequence[str], entries: Sequence[int], known: dict[str, int]) -> list[int]:
        if not known and len(labels) == math.prod(self.shape[:-1]):
            known.update(_usual_places(self.domains[:-1]))
        for label, entry in zip(labels, entries, strict=True):
            if label not in known:
                known[label] = self._place(label, entry)
        places = list(map(known.__getitem__, labels))
        if len(set(places)) < len(places):
            first: dict[int, int] = {}
            again = next(at for at, place in enumerate(places) if first.setdefault(place, at) < at)
            raise self._fault("this row is given twice", entries[again], "Remove one, or correct its states.")
        return places

    def _place(self, label: str, entry: int) -> int:
        before, bracket, inside = label.partition("(")
        states, place = words(inside), 0
        if before.strip() or not bracket:
            raise self._fault("expected `(` to open a row", entry, "End each entry with `;` before the next.")
        if len(states) != len(self.parents):
            cause = f"this row names {len(states)} states, for {len(self.parents)} parents"
            raise self._fault(cause, entry, f"The parents are: {', '.join(self.parents) or 'none'}.")
        for parent, state, domain in zip(self.parents, states, self.domains, strict=False):
            if (position := domain.position(state)) < 0:
                advice = f"Its states are {', '.join(domain.values)}."
                raise self._fault(f"{parent} has no state {state!r}", entry, advice)
            place = place * domain.size + position
        return place

    def _rows(self, texts: Sequence[str], entries: Sequence[int]) -> Array:
        distinct = dict(zip(texts, entries, strict=True))
        try:
            rows = np.loadtxt(
                [text.strip() or "?" for text in distinct], delimiter=",", ndmin=2, comments=None
            )
        except ValueError:
            rows = np.empty((0, 0))
        if rows.shape != (len(distinct), self.shape[-1]):
            # Row by row is slower, but takes any separators, and names the row at fault.
            rows = np.array([self._numbers(text, entry, self.shape[-1:]) for text, entry in distinct.items()])
        return rows[list(map(dict(zip(distinct, itertools.count())).__getitem__, texts))]

    def _numbers(self, text: str, entry: int, counts: Sequence[int]) -> Array:
        advice = "Write numbers such as 0.25, with commas or spaces between them and `;` after the last."
        try:
            numbers = np.array(words(text), float)
        except ValueError as error:
            word = str(error).rpartition(": ")[2]
            raise self._fault(f"expected a probability, not {word}", entry, advice) from None
        if len(numbers) not in counts:
            raise self._fault(f"expected {counts[-1]} probabilities, but found {len(numbers)}", entry, advice)
        return numbers

    def _check(self, rows: Array, sources: Array) -> None:
        with np.errstate(all="ignore"):
            totals = rows.sum(axis=1)
        if abs(totals - 1).max() <= ROW_TOLERANCE and rows.min() >= 0:
            return
        sound = (abs(totals - 1) <= ROW_TOLERANCE) & (rows.min(axis=1) >= 0)
        place = int(sound.argmin())
        entry, subject = int(sources[place]), f"the probabilities of {self._row_name(place)}"
        if rows[place].min() < 0:
            raise self._fault(f"{subject} include a negative number", entry, "Each must lie between 0 and 1.")
        if np.isnan(totals[place]):
            raise self._fault(f"{subject} are missing", entry, "Give that row, or a `default` one.")
        advice = f"They may miss it by at most {ROW_TOLERANCE:g}."
        if self.parents and ")" not in self.entries[entry]:
            advice += f" In a whole table {self.name} varies slowest, and its last parent fastest."
        raise self._fault(f"{subject} sum to {totals[place]:.8g}, not 1", entry, advice)

    def _row_name(self, place: int) -> str:
        if not self.parents:
            return self.name
        positions = np.unravel_index(place, self.shape[:-1])
        states = [domain.values[int(at)] for domain, at in zip(self.domains, positions, strict=False)]
        return f"{self.name} given ({', '.join(states)})"
