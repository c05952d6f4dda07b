"""Elimination on tables that list only the rows that some run reaches.

A dense table has an entry for every joint value of its variables. Where most of those cannot occur together, as in
the state of a game, a queue or the frontier of a network, listing the others is far cheaper. Each join of two tables
is one step of a circuit, and a backward pass gives every target's table.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.circuits import tabulation
from holtzen.inference.circuits.circuit import ONE, Circuit, Indices, Scatter
from holtzen.inference.circuits.compiled import Compiled
from holtzen.inference.engines.elimination import columns
from holtzen.inference.engines.elimination.forwards import run_forwards
from holtzen.inference.engines.elimination.schedule import UNIT, Schedule, Stage
from holtzen.ir.demands import shrunk
from holtzen.ir.likeness import by_kinds
from holtzen.ir.node import RANDOM_OPS, Node
from holtzen.ir.weights import Array, Rows, Weights

_MOST_TERMS = 1 << 23
"""In one join."""
_MOST_TERMS_HELD = 1 << 28
_MOST_VALUES = 1 << 30
_CONSTANT = np.zeros((1, 1), np.uint8)


class _Table(NamedTuple):
    register: int
    rows: int
    columns: dict[Node, Array]


class _Join(NamedTuple):
    """Its terms form a grid: a row for each row or outcome on the right, a column for each row on the left."""

    left: _Table
    right: _Table
    offsets: Array | None
    """Where the right side is a leaf: the place in it of the first outcome, for each row on the left."""
    alive: Array | None
    """The terms that count, if not all."""
    into: Array
    """The row that each of those adds to."""

    def indices(self) -> Indices:
        if self.alive is None:
            right = np.arange(self.right.rows).repeat(self.left.rows)
            left = np.tile(np.arange(self.left.rows), self.right.rows)
        else:
            right, left = np.divmod(np.flatnonzero(self.alive), self.left.rows)
        return Indices(left, right if self.offsets is None else right + self.offsets[left], self.into)

    def back_to_left(self) -> Indices:
        left, right, result = self.indices()
        return Indices(result, right, left)

    def back_to_right(self) -> Indices:
        left, right, result = self.indices()
        return Indices(result, left, right)


class Sparse:
    """A compilation that can be stopped, and taken further."""

    def __init__(self, subquery: SubQuery) -> None:
        for rewrite in (run_forwards, by_kinds, shrunk):
            subquery = subquery.over(rewrite(subquery.nodes, subquery.roots))
        self._subquery = subquery
        self._tables = _Tables(self._subquery)
        self._work = self._steps()
        self._on_course_for = 0.0 if all(map(_can_be_a_column, self._subquery.nodes)) else math.inf
        self._compiled: Compiled | None = None

    def within(self, most_work: float) -> Compiled | None:
        """None if it is on course to take more work than that."""
        while self._on_course_for <= most_work and not self._compiled:
            self._on_course_for = next(self._work, 0)
        return self._compiled

    def _steps(self) -> Iterator[float]:
        schedule, tables, spent = Schedule(self._subquery), self._tables, 0.0
        for stage, remaining in zip(schedule.stages, _stages_ahead(schedule.stages), strict=True):
            terms = tables.terms(stage)
            spent += _work(stage, terms)
            # The stages that carry this table on are likely to cost about as much, or more while no rows merge.
            growth = tables.growth(stage) if remaining else 1
            fits = terms * growth <= _MOST_TERMS and tables.held <= _MOST_TERMS_HELD
            yield spent + _work(stage, terms * min(growth**2, 8)) * remaining / 4 if fits else math.inf
            tables.run(stage)
        possible = all(node.data for node in schedule.observations if node.op == "const")
        self._compiled = Compiled(tables.circuit, tables.outputs(schedule.stages, possible))


def _can_be_a_column(node: Node) -> bool:
    domains = [own.domain for own in (*node.args, node)]
    if all(domain.listed or not domain.size for domain in domains):
        return True
    if node.op == "pick":
        return all(domain.listed or max(-domain.low, domain.high) < _MOST_VALUES for domain in domains)
    return tabulation.is_vectorised(node.op, domains) and node.domain.size < _MOST_VALUES


def _stages_ahead(stages: Sequence[Stage]) -> list[int]:
    """How many later stages each table passes through."""
    ahead = [0] * len(stages)
    for place in reversed(range(len(stages))):
        for source in _sources(stages[place]):
            ahead[source] = ahead[place] + 1
    return ahead


def _sources(stage: Stage) -> list[int]:
    return [source for source in stage[:2] if isinstance(source, int) and source != UNIT]


def _work(stage: Stage, terms: float) -> float:
    passes = len(stage.kept) + sum(len(args) - 1 or 1 for _, args in stage.computed)
    return 50 + 4 * passes + terms * (0.04 + 0.002 * passes)


class _Tables:
    def __init__(self, subquery: SubQuery) -> None:
        self.circuit = Circuit()
        self.held = 0
        self._targets = subquery.targets
        self._tables = {UNIT: _Table(ONE, 1, {})}
        self._joins: list[_Join] = []
        self._cells: dict[int, Array] = {}
        """For each target, the cell of each row of its table."""
        self._leaves: dict[Hashable, tuple[Weights, Array | None]] = {}

    def terms(self, stage: Stage) -> int:
        right = self._tables[stage.right].rows if isinstance(stage.right, int) else stage.right.domain.size
        return self._tables[stage.left].rows * max(right, 1)

    def growth(self, stage: Stage) -> float:
        """By how much the larger table grew when it was made, if hardly any of its rows merged."""
        if not (sources := _sources(stage)):
            return 1
        source = max(sources, key=lambda source: self._tables[source].rows)
        join, rows = self._joins[source], self._tables[source].rows
        sides = join.left.rows, join.right.rows
        return rows / max(sides) if rows > max(0.9 * math.prod(sides), 1000) else 1

    def run(self, stage: Stage) -> None:
        left, offsets, alive = self._tables[stage.left], None, None
        known = {node: column[None] for node, column in left.columns.items()}
        if isinstance(stage.right, int):
            right = self._tables[stage.right]
        else:
            right, offsets, alive = self._outcomes(stage.right, known, left.rows)
        known |= {node: column[:, None] for node, column in right.columns.items()}
        # NumPy is slow where the last axis is short.
        turned = left.rows < right.rows
        known = {node: column.T for node, column in known.items()} if turned else known
        for node, args in stage.computed:
            known[node] = columns.computed(node, args, [known.get(arg, _CONSTANT) for arg in args])
        known = {node: known[node].T if turned else known[node] for node in (*stage.kept, *stage.observed)}
        for node in stage.observed:
            holds = known[node] == node.domain.position(True)
            alive = holds if alive is None else alive & holds
        table, alive, into = _merged(
            {node: known[node] for node in stage.kept}, (right.rows, left.rows), alive
        )
        join = _Join(left._replace(columns={}), right._replace(columns={}), offsets, alive, into)
        for source in _sources(stage):
            self._tables[source].columns.clear()
        register = self._step(left.register, right.register, join.indices, (table.rows,), len(into))
        self._tables[len(self._joins)] = table._replace(register=register)
        self._joins.append(join)
        self.held += len(into)
        for place in stage.targets:
            cells = self._targets[place].cells
            self._cells[place] = columns.flat_positions(
                [cell.domain for cell in cells], [table.columns[cell] for cell in cells]
            ).ravel()

    def _outcomes(
        self, node: Node, known: dict[Node, Array], rows: int
    ) -> tuple[_Table, Array, Array | None]:
        """A draw or a weight as a table over a leaf, each row's offset in the leaf, and which terms may not be 0."""
        domains, given = [arg.domain for arg in node.args], [known.get(arg, _CONSTANT) for arg in node.args]
        key: Hashable = node.data
        make: Callable[[], tuple[Weights, Array | None]]
        if node.op in ("table", "factor"):
            places, make = columns.flat_positions(domains, given), partial(_own_leaf, node)
        else:
            distinct, places = columns.distinct_arguments(domains, given)
            key = (node.op, node.data, node.domain, *domains, *(codes.tobytes() for codes in distinct))
            make = partial(_tabulated_leaf, node, distinct)
        weights, nonzero = self._leaves.get(key) or self._leaves.setdefault(key, make())
        size, places = max(node.domain.size, 1), np.broadcast_to(places, (1, rows))[0]
        own = {node: columns.compact(np.arange(size), size)} if node.op in RANDOM_OPS else {}
        alive = None if nonzero is None else nonzero.reshape(-1, size)[places].T
        return _Table(self.circuit.leaf(weights), size, own), places * size, alive

    def _step(
        self, left: int, right: int, indices: Callable[[], Indices], shape: tuple[int, ...], terms: int
    ) -> int:
        return self.circuit.add(Scatter(left, right, indices, False), shape, terms)

    def outputs(self, stages: Sequence[Stage], possible: bool) -> list[int]:
        """Tables that no stage reads are independent, and each is weighed by the totals of the others."""
        read = {source for stage in stages for source in _sources(stage)}
        last = [place for place in range(len(stages)) if place not in read]
        before = [self._spread(ONE, ONE, np.zeros(int(possible), int), ())]
        after = [ONE]
        for forward, backward in zip(last, last[::-1], strict=True):
            before.append(self._times_total(before[-1], self._tables[forward]))
            after.append(self._times_total(after[-1], self._tables[backward]))
        wanted = [False] * len(stages)
        for place, stage in enumerate(stages):
            wanted[place] = bool(stage.targets) or any(wanted[source] for source in _sources(stage))
        outside: dict[int, int] = {}
        for count, place in enumerate(last):
            if wanted[place]:
                others = self._spread(before[count], after[len(last) - 1 - count], np.zeros(1, int), ())
                rows = self._tables[place].rows
                outside[place] = self._step(others, ONE, partial(_repeated, rows), (rows,), rows)
        outputs = [before[-1]] * len(self._targets)
        for place in reversed(range(len(stages))):
            if wanted[place]:
                stage, join, register = stages[place], self._joins[place], self._tables[place].register
                for target in stage.targets:
                    shape = self._targets[target].shape
                    outputs[target] = self._spread(outside[place], register, self._cells[target], shape)
                for source, other, indices in (
                    (stage.left, join.right, join.back_to_left),
                    (stage.right, join.left, join.back_to_right),
                ):
                    if isinstance(source, int) and source != UNIT and wanted[source]:
                        shape = (self._tables[source].rows,)
                        outside[source] = self._step(
                            outside[place], other.register, indices, shape, len(join.into)
                        )
        return outputs

    def _spread(self, left: int, right: int, cells: Array, shape: tuple[int, ...]) -> int:
        """Multiply row by row, and add each product to its cell."""
        rows = np.arange(len(cells))
        return self._step(left, right, partial(Indices, rows, rows, cells), shape, len(cells))

    def _times_total(self, scalar: int, table: _Table) -> int:
        return self._step(scalar, table.register, partial(_summed, table.rows), (), table.rows)


