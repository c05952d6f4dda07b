"""The domain's algebra. A value is a tree of guarded paths, each up to the exit or to a named cut point.

So the solver finds no fixed point by iteration: it leaves one equation for each cut, which templates then solve.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from holtzen.analysis.algebra import Algebra
from holtzen.analysis.hypergraph import Action, Assign, Call, Point, Reward, Routine, Sample, variables_in
from holtzen.ir.node import TRUE, Node, ancestors

_MOST_PATHS = 64
_MOST_PATHS_COPIED = 8
_MOST_STEPS_COPIED = 100
_PATHS_PER_LOOKUP = 4


@dataclass(eq=False)
class Paths:
    """By itself, the path that goes straight to the exit."""

    count: int = field(default=1, init=False)
    steps: int = field(default=0, init=False)


@dataclass(eq=False)
class Cut(Paths):
    body: Paths = field(default_factory=Paths, repr=False)


@dataclass(eq=False)
class Step(Paths):
    action: Action | Call
    then: Paths = field(repr=False)
    callee: Cut | None = None

    def __post_init__(self) -> None:
        self.count, self.steps = self.then.count, self.then.steps + 1
        if isinstance(self.action, Assign) and any(
            n.op == "pick" for n in ancestors(self.action.values.values())
        ):
            self.count *= _PATHS_PER_LOOKUP


@dataclass(eq=False)
class Fork(Paths):
    kind: Literal["cond", "prob", "ndet"]
    node: Node
    yes: Paths
    no: Paths

    def __post_init__(self) -> None:
        self.count, self.steps = self.yes.count + self.no.count, self.yes.steps + self.no.steps + 1


class PathAlgebra(Algebra[Paths]):
    def __init__(self, counted: Callable[[Point], bool] = lambda _: False, total: Node | None = None) -> None:
        """Each return to a `counted` head earns 1. Rewards are added to the variable `total`, if it is given."""
        self._counted = counted
        self._total = total
        self._callees: dict[Routine, Cut] = {}
        self.one = Paths()
        self.bottom = endless = Cut()
        endless.body = endless

    def action(self, action: Action) -> Paths:
        if isinstance(action, Reward) and (total := self._total):
            action = Assign({total: Node("add", (total, action.amount), None, total.domain, None)})
        return self.one if action == Assign({}) else Step(action, self.one)

    def call(self, call: Call, summary: Paths) -> Paths:
        return Step(call, self.one, self._callees.setdefault(call.routine, Cut(summary)))

    def seq(self, first: Paths, second: Paths) -> Paths:
        if isinstance(first, Step) and isinstance(first.action, Assign):
            second = _limited(second)
        return _grafted(first, second, {})

    def cond(self, test: Node, yes: Paths, no: Paths) -> Paths:
        return Fork("cond", test, _limited(yes), _limited(no))

    def prob(self, chance: Node, yes: Paths, no: Paths) -> Paths:
        return Fork("prob", chance, _limited(yes), _limited(no))

    def ndet(self, choice: Node, yes: Paths, no: Paths) -> Paths:
        return Fork("ndet", choice, _limited(yes), _limited(no))

    def fixpoint(self, head: Point, step: Callable[[Paths], Paths]) -> Paths:
        cut = Cut()
        cut.body = step(Step(Reward(TRUE), cut) if self._counted(head) else cut)
        return cut

    def shared(self, point: Point, value: Paths) -> Paths:
        return Cut(value) if value.count > _MOST_PATHS_COPIED or value.steps > _MOST_STEPS_COPIED else value


def _limited(value: Paths) -> Paths:
    return Cut(value) if value.count > _MOST_PATHS else value


def _grafted(first: Paths, second: Paths, copies: dict[Cut, Cut]) -> Paths:
    match first:
        case Step():
            return Step(first.action, _grafted(first.then, second, copies), first.callee)
        case Fork():
            yes, no = _grafted(first.yes, second, copies), _grafted(first.no, second, copies)
            return Fork(first.kind, first.node, yes, no)
        case Cut():
            if first not in copies:
                copy = copies[first] = Cut()
                copy.body = _grafted(first.body, second, copies)
            return copies[first]
    return second


def live_variables(
    start: Cut, results: tuple[Node, ...], spend: Callable[[int], None]
) -> dict[Cut, dict[Node, None]]:
    """For each cut, the variables that may be read before they are set."""
    live: dict[Cut, dict[Node, None]] = {start: {}}
    sources: dict[Cut, list[tuple[Cut, set[Node]]]] = {start: []}
    cuts = [(start, results)]
    for cut, returned in cuts:
        pending: list[tuple[Paths, set[Node]]] = [(cut.body, set())]
        while pending:
            paths, written = pending.pop()
            read, sets = _uses(paths, returned)
            live[cut].update({own: None for own in variables_in(read) if own not in written})
            written.update(sets)
            met, own_results = (paths, returned) if isinstance(paths, Cut) else (None, returned)
            if isinstance(paths, Fork):
                spend(len(written) // 16)
                pending += [(paths.yes, set(written)), (paths.no, written)]
            elif isinstance(paths, Step):
                pending.append((paths.then, written))
                if isinstance(paths.action, Call):
                    met, own_results = paths.callee, paths.action.routine.results
            if met and met not in live:
                live[met], sources[met] = {}, []
                cuts.append((met, own_results))
            if isinstance(paths, Cut):
                sources[paths].append((cut, written))
    news = [(cut, own) for cut in live for own in live[cut]]
    while news:
        cut, own = news.pop()
        spend(len(sources[cut]))
        for source, written in sources[cut]:
            if own not in written and own not in live[source]:
                live[source][own] = None
                news.append((source, own))
    return live


def _uses(paths: Paths, results: tuple[Node, ...]) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """The expressions that the first step reads, and the variables that it sets."""
    match paths:
        case Step(action=Assign(values)):
            return tuple(values.values()), tuple(values)
        case Step(action=Sample(variable, draw)):
            return draw.args, (variable,)
        case Step(action=Reward(amount)):
            return (amount,), ()
        case Step(action=Call(_, arguments, received, _)):
            return arguments, received
        case Fork(kind="cond" | "prob"):
            return (paths.node,), ()
        case Step() | Fork() | Cut():
            return (), ()
    return results, ()
