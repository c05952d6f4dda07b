"""A body as a list of pure nodes and steps, in an order that keeps few values alive."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from holtzen.analysis.branching import DRAWS, Step
from holtzen.analysis.slicing import Slice
from holtzen.ir.node import FALSE, Node

Item = Node | Step


def scheduled(needed: Slice, effects: Sequence[Step]) -> Iterator[Item]:
    """A draw waits until it is read, unless an adversary could see it. A pure node comes as soon as it can."""
    nodes = needed.ancestors(own for step in effects for own in step.operands)
    schedule = _Schedule(nodes)
    watched = any(node.op == "nondet" for node in needed.nodes)
    unseen = [node for node in reversed(nodes) if watched and node.op in DRAWS]
    for step in effects:
        newest = max(node.serial for node in (step.node or FALSE, *step.operands))
        while unseen and (unseen[-1].serial <= newest or step is effects[-1]):
            yield from schedule.demanded([unseen.pop()])
        yield from schedule.demanded(step.operands)
        yield step
        if step.kind == "invoke":
            yield from schedule.released(step.detail.values())


class _Schedule:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._done: set[Node] = set()
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        self._heights: dict[Node, int] = {}
        for node in nodes:
            self._heights[node] = 1 + max((self._heights.get(arg, 0) for arg in node.args), default=0)
            for arg in () if node.op in (*DRAWS, "invoke", "result") else dict.fromkeys(node.args):
                self._readers[arg].append(node)

    def _missing(self, node: Node) -> list[Node]:
        return [arg for arg in node.args if arg.op != "const" and arg not in self._done]

    def demanded(self, roots: Sequence[Node]) -> Iterator[Item]:
        pending = [root for root in reversed(roots) if root.op != "const"]
        while pending:
            node = pending[-1]
            if node in self._done:
                pending.pop()
            elif missing := self._missing(node):
                # The deepest goes first, so that nothing waits for it.
                pending += sorted(missing, key=self._heights.__getitem__, reverse=True)[::-1]
            else:
                yield Step(node.op, node, node.args) if node.op in DRAWS else node
                yield from self.released([node])

    def released(self, nodes: Iterable[Node]) -> Iterator[Node]:
        pending = list(nodes)
        self._done.update(pending)
        while pending:
            for reader in self._readers[pending.pop()]:
                if reader not in self._done and not self._missing(reader):
                    self._done.add(reader)
                    pending.append(reader)
                    yield reader
