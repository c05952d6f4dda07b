"""Solving targets under evidence: cut the graph, plan each part, and recombine the parts by a circuit."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from holtzen.abstraction.independence import LARGE, Evidence, Group, groups
from holtzen.abstraction.subquery import SubQuery, Target, roots_of
from holtzen.inference import tables
from holtzen.inference.planner import MOST_EXACT_WORK, Planner, Unsolved
from holtzen.inference.protocol import Table
from holtzen.inference.runs import Derived, derive, table_of
from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, TRUE, Node, ancestors, graft
from holtzen.ir.program import Call
from holtzen.ir.weights import Weights

if TYPE_CHECKING:
    from holtzen.abstraction.regions import Region

Joint = Derived[Table]

_MOST_SAMPLED_ROWS = 16
_MOST_FAILURES = 8
_NO_CELLS = Target(())


class Solved(NamedTuple):
    joint: Joint
    weighed: Sequence[Node]
    """The observations that its weights include. The others are independent of it."""


class Solver:
    def __init__(self, planner: Planner, soft: bool, calls: Sequence[Call] = ()) -> None:
        """Without `soft`, the program is known to hold only finite values."""
        self.planner = planner
        self.soft = soft
        self.calls = calls

    def posterior(
        self, targets: Sequence[Target], observations: Sequence[Node], absolute: bool = False
    ) -> Posterior:
        """With `absolute`, samplers must also estimate the marginal likelihood."""
        graph, roots = Graph(), roots_of(targets)
        self.planner.calls = []
        if self.calls:
            from holtzen.abstraction.calls import pinned_calls

            self.planner.calls, observations = pinned_calls(graph, self.calls, roots, observations)
        if not self.soft:
            return Posterior(self.planner, targets, {}, observations, absolute)
        from holtzen.abstraction.separation import separate
        from holtzen.ir.pinning import pin

        rewritten = list(itertools.chain(*pin(graph, roots, observations)))
        # Separating could reach past a call's result, and so hide the call from the engine that knows it.
        rewritten = rewritten if self.planner.calls else separate(graph, rewritten)
        changed = dict(zip(roots, rewritten, strict=False))
        return Posterior(self.planner, targets, changed, rewritten[len(roots) :], absolute)


class _Layout(NamedTuple):
    """A target in the form that engines take, and the way back from their table."""

    target: Target
    restore: Callable[[Table], Table]


def _layout(original: Target, changed: Mapping[Node, Node]) -> _Layout:
    current = original.over(changed)
    cells, wanted, moment = current.cells, original.cells, current.moment
    listed = moment if moment and moment.domain.listed else None
    if listed:
        cells, wanted = (*cells, listed), (*wanted, listed)
    distinct = tuple(cell for cell in dict.fromkeys(cells) if cell.op != "const")

    def restore(table: Table) -> Table:
        if distinct != cells or any(
            new.domain is not old.domain for new, old in zip(cells, wanted, strict=True)
        ):
            table = tables.relaid(table, distinct, cells, wanted)
        return tables.with_listed_moment(table, listed, original.detail == "quantiles") if listed else table

    return _Layout(Target(distinct) if listed else Target(distinct, moment, original.detail), restore)


class Posterior:
    """Some targets under some evidence. Those that need no sampling are solved apart from those that do."""

    def __init__(
        self,
        planner: Planner,
        targets: Sequence[Target],
        changed: Mapping[Node, Node],
        observations: Sequence[Node],
        absolute: bool,
    ) -> None:
        self._planner = planner
        self._layouts = {target: _layout(target, changed) for target in targets}
        self._observations = [node for node in observations if node is not TRUE]
        self._absolute = absolute
        self._solved: dict[Target, Solved] = {_NO_CELLS: Solved(derive(lambda: tables.CERTAIN), ())}
        self._failure: Unsolved | None = None

    def solve(self, targets: Sequence[Target], sampled: bool) -> None:
        """If not `sampled`, targets that no deterministic engine can solve are left unsolved."""
        wanted = dict.fromkeys(self._layouts[target].target for target in targets)
        pending = [target for target in wanted if target not in self._solved]
        for target in [target for target in pending if target.detail == "best"]:
            pending.remove(target)
            self._settle(Group([target], self._observations), sampled)
        whole = self._subquery(Group(pending, self._observations))
        at_once = whole.finite and not sampled and (len(pending) == 1 or len(whole.nodes) < LARGE)
        if pending and not (at_once and self._attempt(whole, False)):
            apart = groups(pending, Evidence(self._observations))
            self._planner.workers.map(partial(self._settle, sampled=sampled), apart)

    def is_solved(self, target: Target) -> bool:
        return self._layouts[target].target in self._solved

    def joint(self, target: Target) -> Joint:
        layout = self._layouts[target]
        if layout.target not in self._solved:
            assert self._failure
            raise self._failure
        return derive(layout.restore, self._solved[layout.target].joint)

    def evidence(self, sampled: bool, first: Target | None = None) -> list[Joint]:
        """Tables whose totals multiply to the weight of all the evidence. They begin with `first`'s, if given."""
        joints = [self.joint(first)] if first else []
        counted = set(self._solved[self._layouts[first].target].weighed if first else ())
        for solved in (self._solved.get(layout.target) for layout in self._layouts.values()):
            if solved and solved.weighed and counted.isdisjoint(solved.weighed):
                joints.append(solved.joint)
                counted.update(solved.weighed)
        for part in Evidence([node for node in self._observations if node not in counted]).parts():
            joints += self._joints(self._subquery(Group([_NO_CELLS], part)), sampled)
        return joints

    def _subquery(self, group: Group) -> SubQuery:
        return SubQuery(group.targets, group.observations, self._absolute and bool(group.observations))

    def _settle(self, group: Group, sampled: bool) -> None:
        if self._attempt(self._subquery(group), sampled) or sampled or len(group.targets) == 1:
            return
        # One hard target must not drag the others down to sampling.
        evidence, failures = Evidence(group.observations), 0
        for target in group.targets:
            bearing = evidence.bearing_on([target])
            hopeless = len(bearing) == len(group.observations) > 0 and not self._attempt(
                self._subquery(Group([_NO_CELLS], bearing)), False
            )
            failures += hopeless or not self._attempt(self._subquery(Group([target], bearing)), False)
            if failures == _MOST_FAILURES:
                return

    def _attempt(self, subquery: SubQuery, sampled: bool) -> bool:
        try:
            joints = self._joints(subquery, sampled)
        except Unsolved as failure:
            self._failure = failure
            return False
        for target, joint in zip(subquery.targets, joints, strict=True):
            self._solved.setdefault(target, Solved(joint, subquery.observations))
        return True

    def _joints(self, subquery: SubQuery, sampled: bool) -> list[Joint]:
        if not subquery.finite or self._planner.calls:
            from holtzen.abstraction.calls import calls_within, members_of, sole_call
            from holtzen.abstraction.regions import find_regions

            calls = calls_within(self._planner.calls, subquery.nodes)
            subquery.call = sole_call(calls, subquery.roots)
            if regions := find_regions(subquery, map(members_of, calls)):
                try:
                    return _by_regions(self._planner, subquery, regions, sampled)
                except Unsolved:
                    pass  # An engine may still manage the whole.
        if not subquery.nodes:
            return [derive(lambda: tables.IMPOSSIBLE if subquery.observations else tables.CERTAIN)]
        run = self._planner.solve(subquery, sampled)
        return [table_of(run, place) for place in range(len(subquery.targets))]


