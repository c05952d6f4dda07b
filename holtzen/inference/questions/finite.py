"""Distributions over finitely many values, and their most probable value."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from holtzen.abstraction.subquery import Target
from holtzen.inference import tables
from holtzen.inference.coding import codes_of
from holtzen.inference.precision import Scenarios
from holtzen.inference.protocol import Table
from holtzen.inference.questions.base import Probability, Question, short
from holtzen.inference.results import Answer, Outcome
from holtzen.inference.runs import Derived, derive
from holtzen.inference.solver import Posterior
from holtzen.ir.domain import identity
from holtzen.ir.errors import NoAnswer
from holtzen.ir.node import RANDOM_OPS, Node, ancestors
from holtzen.ir.program import Query
from holtzen.ir.weights import Array, simplest_fraction

MOST_TABLE_CELLS = 1 << 20
MOST_LISTED_MODES = 4096
_FEW_CELLS = 256


def cells_for(query: Query) -> tuple[Node, ...]:
    """The queried nodes or, if that makes a far smaller table, the draws that they are computed from."""
    size = math.prod(node.domain.size for node in query.nodes)
    if size <= MOST_LISTED_MODES:
        return query.nodes
    nodes = ancestors(query.nodes)
    draws = tuple(node for node in nodes if node.op in RANDOM_OPS)
    smaller = math.prod(node.domain.size for node in draws) < min(size, MOST_TABLE_CELLS) / 4
    return draws if smaller and all(node.domain.listed for node in nodes) else query.nodes


class Distribution(Question):
    least, most = 0.0, 1.0

    def __init__(self, query: Query, tolerance: float) -> None:
        super().__init__(query, tolerance)
        self.fallback = [Target(cells_for(query))]
        if math.prod(self.fallback[0].shape) > MOST_TABLE_CELLS:
            advice = "Ask about fewer variables at once, or use MAP[...] for the most probable value."
            raise NoAnswer(
                f"this table would pass the limit of {MOST_TABLE_CELLS:,} cells", query.span, advice
            )
        self._fractions: list[Any] | None = None

    def _outcomes(self, table: Table) -> tuple[list[Any], Array, Array]:
        """The distinct values, the cells that have weight, and which value each of those is."""
        cells = np.flatnonzero(table.log_weights[..., 0].ravel() > -np.inf)
        positions = np.unravel_index(cells, table.log_weights.shape[:-1] or (1,))
        codes = dict(zip(self.fallback[0].cells, positions, strict=False))
        for node in ancestors(self.query.nodes, codes):
            codes[node] = codes_of(node, [codes.get(arg, np.zeros(len(cells), int)) for arg in node.args])
        columns = [[node.domain.values[at] for at in codes[node].tolist()] for node in self.query.nodes]
        distinct: dict[Any, tuple[int, Any]] = {}
        values = (self.query.assemble(row) for row in (zip(*columns, strict=True) if columns else [()]))
        places = [distinct.setdefault(hashable(value), (len(distinct), value))[0] for value in values]
        return [value for _, value in distinct.values()], cells, np.array(places, int)

    def numbers(self, *solved: Table) -> Array:
        return tables.probabilities(solved[0]).reshape(-1, solved[0].log_weights.shape[-1])

    def widest(self, values: Array, *solved: Table) -> Array | float:
        return self.tolerance

    def _read_off(self, table: Table) -> list[Outcome] | None:
        """A small exact table with a value for each cell, as a network has many of, is quicker without NumPy."""
        nodes, logs = self.query.nodes, table.log_weights
        if logs.size > _FEW_CELLS or self.fallback[0].cells != nodes or self.joints[0].method != "exact":
            return None
        weights = logs.ravel().tolist()
        if (peak := max(weights)) == -math.inf or np.count_nonzero(table.densities):
            return None
        possible = [log > -math.inf for log in weights]
        cells = itertools.product(*[node.domain.values for node in nodes])
        values = list(map(self.query.assemble, itertools.compress(cells, possible)))
        if len(set(map(hashable, values))) < len(values):
            return None
        if table.fractions is None:
            shares = [math.exp(log - peak) for log in weights if log > -math.inf]
            total = math.fsum(shares)
            return [
                Outcome(value, p := share / total, p, p, None)
                for value, share in zip(values, shares, strict=True)
            ]
        exact = list(itertools.compress(table.fractions.ravel().tolist(), possible))
        if (whole := sum(exact)) != 1:
            exact = [share / (whole * simplest_fraction(1.0)) for share in exact]
        return [
            Outcome(value, p := float(share), p, p, short(share))
            for value, share in zip(values, exact, strict=True)
        ]

    def outcomes(self, scenarios: Scenarios) -> list[Outcome]:
        table = scenarios.estimate(self.joints[0])
        if outcomes := self._read_off(table):
            return outcomes
        values, cells, places = self._outcomes(table)

        def summed(per_cell: Array) -> Array:
            totals = np.zeros((len(values), *per_cell.shape[1:]), per_cell.dtype)
            np.add.at(totals, places, per_cell[cells])
            return totals

        exact = tables.exact_probabilities(table)
        self._fractions = None if exact is None else summed(exact.ravel()).tolist()
        rows = self.rows(derive(lambda solved: summed(self.numbers(solved)), self.joints[0]), scenarios)
        return [
            Outcome(value, *row) for value, row in zip(values, rows, strict=True) if row[2] > 0 or row[3] != 0
        ]

    def exactly(self, *solved: Table) -> Sequence[Any] | None:
        return self._fractions

    def answer(self, numbers: Derived[Array], scenarios: Scenarios) -> Answer:
        return Answer(
            self.query.text,
            numbers.method,
            None,
            None,
            None,
            None,
            self.outcomes(scenarios),
            kind="distribution",
        )


def hashable(value: Any) -> Any:
    if type(value) in (str, bool, int):
        return value
    if isinstance(value, list | tuple):
        return type(value), *map(hashable, value)
    if isinstance(value, dict | set):
        return type(value), frozenset(map(hashable, value.items() if isinstance(value, dict) else value))
    return value if value == value else identity(value)


class Mode(Distribution):
    """The most probable value, from the whole table."""

    def answer(self, numbers: Derived[Array], scenarios: Scenarios) -> Answer:
        best = max(self.outcomes(scenarios), key=lambda outcome: outcome.probability or 0)
        return Answer(self.query.text, numbers.method, *best[1:], most_probable=best.value, kind="map")


def _with_best(table: Table) -> Table:
    """The heaviest cell against the rest. Where no engine could search for it, it is read off the table."""
    if table.best:
        return table
    chances = tables.probabilities(table)
    best = np.unravel_index(chances.sum(axis=-1).argmax(), chances.shape[:-1])
    with np.errstate(divide="ignore"):
        logs = np.log([np.maximum(1 - chances[best], 0), chances[best]])
    return Table(logs, best=tuple(map(int, best)))


class WideMode(Probability):
    """The most probable value, where the table is too large to list."""

    def __init__(self, query: Query, tolerance: float) -> None:
        super().__init__(query, tolerance)
        self.preferred = [Target(query.nodes, None, "best")]
        fits = math.prod(self.preferred[0].shape) <= MOST_TABLE_CELLS
        self.fallback = [Target(query.nodes)] if fits else self.preferred

    def bind(self, posterior: Posterior) -> None:
        super().bind(posterior)
        self.joints = [derive(_with_best, *self.joints)]

    def answer(self, numbers: Derived[Array], scenarios: Scenarios) -> Answer:
        positions = scenarios.estimate(self.joints[0]).best
        values = [node.domain.values[at] for node, at in zip(self.query.nodes, positions, strict=True)]
        return super().answer(numbers, scenarios)._replace(most_probable=self.query.assemble(values))