def _repeated(rows: int) -> Indices:
    return Indices(np.zeros(rows, int), np.zeros(1, int), np.arange(rows))


def _summed(rows: int) -> Indices:
    return Indices(np.zeros(1, int), np.arange(rows), np.zeros(rows, int))


def _merged(
    kept: dict[Node, Array], shape: tuple[int, int], alive: Array | None
) -> tuple[_Table, Array | None, Array]:
    """The distinct rows among the terms that are alive. If none is, one row of no weight stands in."""
    telling = [node for node in kept if not _follows_from(node, kept)]
    keys, count = columns.row_keys((node.domain, kept[node]) for node in telling)
    keys = np.broadcast_to(keys, shape).ravel()
    if alive is None:
        chosen, into = columns.numbered(keys, count)
    else:
        alive = np.broadcast_to(alive, shape).ravel()
        places = np.flatnonzero(alive)
        chosen, into = columns.numbered(keys[places], count)
        chosen = places[chosen] if len(places) else np.zeros(1, int)
    right, left = np.divmod(chosen.astype(np.intp), shape[1])
    by_shape = {(1, 1): np.zeros_like(left), (shape[0], 1): right, (1, shape[1]): left, shape: chosen}
    own = {node: column.ravel().take(by_shape[column.shape]) for node, column in kept.items()}
    return _Table(ONE, len(chosen), own), alive, into


def _follows_from(node: Node, kept: dict[Node, Array]) -> bool:
    return node.op not in RANDOM_OPS and all(arg in kept or arg.op == "const" for arg in node.args)


def _own_leaf(node: Node) -> tuple[Weights, Array | None]:
    return node.data, _unless_all(node.data.given > 0) if isinstance(node.data, Rows) else None


def _tabulated_leaf(node: Node, arguments: Sequence[Array]) -> tuple[Weights, Array | None]:
    values = [
        tabulation.values_at(arg.domain, codes) for arg, codes in zip(node.args, arguments, strict=True)
    ]
    shape = (len(arguments[0]) if arguments else 1,)
    if node.op != "draw":
        return tabulation.observed_weights(node, values, shape), None
    weights = tabulation.draw_weights(node, values, shape)
    assert weights.make
    made = weights.make()
    nonzero = (made if isinstance(made, np.ndarray) else made.mantissas) > 0
    return Weights(weights.shape, lambda: made, weights.exact), _unless_all(nonzero)


def _unless_all(holds: Array) -> Array | None:
    return None if holds.all() else holds
