"""Reading a loop or a recursive function once, for all its rounds or calls.

The body runs with variables in place of what changes, and is run again until their domains hold all that it
gives them. What it then leaves is a `Procedure`.
"""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from holtzen.frontend.layouts import Layout, Slot, State
from holtzen.frontend.machine import Exit, Halt, Jump, Machine
from holtzen.frontend.plans import Unsummarised
from holtzen.frontend.progress import plan_for
from holtzen.frontend.shapes import NOTHING, containers_in
from holtzen.frontend.unrolling import Loop
from holtzen.frontend.values import Cell, Value
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.node import FALSE, TRUE, Node, ancestors, next_serial, shape_key
from holtzen.ir.procedures import RETURNED, UNNAMED, Procedure, Round, invoke, is_return, result, variable
from holtzen.ir.program import Observation

if TYPE_CHECKING:
    from holtzen.frontend.functions import Definition

_MOST_PASSES = 200
_RETURN = "result"


Pass = tuple[list[State], list[State]]
"""The states in which the body is entered, from outside first, and those in which it is left."""


class _Summary:
    def __init__(
        self, machine: Machine, site: Hashable, procedure: Procedure, names: Mapping[Cell, str]
    ) -> None:
        self.machine = machine
        self.graph = machine.graph
        self.site = site
        self.procedure = procedure
        self.inputs, self.outputs = Layout(machine, site), Layout(machine, site)
        self.cells: dict[Cell, None] = {}
        """Those from outside that the body writes."""
        self.captured: list[Node] = []
        """The random values from outside that it reads."""
        self.opened = machine.now + 1
        as_variable = machine.plans.carries_reward or machine.plans.reads_a_query
        self._reward = Cell(0, 0) if as_variable else machine.reward
        self._first_serial = next_serial()
        self._names: dict[Any, str] = {**machine.names(), **names}
        self._names |= {
            cell.value: name for cell, name in self._names.items() if isinstance(cell.value, Node | Cell)
        }

    def __contains__(self, node: Any) -> bool:
        """Whether the node is from outside."""
        return bool(node.serial < self._first_serial)

    def state(self, values: Mapping[Any, Value], condition: Node = TRUE) -> State:
        held = {cell: cell.value for cell in self.cells}
        return State.now(self.machine, {**values, **held}, condition, self.opened)

    def store(self, values: Mapping[Slot, Value]) -> None:
        for slot, value in values.items():
            if isinstance(slot, Cell):
                self.machine.write(slot, value)

    def run_body(self, body: Callable[[dict[Slot, Value]], dict[Any, Value]]) -> list[State]:
        """Run it on variables and undo it. Gives the state in which it ends, unless no run gets there."""
        machine, procedure = self.machine, self.procedure
        barrier, noted, start = machine.barrier, len(machine.calls), len(machine.trail)
        machine.summaries[self.site] = self
        try:
            with suppress(Halt), machine.trial() as trial:
                machine.path = machine.root
                procedure.inputs = list(
                    map(variable, self.inputs.names(self._names), self.inputs.domains.values(), strict=True)
                )
                procedure.observations, procedure.checks = trial.observations, trial.checks
                procedure.reward = procedure.again = FALSE
                self.store(values := self.inputs.values(procedure.inputs))
                machine.write(self._reward, 0)
                extra = body(values)
                procedure.reward = self.graph.node(self._reward.value)
                outer = [cell for cell in machine.written(start) if cell.born < self.opened]
                self.cells |= {cell: None for cell in outer if cell is not self._reward and cell not in extra}
                return [self.state(extra)]
            return []
        finally:
            machine.barrier = barrier
            del machine.calls[noted:], machine.summaries[self.site]

    def summarise(self, one_pass: Callable[[], Pass]) -> None:
        for _ in range(_MOST_PASSES):
            entered, left = one_pass()
            self._leave_with(entered, left)
            if not any([self.inputs.widen(entered), self.outputs.widen(left), self._capture()]):
                break
        else:
            raise Unsummarised(self.site, "the values that it carries keep changing their form")
        self.inputs.fit(entered)
        self.outputs.fit(left)
        entered, left = one_pass()
        if self.procedure.kind == "loop":
            self.outputs.fit(left)
        self._leave_with(entered, left)
        if self._capture() and self.procedure.kind == "recursion":
            raise Unsummarised(self.site, "the values that it returns keep changing their form")
        self._close()

    def _leave_with(self, entered: list[State], left: list[State]) -> None:
        procedure = self.procedure
        procedure.outputs = self.outputs.nodes(left[0] if left else None)
        if procedure.kind == "loop":
            procedure.updates = self.inputs.nodes(entered[1] if entered[1:] else None)

    def _capture(self) -> bool:
        """Gives whether the body reads more from outside than was known."""
        roots = self.procedure.roots
        read = [*roots, *(arg for node in ancestors(roots, self) for arg in node.args)]
        known = len(self.captured)
        self.captured = list(
            dict.fromkeys([*self.captured, *(n for n in read if n.op != "const" and n in self)])
        )
        return len(self.captured) > known

    def _close(self) -> None:
        """Make the captured values inputs too. Every node is copied, which keeps the draws in their order."""
        procedure = self.procedure
        procedure.results = list(
            map(variable, self.outputs.names(self._names), self.outputs.domains.values(), strict=True)
        )
        copies = {node: variable(self._names.get(node, UNNAMED), node.domain) for node in self.captured}
        passed = list(copies.values())
        for node in ancestors([own.holds for own in procedure.observations if not is_return(own.holds)]):
            if node.op == "eq" and "real" in (node.args[0].domain.kind, node.args[1].domain.kind):
                raise Unsummarised(self.site, "it observes a continuous value")
        for node in ancestors(procedure.roots, copies):
            if node.op != "variable":
                args = tuple([copies.get(arg, arg) for arg in node.args])
                copies[node] = Node(node.op, args, node.data, node.domain, node.span)
        procedure.rewrite(lambda node: copies.get(node, node))
        procedure.inputs += passed
        procedure.updates += passed if procedure.kind == "loop" else []

    def is_worthwhile(self) -> bool:
        plans = self.machine.plans
        if plans[self.site] == "if endless":
            if self.procedure.changing.keys() & ancestors([self.procedure.again]):
                return False
            plans[self.site] = "summarise"
        if plans[self.site] == "try":
            plans[self.site] = plan_for(self.procedure)
        return plans.wants_summary(self.site, bool(self.machine.summaries))

    def _note(self, call: Node) -> None:
        """Record what an abstraction needs to know of this invocation."""

    def run(self, state: State) -> dict[Slot, Value]:
        """Invoke the procedure here, and give its outputs. There are none if it never comes back."""
        machine, span = self.machine, self.procedure.span
        args = [
            machine.guard(),
            self.graph.node(self._reward.value),
            *self.inputs.nodes(state),
            *self.captured,
        ]
        self._note(call := invoke(self.procedure, args, span))
        machine.write(self._reward, 0)
        machine.observations.append(Observation(result(call, RETURNED, BOOLEAN), span))
        machine.effects += 1
        machine.recording, self.graph.soft = False, True
        domains = enumerate(self.outputs.domains.values())
        values = self.outputs.values([result(call, place, domain) for place, domain in domains])
        # If no run at all is left, reading goes on, so that `terminates` can be asked.
        if not self.outputs.shapes and (machine.summaries or machine.path is not machine.root):
            raise Halt
        return values