def _by_regions(
    planner: Planner, subquery: SubQuery, regions: Sequence[Region], sampled: bool
) -> list[Joint]:
    """Solve each region for each row of its inputs. In the finite rest, a factor then stands in for it."""
    graph, slots = Graph(), {}
    inside = {node: region for region in regions for node in region.members}
    observations = [node for node in subquery.observations if node not in inside]
    moments: dict[Target, Joint] = {}
    for target in subquery.targets:
        if target.moment and target.moment not in inside:
            raise Unsolved(subquery, {})

    def solve(region: Region) -> tuple[list[Target], list[Joint]]:
        own = [target for target in subquery.targets if target.moment in region.members]
        asked = [Target(region.outputs, target.moment, target.detail) for target in own] or [
            Target(region.outputs)
        ]
        return own, _solve_rows(planner, subquery, region, asked, sampled)

    for region, (own, joints) in zip(regions, planner.workers.map(solve, regions), strict=True):
        moments.update(zip(own, joints, strict=False))
        slot = Weights(tuple(node.domain.size for node in region.border))
        slots[slot] = joints[0]
        observations.append(graph.factor(slot, region.border))
    targets = [
        Target((*target.cells, *inside[target.moment].border)) if target.moment else target
        for target in subquery.targets
    ]

    def stand_in(node: Node, _: tuple[Node, ...]) -> Node | None:
        free = node in inside and node.domain.listed
        return graph.weighted(Weights.ones((node.domain.size,)), (), node.domain) if free else None

    nodes = ancestors(roots_of(targets, observations))
    changed = graft(nodes, stand_in)
    pure = not any(node.op in RANDOM_OPS and node not in inside for node in nodes)
    joints = recombine(
        planner, targets, changed, [changed.get(node, node) for node in observations], slots, pure
    )
    return [
        derive(partial(_total_expectation, len(target.cells)), joint, moments[target])
        if target.moment
        else joint
        for target, joint in zip(subquery.targets, joints, strict=True)
    ]


