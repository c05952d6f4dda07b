"""From value graphs back to control flow.

A body becomes a list of steps, and the list becomes a decision tree. Where the tree would be large, the list is
cut into short segments, which pass values on in variables.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from holtzen.analysis.branching import Expressions, Step, TooLarge, Tree, is_atom, is_wide_choice
from holtzen.analysis.hypergraph import Assign, Call, HyperGraph, Point, Routine, Seq
from holtzen.analysis.scheduling import Item, scheduled
from holtzen.analysis.slicing import Slice
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.errors import Source, Span
from holtzen.ir.node import FALSE, RANDOM_OPS, TRUE, Node
from holtzen.ir.printer import describe
from holtzen.ir.procedures import UNNAMED, Procedure, invocations, invoke, is_return, result, variable
from holtzen.ir.program import Check, Observation

_MOST_BITS_AT_ONCE = 60
_MOST_OUTCOME_BITS = 12
_LIKELY_OUTCOMES = 30
_MOST_POINTS_AT_ONCE = 400
_BITS_PER_SEGMENT = 4

Ending = Callable[[bool, Sequence[Node]], Point]
"""Where a body goes on: from whether it goes round again, and its updates if so or else its outputs."""


def lower(
    values: Sequence[Node],
    observations: Sequence[Observation],
    checks: Sequence[Check] | None = None,
    reward: Node | None = None,
    coarse: bool = False,
) -> HyperGraph:
    """The graph of a program whose results are `values`. Crashes and rewards are left out unless they are given.

    If `coarse`, the expressions of a large body may hold branches, which suits a domain that evaluates them.
    """
    body = Procedure("program", "", Span(Source("<program>", ""), 1, 1))
    body.outputs, body.observations, body.checks = list(values), list(observations), list(checks or ())
    body.reward = reward or FALSE
    body.results = [variable("result", value.domain) for value in values]
    return lower_procedure(body, range(len(values)), reward is not None, checks is not None, coarse)


def lower_procedure(
    procedure: Procedure,
    outputs: Sequence[int],
    rewards: bool = False,
    crashes: bool = False,
    coarse: bool = False,
) -> HyperGraph:
    """A procedure by itself. Its parameters are the inputs that bear on the outputs at these places."""
    call = invoke(procedure, [FALSE, FALSE, *[FALSE] * len(procedure.inputs)], None)
    wanted = [result(call, place, procedure.results[place].domain) for place in outputs]
    return HyperGraph(_Lowering(Slice([call, *wanted], rewards, crashes), coarse).routine(procedure))


class _Lowering:
    def __init__(self, needed: Slice, coarse: bool) -> None:
        self.coarse = coarse
        self.needed = needed
        self.expressions = Expressions()
        self._open: dict[Procedure, tuple[Point, tuple[Node, ...], Point]] = {}
        """The procedures being lowered, with where each begins, the variables that it leaves, and where it ends."""
        self._recursive: set[Procedure] = set()
        self._routines: dict[Procedure, Routine] = {}
        self._loops: dict[tuple[Procedure, tuple[Node, ...], Point], Point] = {}

    def routine(self, procedure: Procedure) -> Routine:
        if procedure not in self._routines:
            results = [procedure.results[place] for place in self.needed.outputs(procedure)]
            routine = self._routines[procedure] = Routine(self._inputs(procedure), results, procedure)
            start = self._start(procedure, routine.results, routine.exit)
            routine.entry.edge = Seq(Assign({}), start)
        return self._routines[procedure]

    def _inputs(self, procedure: Procedure) -> list[Node]:
        return [procedure.inputs[place] for place in self.needed.inputs(procedure)]

    def _enter(
        self, procedure: Procedure, args: Sequence[Node], results: Sequence[Node], then: Point
    ) -> Point:
        """A loop is copied into its caller. In a coarse graph, so is a function that only calls itself last."""
        if procedure in self._open:
            head, outputs, end = self._open[procedure]
            if self.coarse and _only_passes_on(then, results, outputs, end):
                head.loop = procedure
                return _assigning(self._inputs(procedure), args, head)
            self._recursive.add(procedure)
        if procedure.kind == "recursion":
            routine = self.routine(procedure)
            if procedure in self._recursive or not self.coarse:
                return Point(Call(routine, tuple(args), tuple(results), then))
        return _assigning(self._inputs(procedure), args, self._start(procedure, tuple(results), then))

    def _start(self, procedure: Procedure, results: tuple[Node, ...], then: Point) -> Point:
        key = (procedure, results, then)
        if key not in self._loops:
            head = self._loops[key] = Point(None, procedure if procedure.kind == "loop" else None)
            inputs = self._inputs(procedure)

            def end(again: bool, values: Sequence[Node]) -> Point:
                return _assigning(inputs, values, head) if again else _assigning(results, values, then)

            self._open[procedure] = head, results, then
            try:
                first = self._body(procedure, end)
            finally:
                del self._open[procedure]
            head.edge = (
                first.edge if first.edge and first is not then and not first.loop else Seq(Assign({}), first)
            )
        return self._loops[key]

    def _body(self, procedure: Procedure, end: Ending) -> Point:
        needed = self.needed
        updates = [procedure.updates[place] for place in needed.inputs(procedure) if procedure.updates]
        outputs = [procedure.outputs[place] for place in needed.outputs(procedure)]
        last = Step("end", None, (procedure.again, *updates, *outputs), len(updates))
        items = list(scheduled(needed, [*self._effects(procedure), last]))
        outcomes = sum(_outcome_bits(item) for item in items if isinstance(item, Step))
        if sum(_bits(item, False) for item in items) <= _MOST_BITS_AT_ONCE and outcomes <= _MOST_OUTCOME_BITS:
            with suppress(TooLarge):
                return self._segments([items], end, _MOST_POINTS_AT_ONCE, False)
        segments: list[list[Item]] = [[]]
        load, known = 0.0, {TRUE, FALSE}
        waiting: set[Node] = set()
        for item in items:
            if isinstance(item, Node) and _advances_a_counter(item):
                waiting.add(item)
                continue
            # A Boolean from an earlier segment is one more thing to branch on.
            tested = {own for own in _reads(item) if own.domain is BOOLEAN and not self.coarse}
            bits = _bits(item, self.coarse)
            if load and load + bits + len(tested - known) > max(load, _BITS_PER_SEGMENT):
                segments.append([])
                load, known = 0, {TRUE, FALSE}
            segments[-1] += [*(own for own in dict.fromkeys(_reads(item)) if own in waiting), item]
            waiting.difference_update(_reads(item))
            load += bits + len(tested - known)
            known.update(tested, _defines(item))
        return self._segments(segments, end, None, self.coarse)

    def _effects(self, procedure: Procedure) -> Iterator[Step]:
        needed = self.needed
        checks = procedure.checks[::-1] if needed.crashes else []
        read: dict[Node, dict[int, Node]] = {node: {} for node in invocations(procedure.observations)}
        for node in needed.nodes:
            if node.op == "result" and node.args[0] in read:
                read[node.args[0]][node.data] = node
        for count, holds in enumerate([*(own.holds for own in procedure.observations), None]):
            while checks and checks[-1].survived <= count:
                yield Step("crash", None, (checks[-1].happens,), checks.pop())
            if holds is None:
                break
            if is_return(holds):
                (call,) = holds.args
                if needed.rewards:
                    earned = self.expressions.graph.select(call.args[0], call.args[1], 0)
                    yield Step("reward", None, (earned,))
                guard, *passed = needed.operands(call)
                yield Step("invoke", call, (guard, *passed[needed.rewards :]), read[call])
            else:
                yield Step("observe", None, (holds,))
        if needed.rewards:
            yield Step("reward", None, (procedure.reward,))

    def _segments(
        self, segments: Sequence[Sequence[Item]], end: Ending, most: int | None, coarse: bool
    ) -> Point:
        last_use = {
            own: place for place, items in enumerate(segments) for item in items for own in _reads(item)
        }
        forms: dict[Node, Node] = {}
        trees = []
        for place, items in enumerate(segments):
            steps = [step for item in items if (step := self._translated(item, forms))]
            made = [node for item in items for node in _defines(item) if last_use.get(node, 0) > place]
            passed = [node for node in made if node.op != "variable" and forms[node].op != "const"]
            if place + 1 < len(segments):
                steps.append(Step("end", None, (FALSE, *(forms[node] for node in passed)), 0))
            forms.update({node: variable(UNNAMED, node.domain) for node in passed})
            trees.append((steps, [forms[node] for node in passed]))
        start = Tree(self.expressions, trees.pop()[0], self._enter, end, most, coarse).root
        for steps, variables in reversed(trees):
            start = Tree(
                self.expressions, steps, self._enter, partial(_passing, variables, start), most, coarse
            ).root
        return start

    def _translated(self, item: Item, forms: dict[Node, Node]) -> Step | None:
        """Note the item's values as expressions over variables, and give its step in those terms."""
        operands = tuple([forms.get(own, own) for own in _reads(item)])
        if isinstance(item, Node):
            forms[item] = item if item.op == "variable" else self.expressions.rebuilt(item, operands)
            return None
        if item.kind == "invoke" and item.node:
            procedure, read = item.node.data, item.detail
            places = self.needed.outputs(procedure)
            own = {at: variable(procedure.results[at].data, procedure.results[at].domain) for at in places}
            forms.update({node: own.get(at, TRUE) for at, node in read.items()})
            return item._replace(operands=operands, detail=tuple(own.values()))
        if item.kind in RANDOM_OPS and item.node:
            forms[item.node] = variable(describe(item.node, {}), item.node.domain)
            return item._replace(operands=operands, detail=forms[item.node])
        return item._replace(operands=operands)


