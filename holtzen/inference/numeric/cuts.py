"""The break points along one draw: where a comparison can change, or a function jumps, bends or has a pole.

They are found by solving each condition for the draw, and are nodes over the other continuous draws. A point
too many does no harm, so every branch of a pick and every value of a finite draw is tried.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from holtzen.inference.numeric.inverses import preimages, rational_roots
from holtzen.inference.numeric.pilots import likely_range
from holtzen.inference.numeric.problem import descendants, draws_in, finite_draws, opened
from holtzen.inference.numeric.terms import REGULAR, ZERO, Number, Term, Unfit, as_node, as_number, is_known
from holtzen.inference.protocol import Decline
from holtzen.ir.distributions import Distribution
from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, Node, ancestors, is_soft

_MOST_STEPS = 40_000
_MOST_STAIRS = 4096
_MOST_BRANCHES = 4096
_EDGES_OF_DOMAINS = {"div": [0], "log": [0], "sqrt": [0], "log1p": [-1], "asin": [-1, 1]}


class Cutter:
    def __init__(self, graph: Graph, variable: Node) -> None:
        self.points: dict[Node, None] = {}
        self.poles: dict[Node, None] = {}
        self.unsolved: dict[Node, None] = {}
        """Nodes whose changes of sign are break points too, but could not be solved for."""
        self.truncated = False
        """Whether a `floor` has more steps than those among its likely values, which are the ones cut."""
        self._graph, self._variable = graph, variable
        self._moves: dict[Node, bool] = {variable: True}
        self._branches: dict[Node, list[Node]] = {}
        self._seen: set[Node | tuple[Node, Node, int]] = set()
        self._pending: list[Callable[[], None]] = []

    def cut_jumps(self, roots: Iterable[Node]) -> None:
        """Add the points between which the roots are smooth."""
        for root in roots:
            self._later_jumps(root)
        self._run()

    def cut_meetings(self, a: Node, b: Node) -> None:
        self._later_equal(a, b)
        self._run()

    def cut_escapes(self, points: Sequence[Node]) -> None:
        """Add the places where some break points of another draw go to infinity or cease to exist."""
        for node in ancestors(points, draws_in(points)):
            for edge in _EDGES_OF_DOMAINS.get(node.op, ()) if node.data != REGULAR else ():
                if node.args[-1].domain.low < edge < node.args[-1].domain.high:
                    self._later_crossings(node.args[-1], np.float64(edge), self.points)
        self._run()

    def cut_counts(self, node: Node, count: Node) -> None:
        """Add the points where a node passes each likely value of a count."""
        if self.moves(node) and not self._variable.domain.integral:
            span, counts = likely_range(node), likely_range(count)
            self._steps(node, max(span.low, counts.low), min(span.high, counts.high), self.points)
            self._run()

    def cut_poles(self, moment: Node) -> None:
        """Add the points near which a queried number can be unbounded."""
        pending = {moment}
        for node in filter(pending.__contains__, reversed(ancestors([moment]))):
            if node.op not in RANDOM_OPS and math.isinf(node.domain.high - node.domain.low):
                pending.update(node.args)
                self._poles(node)
        self._run()

    def _poles(self, node: Node) -> None:
        if node.op == "div" and node.data != REGULAR:
            self._later_crossings(node.args[1], ZERO, self.poles)
        elif node.op == "pow" and node.args[1].domain.low < 0:
            self._later_crossings(node.args[0], ZERO, self.poles)
        elif node.op == "tan" and self.moves(node):
            self._stairs((Term(self._graph, node.args[0]) / math.pi + 0.5).node, self.poles)

    def moves(self, node: Node) -> bool:
        """Whether `node` is computed from the variable, with no other draw between them."""
        moves = self._moves
        if node not in moves:
            for part in ancestors([node], moves):
                moves[part] = part.op not in RANDOM_OPS and any(moves.get(arg) for arg in part.args)
        return moves.get(node, False)

    def _run(self) -> None:
        while self._pending:
            if len(self._seen) > _MOST_STEPS:
                raise Decline("its conditions change at too many points")
            self._pending.pop()()

    def _later_jumps(self, node: Node) -> None:
        if node not in self._seen and node.op != "const":
            self._seen.add(node)
            self._pending.append(lambda: self._jumps(node))

    def _later_crossings(self, node: Node, level: Number, found: dict[Node, None]) -> None:
        if is_known(level) and not node.domain.low <= level <= node.domain.high:
            return
        key = (node, as_node(self._graph, level), id(found))
        if key not in self._seen and self.moves(node):
            self._seen.add(key)
            self._pending.append(lambda: self._crossings(node, level, found))

    def _later_equal(self, a: Node, b: Node) -> None:
        if self.moves(a) and self.moves(b):
            self._later_crossings(self._graph.apply("sub", a, b), ZERO, self.points)
        elif self.moves(a) or self.moves(b):
            a, b = (a, b) if self.moves(a) else (b, a)
            self._later_crossings(a, as_number(self._graph, b), self.points)

    def _jumps(self, node: Node) -> None:
        graph, args = self._graph, node.args
        if node.op in ("lt", "le", "eq") and any(map(is_soft, args)):
            self._later_equal(*args)
            args = draws_in(args)
        elif node.op == "plate":
            args = (*args, *self._unrolled(node))
        elif node.op == "density":
            for edge in _edges(node.data, args[2:]):
                self._later_equal(args[1], graph.node(edge))
        elif node.op == "abs":
            self._later_crossings(args[0], ZERO, self.points)
        elif not (self.moves(node) and any(map(is_soft, args))):
            pass
        elif node.op == "pick" and node.domain.listed and node.domain.size < _MOST_STAIRS:
            for option, value in itertools.product(args[1:], node.domain.values):
                self._later_crossings(option, np.float64(value), self.points)
            args = (args[0], *draws_in(args))
        elif self._variable.domain.integral:
            if node.domain.size:
                self.unsolved[node] = None
        elif node.op in ("floor", "floordiv", "mod") and "real" in (
            args[0].domain.kind,
            args[-1].domain.kind,
        ):
            self._stairs(args[0] if node.op == "floor" else graph.apply("div", *args), self.points)
        for arg in args:
            self._later_jumps(arg)

    def _stairs(self, node: Node, found: dict[Node, None]) -> None:
        domain = node.domain
        if not domain.high - domain.low < _MOST_STAIRS:
            domain, self.truncated = likely_range(node), True
        self._steps(node, domain.low, domain.high, found)

    def _steps(self, node: Node, low: float, high: float, found: dict[Node, None]) -> None:
        if not high - low < _MOST_STAIRS:
            raise Decline("a rounded value has too many steps")
        for level in range(math.ceil(low), math.floor(high) + 1):
            self._later_crossings(node, np.float64(level), found)

    def _unrolled(self, plate: Node) -> list[Node]:
        """Each row's own copy of the nodes in a plate that can jump along the variable."""
        sheet = opened(plate)
        inner = ancestors(sheet.densities)
        by_row = descendants(inner, sheet.columns)
        sharp = [node for node in inner if node in by_row and self.moves(node) and self._is_sharp(node)]
        copies = [node for node in inner if node not in by_row]
        columns = [node for node in ancestors(sharp) if node in sheet.columns]
        rows = set(zip(*(sheet.columns[column].tolist() for column in columns), strict=True))
        if len(rows) * len(sharp) > _MOST_STAIRS:
            raise Decline("its conditions change at too many points")
        for row in sorted(rows):
            copies += self._graph.substitute(
                sharp, dict(zip(columns, map(self._graph.node, row), strict=True))
            )
        return copies

    def _is_sharp(self, node: Node) -> bool:
        if node.op == "density":
            edges = _edges(node.data, node.args[2:])
            return bool(edges) and any(
                isinstance(part, Node) and self.moves(part) for part in (node.args[1], *edges)
            )
        return node.op in ("lt", "le", "eq", "abs", "floor", "floordiv", "mod")

    def _crossings(self, node: Node, level: Number, found: dict[Node, None]) -> None:
        """Add the points where `node - level` can change sign or vanish."""
        if node is self._variable:
            found.update(dict.fromkeys(self._cases(as_node(self._graph, level))))
        elif (
            node.domain.listed
            and node.op != "floor"
            and (node.domain.kind == "bool" or not any(map(is_soft, node.args)))
        ):
            self._later_jumps(node)
        elif node.op == "pick":
            self._later_jumps(node.args[0])
            for option in node.args[1:]:
                self._later_crossings(option, level, found)
        else:
            try:
                for operand, value in self._solutions(node, level):
                    self._later_crossings(operand, value, found)
            except Unfit:
                self._give_up(node, level, found)

    def _solutions(self, node: Node, level: Number) -> Iterable[tuple[Node, Number]]:
        if sum(map(self.moves, node.args)) == 1:
            return preimages(self._graph, node, int(not self.moves(node.args[0])), level)
        if node.op in ("mul", "div") and is_known(level) and level == 0:
            return [(arg, level) for arg in node.args]
        fork = next((part for part in reversed(self._arithmetic(node)) if _forks(part)), None)
        if fork is None or fork is node:
            return rational_roots(self._graph, node, level, self.moves)
        self._later_jumps(fork.args[0] if fork.op == "pick" else fork)
        return [(self._with(node, fork, branch), level) for branch in self._forked(fork)]

    def _arithmetic(self, node: Node) -> list[Node]:
        return [part for part in ancestors([node], {self._variable}) if self.moves(part)]

    def _forked(self, fork: Node) -> Sequence[Node]:
        if fork.op == "abs":
            return fork.args[0], self._graph.apply("neg", fork.args[0])
        return fork.args[1:] if fork.op == "pick" else list(map(self._graph.node, fork.domain.values))

    def _with(self, node: Node, old: Node, new: Node) -> Node:
        changed = {draw: draw for draw in draws_in([node])} | {old: new}
        return self._graph.substitute([node], changed)[0]

    def _give_up(self, node: Node, level: Number, found: dict[Node, None]) -> None:
        if found is self.poles:
            if node.domain.low < 0 < node.domain.high:
                raise Decline("the queried number may have a pole that cannot be located")
            return
        self._later_jumps(node)
        difference = self._graph.apply("sub", node, as_node(self._graph, level))
        self.unsolved.update(dict.fromkeys(self._cases(difference)))

    def _cases(self, root: Node) -> list[Node]:
        """What a node can be, once the finite draws in it are known."""
        branches = self._branches
        for node in ancestors([root], branches):
            options = [branches.get(arg, [arg]) for arg in node.args]
            undecided = any(option != [arg] for option, arg in zip(options, node.args, strict=True))
            if node.op == "draw" and is_soft(node) or not (undecided or finite_draws([node])):
                branches[node] = [node]
            elif node.op == "pick" and not node.domain.listed:
                branches[node] = list(dict.fromkeys(itertools.chain(*options[1:])))
            elif (node.domain.size or math.prod(map(len, options))) > _MOST_BRANCHES:
                raise Decline("a threshold takes too many values")
            elif node.domain.size:
                branches[node] = list(map(self._graph.node, node.domain.values))
            else:
                branches[node] = list(
                    {self._graph.apply(node.op, *args): None for args in itertools.product(*options)}
                )
        return branches.get(root, [root])


def _forks(node: Node) -> bool:
    """Whether `node` is one of a few smooth functions, depending on where it is."""
    return node.op in ("pick", "abs") or node.domain.listed


def _edges(family: Distribution, parameters: Sequence[Node]) -> list[Node | float]:
    """The points at which a density jumps or bends."""
    if family.symmetric and not family.smooth:
        return [parameters[-2]]
    return [end for end in family.ends(*parameters) if isinstance(end, Node) or math.isfinite(end)]