class _Rounds(_Summary):
    def __init__(self, machine: Machine, loop: Loop) -> None:
        super().__init__(machine, loop.site, Procedure("loop", "", machine.span), loop.names())
        self.loop = loop
        self.exits: dict[Exit, tuple[Cell, Cell]] = {}
        """For each place outside that it jumps to: whether it has, and with what value."""
        self.round = Round(self.procedure, 0, machine.predicates(), {}, {})

    def _round(self, _: object) -> dict[Any, Value]:
        machine, loop = self.machine, self.loop

        def redirected(jump: Jump) -> Jump:
            taken, value = self.exits.setdefault(jump.target, (Cell(False, 0), Cell(NOTHING, 0)))
            machine.write(taken, True)
            machine.write(value, jump.value)
            return Jump(end)

        def one_round() -> Jump | None:
            jump = machine.branch(loop.test(), loop.body, partial(Jump, loop.done))
            return redirected(jump) if jump else None

        self.round.head.update(machine.predicates())
        machine.barrier = redirected
        machine.gather(end := Exit(machine), one_round)
        self.round.tail.update(machine.predicates())
        self.procedure.again = self.graph.negate(
            self.graph.any_of(own.value for own, _ in self.exits.values())
        )
        return {cell: cell.value for pair in self.exits.values() for cell in pair}

    def one_pass(self) -> Pass:
        self.round = self.round._replace(start=next_serial(), head={}, tail={})
        ends, again = self.run_body(self._round), self.procedure.again
        onward = [State({cell: end.values[cell] for cell in self.cells}, again, self.opened) for end in ends]
        left = [end._replace(condition=self.graph.negate(again)) for end in ends]
        return [self.state({}), *onward * (again is not FALSE)], left * (again is not TRUE)

    def _close(self) -> None:
        self.round = self.round._replace(body=copy.copy(self.procedure))
        self.round.body.inputs = list(self.procedure.inputs)
        super()._close()

    def _note(self, call: Node) -> None:
        if self.machine.plans.followed is not None:
            self.machine.rounds[call] = self.round

    def leave(self) -> Jump:
        roots = [*self.procedure.inputs, *self.procedure.results, *self.procedure.roots]
        bounds = tuple([(own.domain.kind, own.domain.low, own.domain.high) for own in roots])
        # Equal loops are one procedure, so that their sub-queries are solved once.
        key = (self.site, shape_key(ancestors(roots), roots), bounds)
        self.procedure = self.machine.checked.setdefault(key, self.procedure)
        values = self.run(self.state({}))
        ways = [
            (values.pop(taken, False), Jump(exit, values.pop(own, None)))
            for exit, (taken, own) in self.exits.items()
        ]
        *early, last = [way for way in ways if way[0] is not False] or [(True, Jump(self.loop.done))]
        self.store(values)
        for taken, jump in early:
            if self.machine.when(taken, partial(Jump, *jump)):
                return jump
        return last[1]