def _solve_rows(
    planner: Planner, subquery: SubQuery, region: Region, targets: list[Target], sampled: bool
) -> list[Joint]:
    sampled = sampled and region.rows <= _MOST_SAMPLED_ROWS
    roots, absolute = roots_of(targets), subquery.needs_evidence or region.rows > 1
    held = [*roots, *region.observations]
    nodes = ancestors(held, set(region.inputs))

    def solve(values: tuple[Any, ...]) -> list[Joint]:
        graph = Graph()
        given = {node: graph.node(value) for node, value in zip(region.inputs, values, strict=True)}
        special = graph.substitute(held, given, nodes)
        row = Posterior(
            planner, targets, dict(zip(roots, special, strict=False)), special[len(roots) :], absolute
        )
        row.solve(targets, False)
        if sampled:
            row.solve(targets, True)
        joints = [derive(tables.product, *row.evidence(sampled, targets[0])), *map(row.joint, targets[1:])]
        if (
            not sampled
            and region.rows > 1
            and sum(run.work for run in joints[0].runs) * region.rows > MOST_EXACT_WORK
        ):
            raise Unsolved(subquery, {})
        return joints

    rows = planner.workers.map(
        solve, list(itertools.product(*(node.domain.values for node in region.inputs)))
    )
    shape = tuple(node.domain.size for node in region.inputs)
    return [
        derive(lambda *parts: tables.stacked(parts, shape), *column) for column in zip(*rows, strict=True)
    ]


def _total_expectation(cells: int, weights: Table, region: Table) -> Table:
    logs = weights.log_weights + np.zeros(region.log_weights.shape[-1])
    table = weights._replace(
        log_weights=logs, means=region.means, variances=region.variances, quantiles=region.quantiles
    )
    return tables.collapsed(table, tables.cell_axes(table)[cells:])


def recombine(
    planner: Planner,
    targets: Sequence[Target],
    changed: Mapping[Node, Node],
    observations: Sequence[Node],
    slots: Mapping[Weights, Joint],
    pure: bool,
) -> list[Joint]:
    """Finite targets whose slots are filled by other solutions. It is `pure` if it has no draws of its own."""
    layouts = [_layout(target, changed) for target in targets]
    compiled, run = planner.compile(SubQuery([layout.target for layout in layouts], observations), pure)

    def evaluate(*parts: Table) -> list[Table]:
        fractions = {
            slot: part.fractions
            for slot, part in zip(slots, parts, strict=True)
            if part.fractions is not None
        }
        wide = dict(zip(slots, map(tables.as_wide, parts), strict=True))
        return compiled.tables(wide, fractions if len(fractions) == len(slots) else None)

    whole = derive(evaluate, *slots.values(), by=None if pure else run)
    return [derive(partial(_restored, layout, place), whole) for place, layout in enumerate(layouts)]


def _restored(layout: _Layout, place: int, solved: list[Table]) -> Table:
    return layout.restore(solved[place])
