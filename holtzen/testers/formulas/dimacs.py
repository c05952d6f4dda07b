"""Reading DIMACS CNF, with the sampling sets, weights and XOR lines that samplers and counters add to it."""

import itertools
import math
import re
from typing import NoReturn

from holtzen.ir.errors import InputError, Source, Span
from holtzen.testers.formulas.formula import Clause, Formula

MOST_VARIABLES = 1_000_000
MOST_CLAUSES = 10_000_000

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NUMBERS = re.compile(r"\s*+(?:[-+]?[0-9]{1,18}(?:\s++|$))*+")
_DECIMAL = r"([-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)"
_WEIGHT = re.compile(rf"{_DECIMAL}(?:/{_DECIMAL})?")
_HEADER = re.compile(r"\s*p\s+cnf\s+([0-9]{1,18})\s+([0-9]{1,18})\s*", re.IGNORECASE)
_SAMPLING = re.compile(r"\s*c\s+(?:ind|p\s+show)(?=\s+[-+0-9])")
_WEIGHTED = re.compile(r"\s*(?:w|c\s+p\s+weight)(?=\s)")
_LABEL = re.compile(r"\s*c\s+([0-9]{1,9})\$?\s+(\S+)\s*")
_XOR = re.compile(r"\s*x(?=[-\s0-9])")
_NO_WEIGHT = -1
"""Cachet's mark for a variable whose literals both weigh 1."""


