"""Summing a finite graph with slots: each independent part is compiled, and parts of one shape only once."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.circuits.compiled import Compiled
from holtzen.inference.circuits.logarithms import Entry, Logarithms
from holtzen.inference.engines.elimination import Elimination
from holtzen.inference.protocol import Budget, Decline
from holtzen.ir.domain import identity
from holtzen.ir.node import Node, ancestors, components
from holtzen.ir.weights import Weights

_MOST_PRODUCTS = 1_500_000
_WORTH_A_DIAGRAM = 20_000
_PRODUCTS_PER_DIAGRAM_NODE = 60
_MOST_LOGICAL_VALUES = 16
_COMPILING = Budget(1_000_000, 0, 0)


class Sums:
    def __init__(
        self,
        arithmetic: Logarithms,
        slots: Mapping[Weights, Sequence[Entry]],
        observations: Sequence[Node],
        scopes: Sequence[tuple[Node, ...]],
    ) -> None:
        self.totals: list[Entry] = []
        """Of each part."""
        self.tables: dict[tuple[Node, ...], tuple[Sequence[Entry], Entry]] = {}
        """For each scope: the weights of its joint values, and the total of its part."""
        self._arithmetic = arithmetic
        self._slots = slots
        self._compiled: dict[Hashable, tuple[Compiled, list[Weights]]] = {}
        self._results: dict[Hashable, list[Sequence[Entry]]] = {}
        self._products = 0
        for part in _parts(observations, [scope for scope in dict.fromkeys(scopes) if scope]):
            tables = self._evaluated(part)
            total = arithmetic.sum(tables[0])
            self.totals.append(total)
            self.tables.update(
                {t.cells: (table, total) for t, table in zip(part.targets, tables, strict=True)}
            )

    def _evaluated(self, part: SubQuery) -> list[Sequence[Entry]]:
        shape, slots = _shape(part)
        if shape not in self._compiled:
            self._compiled[shape] = _compile(part), slots
        key = (self._compiled[shape][0].circuit, *slots)
        if key not in self._results:
            (circuit, outputs), models = self._compiled[shape]
            self._products += circuit.products
            if self._products > _MOST_PRODUCTS:
                raise Decline("summing out its finite draws takes too many operations")
            self._arithmetic.slots = {
                model: self._slots[own] for model, own in zip(models, slots, strict=True)
            }
            self._results[key] = [entries for _, entries in circuit.evaluate(self._arithmetic, outputs)]
        return self._results[key]


def _parts(observations: Sequence[Node], scopes: Sequence[tuple[Node, ...]]) -> list[SubQuery]:
    partition = components(ancestors([*observations, *(node for scope in scopes for node in scope)]))
    for scope in scopes:
        partition.join(scope[0], scope)
    parts: dict[Node, tuple[list[Target], list[Node]]] = defaultdict(lambda: ([], []))
    for scope in scopes:
        parts[partition.find(scope[0])][0].append(Target(scope))
    for node in observations:
        parts[partition.find(node)][1].append(node)
    return [SubQuery(targets or [Target(())], own, True) for targets, own in parts.values()]


def _shape(part: SubQuery) -> tuple[Hashable, list[Weights]]:
    """A key shared by parts that differ only in which slots they read, and those slots."""
    places: dict[Node, Hashable] = {}
    slots: dict[Weights, int] = {}
    rows = []
    for node in part.nodes:
        places[node] = len(places)
        is_slot = isinstance(node.data, Weights) and node.data.make is None
        data = slots.setdefault(node.data, len(slots)) if is_slot else node.data
        args = tuple([places[arg] if arg in places else identity(arg.data) for arg in node.args])
        rows.append((node.op, data, node.domain, args))
    layout = tuple(len(target.cells) for target in part.targets)
    return (tuple(rows), tuple(places[root] for root in part.roots), layout), list(slots)


def _compile(part: SubQuery) -> Compiled:
    """By elimination, unless a decision diagram is smaller."""
    options: list[Compiled] = []
    with suppress(Decline):
        options.append(Elimination().compile(part, Elimination().bid(part), _COMPILING))
    is_logic = all(node.domain.size <= _MOST_LOGICAL_VALUES for node in part.nodes)
    large = max(_WORTH_A_DIAGRAM, _PRODUCTS_PER_DIAGRAM_NODE * len(part.nodes))
    if not options or (is_logic and options[0].circuit.products > large):
        from holtzen.inference.engines.sdd import Sdd

        work = min(_COMPILING.work, 20_000 + options[0].circuit.products) if options else _COMPILING.work
        with suppress(Decline):
            options.append(Sdd().compile(part, Sdd().bid(part), _COMPILING._replace(work=work)))
    if not options:
        raise Decline("its finite draws depend on each other too densely to sum them out")
    return min(options, key=lambda option: option.circuit.products)
