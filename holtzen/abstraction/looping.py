"""The Boolean program of a program with loops, with `*` for what its variables do not decide.

It is sound because one adversary makes it follow the program: he keeps the program's state to himself, takes each
flip for a draw of the program, and draws the rest in private. He cannot foresee a flip, so a value is never
decided before a draw that is older than its youngest leaf. He should see no more than he must, so a condition
that is read together with later draws is decided before them.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

from holtzen.abstraction.boolean import (
    OPEN,
    Assign,
    BooleanProgram,
    Decision,
    If,
    Observe,
    Step,
    While,
    copy_of,
)
from holtzen.abstraction.flips import Flips, between_flips
from holtzen.abstraction.knowledge import LEAVES, Knowledge, reach
from holtzen.abstraction.prover import Cell
from holtzen.abstraction.pruning import pruned
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.errors import Span
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node, ancestors, by_age, can_weigh
from holtzen.ir.printer import describe
from holtzen.ir.procedures import FIRST_ARGUMENT, RETURNED, UNNAMED, Round, invocations, is_return, procedures
from holtzen.ir.program import Observation, Program

_MOST_HELPERS = 400
"""Variables besides the predicates. Later draws are the adversary's."""
_MOST_TESTS = 6
_MOST_INLINED = 3
_CONNECTIVES = ("not", "and", "or")
_TOTAL = (*_CONNECTIVES, "variable", "add", "sub", "mul", "neg", "abs", "lt", "le", "eq")


def abstract_loops(program: Program, start: Span) -> BooleanProgram:
    """A program that ends with the predicates and the queries' atoms. It needs the program's `rounds`."""
    final = dict(program.predicates)
    for query in program.queries:
        final |= query.atoms if query.subject == "values" else {}
    builder = _Builder(program._replace(milestones=()), final, start)
    whole_rounds = builder.build()
    # Following each statement keeps decisions small, but forgets what the predicates do not say in between.
    return _Builder(program, final, start).build() if builder.known.is_crowded else whole_rounds


class _Timeline:
    """The nodes that matter, each at the time of its youngest leaf."""

    def __init__(self, roots: Sequence[Node], rounds: Mapping[Node, Round]) -> None:
        self.readers: dict[Node, list[Node]] = defaultdict(list)
        self._times: dict[Node, int] = {}
        seen: set[Node] = set()
        pending = list(roots)
        while pending:
            node = pending.pop()
            if node.op != "const" and node not in seen:
                seen.add(node)
                pending += _entailed(node, rounds)
        for node in (nodes := sorted(seen, key=by_age)):
            self._times[node] = self.time(node)
            for arg in node.args:
                self.readers[arg].append(node)
        self._waiting = sorted(nodes, key=self.time)[::-1]

    def add_milestones(self, values: Sequence[tuple[str, Node]]) -> dict[Node, str]:
        """Each predicate's first value at each time. Those over other leaves are from abandoned readings."""
        first: dict[tuple[str, int], Node] = {}
        leaves = {node for node in self._waiting if node.op in LEAVES}
        for name, node in dict.fromkeys(values):
            if node.op != "const" and reach([node], {}).hidden <= leaves:
                first.setdefault((name, self.time(node)), node)
        self._waiting = sorted(dict.fromkeys([*self._waiting[::-1], *first.values()]), key=self.time)[::-1]
        return {node: name for (name, _), node in first.items()}

    def time(self, node: Node) -> int:
        if node not in self._times and node.op not in LEAVES:
            for own in ancestors([node], self._times):
                earlier = [self._times.get(arg, -1) for arg in own.args]
                self._times[own] = own.serial if own.op in LEAVES else max(earlier, default=-1)
        return node.serial if node.op in LEAVES else self._times.get(node, -1)

    def until(self, time: float) -> Iterator[Node]:
        while self._waiting and self.time(self._waiting[-1]) <= time:
            yield self._waiting.pop()

    def is_read_later(self, node: Node) -> bool:
        return any(
            self.is_read_later(own) if own.op == "not" else self.time(own) > self.time(node)
            for own in self.readers[node]
            if own.op not in LEAVES
        )


