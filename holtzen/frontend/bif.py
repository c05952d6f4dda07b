"""Bayesian networks in the BIF format, as bnlearn, JavaBayes and aGrUM write it."""

import keyword
import math
import re
import unicodedata
from collections.abc import Collection

from holtzen.frontend.bif_syntax import Declaration, declarations, words
from holtzen.frontend.bif_tables import TableFault, read_table
from holtzen.ir.domain import Domain, of_values
from holtzen.ir.errors import InputError, Source, Span, nearest
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node
from holtzen.ir.weights import Array

_STATES = re.compile(r"\s*type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*\{([^{}]*)\}[\s;]*")
MOST_TABLE_ENTRIES = 50_000_000
MOST_PARENTS = 31


def read_network(source: Source, graph: Graph) -> dict[str, Node]:
    """A node for each variable, in the order of declaration, under a name that a query can spell."""
    nodes = _Reader(source, graph).read()
    return {spelling: nodes[name] for spelling, name in _spellings(nodes).items()}


def respellings(source: Source) -> dict[str, str]:
    """The identifier that stands for each variable."""
    names = dict.fromkeys(one.names[0] for one in declarations(source) if one.keyword == "variable")
    return {name: spelling for spelling, name in _spellings(names).items()}


def _spellings(names: Collection[str]) -> dict[str, str]:
    spelt: dict[str, str] = {}
    for name in names:
        spelt[_identifier(name, names, spelt)] = name
    return spelt


def _identifier(name: str, *taken: Collection[str]) -> str:
    """`light-on` becomes `light_on`, `smoker?` `smoker`, `2nd` `_2nd`, and `class` `class_`."""
    spelling = unicodedata.normalize("NFKC", name)
    if not spelling.isidentifier():
        spelling = "_".join("".join(sign if f"_{sign}".isidentifier() else " " for sign in spelling).split())
        spelling = spelling if spelling.isidentifier() else f"_{spelling}"
    while keyword.iskeyword(spelling) or (spelling != name and any(spelling in names for names in taken)):
        spelling += "_"
    return spelling


class _Reader:
    def __init__(self, source: Source, graph: Graph) -> None:
        self.source = source
        self.graph = graph
        self.variables: dict[str, Declaration] = {}
        self.states: dict[str, Domain] = {}
        self.tables: dict[str, Declaration] = {}
        self._lines: dict[str, int] = {}
        self._domains: dict[str, Domain] = {}
        self._arrays: dict[tuple[str, tuple[Domain, ...]], Array] = {}
        self._row_places: dict[tuple[Domain, ...], dict[str, int]] = {}

    def _fault(self, cause: str, offset: int, advice: str) -> InputError:
        return InputError(cause, self.source.span_at(offset), advice)

    def read(self) -> dict[str, Node]:
        line, counted = 1, 0
        for declaration in declarations(self.source):
            line, counted = line + self.source.text.count("\n", counted, declaration.start), declaration.start
            if declaration.keyword == "variable":
                self.states[self._declare(declaration, self.variables)] = self._domain(declaration)
            elif declaration.keyword == "probability":
                self._lines[self._declare(declaration, self.tables)] = line
        self._require_matching_names()
        nodes = self._nodes()
        return {name: nodes[name] for name in self.variables}

    def _declare(self, declaration: Declaration, declared: dict[str, Declaration]) -> str:
        if not declaration.names:
            raise self._fault("expected a variable's name", declaration.start, "Write it before its parents.")
        name = declaration.names[0]
        if name in declared:
            advice = f"The first is on line {self.source.span_at(declared[name].start).line}. Remove one."
            raise self._fault(f"{name} has two `{declaration.keyword}` blocks", declaration.start, advice)
        declared[name] = declaration
        return name

    def _require_matching_names(self) -> None:
        if not self.variables:
            raise self._fault("the network has no variables", 0, "Declare each in a `variable` block.")
        for child, table in self.tables.items():
            for name in table.names:
                if name not in self.variables:
                    offset = self.source.text.rfind(name, table.start, table.body_start)
                    advice = nearest(name, self.variables, "Declare it in a `variable` block.")
                    raise self._fault(f"{name!r} is not a declared variable", offset, advice)
            if len(set(table.names)) < len(table.names):
                raise self._fault(f"the table of {child} names a variable twice", table.start, "Remove one.")
        for name, variable in self.variables.items():
            if name not in self.tables:
                raise self._fault(
                    f"{name} has no probability table", variable.start, "Add a `probability` block."
                )

    def _domain(self, variable: Declaration) -> Domain:
        if variable.body not in self._domains:
            self._domains[variable.body] = of_values(self._state_names(variable))
        return self._domains[variable.body]

    def _state_names(self, variable: Declaration) -> list[str]:
        match = _STATES.fullmatch(variable.body)
        if not match:
            advice = "Variables must be discrete, and each `property` must end with `;` on its line."
            raise self._fault(
                "expected `type discrete [ N ] { state, ... };`", variable.body_start - 1, advice
            )
        states, offset = words(match[2]), variable.body_start + match.start(1)
        if len(states) != int(match[1]) or not states:
            advice = "List each state, in double quotes if it has spaces or commas."
            raise self._fault(
                f"{match[1]} states are announced, but {len(states)} are listed", offset, advice
            )
        if len(set(states)) < len(states):
            raise self._fault(
                f"the state {max(states, key=states.count)!r} is listed twice", offset, "Rename one."
            )
        return states

    def _nodes(self) -> dict[str, Node]:
        """Parents are built before their children, whatever the order in the file."""
        nodes: dict[str, Node] = {}
        entered: set[str] = set()
        pending = list(reversed(self.tables))
        while pending:
            name = pending[-1]
            table = self.tables[name]
            waiting = [parent for parent in table.names[1:] if parent not in nodes]
            if waiting and name in entered:
                advice = "A variable cannot be its own ancestor. Remove an arc."
                raise self._fault(f"the network has a cycle through {name}", table.start, advice)
            entered.add(name)
            if waiting:
                pending += waiting
            elif pending.pop() not in nodes:
                self.graph.span = Span(self.source, self._lines[name], 1)
                parents = [nodes[parent] for parent in table.names[1:]]
                nodes[name] = self.graph.table(self._array(table), parents, self.states[name])
        return nodes

    def _array(self, table: Declaration) -> Array:
        name, *parents = table.names
        domains = tuple([self.states[variable] for variable in (*parents, name)])
        key = (table.body, domains)
        if key not in self._arrays:
            if (
                math.prod(domain.size for domain in domains) > MOST_TABLE_ENTRIES
                or len(parents) > MOST_PARENTS
            ):
                advice = f"The limits are {MOST_TABLE_ENTRIES:,} entries and {MOST_PARENTS} parents."
                raise self._fault(f"the table of {name} is too large", table.start, advice)
            places = self._row_places.setdefault(domains[:-1], {})
            try:
                self._arrays[key] = read_table(table.body, name, parents, domains, places)
            except TableFault as fault:
                raise self._fault(fault.cause, table.body_start + fault.offset, fault.advice) from None
        return self._arrays[key]
