"""A planner that keeps circuits, for sub-queries that come back with other values of their evidence."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference import registry
from holtzen.inference.circuits.compiled import CircuitEngine, unbatched
from holtzen.inference.coding import codes_of
from holtzen.inference.planner import PLANNING_WORK_PER_NODE, Planner
from holtzen.inference.protocol import Budget, Decline
from holtzen.inference.runs import Run
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.node import RANDOM_OPS, Node, ancestors, by_age
from holtzen.ir.weights import Array

if TYPE_CHECKING:
    from holtzen.inference.many.slots import Slotted


_MOST_KEPT = 64
_WIDEST_SLOT = 4096
_WORST_SLOWDOWN = 2


class Recent[T](OrderedDict[Hashable, T]):
    """Forgets what has gone unused for longest."""

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self:
            self[key] = make()
        self.move_to_end(key)
        if len(self) > _MOST_KEPT:
            self.popitem(last=False)
        return self[key]


class _First(NamedTuple):
    observations: Sequence[Node]
    run: Run
    work: float


class KeepingPlanner(Planner):
    """Fixed evidence makes the smallest circuit, so slots are made only once other values have been seen."""

    fixed: Collection[Node] = ()
    """The model's own observations, which never change."""
    _firsts: Recent[_First] | None = None
    _circuits: Recent[Slotted | None]

    def solve(self, subquery: SubQuery, sampled: bool) -> Run:
        given = [node for node in subquery.observations if node not in self.fixed and node.domain is BOOLEAN]
        if not (given and subquery.finite) or any(target.detail != "weights" for target in subquery.targets):
            return super().solve(subquery, sampled)
        if self._firsts is None:
            self._firsts, self._circuits = Recent(), Recent()
        changing = set(given)
        others = tuple(node for node in subquery.observations if node not in changing)
        subjects = tuple(sorted({_subject(node) for node in given}, key=by_age))
        key = (subquery.targets, others, subjects)
        first = self._firsts.kept(key, lambda: self._first(subquery, sampled))
        if first.observations == subquery.observations and (sampled or first.run.method != "sampled"):
            return first.run
        slotted = self._circuits.kept(key, lambda: _compile(subquery, others, subjects, first))
        if slotted is None:
            return super().solve(subquery, sampled)
        run = Run(first.run.engine, "exact", "its circuit was kept, and takes new evidence", first.run.lines)
        run.solution = [list(map(unbatched, slotted.tables(_allowed(subjects, given), fractions=True)))]
        return run

    def _first(self, subquery: SubQuery, sampled: bool) -> _First:
        before = self.work
        run = super().solve(subquery, sampled)
        return _First(subquery.observations, run, self.work - before)


def _subject(node: Node) -> Node:
    """The oldest finite node that decides the condition by itself, such as `x` in `x + 1 < 3`."""
    while node.op not in RANDOM_OPS:
        inputs = {arg for arg in node.args if arg.op != "const"}
        if len(inputs) != 1 or not 0 < (only := inputs.pop()).domain.size <= _WIDEST_SLOT:
            break
        node = only
    return node


def _holds(condition: Node, subject: Node) -> Array:
    """At each value of the subject."""
    codes, constant = {subject: np.arange(subject.domain.size)}, np.zeros(subject.domain.size, int)
    for node in ancestors([condition], [subject]):
        codes[node] = codes_of(node, [codes.get(arg, constant) for arg in node.args])
    return codes[condition].astype(bool)


def _allowed(subjects: Sequence[Node], conditions: Sequence[Node]) -> list[Array]:
    allowed = {subject: np.ones(subject.domain.size, bool) for subject in subjects}
    for condition in conditions:
        subject = _subject(condition)
        allowed[subject] &= _holds(condition, subject)
    return list(allowed.values())


def _compile(
    subquery: SubQuery, others: Sequence[Node], subjects: Sequence[Node], first: _First
) -> Slotted | None:
    """By the engine that solved the first, unless running the circuit would be slower than starting afresh."""
    from holtzen.inference.many.slots import Slotted, with_slots

    engine = registry.available()[first.run.engine].load()
    if not isinstance(engine, CircuitEngine):
        return None
    general, slots = with_slots(subquery.targets, others, [(subject,) for subject in subjects])
    work = _WORST_SLOWDOWN * first.work + PLANNING_WORK_PER_NODE * len(general.nodes)
    try:
        return Slotted(engine.compile(general, engine.bid(general), Budget(work, 0, 0)), slots)
    except Decline:
        return None
