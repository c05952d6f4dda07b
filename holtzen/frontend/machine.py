"""The state of the partial evaluator, and how it forks at a random branch and joins again.

Each arm runs on the one heap. Its writes go on a trail and are undone; then the arms' versions of each cell
are merged. An arm that jumps (`break`, `continue`, `return`) is parked at its target and merged there.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from holtzen.frontend.merging import merge, merge_entries
from holtzen.frontend.plans import Forgotten, Plans, Unsummarised
from holtzen.frontend.values import Cell, Condition, Container, Entries, Value, plain
from holtzen.ir.equalities import continuous_draws
from holtzen.ir.errors import InputError, Span
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, RANDOM_OPS, TRUE, Node
from holtzen.ir.program import Assume, Call, Check, Cut, Guards, Observation, Statement

if TYPE_CHECKING:
    from holtzen.frontend.columns import Columns
    from holtzen.ir.procedures import Round

MOST_STEPS = 10_000_000
"""Loop iterations and calls in one program."""

Oracle = Callable[[Node, Sequence[Observation]], bool | None]
"""Whether a condition can hold on a run that survives the observations. None if that is too hard to tell."""

_RECALLED_GUARDS = 6
_FROZEN = -1


class Halt(Exception):
    """No run continues from here: each has crashed, been rejected, or been parked."""


class Path:
    """The runs of `parent` on which `selector` takes the value at `position`."""

    __slots__ = ("guard", "parent", "position", "selector", "survivors_of")

    def __init__(self, parent: Path | None, selector: Node, position: int) -> None:
        self.parent = parent
        self.selector = selector
        self.position = position
        self.guard: Node | None = None if parent else TRUE
        self.survivors_of: Exit | None = None
        """Set if the condition says only that the run was not parked at this exit."""


class Exit:
    """A place that runs jump to: the end of a loop, of an iteration, or of a call."""

    __slots__ = ("conditions", "barrier", "parked", "path", "trail_length")

    def __init__(self, machine: Machine) -> None:
        self.trail_length = len(machine.trail)
        self.path = machine.path
        self.barrier = machine.barrier
        self.parked: list[Outcome] = []
        self.conditions: dict[Path, Node] = {}


class Jump(NamedTuple):
    target: Exit
    value: Value = None


class Outcome(NamedTuple):
    path: Path
    cells: dict[Cell, Any]
    value: Value
    time: int


class Trial(NamedTuple):
    checks: list[Check]
    observations: list[Observation]
    written: dict[Cell, Any]


class Machine:
    def __init__(self, data: Mapping[str, Any], can_hold: Oracle, recording: bool, plans: Plans) -> None:
        self.plans = plans
        self.graph = Graph()
        self.data = data
        self.inputs: dict[str, Value] = {}
        """The data that the model has read."""
        self.can_hold = can_hold
        self.recording = recording
        self.observations: list[Observation] = []
        self.checks: list[Check] = []
        self.statements: list[Statement] = []
        self.calls: list[Call] = []
        self.root = self.path = Path(None, TRUE, 0)
        self.trail: list[tuple[Cell, Any, int, int]] = []
        """Each cell with its former value and stamp, and the time of the write."""
        self.now = 0
        self.epoch = 0
        """When the innermost fork opened. A cell stamped since then is already on the trail, or new."""
        self.escapes: list[Exit] = []
        """The exit of each parked arm that is not merged yet."""
        self.steps = 0
        self.effects = 0
        """Counts draws, and what `attempt` had to undo."""
        self.depth = 0
        self.adversarial = False
        self.equated: set[Node] = set()
        """Continuous draws that appear in an equality, so evidence may pin them to a point."""
        self.columns: Columns | None = None
        """Set while a loop's body runs once for all its rows."""
        self.barrier: Callable[[Jump], Jump] | None = None
        """Set while a loop's body runs once for all its rounds. It takes over the jumps out of that body."""
        self.summaries: dict[Hashable, Any] = {}
        """The loops and recursions whose bodies are running in that way."""
        self.frozen: dict[Cell, Hashable] = {}
        """Containers that may have a twin, with the site that copied them."""
        self.iterated: Span | None = None
        """The place of the call whose items a `for` statement is about to take."""
        self.cuts: list[Cut] = []
        self.names: Callable[[], dict[Cell, str]] = dict
        """Of the top-level variables."""
        self.predicates: Callable[[], dict[str, Node]] = dict
        """The present value of each one that is followed through loops."""
        self.rounds: dict[Node, Round] = {}
        self.milestones: list[tuple[str, Node]] = []
        self.reward = self.cell(0)
        self.checked: dict[Any, Any] = {}
        """What was made from constant parameters that have passed their checks."""

    @property
    def span(self) -> Span:
        assert self.graph.span is not None
        return self.graph.span

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS:
            cause = f"the program takes more than the limit of {MOST_STEPS:,} steps to unroll"
            raise InputError(
                cause, self.span, "Make the loop or the collection smaller, or check that it ends."
            )

    def cell(self, value: Value) -> Cell:
        return Cell(value, self.now)

    def write(self, cell: Cell, value: Any) -> None:
        if cell.stamp < self.epoch:
            if cell.stamp == _FROZEN:
                raise Unsummarised(
                    self.frozen[cell], "it makes a list that is later changed under another name"
                )
            self.trail.append((cell, cell.value, cell.stamp, self.now))
            cell.stamp = self.epoch
        cell.value = value

    def freeze(self, cell: Cell, site: Hashable) -> None:
        cell.stamp, self.frozen[cell] = _FROZEN, site

    def edit(self, container: Container) -> Entries:
        """The container's entries, safe to change in place."""
        if container.stamp < self.epoch:
            self.write(container, container.value.clone())
        return container.value

    def both(self, a: Condition, b: Condition) -> Condition:
        return b if a is True else a if b is True else plain(self.graph.apply("and", a, b))

    def either(self, a: Condition, b: Condition) -> Condition:
        return b if a is False else a if b is False else plain(self.graph.apply("or", a, b))

    def negate(self, a: Condition) -> Condition:
        return self.graph.negate(a) if isinstance(a, Node) else not a

    def may_equal(self, value: Node, point: Value) -> Condition:
        """Whether they are equal, on runs that can have weight."""
        if value.domain.atomless and self.equated.isdisjoint(continuous_draws(value) if self.equated else ()):
            return False
        result: Condition = plain(self.graph.apply("eq", value, point))
        return result

    def guard(self) -> Node:
        """Whether a run gets here."""
        missing, path = [], self.path
        while path.guard is None and path.parent:
            missing.append(path)
            path = path.parent
        guard = path.guard or TRUE
        for path in reversed(missing):
            guard = path.guard = self.graph.apply("and", guard, self._condition(path))
        return guard

    def guards(self) -> Guards:
        return tuple(self._condition(path) for path in _between(self.root, self.path))

    def _condition(self, path: Path) -> Node:
        return self.graph.at_position(path.selector, path.position)

    def crash_if(self, condition: Condition, cause: str, advice: str = "") -> None:
        if condition is False:
            return
        happens = self.graph.apply("and", self.guard(), condition)
        if happens is not FALSE:
            self.checks.append(Check(happens, len(self.observations), self.span, cause, advice))
        if condition is True:
            raise Halt

    def fail(self, cause: str, advice: str = "") -> NoReturn:
        """Crash every run that gets here. It is an error only if some run does."""
        self.crash_if(True, cause, advice)
        raise Halt

    def observe(self, condition: Condition) -> None:
        if condition is True:
            return
        holds = self.graph.apply("or", self.graph.negate(self.guard()), condition)
        self.observations.append(Observation(holds, self.span))
        if self.recording:
            self.statements.append(Assume(self.guards(), self.graph.node(condition), self.observations[-1]))
        if condition is False:
            raise Halt

    def cut(self, reason: str) -> NoReturn:
        """Follow the runs that get here no further."""
        if self.summaries:
            raise Unsummarised(next(iter(self.summaries)), reason)
        self.cuts.append(Cut(len(self.observations), self.span, reason))
        self.observe(False)
        raise Halt

    def branch(self, condition: Condition, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
        if isinstance(condition, Node):
            if condition.op == "not":
                return self.split(condition.args[0], (if_true, if_false), (0, 1))
            return self.split(condition, (if_false, if_true), (1, 0))
        return if_true() if condition else if_false()

    def when(self, condition: Condition, action: Callable[[], Any]) -> Any:
        return self.branch(condition, action, nothing)

    def _recalled(self, selector: Node) -> int | None:
        """Its position, if one of the innermost forks was on it."""
        path: Path | None = self.path
        for _ in range(_RECALLED_GUARDS):
            if path is None:
                break
            if path.selector is selector:
                return path.position
            path = path.parent
        return None

    def surely(self, condition: Condition) -> bool:
        """Whether it plainly holds on every run that gets here."""
        if not isinstance(condition, Node):
            return condition
        return (
            self._recalled(condition.args[0]) == 0
            if condition.op == "not"
            else self._recalled(condition) == 1
        )

    def split(self, selector: Node, arms: Sequence[Callable[[], Any]], order: Sequence[int] = ()) -> Any:
        """Run one arm for each value of `selector`, and merge their results and their writes."""
        entry, epoch, trail = self.path, self.epoch, self.trail
        if (known := self._recalled(selector)) is not None:
            return arms[known]()
        span, start, escapes, opened = self.graph.span, len(trail), len(self.escapes), self.now + 1
        outcomes: dict[int, Outcome] = {}
        for position in order or range(len(arms)):
            self.epoch = self.now = self.now + 1
            self.path = Path(entry, selector, position)
            try:
                value = arms[position]()
                if type(value) is Jump:
                    self.park(value)
                else:
                    cells = self.written(start) if len(trail) > start else {}
                    outcomes[position] = Outcome(self.path, cells, value, 0)
            except Halt:
                pass
            if len(trail) > start:
                self._undo(start)
        self.path, self.epoch, self.graph.span = entry, epoch, span
        if len(self.escapes) > escapes:
            self._continue_with_survivors(selector, outcomes, self.escapes[escapes:])
        if not outcomes:
            raise Halt
        return self._join(selector, outcomes, opened)

    def _join(self, selector: Node, outcomes: dict[int, Outcome], opened: int) -> Value:
        written: dict[Cell, Any] = {}
        for live in outcomes.values():
            written |= live.cells
        arms = [outcomes.get(position, live) for position in range(selector.domain.size)]
        for cell, value in written.items():
            own = cell.born >= opened
            versions = [value if own else arm.cells.get(cell, cell.value) for arm in arms]
            self.write(cell, self._merged(cell, selector, versions))
        return merge(self.graph, selector, [arm.value for arm in arms])

    def _merged(self, cell: Cell, selector: Node, versions: Sequence[Any]) -> Any:
        if forgotten := [version for version in versions if type(version) is Forgotten]:
            return forgotten[0]
        return (merge_entries if isinstance(cell, Container) else merge)(self.graph, selector, versions)

    def _continue_with_survivors(
        self, selector: Node, outcomes: dict[int, Outcome], exits: list[Exit]
    ) -> None:
        self.epoch = self.now = self.now + 1
        alive = [FALSE] * selector.domain.size
        for position, outcome in outcomes.items():
            alive[position] = self.graph.all_of(map(self._condition, _between(self.path, outcome.path)[1:]))
        self._restrict(self.graph.pick(selector, alive), exits)

    def _restrict(self, alive: Node, exits: list[Exit]) -> None:
        if alive.op != "const":
            selector, position = (alive.args[0], 0) if alive.op == "not" else (alive, 1)
            self.path = Path(self.path, selector, position)
            self.path.survivors_of = exits[0] if exits.count(exits[0]) == len(exits) else None

    def narrow(self, cell: Cell) -> None:
        """Drop the values of the cell that only the runs which have just left can hold."""
        value, selector, holds = cell.value, self.path.selector, bool(self.path.position)
        if type(value) is Node and value.domain.listed and value.op not in RANDOM_OPS:
            domain = self.graph.domain_under(selector, holds, value)
            if domain.listed and domain.size < value.domain.size:
                options = (domain.values[0], value) if holds else (value, domain.values[0])
                self.write(cell, plain(self.graph.pick(selector, options)))

    def written(self, start: int) -> dict[Cell, Any]:
        return {entry[0]: entry[0].value for entry in self.trail[start:]}

    def _undo(self, start: int) -> None:
        for cell, value, stamp, _ in reversed(self.trail[start:]):
            cell.value, cell.stamp = value, stamp
        del self.trail[start:]

    def park(self, jump: Jump) -> None:
        if self.barrier and jump.target.barrier is not self.barrier:
            jump = self.barrier(jump)
        target = jump.target
        start, cells = target.trail_length, {}
        if target.parked:
            # Reading the whole trail at each of a loop's exits would take quadratic time.
            last = target.parked[-1]
            start = bisect_left(self.trail, last.time, start, key=itemgetter(3))
            cells = {cell: cell.value for cell in last.cells}
        target.parked.append(Outcome(self.path, cells | self.written(start), jump.value, self.now))
        self.escapes.append(target)

    def gather(self, exit: Exit, run: Callable[[], Any]) -> Any:
        """Run a region, and merge the runs that leave it for `exit`. Gives their value, or an outer jump."""
        epoch, escapes = self.epoch, len(self.escapes)
        try:
            result = run()
            if type(result) is Jump and result.target is exit:
                result = result.value
            if not exit.parked:
                return result
            self.park(result if type(result) is Jump else Jump(exit, result))
        except Halt:
            if not exit.parked:
                raise
        self._undo(exit.trail_length)
        outer = [target for target in self.escapes[escapes:] if target is not exit]
        self.escapes[escapes:] = outer
        self.path, self.epoch = exit.path, epoch
        conditions = [self._arrival(exit, outcome.path) for outcome in exit.parked]
        if outer:
            self.epoch = self.now = self.now + 1
            self._restrict(self.graph.any_of(conditions), outer)
        return self._resume(exit.parked, conditions)

    def _arrival(self, exit: Exit, path: Path) -> Node:
        """Whether a run took `path`, given that it was not parked at `exit` earlier."""
        steps = []
        while path is not exit.path and path not in exit.conditions and path.parent:
            steps.append(path)
            path = path.parent
        condition = exit.conditions.get(path, TRUE)
        for step in reversed(steps):
            if step.survivors_of is not exit:
                condition = self.graph.apply("and", condition, self._condition(step))
            exit.conditions[step] = condition
        return condition

    def _resume(self, parked: list[Outcome], conditions: list[Node]) -> Value:
        earlier = list(zip(parked, conditions, strict=True))[-2::-1]
        for cell in {cell: None for outcome in parked for cell in outcome.cells}:
            version = parked[-1].cells.get(cell, cell.value)
            for outcome, condition in earlier:
                own = outcome.cells.get(cell, cell.value)
                if own is not version and cell.born <= outcome.time and condition is not FALSE:
                    version = own if condition is TRUE else self._merged(cell, condition, (version, own))
            self.write(cell, version.clone() if isinstance(cell, Container) else version)
        value = parked[-1].value
        for outcome, condition in earlier:
            if condition is not FALSE:
                value = (
                    outcome.value
                    if condition is TRUE
                    else merge(self.graph, condition, (value, outcome.value))
                )
        return value

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        """Run something, note what it did, and undo it all."""
        kept = self.checks, self.observations, self.recording, self.path, self.epoch, self.graph.span
        trial = Trial([], [], {})
        self.checks, self.observations, self.recording = trial.checks, trial.observations, False
        self.epoch = self.now = opened = self.now + 1
        start, escapes = len(self.trail), len(self.escapes)
        try:
            yield trial
        finally:
            trial.written.update(
                (cell, value) for cell, value in self.written(start).items() if cell.born < opened
            )
            self._undo(start)
            del self.escapes[escapes:]
            self.checks, self.observations, self.recording, self.path, self.epoch, self.graph.span = kept

    def attempt(self, evaluate: Callable[[], Condition]) -> tuple[Node | None, list[Check]]:
        """A condition that is false where it would crash, and None if it always would. It has no effects."""
        value = None
        with suppress(Halt), self.trial() as trial:
            self.path = self.root
            holds = evaluate()
            crashes = self.graph.any_of(check.happens for check in trial.checks)
            value = self.graph.apply("and", self.graph.negate(crashes), holds)
        self.effects += len(trial.observations) + len(trial.written)
        return value, trial.checks


def nothing() -> None:
    return None


def _between(outer: Path, inner: Path) -> list[Path]:
    """The steps from `outer` down to `inner`."""
    steps = []
    while inner is not outer and inner.parent:
        steps.append(inner)
        inner = inner.parent
    return steps[::-1]