def read_dimacs(source: Source) -> Formula:
    return _Reader(source).read()


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.line = 1
        self.header: tuple[int, int] | None = None
        self.header_line = 1
        self.clauses: list[Clause] = []
        self.open_clause: list[int] = []
        self.open_line = 0
        self.xors: list[list[int]] = []
        self.sampling: dict[int, int] = {}
        """With the line that names each."""
        self.weights: dict[int, tuple[float, int]] = {}
        """Of literals, with their lines."""
        self.labels: dict[int, str] = {}

    def fail(self, cause: str, advice: str = "", column: int = 1, line: int = 0) -> NoReturn:
        raise InputError(cause, Span(self.source, line or self.line, column), advice)

    def read(self) -> Formula:
        for line, match in enumerate(_LINE.finditer(self.source.text), 1):
            self.line, text = line, match[0]
            if _NUMBERS.fullmatch(text):
                self._clauses(text)
            elif text.lstrip()[0] == "%":
                break  # SATLIB's files end with this line, and then a stray 0.
            else:
                self._other(text)
        return self._finished()

    def _other(self, text: str) -> None:
        first = text.lstrip()[0]
        if match := _SAMPLING.match(text):
            self._sampling_set(text, match.end())
        elif match := _WEIGHTED.match(text):
            self._weight(text, match.end())
        elif match := _XOR.match(text):
            self.xors.append(self._ended(self._literals(text, match.end())))
        elif match := _LABEL.fullmatch(text):
            self.labels[int(match[1])] = match[2]
        elif first in "pP":
            self._header(text)
        elif first not in "cC":
            self._clauses(re.sub(r"(?<=\s0)\s+c\s.*", "", text))

    def _header(self, text: str) -> None:
        match = _HEADER.fullmatch(text)
        if not match:
            self.fail("this is not the header of a CNF formula", "Write it as: p cnf VARIABLES CLAUSES")
        header = int(match[1]), int(match[2])
        if self.header not in (None, header):
            self.fail(f"this header differs from the one on line {self.header_line}", "Keep only one.")
        if header[0] > MOST_VARIABLES:
            self.fail(f"the formula passes the limit of {MOST_VARIABLES:,} variables")
        self._require_few(header[1])
        self.header, self.header_line = header, self.line

    def _require_few(self, clauses: int) -> None:
        if clauses > MOST_CLAUSES:
            self.fail(f"the formula passes the limit of {MOST_CLAUSES:,} clauses")

    def _numbers(self, text: str, start: int) -> list[int]:
        valid = _NUMBERS.match(text, start)
        assert valid
        if valid.end() < len(text):
            word = text[valid.end() :].split(None, 1)[0][:20]
            advice = (
                "A literal is a variable's number, with a minus sign to negate it. Comments start with c."
            )
            self.fail(f"{word!r} is not a literal", advice, valid.end() + 1)
        return list(map(int, text[start:].split()))

    def _literals(self, text: str, start: int = 0) -> list[int]:
        numbers = self._numbers(text, start)
        if not numbers:
            return numbers
        if not self.header:
            self.fail("a clause comes before any header", "Start the file with: p cnf VARIABLES CLAUSES")
        if max(map(abs, numbers)) > self.header[0]:
            words = re.compile(r"\S+").finditer(text, start)
            word = next(word for word in words if abs(int(word[0])) > self.header[0])
            self._undeclared(abs(int(word[0])), word.start() + 1, self.line)
        return numbers

    def _undeclared(self, variable: int, column: int, line: int) -> NoReturn:
        assert self.header
        cause = f"there is no variable {variable}: the header declares {self.header[0]}"
        self.fail(cause, "Correct the number, or the header.", column, line)

    def _ended(self, numbers: list[int]) -> list[int]:
        """Without the final 0, which a list that fills one line may omit."""
        items = numbers[:-1] if numbers[-1:] == [0] else numbers
        if 0 in items:
            self.fail("this list goes on after the 0 that ends it")
        return items

    def _clauses(self, text: str) -> None:
        for literal in self._literals(text):
            if literal:
                self.open_clause.append(literal)
                self.open_line = self.line
                continue
            if not self.open_clause:
                self.fail("the formula is unsatisfiable: this clause is empty", "Is the 0 a stray one?")
            self.clauses.append(tuple(self.open_clause))
            self.open_clause = []
            self._require_few(len(self.clauses))

    def _sampling_set(self, text: str, start: int) -> None:
        variables = self._ended(self._numbers(text, start))
        if min(variables, default=1) < 0:
            self.fail("a sampling set holds variables, not negative literals", column=text.index("-") + 1)
        self.sampling.update(dict.fromkeys(variables, self.line))

    def _weight(self, text: str, start: int) -> None:
        words = text[start:].split()
        is_whole = len(words) >= 2 and words[2:] in ([], ["0"]) and _NUMBERS.fullmatch(words[0])
        match = _WEIGHT.fullmatch(words[1]) if is_whole else None
        if not match or not (literal := int(words[0])) or not float(match[2] or 1):
            self.fail("this is not a literal and its weight", "Write it as: c p weight -3 0.25 0")
        weight = float(match[1]) / float(match[2] or 1)
        if weight == _NO_WEIGHT and words[2:] == [] and literal > 0:
            return
        underflows = not weight and re.match("[^eE]*[1-9]", match[1])
        if underflows or not (weight == 0 or 1e-150 <= weight <= 1e150):
            self.fail("a weight must be 0, or lie between 1e-150 and 1e150", column=text.index(words[1]) + 1)
        earlier, line = self.weights.setdefault(literal, (weight, self.line))
        if earlier != weight:
            self.fail(f"literal {literal} has another weight on line {line}", "Keep only one.")

    def _finished(self) -> Formula:
        if not self.header:
            self.fail("there is no header", "A DIMACS file starts with: p cnf VARIABLES CLAUSES", line=1)
        if self.open_clause:
            self.fail("the last clause does not end with 0", "Is the file cut short?", line=self.open_line)
        (declared, promised), found = self.header, len(self.clauses) + len(self.xors)
        if found < promised:
            cause = f"the header declares {promised:,} clauses, but there are {found:,}"
            advice = "Is the file cut short, or a 0 missing? If not, correct the header."
            self.fail(cause, advice, line=self.header_line)
        if not declared:
            self.fail("the formula has no variable", line=self.header_line)
        for literal, line in [*self.sampling.items(), *((own, at) for own, (_, at) in self.weights.items())]:
            if abs(literal) > declared:
                self._undeclared(abs(literal), 1, line)
        weights, variables = self._normalised_weights(), declared
        for xor in self.xors:
            variables = self._add_xor(xor, variables)
        clauses = [own for own in map(_tidied, self.clauses) if own is not None]
        sampling = tuple(sorted(self.sampling) or range(1, declared + 1))
        return Formula(variables, clauses, sampling, weights, self.source.name, self.labels)

    def _normalised_weights(self) -> dict[int, tuple[float, float]]:
        """A literal of weight 0 becomes a clause that forbids it."""
        weights = {}
        for literal, (weight, line) in self.weights.items():
            other = self.weights.get(-literal, (1 - weight,))[0]
            if other < 0:
                cause = f"literal {literal} weighs more than 1, so {-literal} needs a weight too"
                self.fail(cause, "Alone, a weight is a probability.", line=line)
            if not weight + other:
                self.fail(f"both literals of variable {abs(literal)} weigh 0", line=line)
            if math.isclose(weight, other, rel_tol=1e-15):
                continue
            if self.sampling and abs(literal) not in self.sampling:
                cause = f"variable {abs(literal)} has a weight, but is not in the sampling set"
                self.fail(cause, "Add it to the set, or remove the weight.", line=line)
            if not (weight and other):
                self.clauses.append((literal if weight else -literal,))
                continue
            pair = weight / (weight + other), other / (weight + other)
            weights[abs(literal)] = pair if literal > 0 else pair[::-1]
        return weights

    def _add_xor(self, literals: list[int], variables: int) -> int:
        """A long one is cut into pieces that new variables link. Gives the new number of variables."""
        while len(literals) > 4:
            variables += 1
            self._add_xor([literals.pop(), literals.pop(), literals.pop(), -variables], variables)
            literals.append(variables)
        for signs in itertools.product((1, -1), repeat=len(literals)):
            if signs.count(-1) % 2 == 0:
                self.clauses.append(tuple(sign * own for sign, own in zip(signs, literals, strict=True)))
        return variables


def _tidied(clause: Clause) -> Clause | None:
    """With each variable once, or None if it always holds."""
    if len(set(map(abs, clause))) == len(clause):
        return clause
    distinct = dict.fromkeys(clause)
    return None if any(-literal in distinct for literal in distinct) else tuple(distinct)
