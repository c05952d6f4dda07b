"""Bayesian networks in the BIF format, as bnlearn, JavaBayes and aGrUM write it."""

from __future__ import annotations

import math
import re
from functools import cache
from typing import NamedTuple

from lark import Lark, Token

from holtzen.frontend.bif_tables import TableFault, read_table, row_places, words
from holtzen.frontend.grammar import build_parser, parse
from holtzen.ir.domain import Domain, of_values
from holtzen.ir.errors import InputError, Source, Span, nearest
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node
from holtzen.ir.weights import Array

# A declaration is two tokens, with the space after each: a token for every number would take seconds.
_GRAMMAR = r"""
start: ((NETWORK | VARIABLE | PROBABILITY) BLOCK)*
NETWORK: /network\b(?:[^{}"]|"[^"\n]*")*/
VARIABLE: /variable\s+(?:"[^"\n]*"|[^\s{}()"]+)\s*/
PROBABILITY: /probability\s*\((?:[^()"]++|"[^"\n]*")*+\)\s*/
BLOCK: /\{(?:[^{}"\/]++|"[^"\n]*"|\/\/[^\n]*|\/\*(?s:.*?)\*\/|\/|\{[^{}]*\})*+\}\s*/
%ignore /\s+|\/\/[^\n]*|\/\*(?s:.*?)\*\//
"""
_ASIDE = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/|\bproperty\b(?:[^;"]|"[^"\n]*")*;', re.DOTALL)
_STATES = re.compile(r"\s*type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*\{([^{}]*)\}\s*;?\s*")
MOST_TABLE_ENTRIES = 50_000_000


class _Table(NamedTuple):
    heading: Token
    parents: list[str]
    block: Token


@cache
def _parser() -> Lark:
    return build_parser("bif", _GRAMMAR, ["start"])


def _inside(block: Token) -> str:
    """A block's text, with comments and properties blanked out so that offsets hold."""
    text = block[1 : block.rindex("}")]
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
        self._row_places: dict[tuple[Domain, ...], dict[str, int]] = {}

    def _fault(self, cause: str, token: Token, offset: int = 0, advice: str = "") -> InputError:
        return InputError(cause, self.source.span_at((token.start_pos or 0) + offset), advice)

    def read(self) -> dict[str, Node]:
        names: dict[str, Token] = {}
        tokens = parse(_parser(), self.source).children
        for heading, block in zip(tokens[::2], tokens[1::2], strict=True):
            if heading.type == "VARIABLE":
                name = heading.split(None, 1)[1].strip().strip('"')
                if name in names:
                    raise self._fault(f"{name} is declared twice", heading)
                names[name], self.states[name] = heading, self._domain(block)
            elif heading.type == "PROBABILITY":
                child, *parents = words(heading[heading.index("(") + 1 : heading.rindex(")")]) or [""]
                if child in self.tables:
                    raise self._fault(f"{child} has two probability tables", heading)
                self.tables[child] = _Table(heading, parents, block)
        if not names:
            raise InputError("the network has no variables", Span(self.source, 1, 1))
        for child, table in self.tables.items():
            for name in (child, *table.parents):
                if name not in names:
                    raise self._fault(
                        f"{name!r} is not a declared variable", table.heading, 0, nearest(name, names)
                    )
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
            states = words(match[2])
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
        domains = tuple([self.states[variable] for variable in (*table.parents, name)])
        key = (table.block.value, *domains)
        if key not in self._arrays:
            if math.prod(domain.size for domain in domains) > MOST_TABLE_ENTRIES or len(domains) > 32:
                cause = f"the table of {name} passes the limit of {MOST_TABLE_ENTRIES:,} entries"
                raise self._fault(cause, table.heading)
            if domains[:-1] not in self._row_places:
                self._row_places[domains[:-1]] = row_places(domains[:-1])
            try:
                self._arrays[key] = read_table(
                    _inside(table.block), name, table.parents, domains, self._row_places[domains[:-1]]
                )
            except TableFault as fault:
                raise self._fault(fault.cause, table.block, fault.offset + 1, fault.advice) from None
        return self._arrays[key]
