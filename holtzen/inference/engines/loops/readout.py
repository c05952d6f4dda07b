"""A sub-query as a program for the analysis, and its tables from the results of that program's runs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.analysis.findings import Analysis
from holtzen.inference.protocol import QUANTILE_LEVELS, Decline, Table
from holtzen.ir.distributions import NUMPY
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.errors import Source, Span
from holtzen.ir.node import WEIGHT_OPS, Node, by_age
from holtzen.ir.procedures import RETURNED, is_return, result
from holtzen.ir.program import Observation, Program
from holtzen.ir.weights import Array

_NOWHERE = Span(Source("<sub-query>", ""), 1, 1)


class Readout:
    """Densities are not applied as the program runs. Their operands are results, and weigh each run afterwards."""

    def __init__(self, subquery: SubQuery) -> None:
        self.targets = subquery.targets
        self.weights = [node for node in subquery.observations if node.op in WEIGHT_OPS]
        if any(node.op in ("plate", "factor") for node in self.weights):
            raise Decline("a loop bears on a great many observations")
        if any(target.detail == "best" for target in self.targets):
            raise Decline("it finds the most probable value only in a table that can be listed")
        roots = [
            *(root for target in self.targets for root in target.roots),
            *(arg for own in self.weights for arg in own.args),
        ]
        self.values = list(dict.fromkeys(roots))
        calls = [node for node in subquery.nodes if node.op == "invoke"]
        conditions = [own for own in subquery.observations if own.op not in WEIGHT_OPS and not is_return(own)]
        steps = [
            result(own, RETURNED, BOOLEAN) if own.op == "invoke" else own
            for own in sorted([*calls, *conditions], key=by_age)
        ]
        self.analysis = Analysis(
            Program([Observation(own, own.span or _NOWHERE) for own in steps], [], [], {}, [], {}, True)
        )
        self.graph = self.analysis.graph(self.values)

    def require_moments(self) -> None:
        if not all(self.analysis.has_moments(target.moment) for target in self.targets if target.moment):
            raise Decline("the moment is not proved to exist")

    def columns(self, rows: Sequence[tuple[Any, ...]]) -> dict[Node, list[Any]]:
        return {node: [row[place] for row in rows] for place, node in enumerate(self.values)}

    def weighed(self, columns: dict[Node, list[Any]], logs: Array) -> tuple[Array, Array]:
        """The log weights with the densities', and how many of those are continuous."""
        counts = np.zeros(len(logs), int)
        for node in self.weights:
            first, *rest = (np.array(columns[arg], float) for arg in node.args)
            with np.errstate(all="ignore"):
                own = (
                    np.log(first)
                    if node.op == "weight"
                    else np.where(first, node.data.log_weight(NUMPY, *rest), 0)
                )
            logs = logs + np.where(np.isnan(own), -np.inf, own)
            counts += (first != 0) * (node.op == "density" and node.data.continuous)
        return logs, counts

    def tables(
        self, rows: Sequence[tuple[Any, ...]], logs: Array, fractions: Array | None = None
    ) -> list[Table]:
        columns = self.columns(rows)
        logs, counts = self.weighed(columns, logs)
        return [
            _table(target, columns, logs, counts, None if self.weights else fractions)
            for target in self.targets
        ]


def _table(
    target: Target, columns: dict[Node, list[Any]], logs: Array, counts: Array, fractions: Array | None
) -> Table:
    size, places = math.prod(target.shape), np.zeros(len(logs), int)
    for cell in target.cells:
        places = places * cell.domain.size + np.fromiter(
            map(cell.domain.position, columns[cell]), int, len(logs)
        )
    fewest, peaks = np.full(size, len(columns) + 1 << 20), np.full(size, -np.inf)
    possible = logs > -np.inf
    np.minimum.at(fewest, places[possible], counts[possible])
    kept = possible & (counts == fewest[places])
    places, logs = places[kept], logs[kept]
    np.maximum.at(peaks, places, logs)
    relative = logs - peaks[places]
    weights = np.exp(relative)
    totals = np.bincount(places, weights, size)
    with np.errstate(divide="ignore"):
        table = Table(
            (np.log(totals) + peaks).reshape(target.shape),
            0.0,
            np.where(totals, fewest, 0).reshape(target.shape),
        )
    if fractions is not None:
        np.add.at(exact := np.zeros(size, object), places, fractions[kept])
        table = table._replace(fractions=exact.reshape(target.shape))
    if not target.moment:
        return table
    values, shares = np.array(columns[target.moment], float)[kept], weights / totals[places]
    means = np.bincount(places, shares * values, size)
    variances = np.bincount(places, shares * (values - means[places]) ** 2, size)
    table = table._replace(means=means.reshape(target.shape), variances=variances.reshape(target.shape))
    if target.detail != "quantiles":
        return table
    quantiles = np.zeros((size, len(QUANTILE_LEVELS)))
    for place in np.flatnonzero(totals):
        own = places == place
        quantiles[place] = np.quantile(
            values[own], QUANTILE_LEVELS, weights=shares[own], method="inverted_cdf"
        )
    return table._replace(quantiles=quantiles.reshape(*target.shape, -1))
