"""Bayesian networks in the BIF format, as bnlearn, JavaBayes and aGrUM write it."""

from __future__ import annotations

import math
import re
from functools import cache
from typing import NamedTuple

import numpy as np
from lark import Lark, Token

from holtzen.frontend.grammar import parse
from holtzen.ir.domain import Domain, of_values
from holtzen.ir.errors import InputError, Source, Span, nearest
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node
from holtzen.ir.weights import ROW_TOLERANCE, Array

# Each list and each table is one token: a token for every number would take seconds on a large network.
_GRAMMAR = r"""
start: (network | variable | probability)*
network: "network" NAME* BLOCK
variable: "variable" NAME BLOCK
probability: "probability" HEADING BLOCK
NAME: /"[^"\n]*"|[^\s{}()"]+/
HEADING: /\((?:[^()"]++|"[^"\n]*")*+\)/
BLOCK: /\{(?:[^{}"\/]++|"[^"\n]*"|\/\/[^\n]*|\/\*(?s:.*?)\*\/|\/|\{[^{}]*\})*+\}/
%ignore /\s+|\/\/[^\n]*|\/\*(?s:.*?)\*\//
"""
_WORD = re.compile(r'"([^"\n]*)"|([^\s,|"]+)')
_ASIDE = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/|\bproperty\b(?:[^;"]|"[^"\n]*")*;', re.DOTALL)
_STATES = re.compile(r"\s*type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*\{([^{}]*)\}\s*;?\s*")
_ENTRY = re.compile(r"\s*(?:\(([^()]*)\)|(table|default)\b)([^;]*);")
MOST_TABLE_ENTRIES = 50_000_000


class _Table(NamedTuple):
    heading: Token
    parents: list[str]
    block: Token


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def _words(text: str) -> list[str]:
    if '"' not in text:
        return text.replace(",", " ").replace("|", " ").split()
    return [quoted or bare for quoted, bare in _WORD.findall(text)]


def _inside(block: Token) -> str:
    """A block's text, with comments and properties blanked out so that offsets hold."""
    text = block[1:-1]
    if "/" in text or "property" in text:
        return _ASIDE.sub(lambda match: match[1] or " " * len(match[0]), text)
    return text


def read_network(source: Source, graph: Graph) -> dict[str, Node]:
    """A node for each variable, in the order of declaration."""
    return _Reader(source, graph).read()


class _Reader:
    def __init__(self, source: Source, graph: Graph) -> None:
        self.source = source
        self.graph = graph
        self.states: dict[str, Domain] = {}
        self.tables: dict[str, _Table] = {}
        self._domains: dict[str, Domain] = {}
        self._arrays: dict[tuple[str | Domain, ...], Array] = {}

    def _fault(self, cause: str, token: Token, offset: int = 0, advice: str = "") -> InputError:
        return InputError(cause, self.source.span_at((token.start_pos or 0) + offset), advice)

    def read(self) -> dict[str, Node]:
        names: dict[str, Token] = {}
        for part in parse(_parser(), self.source).children:
            if part.data == "variable":
                name = part.children[0].strip('"')
                if name in names:
                    raise self._fault(f"{name} is declared twice", part.children[0])
                names[name] = part.children[0]
                self.states[name] = self._domain(part.children[1])
            elif part.data == "probability":
                child, *parents = _words(part.children[0][1:-1]) or [""]
                if child in self.tables:
                    raise self._fault(f"{child} has two probability tables", part.children[0])
                self.tables[child] = _Table(part.children[0], parents, part.children[1])
        if not names:
            raise InputError("the network has no variables", Span(self.source, 1, 1))
        for child, table in self.tables.items():
            for name in (child, *table.parents):
                if name not in names:
                    raise self._fault(f"{name!r} is not a declared variable", table.heading, 0, nearest(name, names))
            if len(set(table.parents)) < len(table.parents):
                raise self._fault(f"a parent of {child} is named twice", table.heading)
        for name, token in names.items():
            if name not in self.tables:
                raise self._fault(f"{name} has no probability table", token)
        nodes = self._nodes()
        return {name: nodes[name] for name in names}

    def _domain(self, block: Token) -> Domain:
        text = _inside(block)
        if text not in self._domains:
            match = _STATES.fullmatch(text)
            if not match:
                raise self._fault("expected `type discrete [ N ] { state, ... };`", block)
            states = _words(match[2])
            if len(states) != int(match[1]) or len(set(states)) < len(states) or not states:
                cause = f"{match[1]} states are announced, but {len(set(states))} different ones are listed"
                raise self._fault(cause, block, match.start(1) + 1)
            self._domains[text] = of_values(states)
        return self._domains[text]

    def _nodes(self) -> dict[str, Node]:
        nodes: dict[str, Node] = {}
        entered: set[str] = set()
        pending = list(reversed(self.tables))
        while pending:
            name = pending[-1]
            table = self.tables[name]
            waiting = [parent for parent in table.parents if parent not in nodes]
            if waiting and name in entered:
                raise self._fault(f"the network has a cycle through {name}", table.heading)
            entered.add(name)
            if waiting:
                pending += waiting
            elif pending.pop() not in nodes:
                self.graph.span = Span(self.source, table.heading.line or 1, 1)
                parents = [nodes[parent] for parent in table.parents]
                nodes[name] = self.graph.table(self._array(name, table), parents, self.states[name])
        return nodes

    def _array(self, name: str, table: _Table) -> Array:
        domains = [self.states[variable] for variable in (*table.parents, name)]
        key = (str(table.block), *domains)
        if key not in self._arrays:
            self._arrays[key] = self._convert(name, table, domains)
        return self._arrays[key]

    def _convert(self, name: str, table: _Table, domains: list[Domain]) -> Array:
        shape, text, block = tuple(domain.size for domain in domains), _inside(table.block), table.block
        if math.prod(shape) > MOST_TABLE_ENTRIES or len(shape) > 32:
            raise self._fault(f"the table of {name} passes the limit of {MOST_TABLE_ENTRIES:,} entries", table.heading)
        rows = np.full(shape, np.nan).reshape(-1, shape[-1])
        offsets = np.zeros(len(rows), int)
        entries, end = [], 0
        while match := _ENTRY.match(text, end):
            entries.append(match)
            end = match.end()
        if text[end:].strip():
            raise self._fault("expected `table ...;`, `default ...;` or `(states) ...;`", block, len(text) - len(text[end:].lstrip()) + 1)
        for entry in sorted((entry for entry in entries if entry[2]), key=lambda entry: entry[2]):
            numbers = self._numbers(block, entry, rows.size, *[shape[-1]] * (entry[2] == "default"))
            # In a whole table the child varies slowest.
            rows[:], offsets[:] = numbers.reshape(shape[-1], -1).T, entry.start(2)
        if labelled := [entry for entry in entries if not entry[2]]:
            places = self._places(table, domains[:-1], labelled)
            rows[places] = self._rows(block, labelled, shape[-1])
            offsets[places] = [entry.start(1) - 1 for entry in labelled]
        totals = rows.sum(axis=1)
        if len(wrong := np.flatnonzero(~(abs(totals - 1) <= ROW_TOLERANCE) | (rows.min(axis=1) < 0))):
            place = int(wrong[0])
            states = [domain.values[at] for domain, at in zip(domains, np.unravel_index(place, shape[:-1]), strict=False)]
            row = f"{name} given ({', '.join(states)})" if states else name
            fault = "are missing" if np.isnan(totals[place]) else f"sum to {totals[place]:.8g}, not 1"
            fault = "include a negative number" if rows[place].min() < 0 else fault
            raise self._fault(f"the probabilities of {row} {fault}", block, int(offsets[place]) + 1)
        return rows.reshape(shape)

    def _places(self, table: _Table, domains: list[Domain], entries: list[re.Match[str]]) -> list[int]:
        positions = [{state: at for at, state in enumerate(domain.values)} for domain in domains]
        places: dict[int, None] = {}
        for entry in entries:
            states, place = _words(entry[1]), 0
            if len(states) != len(domains):
                cause = f"this row names {len(states)} states, for {len(domains)} parents"
                raise self._fault(cause, table.block, entry.start(1))
            for parent, state, known in zip(table.parents, states, positions, strict=True):
                if state not in known:
                    advice = f"Its states are {', '.join(known)}."
                    raise self._fault(f"{parent} has no state {state!r}", table.block, entry.start(1), advice)
                place = place * len(known) + known[state]
            if place in places:
                raise self._fault("this row is given twice", table.block, entry.start(1))
            places[place] = None
        return list(places)

    def _rows(self, block: Token, entries: list[re.Match[str]], width: int) -> Array:
        distinct = {entry[3]: entry for entry in entries}
        try:
            rows = np.loadtxt([text.replace(",", " ").replace("\n", " ") + " 0" for text in distinct], ndmin=2, comments=None)[:, :-1]
        except ValueError:
            rows = np.empty((0, 0))
        if rows.shape != (len(distinct), width):
            rows = np.array([self._numbers(block, entry, width) for entry in distinct.values()])
        places = {text: place for place, text in enumerate(distinct)}
        return rows[[places[entry[3]] for entry in entries]]

    def _numbers(self, block: Token, entry: re.Match[str], *counts: int) -> Array:
        try:
            numbers = np.array(_words(entry[3]), float)
        except ValueError as error:
            cause = f"expected a probability, not {str(error).rpartition(': ')[2]}"
            raise self._fault(cause, block, entry.start(3) + 2) from None
        if len(numbers) not in counts:
            raise self._fault(f"expected {counts[-1]} probabilities, but found {len(numbers)}", block, entry.start(3) + 2)
        return numbers