def repeat(machine: Machine, loop: Loop) -> Jump | None:
    """Run the whole loop and give the jump that ends it, or else None if it is better unrolled."""
    soft, summary = machine.graph.soft, _Rounds(machine, loop)
    summary.summarise(summary.one_pass)
    machine.graph.soft = soft
    repeats = summary.procedure.again is not FALSE  # `next` takes one round of an iterator's loop.
    return summary.leave() if repeats and summary.is_worthwhile() else None


class _Recursion(_Summary):
    def __init__(self, machine: Machine, definition: Definition, closure: object) -> None:
        super().__init__(
            machine, definition.site, Procedure("recursion", definition.name, definition.span), {}
        )
        self.closure = closure
        self.calls: list[State] = []

    def _freeze(self, arguments: Iterable[Value]) -> None:
        """A container that one call makes is passed to the next by value, so neither may change it."""
        for container in containers_in([*arguments, *(cell.value for cell in self.cells)], self.opened):
            self.machine.freeze(container, self.site)

    def call(self, arguments: Mapping[str, Value]) -> Value:
        self.calls.append(state := self.state(arguments, self.machine.guard()))
        self._freeze(arguments.values())
        self.store(values := self.run(state))
        return values.get(_RETURN, 0)

    def one_pass(self, arguments: Mapping[str, Value], body: Callable[[Mapping[Any, Value]], Value]) -> Pass:
        def run(values: dict[Slot, Value]) -> dict[Any, Value]:
            self._freeze(values[name] for name in arguments)
            return {_RETURN: body(values)}

        self.calls = []
        left = self.run_body(run)
        return [self.state(arguments), *self.calls], left


def recur(
    machine: Machine,
    definition: Definition,
    closure: object,
    arguments: Mapping[str, Value],
    body: Callable[[Mapping[Any, Value]], Value],
) -> tuple[Value] | None:
    """Call a recursive function and give its value, or else None if it is better unrolled."""
    if not (summary := machine.summaries.get(definition.site)):
        soft, summary = machine.graph.soft, _Recursion(machine, definition, closure)
        summary.inputs.fit([summary.state(arguments)])
        summary.summarise(partial(summary.one_pass, arguments, body))
        machine.graph.soft = soft
        if not summary.is_worthwhile():
            return None
    elif summary.closure is not closure:
        raise Unsummarised(definition.site, "each call defines the function anew")
    return (summary.call(arguments),)
