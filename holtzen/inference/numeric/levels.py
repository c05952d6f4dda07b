"""Planning a nested integral: the order of the draws, and how each one is summed or integrated."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from holtzen.inference.numeric.cuts import Cutter
from holtzen.inference.numeric.landmarks import landmarks
from holtzen.inference.numeric.pilots import where_cancelled
from holtzen.inference.numeric.problem import Problem, descendants
from holtzen.inference.numeric.terms import Unfit
from holtzen.inference.protocol import Decline
from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, WEIGHT_OPS, Node, ancestors, by_age, is_soft

Kind = Literal["moments", "pieces", "values", "counts", "line"]
KINDS: tuple[Kind, ...] = ("moments", "pieces", "values", "line", "counts")
"""Best innermost first.

- moments: the draw enters only the queried number, and linearly, so its mean and variance settle it.
- pieces: it meets only thresholds, and its distribution function weighs the pieces between them.
- values: it is finite, and each of its values is taken in turn.
- counts: it is a count, summed until the tails are negligible.
- line: it is integrated.
"""

_MOST_PAIRS = 300

_MOST_DIMENSIONS = 4


class Level(NamedTuple):
    """One draw. All its nodes are functions of the draws of outer levels, except where noted."""

    draw: Node
    kind: Kind
    points: tuple[Node, ...] = ()
    poles: tuple[Node, ...] = ()
    unsolved: tuple[Node, ...] = ()
    """Functions of this draw too, whose changes of sign are break points."""
    landmarks: tuple[Node, ...] = ()
    filters: tuple[Node, ...] = ()
    """The hard observations that this draw is the last to affect."""


def dimensions(levels: Iterable[Level]) -> int:
    return sum(level.kind in ("line", "counts") for level in levels)


def plan_levels(problem: Problem, draws: Sequence[Node], graph: Graph) -> list[Level]:
    """Outermost first. `draws` must hold every draw that the parameters of one of them depend on."""
    try:
        return _Planner(problem, draws, graph).levels()
    except Unfit:
        raise Decline("a number is too large for a float") from None


class _Planner:
    def __init__(self, problem: Problem, draws: Sequence[Node], graph: Graph) -> None:
        self._problem, self._graph = problem, graph
        self._nodes = problem.nodes()
        self._outer = list(draws)
        self._inner: list[Level] = []
        self._moments = [target.moment for target in problem.targets if target.moment]
        self._weighing = [
            *problem.observations,
            *(cell for target in problem.targets for cell in target.cells),
        ]
        self._readers: dict[Node, list[Node]] = {}
        for node in self._nodes:
            for arg in node.args:
                self._readers.setdefault(arg, []).append(node)

    def levels(self) -> list[Level]:
        lines = [draw for draw in self._outer if is_soft(draw) and self._is_weighed(draw)]
        if len(lines) > _MOST_DIMENSIONS:
            raise Decline(f"it has {len(lines):,} draws to integrate over")
        while self._outer:
            parents = set(ancestors(arg for draw in self._outer for arg in draw.args))
            free = [draw for draw in reversed(self._outer) if draw not in parents]
            free.sort(key=lambda draw: KINDS.index(self._hoped_kind(draw)))
            options = (self._level(draw) for draw in free)
            level = next((level for level in options if not self._is_blind(level)), None)
            if level is None:
                raise Decline("a condition on several continuous draws cannot be solved for one of them")
            self._inner.append(level)
            self._outer.remove(level.draw)
            if dimensions(self._inner) > _MOST_DIMENSIONS:
                raise Decline(f"it has over {_MOST_DIMENSIONS} draws to integrate over")
        return self._with_filters(self._inner[::-1])

    def _is_weighed(self, draw: Node) -> bool:
        """Whether the draw sets a weight or a discrete draw's parameter, so that it must be integrated."""
        return any(
            node.op in WEIGHT_OPS or (node.op == "draw" and not is_soft(node)) for node in self._flow(draw)
        )

    def _is_blind(self, level: Level) -> bool:
        """Whether the level hides from the outer ones where their integrands can vanish."""
        innermost = not any(inner.points for inner in self._inner)
        outer = {draw for draw in self._outer if draw.data.continuous and draw is not level.draw}
        return innermost and not outer.isdisjoint(ancestors(level.unsolved, {level.draw}))

    def _hoped_kind(self, draw: Node) -> Kind:
        if not is_soft(draw):
            return "values"
        flow = self._flow(draw)
        if self._enters_moments_linearly(draw, flow):
            return "moments"
        smooth = any(node.op in RANDOM_OPS | WEIGHT_OPS or node in self._moments for node in flow - {draw})
        if draw.data.log_tails and not smooth and draw not in self._moments:
            return "pieces"
        return "line" if draw.data.continuous else "counts"

    def _flow(self, draw: Node) -> set[Node]:
        """The draw's descendants, as far as the first finite ones."""
        found, pending = {draw}, [draw]
        while pending:
            fresh = [reader for reader in self._readers.get(pending.pop(), ()) if reader not in found]
            found.update(fresh)
            pending += [node for node in fresh if is_soft(node) and node.op != "draw"]
        return found

    def _enters_moments_linearly(self, draw: Node, flow: set[Node]) -> bool:
        if draw.data.tails == "power" or any(t.detail == "quantiles" for t in self._problem.targets):
            return False
        return all(is_soft(node) and _is_linear(node, flow) for node in flow - {draw})

    def _level(self, draw: Node) -> Level:
        kind = self._hoped_kind(draw)
        if kind in ("values", "moments"):
            return Level(draw, kind)
        cutter = Cutter(self._graph, draw)
        cutter.cut_jumps([*self._weighing, *self._moments])
        entangled = self._project(cutter)
        for moment in self._moments:
            cutter.cut_poles(moment)
        points = [*cutter.points, *cutter.poles]
        if kind == "pieces" and (entangled or cutter.unsolved or cutter.truncated or self._hidden(points)):
            kind = "line" if draw.data.continuous else "counts"
        alone = len(self._outer) + len(self._inner) == 1
        marks = landmarks(self._problem, self._graph, draw, alone) if kind == "line" else []
        return Level(draw, kind, *map(self._known_outside, (points, cutter.poles, cutter.unsolved, marks)))

    def _project(self, cutter: Cutter) -> bool:
        """Cut where an inner level's break points meet one another or its ends. Says if any of them moves."""
        entangled = False
        for level in self._inner:
            entangled |= any(map(cutter.moves, (*level.points, *level.unsolved)))
            cutter.cut_jumps(level.points)
            cutter.cut_escapes(level.points)
            if level.points and not level.draw.data.continuous:
                for point in level.points:
                    cutter.cut_counts(point, level.draw)
            elif level.points:
                ends = [self._graph.node(end) for end in level.draw.data.ends(*level.draw.args)]
                ends = [end for end in ends if end.op != "const" or math.isfinite(end.data)]
                pairs = list(itertools.product(level.points, ends))
                if len(level.points) ** 2 < 2 * _MOST_PAIRS:
                    pairs += itertools.combinations(level.points, 2)
                for a, b in pairs:
                    cutter.cut_meetings(a, b)
        return entangled

    def _hidden(self, nodes: Collection[Node]) -> list[Node]:
        """Those that are computed from an inner draw."""
        found = descendants(ancestors(nodes), [level.draw for level in self._inner])
        return [node for node in nodes if node in found]

    def _known_outside(self, nodes: Collection[Node]) -> tuple[Node, ...]:
        """Those that no inner draw affects. What the others mean for this draw is found by `_project`."""
        hidden = self._hidden(nodes)
        cancelled = where_cancelled(self._graph, hidden, {level.draw for level in self._inner})
        return *sorted(set(nodes).difference(hidden), key=by_age), *cancelled

    def _with_filters(self, levels: list[Level]) -> list[Level]:
        depths = {level.draw: depth for depth, level in enumerate(levels)}
        for node in self._nodes:
            if node not in depths:
                depths[node] = (
                    len(levels) if node.op in RANDOM_OPS else max(depths.get(arg, -1) for arg in node.args)
                )
        conditions = list(
            _conjuncts(node for node in self._problem.observations if node.op not in WEIGHT_OPS)
        )
        return [
            level._replace(filters=tuple(node for node in conditions if depths.get(node) == depth))
            for depth, level in enumerate(levels)
        ]


def _conjuncts(conditions: Iterable[Node]) -> Iterable[Node]:
    pending = list(conditions)
    while pending:
        node = pending.pop()
        if node.op == "and":
            pending += node.args
        else:
            yield node


def _is_linear(node: Node, flow: set[Node]) -> bool:
    if node.op == "mul":
        return not flow.issuperset(node.args)
    return node.op in ("add", "sub", "neg", "float", "pick") or (
        node.op == "div" and node.args[1] not in flow
    )