def _entailed(node: Node, rounds: Mapping[Node, Round]) -> Sequence[Node]:
    if node.op == "result" and node.data != RETURNED and node.args[0] in rounds:
        return [*node.args, rounds[node.args[0]].body.outputs[node.data]]
    if node.op != "invoke":
        return node.args
    if node not in rounds:
        return node.args[:1]
    body, _, before, head, tail = rounds[node]
    holds = [own.holds for own in body.observations]
    return [node.args[0], body.again, *holds, *before.values(), *head.values(), *tail.values()]


def _tests(loop: Round) -> Iterator[Node]:
    """What a loop is best known by besides the predicates: the atoms of its test, and its Boolean variables."""
    inputs = set(loop.body.inputs)
    for node in ancestors([loop.body.again]):
        if node.domain is BOOLEAN and node.op not in _CONNECTIVES and node.serial > loop.start:
            own = [part for part in ancestors([node]) if part.serial > loop.start]
            if not inputs.isdisjoint(own) and all(map(_is_total, own)):
                yield node
    yield from (own for own in loop.body.inputs if own.domain is BOOLEAN)


def _is_total(node: Node) -> bool:
    """Whether it means the same over any other arguments."""
    divisor = node.args[1] if node.op in ("mod", "floordiv") else FALSE
    return node.op in _TOTAL or (divisor.op == "const" and bool(divisor.data))


def _weighs(holds: Node) -> bool:
    return not is_return(holds) and any(map(can_weigh, ancestors([holds])))


