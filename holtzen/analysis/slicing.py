"""The part of a program and its procedures that bears on some values."""

from collections import defaultdict
from collections.abc import Container, Iterable

from holtzen.ir.node import Node, by_age
from holtzen.ir.procedures import FIRST_ARGUMENT, RETURNED, Procedure


class Slice:
    def __init__(self, roots: Iterable[Node], rewards: bool, crashes: bool) -> None:
        self.rewards = rewards
        self.crashes = crashes
        self.nodes: set[Node] = set()
        self._outputs: dict[Procedure, set[int]] = defaultdict(set)
        self._invocations: dict[Procedure, list[Node]] = defaultdict(list)
        self._owners: dict[Node, tuple[Procedure, int]] = {}
        pending = list(roots)
        while pending:
            node = pending.pop()
            if node.op != "const" and node not in self.nodes:
                self.nodes.add(node)
                pending += self._entailed(node)

    def _entailed(self, node: Node) -> list[Node]:
        if node.op == "result" and node.data != RETURNED:
            procedure = node.args[0].data
            self._outputs[procedure].add(node.data)
            return [*node.args, procedure.outputs[node.data]]
        if node in self._owners:
            procedure, place = self._owners[node]
            passed = [own.args[FIRST_ARGUMENT + place] for own in self._invocations[procedure]]
            return [*passed, *procedure.updates[place : place + 1]]
        if node.op != "invoke":
            return list(node.args)
        procedure = node.data
        self._invocations[procedure].append(node)
        if len(self._invocations[procedure]) > 1:
            return self.operands(node)
        self._owners.update({own: (procedure, place) for place, own in enumerate(procedure.inputs)})
        # Its outputs may have been followed before it was met.
        known = [procedure.updates[place : place + 1] for place in self.inputs(procedure)]
        return [*self.operands(node), *self.effects(procedure), *(own for row in known for own in row)]

    def effects(self, procedure: Procedure) -> list[Node]:
        return [
            procedure.again,
            *(own.holds for own in procedure.observations),
            *(check.happens for check in procedure.checks if self.crashes),
            *[procedure.reward] * self.rewards,
        ]

    def inputs(self, procedure: Procedure) -> list[int]:
        return [place for place, own in enumerate(procedure.inputs) if own in self.nodes]

    def outputs(self, procedure: Procedure) -> list[int]:
        return sorted(self._outputs[procedure])

    def operands(self, node: Node) -> list[Node]:
        if node.op != "invoke":
            return list(node.args)
        passed = [node.args[FIRST_ARGUMENT + place] for place in self.inputs(node.data)]
        return [*node.args[: 1 + self.rewards], *passed]

    def ancestors(self, roots: Iterable[Node], border: Container[Node] = ()) -> list[Node]:
        """As `ir.node.ancestors`, but not through the arguments that a procedure does not need."""
        seen: set[Node] = set()
        pending = list(roots)
        while pending:
            node = pending.pop()
            if node.op != "const" and node not in seen and node not in border:
                seen.add(node)
                pending += self.operands(node)
        return sorted(seen, key=by_age)
