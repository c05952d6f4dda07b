"""Arithmetic on solved tables.

Here a table's weights, densities and moments have one more axis at the end, for scenarios: the estimate
itself, or its variations under resampling.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from holtzen.inference.protocol import QUANTILE_LEVELS, Table
from holtzen.ir.node import Node
from holtzen.ir.weights import Array, Wide, simplest_fraction

Axes = tuple[int, ...]

CERTAIN = Table(np.zeros(1), 0.0, np.zeros(1, int), np.array(1, object))
"""The table of no cells and no evidence."""
IMPOSSIBLE = Table(np.full(1, -np.inf), 0.0, np.zeros(1, int), np.array(0, object))

_MANY_DENSITIES = 1 << 40


def with_scenario_axis(table: Table) -> Table:
    shape = np.shape(table.log_weights)

    def extended(array: Any) -> Any:
        if array is None:
            return None
        fits = isinstance(array, np.ndarray) and array.shape == shape
        return (array if fits else np.broadcast_to(array, shape))[..., None]

    return table._replace(
        log_weights=extended(table.log_weights),
        densities=extended(table.densities),
        means=extended(table.means),
        variances=extended(table.variances),
    )


def without_scenario_axis(table: Table) -> Table:
    """Of a table with one scenario."""
    shape = table.log_weights.shape

    def first(array: Any) -> Any:
        return None if array is None else np.broadcast_to(array, shape)[..., 0]

    fields = ("log_weights", "densities", "means", "variances")
    return table._replace(**{field: first(getattr(table, field)) for field in fields})


def cell_axes(table: Table) -> Axes:
    return tuple(range(table.log_weights.ndim - 1))


def shares(table: Table, axes: Axes) -> tuple[Array, Array, Array]:
    """Along `axes`: the log of each cell's share, the log total, and its count of densities."""
    counts = np.where(table.log_weights > -np.inf, table.densities, _MANY_DENSITIES)
    fewest = counts.min(axis=axes, keepdims=True)
    logs = np.where(counts == fewest, table.log_weights, -np.inf)
    peak = logs.max(axis=axes, keepdims=True)
    logs = logs - np.where(peak > -np.inf, peak, 0)
    spread = np.log(np.maximum(np.exp(logs).sum(axis=axes, keepdims=True), 1))
    return logs - spread, (peak + spread).squeeze(axes), (fewest % _MANY_DENSITIES).squeeze(axes)


def probabilities(table: Table) -> Array:
    return np.asarray(np.exp(shares(table, cell_axes(table))[0]))


def exact_probabilities(table: Table) -> Array | None:
    if table.fractions is None or not (total := np.sum(table.fractions)):
        return None
    return np.asarray(table.fractions / np.array(total * simplest_fraction(1.0), object), object)


def collapsed(table: Table, axes: Axes) -> Table:
    """Sum over `axes`. Moments follow the laws of total expectation and variance."""
    logs, total, densities = shares(table, axes)
    fractions = None if table.fractions is None else np.asarray(np.sum(table.fractions, axis=axes), object)
    result = Table(total, table.log_scale, densities, fractions)
    if table.means is None or table.variances is None:
        return result
    share, possible = np.exp(logs), logs > -np.inf
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.where(possible, share * table.means, 0).sum(axis=axes, keepdims=True)
        variances = np.where(possible, share * (table.variances + (table.means - means) ** 2), 0).sum(
            axis=axes
        )
    quantiles = None if table.quantiles is None else _mixed_quantiles(share[..., 0], table.quantiles, axes)
    return result._replace(means=means.squeeze(axes), variances=variances, quantiles=quantiles)


