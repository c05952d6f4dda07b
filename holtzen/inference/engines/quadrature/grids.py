"""Many continuous draws of which few meet at once, as in a chain or a hierarchy: elimination on grids.

Each variable has points of its own. A pass gives every marginal, and the points then move to where the mass is, as
close together as the variable's spread given its neighbours asks. Two passes that cover the mass must agree.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.engines.elimination import orders
from holtzen.inference.engines.quadrature.axes import Axis, Scale
from holtzen.inference.engines.quadrature.smooth import Density, Formula, Smooth
from holtzen.inference.numeric.agreement import agree
from holtzen.inference.protocol import QUANTILE_LEVELS, Decline, Table
from holtzen.ir.node import Node, by_age
from holtzen.ir.weights import Array

_FIRST_POINTS = {1: 96, 2: 96, 3: 32}
"""By the most variables in one table."""
_FIRST_TAIL = 1e-5
_DEPTH = 24.0
_POINTS_PER_DEVIATION = 1.2
_MOST_PASSES = 16
_EXPECTED_PASSES = 6
_MOST_ENTRIES = 4e7
_WORK_PER_ENTRY = 0.03
_WORK_PER_VARIABLE = 250
_LEAST_SHARE = 1e-4
"""Of a cell. A rarer one may lie mostly outside the windows."""

Scope = tuple[Node, ...]


class _Bucket(NamedTuple):
    variable: Node
    scope: Scope
    """The variable last, after those that outlive it."""
    densities: list[Density]
    senders: list[Node]
    """The variables whose messages it takes."""
    targets: list[int]


class Grids:
    def __init__(self, subquery: SubQuery) -> None:
        self._subquery = subquery
        self._model = model = Smooth(subquery)
        for target, formula in zip(subquery.targets, model.asked, strict=True):
            if target.detail == "best" or (
                target.detail == "quantiles" and (target.cells or formula.scope[1:])
            ):
                raise Decline("it gives the quantiles of one variable only")
        self._buckets = _buckets(model)
        self._widest = max(len(bucket.scope) for bucket in self._buckets)
        entries = sum(32 ** len(bucket.scope) for bucket in self._buckets)
        if self._widest not in _FIRST_POINTS or entries > _MOST_ENTRIES:
            raise Decline("too many continuous draws depend on each other at once")
        self.work = _EXPECTED_PASSES * (_WORK_PER_ENTRY * entries + _WORK_PER_VARIABLE * len(self._buckets))

    def tables(self) -> list[Table]:
        axes, depth, fineness = self._first_axes(), _DEPTH, _POINTS_PER_DEVIATION
        previous: list[Table] | None = None
        for _ in range(_MOST_PASSES):
            found = _Pass(self._model, self._buckets, axes, self._subquery)
            moves = found.moves(depth, fineness)
            resolved = all(moves[node][0].size <= 1.25 * axis.size for node, axis in axes.items())
            if resolved and all(covers for _, covers in moves.values()):
                if previous and all(map(agree, previous, found.tables, strict=True)):
                    return _unless_rare(found.tables)
                previous, depth, fineness = found.tables, depth + 2, fineness * 1.35
                moves = found.moves(depth, fineness)
            axes = {node: axis for node, (axis, _) in moves.items()}
        raise Decline("its grids do not settle")

    def _first_axes(self) -> dict[Node, Axis]:
        """As a filter would: each variable where its parents and its own observations put it."""
        model, size = self._model, _FIRST_POINTS[self._widest]
        cuts: dict[Node, set[float]] = defaultdict(set)
        for step in (step for formula in model.asked for step in formula.steps if step.op in ("lt", "le")):
            variable, level = sorted(step.args, key=lambda arg: arg.op == "const")
            cuts[variable].add(level.data)
        axes: dict[Node, Axis] = {}
        beliefs: dict[Node, Array] = {}
        for node, densities in model.densities.items():
            scale = _scale(model, node)
            marks = [sorted(map(scale.coordinate, own)) for own in (cuts[node], model.peaks[node])]
            low, high = scale.coordinate(_range(model, node, axes))
            axes[node] = Axis(scale, marks[0], marks[1], low, high, size)
            scope = (
                *dict.fromkeys(other for density in densities for other in density.formula.scope[:-1]),
                node,
            )
            for zooms in (True, False):
                logs = _joint(densities, scope, axes) + axes[node].log_weights
                logs = logs + sum(_along(beliefs[other], (other,), scope) for other in scope[:-1])
                masses = np.exp(logs - _finite(logs.max())).reshape(-1, logs.shape[-1]).sum(axis=0)
                if zooms:
                    axes[node] = axes[node].moved(masses, _DEPTH, 1e-300, size)[0]
            beliefs[node] = np.log(masses)
        return axes


def _unless_rare(tables: list[Table]) -> list[Table]:
    if any(table.log_weights.min() < math.log(_LEAST_SHARE) for table in tables):
        raise Decline("the queried event is too rare for its grids")
    return tables


def _finite(peak: float) -> float:
    if not math.isfinite(peak):
        raise Decline("its grids miss the evidence")
    return peak


def _scale(model: Smooth, node: Node) -> Scale:
    draw, _, folded = model.variables[node]
    if draw.data.name == "uniform":
        return Scale("plain", (draw.args[0].data, draw.args[1].data))
    if folded:
        return Scale("plain", (0, math.inf))
    return Scale("plain" if draw.domain.low < 0 else "logit" if draw.domain.high == 1 else "log")


def _range(model: Smooth, node: Node, axes: Mapping[Node, Axis]) -> Array:
    """Where the prior puts a variable, for its parents anywhere in their windows."""
    draw, offset, _ = model.variables[node]
    if draw.data.name == "uniform":
        return np.array([end.data for end in draw.args], float)
    formula = Formula([*draw.args, *([offset] if offset else [])], model.variables)
    ends = {other: _along(axes[other].values[[0, -1]], (other,), formula.scope) for other in formula.scope}
    values = formula.at(ends)
    shift, tails = values.pop() if offset else 0, np.array([_FIRST_TAIL, 1 - _FIRST_TAIL])
    tails = tails.reshape(2, *[1] * len(ends))
    reach = shift + draw.data.quantile(tails, 1 - tails, *values)
    return np.array([_finite(reach.min()), _finite(reach.max())])


def _buckets(model: Smooth) -> list[_Bucket]:
    """Variables that stand for several go first, so that their messages can be raised to a power."""
    nodes = list(model.densities)
    places = {node: place for place, node in enumerate(nodes)}
    densities = [density for own in model.densities.values() for density in own]
    formulas = [*(density.formula for density in densities), *model.asked]
    scopes = [tuple(map(places.__getitem__, formula.scope)) for formula in formulas]
    order = [nodes[place] for place in orders.greedy(scopes, [2] * len(nodes), (), orders.smallest_table)]
    turns = {
        node: turn for turn, node in enumerate(sorted(order, key=lambda node: node not in model.repeats))
    }
    buckets = {node: _Bucket(node, (), [], [], []) for node in turns}
    reach: dict[Node, set[Node]] = {node: set() for node in turns}

    def first(scope: Iterable[Node]) -> _Bucket:
        node = min(scope, key=turns.__getitem__)
        reach[node].update(scope)
        return buckets[node]

    for density in densities:
        first(density.formula.scope).densities.append(density)
    for place, formula in enumerate(model.asked):
        first(formula.scope or nodes[-1:]).targets.append(place)
    for node, bucket in buckets.items():
        others = sorted(reach[node] - {node}, key=by_age)
        if len(others) >= max(_FIRST_POINTS):
            raise Decline("too many continuous draws depend on each other at once")
        buckets[node] = bucket._replace(scope=(*others, node))
        if others:
            first(others).senders.append(node)
    return list(buckets.values())


def _along(array: Array, own: Sequence[Node], scope: Sequence[Node]) -> Array:
    """An array over some variables, broadcast over a scope that has them all."""
    moved = array.transpose([own.index(node) for node in scope if node in own])
    return moved[tuple(slice(None) if node in own else None for node in scope)]


def _points(scope: Scope, axes: Mapping[Node, Axis]) -> dict[Node, Array]:
    return {node: _along(axes[node].values, (node,), scope) for node in scope}


def _joint(densities: Iterable[Density], scope: Scope, axes: Mapping[Node, Axis]) -> Array:
    points = _points(scope, axes)
    return np.asarray(sum(sorted((density.logs(points) for density in densities), key=np.size)))


class _Pass:
    """Elimination, and then the posterior of each bucket from that of the one it sent its message to."""

    def __init__(
        self, model: Smooth, buckets: Sequence[_Bucket], axes: Mapping[Node, Axis], subquery: SubQuery
    ):
        self._model, self._axes = model, axes
        self._scopes = {bucket.variable: bucket.scope for bucket in buckets}
        if sum(math.prod(len(axes[node].values) for node in own.scope) for own in buckets) > _MOST_ENTRIES:
            raise Decline("its grids would need too many points")
        self._masses: dict[Node, Array] = {}
        self._deviations: dict[Node, float] = {}
        conditionals, log_evidence = self._forward(buckets)
        tables: dict[int, Table] = {}
        outside: dict[Node, Array] = {}
        for bucket in reversed(buckets):
            node, scope = bucket.variable, bucket.scope
            conditional, given = conditionals.pop(node), outside.pop(node, np.ones(()))
            joint, u = conditional * given[..., None], axes[node].coordinates - axes[node].low
            self._masses[node] = joint.reshape(-1, len(u)).sum(axis=0)
            variance = self._masses[node] @ u**2 - np.sum(given * (conditional @ u) ** 2)
            self._deviations[node] = math.sqrt(max(variance, 1e-200))
            for sender in bucket.senders:
                wanted = self._scopes[sender][:-1]
                outside[sender] = np.einsum(joint, list(range(len(scope))), list(map(scope.index, wanted)))
            for place in bucket.targets:
                tables[place] = self._table(subquery.targets[place], model.asked[place], joint, scope)
        log_scale = log_evidence if subquery.needs_evidence else 0.0
        self.tables = [
            tables[at]._replace(log_scale=log_scale, densities=model.count) for at in sorted(tables)
        ]

    def _forward(self, buckets: Sequence[_Bucket]) -> tuple[dict[Node, Array], float]:
        messages: dict[Node, Array] = {}
        conditionals, log_evidence = {}, 0.0
        for node, scope, densities, senders, _ in buckets:
            logs = self._axes[node].log_weights + self._model.log_prior_scale(node)
            for sender in senders:
                logs = logs + _along(messages.pop(sender), self._scopes[sender][:-1], scope)
            shape = [len(self._axes[own].values) for own in scope]
            logs = np.broadcast_to(logs + _joint(densities, scope, self._axes), shape)
            peaks = np.maximum(logs.max(axis=-1, keepdims=True), -1e200)
            relative = np.maximum(logs - peaks, -600)
            weights = np.exp(relative)
            totals = weights.sum(axis=-1, keepdims=True)
            conditionals[node] = np.divide(weights, totals, out=weights)
            message = (np.log(totals) + peaks)[..., 0] * self._model.repeats.get(node, 1)
            log_evidence += (peak := _finite(message.max()))
            messages[node] = message - peak
        return conditionals, log_evidence

    def moves(self, depth: float, fineness: float) -> dict[Node, tuple[Axis, bool]]:
        """Points that are too far apart make the deviation look like 0, so their number grows only by steps."""
        return {
            node: axis.moved(self._masses[node], depth, self._deviations[node] / fineness, 2 * axis.size)
            for node, axis in self._axes.items()
        }

    def _table(self, target: Target, formula: Formula, joint: Array, scope: Scope) -> Table:
        values = [np.broadcast_to(own, joint.shape).ravel() for own in formula.at(_points(scope, self._axes))]
        cells, masses, size = np.zeros(joint.size, int), joint.ravel(), math.prod(target.shape)
        for truth in values[: len(target.cells)]:
            cells = 2 * cells + truth
        shares = np.bincount(cells, masses, size)
        table = Table(np.log(shares).reshape(target.shape))
        if not target.moment:
            return table
        means = np.bincount(cells, masses * values[-1], size) / shares
        variances = np.bincount(cells, masses * (values[-1] - means[cells]) ** 2, size) / shares
        quantiles = self._quantiles(formula, scope[-1]) if target.detail == "quantiles" else None
        return table._replace(
            means=means.reshape(target.shape), variances=variances.reshape(target.shape), quantiles=quantiles
        )

    def _quantiles(self, formula: Formula, node: Node) -> Array:
        from scipy.interpolate import CubicSpline

        axis, count = self._axes[node], 50_000
        u = axis.low + (axis.high - axis.low) * (np.arange(count) + 0.5) / count
        masses = np.exp(CubicSpline(axis.coordinates, np.log(self._masses[node] / axis.widths))(u))
        (values,) = formula.at({node: axis.scale.place(u)[0]})
        order = np.argsort(values)
        reached = (np.cumsum(masses[order]) - masses[order] / 2) / masses.sum()
        return np.asarray(np.interp(QUANTILE_LEVELS, reached, values[order]))