def _advances_a_counter(node: Node) -> bool:
    """Such a sum stays with its reader. In a variable beside the old count, it would hide that it is a counter."""
    is_open_sum = node.op in ("add", "sub") and not node.domain.size
    return is_open_sum and node.args[0].op == "variable" and bool(node.args[1].domain.size)


def _reads(item: Item) -> Sequence[Node]:
    return item.args if isinstance(item, Node) else item.operands


def _defines(item: Item) -> list[Node]:
    if isinstance(item, Node):
        return [item]
    if item.kind == "invoke":
        return list(item.detail.values())
    return [item.node] if item.node and item.kind in RANDOM_OPS else []


def _bits(item: Item, coarse: bool) -> float:
    """The logarithm of how many ways a run can go at this item."""
    if isinstance(item, Node):
        return is_wide_choice(item) if coarse else is_atom(item)
    return max(item.kind in RANDOM_OPS, _outcome_bits(item))


def _outcome_bits(step: Step) -> float:
    """For the values that a state must hold until the segment ends."""
    sizes = [
        own.domain.size or _LIKELY_OUTCOMES
        for own in _defines(step)
        if own.domain.kind not in ("bool", "real")
    ]
    return min(_MOST_OUTCOME_BITS / 2, sum(map(math.log2, sizes)))


def _assigning(variables: Sequence[Node], values: Sequence[Node], then: Point) -> Point:
    changes = {own: value for own, value in zip(variables, values, strict=True) if own is not value}
    return Point(Seq(Assign(changes), then)) if changes else then


def _passing(variables: Sequence[Node], then: Point, _: bool, values: Sequence[Node]) -> Point:
    return _assigning(variables, values, then)


def _only_passes_on(point: Point, values: Sequence[Node], variables: Sequence[Node], end: Point) -> bool:
    match point.edge:
        case Seq(Assign(given), then) if then is end and point is not end:
            pairs = zip(variables, values, strict=True)
            return all(given.get(own) is value or own.domain.size == 1 for own, value in pairs)
    return point is end and not variables
