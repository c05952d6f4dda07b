"""Turning observed equalities into densities.

An equality on a continuous value has probability zero. Solving it for one draw pins that draw, and weighs the
run by the draw's density there over the Jacobian. An observed count is pinned in the same way, by its mass.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.equalities import Survey, has_soft_mass, is_positive, is_real, may_have_atoms
from holtzen.ir.errors import InputError, Span
from holtzen.ir.graph import Graph, Operand
from holtzen.ir.linear import linear_form
from holtzen.ir.node import FALSE, TRUE, WEIGHT_OPS, Node, ancestors, by_age, is_soft


class _Demand(NamedTuple):
    """Where `guard` holds, `node` equals `value`. `slope` is the derivative of the observed side by `node`."""

    guard: Node
    node: Node
    value: Node
    slope: Node
    private: bool
    """Whether nothing else reads the nodes between the observation and `node`."""
    span: Span | None


def pin(graph: Graph, roots: Sequence[Node], observations: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """The roots and observations of an equivalent problem in which no observation has probability zero."""
    return _Pinner(graph, roots, observations).run()


class _Pinner:
    def __init__(self, graph: Graph, roots: Sequence[Node], observations: Sequence[Node]) -> None:
        self.graph = graph
        self.roots = list(roots)
        self.done: list[Node] = []
        one = graph.node(1)
        self.demands = [_Demand(TRUE, node, TRUE, one, True, node.span) for node in reversed(observations)]
        self.pins: dict[Node, Node] = {}
        self.known: dict[Node, tuple[Node, Node]] = {}
        """Values that the evidence gives outright, with their guards. Computing them back would round."""
        self.survey = Survey(self._held())

    def _held(self) -> list[Node]:
        return [*self.roots, *self.done, *(node for demand in self.demands for node in demand[:4])]

    def run(self) -> tuple[list[Node], list[Node]]:
        while self.demands:
            demand = self.demands.pop()
            if demand.guard is not FALSE:
                self.graph.span = demand.span
                self._meet(demand._replace(private=demand.private and self.survey.uses[demand.node] <= 1))
        if self.pins or self.known:
            self._substitute()
        return self.roots, [node for node in self.done if node is not TRUE]

    def _substitute(self) -> None:
        def rule(original: Node, current: Node) -> Node:
            if original in self.known:
                return self.graph.select(*self.known[original], current)
            return self.pins.get(original, current)

        held = self._held()
        changed = self.graph.rewrite(ancestors(held), rule)
        new = iter([changed.get(node, node) for node in held])
        self.roots = [next(new) for _ in self.roots]
        self.done = [next(new) for _ in self.done]
        self.demands = [_Demand(next(new), next(new), next(new), next(new), *old[4:]) for old in self.demands]
        self.pins, self.known = {}, {}

    def _require(self, guard: Node, condition: Node) -> None:
        self.done.append(
            condition if guard is TRUE else self.graph.apply("or", self.graph.negate(guard), condition)
        )

    def _then(
        self, demand: _Demand, node: Node, value: Operand, slope: Operand = 1, where: Node = TRUE
    ) -> None:
        graph = self.graph
        guard = graph.apply("and", demand.guard, where)
        scaled = demand.slope if slope == 1 else graph.apply("mul", demand.slope, slope)
        self.demands.append(_Demand(guard, node, graph.node(value), scaled, demand.private, demand.span))

    def _coin(self, guard: Node) -> Node:
        """A choice between two cases whose weights add, where `guard` holds."""
        self.done.append(self.graph.weight(self.graph.select(guard, 2, 1)))
        return self.graph.draw(DISTRIBUTIONS["flip"], [0.5])

    def _meet(self, demand: _Demand) -> None:
        node, value = demand.node, demand.value
        if node.op in WEIGHT_OPS:
            self.done.append(node)
        elif node.op == "draw" and (is_real(node) or (has_soft_mass(node) and not is_real(value))):
            self._pin(demand)
        elif value in (TRUE, FALSE) and node in self.survey.pinnable[value.data]:
            self._hold(demand)
        elif is_real(node):
            self._note(demand, value)
            self._solve(demand)
        elif is_real(value):
            self._then(demand._replace(private=False), value, node)
        elif node in self.survey.counts and demand.private and value.domain.integral:
            self._solve_count(demand)
        else:
            self._require(demand.guard, node if value is TRUE else self.graph.apply("eq", node, value))

    def _note(self, demand: _Demand, value: Node) -> None:
        guard, node = demand.guard, demand.node
        if value.op == "const" and self.survey.uses[node] > 1 and not any(map(is_soft, ancestors([guard]))):
            self.known.setdefault(node, (guard, self.graph.apply("float", value) if is_real(node) else value))

    def _hold(self, demand: _Demand) -> None:
        """Give a Boolean node its value, through its parts."""
        graph, node, holds = self.graph, demand.node, demand.value.data
        demand = demand._replace(span=node.span or demand.span)
        if node.op == "eq":
            self._equate(demand, *node.args)
        elif node.op == "not":
            self._then(demand, node.args[0], not holds)
        elif node.op == "pick":
            selector = node.args[0]
            if self.survey.needs_density(selector):
                # Which way the test goes is a case of its own, since one way needs a density.
                test, selector = selector, self._coin(demand.guard)
                for value in (True, False):
                    self._then(
                        demand._replace(private=False), test, value, where=graph.apply("eq", selector, value)
                    )
            for position, option in enumerate(node.args[1:]):
                self._then(demand, option, holds, where=graph.at_position(selector, position))
        elif node.op == ("and" if holds else "or"):
            self._then(demand, node.args[1], holds)
            self._then(demand, node.args[0], holds)
        else:
            self._hold_either(demand, holds)

    def _equate(self, demand: _Demand, a: Node, b: Node) -> None:
        if is_real(a) or is_real(b):
            self._note(demand, TRUE)
        if is_real(a) and is_real(b) and not (a.op == "draw" and a.serial > b.serial):
            self._then(demand._replace(private=False), self.graph.apply("sub", a, b), 0)
        else:
            first = is_real(a) or (a in self.survey.counts and not is_real(b))
            self._then(demand, *((a, b) if first else (b, a)))

    def _hold_either(self, demand: _Demand, holds: bool) -> None:
        graph, node, pinnable = self.graph, demand.node, self.survey.pinnable[holds]
        a, b = sorted(node.args, key=pinnable.__contains__)
        without_a = graph.apply("eq", a, not holds)
        if a not in pinnable:
            self._then(demand, b, holds, where=without_a)
        elif not self.survey.needs_density(node):
            self._require(demand.guard, graph.apply("eq", node, holds))
        else:
            first_case, shared = self._coin(demand.guard), demand._replace(private=False)
            self._require(graph.apply("and", demand.guard, graph.negate(first_case)), without_a)
            self._then(shared, a, holds, where=first_case)
            self._then(shared, b, holds, where=graph.negate(first_case))

    def _solve(self, demand: _Demand) -> None:
        """Peel one operator off a continuous node."""
        graph, node, value = self.graph, demand.node, demand.value
        if not node.args:
            raise _unsolvable(demand)
        apply, a, b = graph.apply, node.args[0], node.args[-1]
        if node.op == "pick":
            self._solve_options(demand)
        elif node.op in ("add", "sub", "neg"):
            self._solve_sum(demand)
        elif (node.op == "mul" and a is b) or (node.op == "pow" and b.op == "const" and b.data):
            self._solve_power(demand, a, 2 if node.op == "mul" else b.data)
        elif node.op == "sqrt":
            self._solve_power(demand, a, 0.5)
        elif node.op == "abs":
            self._solve_power(demand, a, 1, signed=True)
        elif node.op == "mul":
            factor, other = sorted(
                (a, b),
                key=lambda arg: (is_real(arg), not may_have_atoms(arg), self._is_noise(arg), arg.serial),
            )
            zero = apply("eq", factor, 0) if may_have_atoms(factor) else FALSE
            safe = graph.select(zero, 1, factor)
            self._then(demand, graph.node(0), value, where=zero)
            self._then(demand, other, apply("div", value, safe), safe, graph.negate(zero))
        elif node.op == "div" and is_real(a):
            self._then(demand, a, apply("mul", value, b), apply("div", 1, b))
        elif node.op == "div" and not (a.domain.low <= 0 <= a.domain.high):
            value = self._where_valid(demand, graph.negate(apply("eq", value, 0)))
            self._then(demand, b, apply("div", a, value), apply("div", apply("mul", value, value), a))
        elif node.op == "exp":
            value = self._where_valid(demand, apply("lt", 0, value))
            self._then(demand, a, apply("log", value), value)
        elif node.op == "pow" and a.op == "const" and 0 < a.data != 1:
            value, rate = self._where_valid(demand, apply("lt", 0, value)), apply("log", a)
            self._then(demand, b, apply("div", apply("log", value), rate), apply("mul", value, rate))
        elif node.op == "pow" and is_positive(a) and is_positive(b):
            value = self._where_valid(demand, apply("lt", 0, value))
            root = apply("pow", value, apply("div", 1, b))
            self._then(demand, a, root, apply("div", apply("mul", b, value), root))
        elif node.op == "log":
            self._then(demand, a, apply("exp", value), apply("exp", apply("neg", value)))
        else:
            raise _unsolvable(demand)

    def _is_noise(self, node: Node) -> bool:
        return node.op == "draw" and self.survey.uses[node] == 1

    def _solve_count(self, demand: _Demand) -> None:
        node = demand.node
        if node.op == "pick":
            for position, option in enumerate(node.args[1:]):
                self._then(demand, option, demand.value, where=self.graph.at_position(node.args[0], position))
        else:
            self._isolate(demand, max(filter(self.survey.counts.__contains__, node.args), key=by_age))

    def _isolate(self, demand: _Demand, term: Node) -> None:
        """Move the other operand of a sum or difference across."""
        (a, b), apply = demand.node.args, self.graph.apply
        if demand.node.op == "add":
            self._then(demand, term, apply("sub", demand.value, b if term is a else a))
        else:
            self._then(
                demand, term, apply("add", demand.value, b) if term is a else apply("sub", a, demand.value)
            )

    def _where_valid(self, demand: _Demand, valid: Node) -> Node:
        self._require(demand.guard, valid)
        return self.graph.select(valid, demand.value, 1)

    def _solve_sum(self, demand: _Demand) -> None:
        graph, node = self.graph, demand.node
        newest = max(node.args, key=lambda arg: arg.serial * is_real(arg))
        if len(set(node.args)) == 2 and (newest.op == "draw" or sum(map(is_real, node.args)) == 1):
            self._isolate(demand, newest)
            return
        constant, terms = linear_form(node)
        chosen = _easiest([term for term in terms if is_real(term)] or [graph.node(0)])
        scale = terms.pop(chosen, 1)
        value = graph.apply("sub", demand.value, self._combination(constant, terms))
        self._then(demand._replace(private=False), chosen, graph.apply("div", value, scale), scale)

    def _solve_power(self, demand: _Demand, base: Node, exponent: float, signed: bool = False) -> None:
        graph, value = self.graph, demand.value
        sign: Operand = 1
        if exponent > 0 and may_have_atoms(base):
            # An atom at 0 has one root, not two, and no slope.
            if value.op != "const":
                zero = graph.apply("eq", base, 0)
                self._then(demand._replace(private=False), graph.node(0), value, where=zero)
                demand = demand._replace(
                    guard=graph.apply("and", demand.guard, graph.negate(zero)), private=False
                )
            elif value.data == 0 and exponent == 1:
                self._then(demand, base, 0)
                return
        if exponent % 2 == 1 and not signed:
            sign = graph.select(graph.apply("lt", value, 0), -1, 1)
            value = graph.apply("abs", value)
        else:
            value = self._where_valid(demand, graph.apply("le", 0, value))
            if base.domain.low < 0 and (signed or exponent % 2 == 0):
                positive = self._coin(demand.guard)
                sign = graph.select(positive, 1, -1)
        if value.op == "const" and value.data == 0 and exponent != 1:
            raise _unsolvable(demand)
        root = graph.apply("pow", value, 1 / exponent)
        slope = graph.apply("mul", exponent, graph.apply("pow", root, exponent - 1))
        self._then(demand, base, graph.apply("mul", sign, root), slope)

    def _solve_options(self, demand: _Demand) -> None:
        graph, (selector, *options) = self.graph, demand.node.args
        matches = [graph.apply("eq", option, demand.value) for option in options]
        possible = [position for position, match in enumerate(matches) if match is not FALSE]
        if TRUE in matches and selector.op in ("lt", "le") and set(selector.args) == set(options):
            # A censored reading. A tie counts too, since the other side may have an atom at the very edge.
            self._require(demand.guard, graph.apply("le", *selector.args[:: 1 if matches[1] is TRUE else -1]))
            return
        if len(possible) == 1:
            self._require(demand.guard, graph.at_position(selector, possible[0]))
            self._then(demand, options[possible[0]], demand.value)
            return
        for position, option in enumerate(options):
            self._then(demand, option, demand.value, where=graph.at_position(selector, position))

    def _collect(self, demand: _Demand) -> None:
        """The draw is on both sides of the equation, so gather its terms."""
        constant, terms = linear_form(self.graph.apply("sub", demand.value, demand.node))
        scale, rest = -terms.pop(demand.node, 0), self._combination(constant, terms)
        if demand.node in ancestors([rest]):
            raise _unsolvable(demand)
        if scale:
            self._then(demand, demand.node, self.graph.apply("div", rest, scale), scale)
        else:
            self._then(demand, rest, 0)

    def _combination(self, constant: float, terms: Mapping[Node, float]) -> Node:
        total = self.graph.node(constant)
        for term, coefficient in terms.items():
            total = self.graph.apply("add", total, self.graph.apply("mul", coefficient, term))
        return total

    def _pin(self, demand: _Demand) -> None:
        graph, (guard, draw, value, slope, private, _) = self.graph, demand
        if not value.domain.numeric:
            self._require(guard, graph.apply("eq", draw, value))
            return
        if not private:
            simple = guard is TRUE and value.op == "const"
            if draw in self.pins or ((self.pins or self.known) and not simple):
                self.demands.append(demand)
                self._substitute()
                self.survey = Survey(self._held())
                return
            entangled = not simple and draw in ancestors([value])
            if not is_real(draw) and (entangled or not simple or not isinstance(value.data, int)):
                self._require(guard, graph.apply("eq", draw, value))
                return
            if entangled:
                self._collect(demand)
                return
            if guard is not TRUE and draw in ancestors([guard]):
                chosen = self._coin(TRUE)
                self.done.append(graph.apply("eq", chosen, guard))
                guard = chosen
            pinned = graph.apply("float", value) if is_real(draw) else value
            if not is_real(draw):
                pinned = graph.node((bool if draw.domain.kind == "bool" else int)(value.data))
            self.pins[draw] = graph.select(guard, pinned, graph.draw(draw.data, draw.args))
        self.done.append(graph.density(draw.data, guard, value, *draw.args))
        if slope.op != "const" or abs(slope.data) != 1:
            # The size over its square is the reciprocal, except at a pole, which only rounding can hit.
            size = graph.apply("abs", slope)
            reciprocal = graph.apply("div", 1, size)
            if is_real(size) and size.domain.low == 0:
                reciprocal = graph.apply("div", graph.apply("div", size, size), size)
            self.done.append(graph.weight(graph.select(guard, reciprocal, 1)))


def _easiest(terms: Sequence[Node]) -> Node:
    """The term of a sum to solve for, of those given newest first: noise, if there is any."""
    if terms[0].op == "draw" or len(terms) == 1:
        return terms[0]
    read = set(ancestors(arg for term in terms for arg in term.args))
    return min(terms, key=lambda term: (term in read, may_have_atoms(term), term.op != "draw"))


def _unsolvable(demand: _Demand) -> InputError:
    return InputError(
        "this equality has probability zero, and cannot be solved for one draw to give it a density",
        demand.span,
        "Observe it with noise, as in observe(normal(expression, 0.01), value), or observe an interval.",
    )