class _Builder:
    def __init__(self, program: Program, final: dict[str, Node], start: Span) -> None:
        self.program = program
        self.final = final
        self.start = start
        self.graph = Graph()
        self.steps: list[Step] = []
        self.notes: list[str] = []
        self._uses: Counter[str] = Counter()
        self._predicates = {*final, *(name for own in program.rounds.values() for name in own.head)}
        self.known = Knowledge(start, self._predicates)
        self._words = dict(program.names)
        bodies = [own for loop in program.rounds.values() for own in loop.body.observations]
        self._weighs = {own.holds for own in (*program.observations, *bodies) if _weighs(own.holds)}
        self.rounds = {
            call: self._with_tests(call, program.rounds[call]) for call in self._loops(program.observations)
        }
        roots = [own.holds for own in program.observations]
        self.timeline = _Timeline([*roots, *final.values()], self.rounds)
        self._milestones = self.timeline.add_milestones(program.milestones)
        self._changing: Container[str] = final
        """The predicates that may be assigned here. A loop's head has forgotten the old values of no others."""

    def _loops(self, observations: Sequence[Observation]) -> Iterator[Node]:
        for call in invocations(observations):
            if call in self.program.rounds:
                yield call
                yield from self._loops(self.program.rounds[call].body.observations)

    def _with_tests(self, call: Node, loop: Round) -> Round:
        """The loop with only the predicates that can be followed through it, and with its own tests added."""
        body, head = loop.body, loop.head
        self._words |= {own: own.data for own in body.inputs if UNNAMED not in own.data}
        names = [name for name in head if name in loop.before and (name in loop.tail or not loop.tail)]
        tests = [own for own in dict.fromkeys(_tests(loop)) if own not in head.values()][:_MOST_TESTS]
        added = [self._fresh(f"{describe(own, self._words)} at line {body.span.line}") for own in tests]
        self._predicates.update(added)

        def at(values: Mapping[str, Node], inputs: Sequence[Node]) -> dict[str, Node]:
            over = self.graph.substitute(tests, dict(zip(body.inputs, inputs, strict=False)))
            return {name: values.get(name, FALSE) for name in names} | dict(zip(added, over, strict=True))

        before, tail = at(loop.before, call.args[FIRST_ARGUMENT:]), at(loop.tail, body.updates)
        return Round(body, loop.start, before, at(head, ()), tail)

    def _fresh(self, text: str) -> str:
        """A name that is no Python expression, so no predicate can have it."""
        text = re.sub(r"""[{}"'\\\n]""", "", text).replace("_at_line_", " at line ")
        self._uses[text] += 1
        return text if self._uses[text] == 1 else f"{text}, no. {self._uses[text]}"

    def build(self) -> BooleanProgram:
        self._follow(self.program.observations)
        if self._milestones:
            self._advance(math.inf)
        self._assign(self.final)
        if self._weighs:
            # A weight can exceed 1, which only a rejection of the other runs can match.
            self.notes.append("Evidence that weighs runs may favour any of them, so it is observe(*).")
            self.steps.append(Observe(self._fixed({(): OPEN})))
        steps, unset = pruned(self.steps, set(self.final))
        cleared = [Assign(name, self.known.decide(FALSE)) for name in sorted(unset)]
        return BooleanProgram([*cleared, *steps], list(dict.fromkeys(self.notes)))

    def _fixed(self, cells: dict[Cell, bool | str], names: Sequence[str] = ()) -> Decision:
        return Decision(FALSE, {name: self.known.held[name] for name in names}, TRUE, 0, cells, self.start)

    def _decide(self, target: Node, name: str = "") -> Decision:
        self._advance(self.timeline.time(target))
        return self.known.decide(target, name)

    def _set(self, name: str, node: Node, value: Decision) -> str:
        self.steps.append(Assign(name, value))
        self.known.held[name] = node
        return name

    def _advance(self, time: float) -> None:
        """Make the draws up to this time, and decide the conditions that later ones will meet."""
        for node in self.timeline.until(time):
            if self._uses.total() > _MOST_HELPERS:
                self.notes.append("The program is too long for all its draws to be flips.")
            elif node.op in ("draw", "table"):
                self._draw(node)
            elif (name := self._milestones.get(node, "")) in self._changing:
                self._update(name, node, self.known.decide(node, name))
            elif node.domain is BOOLEAN and node.op != "not" and self.timeline.is_read_later(node):
                names, hidden = reach([node], self.known.holders)
                if hidden or len(names) > _MOST_INLINED:
                    self._hold(node)

    def _hold(self, node: Node) -> str:
        if name := self.known.holders.get(node):
            return name
        line = f" at line {node.span.line}" if node.span else " here"
        text = "choice" if node.op == "nondet" else describe(node, self._words, 2)
        name = self._fresh(("condition" if "_at_line_" in text else text) + line)
        return self._set(name, node, self.known.decide(node))

    def _draw(self, draw: Node) -> None:
        # Evidence can pin a continuous draw to a point that no flip would choose.
        if draw.domain.kind == "real" and self._weighs:
            return
        kind = draw.data.name if draw.op == "draw" else "draw"
        stem = f"{kind} at line {(draw.span or self.start).line}"
        flips = Flips(self.graph, draw, self.timeline.readers[draw])
        if flips.features:
            names = list(map(self._hold, flips.cases))
            for (suffix, node), cells in zip(flips.features.items(), flips.tables(), strict=True):
                value = (
                    self._fixed(cells, names) if len(set(names)) == len(names) else self._fixed({(): OPEN})
                )
                names.append(self._set(self._fresh(stem + suffix), node, value))
        elif kind == "flip":
            self._set(self._fresh(stem), draw, self._fixed({(): between_flips(draw)}))

    def _keep(self, name: str) -> None:
        """Copy a variable that is about to stand for something else."""
        held = self.known.held
        if (old := held.get(name, FALSE)).op != "const" and list(held.values()).count(old) == 1:
            self._set(self._fresh(f"{name} as it was"), old, copy_of(name, old, self.start))

    def _assign(self, values: Mapping[str, Node]) -> None:
        for name, node in sorted(values.items(), key=lambda pair: self.timeline.time(pair[1])):
            if self.known.held.get(name) is not node:
                self._update(name, node, self._decide(node, name))

    def _update(self, name: str, node: Node, value: Decision) -> None:
        self._keep(name)
        self._set(name, node, value)

    def _follow(self, observations: Sequence[Observation]) -> None:
        for holds in (own.holds for own in observations):
            if is_return(holds):
                self._invoke(holds.args[0])
            elif holds in self._weighs:
                self._advance(self.timeline.time(holds))
                self.steps.append(Observe(self._fixed({(): OPEN})))
            else:
                value = self._decide(holds)
                self.steps.append(Observe(value))
                self.known.facts.append(holds)

    def _invoke(self, call: Node) -> None:
        guard, known, loop = call.args[0], self.known, self.rounds.get(call)
        self._advance(loop.start if loop else self.timeline.time(guard))
        if guard is TRUE:
            self._run(call)
            return
        entered = copy_of(self._hold(guard), guard, self.start)
        outer, before, count = self.steps, dict(known.held), len(known.facts)
        self.steps = []
        known.facts.append(guard)
        self._run(call)
        outer += [Assign(name, known.decide(FALSE)) for name in known.held if name not in before]
        outer.append(If(entered, self.steps, []))
        self.steps = outer
        known.held = {
            name: self.graph.select(guard, node, before.get(name, FALSE)) for name, node in known.held.items()
        }
        known.facts[count:] = [self.graph.select(guard, fact, TRUE) for fact in known.facts[count + 1 :]]

    def _run(self, call: Node) -> None:
        if call in self.rounds:
            self._loop(call, self.rounds[call])
            return
        self.notes.append(f"{call.data.title} is recursive: it may give any value, or never return.")
        if any(not is_return(own.holds) for inner in procedures([call]) for own in inner.observations):
            self.steps.append(Observe(self._fixed({(): OPEN})))
        self.steps.append(While(self._fixed({(): OPEN}), []))

    def _loop(self, call: Node, loop: Round) -> None:
        """Afterwards the variables stand for the nodes of its last round."""
        known, body = self.known, loop.body
        self._assign(loop.before)
        changed = {name for inner in self._loops(body.observations) for name in self.rounds[inner].head}
        for name in list(known.held):
            if known.held[name] is not loop.head.get(name, None if name in changed else known.held[name]):
                self._keep(name)
                del known.held[name]
        known.held = {**loop.head, **known.held}
        if self._only_tests_at_last(loop):
            test = known.decide(body.again)
            outer, at_head, count, self.steps = self.steps, dict(known.held), len(known.facts), []
            known.facts.append(body.again)
            self._round(call, loop, {})
            known.held, known.facts[count:] = at_head, []
        else:
            flag = self._set(self._fresh(f"in {body.title}"), TRUE, known.decide(TRUE))
            test, outer, self.steps = copy_of(flag, body.again, body.span), self.steps, []
            self._round(call, loop, {flag: body.again})
        outer.append(While(test, self.steps))
        self.steps = outer
        known.facts.append(self.graph.negate(body.again))
        for result in (own for own in self.timeline.readers[call] if own.data != RETURNED):
            known.sources[result] = output = body.outputs[result.data]
            # NaN equals nothing.
            if not (result.domain.listed and any(value != value for value in result.domain.values)):
                known.facts.append(Node("eq", (result, output), None, BOOLEAN, None))

    def _round(self, call: Node, loop: Round, flag: dict[str, Node]) -> None:
        outer, self._changing = self._changing, loop.head
        self._follow(loop.body.observations)
        self._advance(call.serial)
        self._changing = outer
        self._assign(flag | loop.tail)

    def _only_tests_at_last(self, loop: Round) -> bool:
        """Whether its last round is no more than a test of its variables, so that it can be `while (test)`."""
        body, time = loop.body, self.timeline.time
        ready = max([loop.start, *map(by_age, body.inputs)])
        if time(body.again) > ready or body.again is FALSE:
            return False
        if body.again is TRUE:
            return True
        failed = {body.again.args[0]: TRUE} if body.again.op == "not" else {body.again: FALSE}
        holds = self.graph.substitute([own.holds for own in body.observations], failed)
        outputs = self.graph.substitute(body.outputs, failed)
        return all(own is TRUE for own in holds) and all(time(own) <= ready for own in outputs)