def _mixed_quantiles(share: Array, quantiles: Array, axes: Axes) -> Array:
    levels = quantiles.shape[-1]
    quantiles = np.moveaxis(
        np.broadcast_to(quantiles, (*share.shape, levels)), axes, range(-len(axes) - 1, -1)
    )
    share = np.moveaxis(share, axes, range(-len(axes), 0))
    result = np.zeros((*share.shape[: share.ndim - len(axes)], len(QUANTILE_LEVELS)))
    for cell in np.ndindex(result.shape[:-1]):
        used = share[cell].ravel() > 0
        if used.any():
            points = quantiles[cell].reshape(-1, levels)[used].ravel()
            order = np.argsort(points, kind="stable")
            masses = np.repeat(share[cell].ravel()[used], levels)[order] / levels
            reached = np.cumsum(masses) - masses / 2 * (levels > 1)
            wanted = (QUANTILE_LEVELS * (levels + 1) - 0.5) / levels if levels > 1 else QUANTILE_LEVELS
            result[cell] = points[order][np.minimum(np.searchsorted(reached, wanted - 1e-9), len(points) - 1)]
    return result


def with_listed_moment(table: Table, moment: Node, quantiles: bool) -> Table:
    """Turn the last cell, which is `moment` itself, into moments."""
    values = np.array(list(moment.domain.values), float)[:, None]
    table = table._replace(means=values, variances=np.zeros(1), quantiles=values if quantiles else None)
    return collapsed(table, cell_axes(table)[-1:])


def product(table: Table, *others: Table) -> Table:
    """`table` under some more evidence, which is independent of it."""
    for other in (collapsed(other, cell_axes(other)) for other in others):
        exact = table.fractions is not None and other.fractions is not None
        table = table._replace(
            log_weights=table.log_weights + other.log_weights,
            log_scale=table.log_scale + other.log_scale,
            densities=table.densities + other.densities,
            fractions=np.asarray(table.fractions * other.fractions, object) if exact else None,  # type: ignore[operator]
        )
    return table


def relaid(table: Table, solved: Sequence[Node], current: Sequence[Node], original: Sequence[Node]) -> Table:
    """A table over the distinct nodes `solved` as one over `original`, which rewriting has turned into `current`."""
    if table.best:
        positions = dict(zip(solved, table.best, strict=True))
        pairs = zip(original, current, strict=True)
        return table._replace(
            best=tuple(old.domain.position(new.domain.values[positions.get(new, 0)]) for old, new in pairs)
        )
    shape = tuple(node.domain.size for node in original)
    sizes = [node.domain.size for node in solved]
    places, valid = np.zeros(sizes, int), np.ones(sizes, bool)
    grids = dict(zip(solved, np.indices(sizes, sparse=True), strict=True))
    for old, new in zip(original, current, strict=True):
        positions_in_old = np.array([old.domain.position(value) for value in new.domain.values])[
            grids.get(new, 0)
        ]
        places, valid = places * old.domain.size + positions_in_old, valid & (positions_in_old >= 0)

    def moved(array: Any, fill: Any, trailing: int = 1) -> Any:
        if array is None:
            return None
        array = np.asarray(array)
        extra = array.shape[array.ndim - trailing :]
        result = np.full((math.prod(shape), *extra), fill, array.dtype)
        result[places[valid]] = np.broadcast_to(array, (*sizes, *extra))[valid]
        return result.reshape((*shape, *extra))

    return Table(
        moved(table.log_weights, -np.inf),
        table.log_scale,
        moved(table.densities, 0),
        moved(table.fractions, 0, 0),
        moved(table.means, 0),
        moved(table.variances, 0),
        moved(table.quantiles, 0),
    )


def stacked(tables: Sequence[Table], shape: tuple[int, ...]) -> Table:
    """Tables of one shape as one table, with leading axes of the given shape."""
    scale = max((table.log_scale for table in tables if table.log_weights.max() > -np.inf), default=0.0)

    def stack(arrays: Sequence[Any]) -> Any:
        if any(array is None for array in arrays):
            return None
        whole = np.stack(np.broadcast_arrays(*arrays))
        return whole.reshape((*shape, *whole.shape[1:]))

    columns = list(zip(*tables, strict=True))
    logs = [table.log_weights + (table.log_scale - scale) for table in tables]
    return Table(stack(logs), scale, *map(stack, columns[2:7]))


def as_wide(table: Table) -> Wide:
    return Wide.from_logs(*np.broadcast_arrays(table.log_weights + table.log_scale, table.densities))
