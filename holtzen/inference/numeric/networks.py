"""Finding the linear-Gaussian network in a problem: its draws, and the nodes that are linear in them.

Its coefficients and deviations may be functions of the other continuous draws.
"""

from collections import ChainMap
from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np

from holtzen.inference.numeric.least_squares import CONSTANT, Form, add_to
from holtzen.inference.numeric.problem import Sheet, descendants, draws_in, finite_draws, opened
from holtzen.inference.numeric.terms import ONE, Number, Unfit, as_number
from holtzen.inference.numeric.values import evaluate
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, TRUE, Node, ancestors, use_counts

NORMAL = DISTRIBUTIONS["normal"]


def _linear_operands(node: Node, dependent: Container[Node], random: Container[Node]) -> Sequence[Node]:
    """The operands that `node` is linear in, if the others are held fixed."""
    if node.op in ("add", "sub", "neg", "float"):
        return node.args
    if node.op == "mul":
        return [max(node.args, key=lambda arg: (arg in dependent, arg.serial))]
    if node.op == "pick" and node.args[0] not in random:
        return node.args[1:]
    return node.args[:1] if node.op == "div" else ()


def gaussian_sheets(observations: Iterable[Node], nodes: Sequence[Node]) -> list[Sheet]:
    """The observations that are normal densities, and that no finite draw affects."""
    switched, found = descendants(nodes, finite_draws(nodes)), []
    for node in observations:
        if node.op == "density" and node.data is NORMAL and node.args[0] is TRUE and node not in switched:
            found.append(Sheet([node], [node], {}))
        elif node.op == "plate" and node not in switched:
            sheet = opened(node)
            random_guards = draws_in(density.args[0] for density in sheet.densities)
            if all(row.data is NORMAL for row in sheet.densities) and not random_guards:
                found.append(sheet)
    return found


def network_draws(nodes: Sequence[Node], sheets: Sequence[Sheet]) -> set[Node]:
    """The normal draws that enter the means of one another and of the sheets linearly, and no deviation."""
    densities = [density for sheet in sheets for density in sheet.densities]
    switched = descendants(nodes, finite_draws(nodes))
    draws = {node for node in nodes if node.op == "draw" and node.data is NORMAL and node not in switched}
    everything = ancestors([*draws, *densities])
    random = descendants(everything, [node for node in everything if node.op in RANDOM_OPS])
    while draws:
        dependent = descendants(everything, draws)
        spine = {*draws, *densities}
        bent: list[Node] = []
        factors: list[Node] = []
        for node in filter(spine.__contains__, reversed(everything)):
            gaussian = node in draws or node.op == "density"
            linear = node.args[:-1] if gaussian else _linear_operands(node, dependent, random)
            spine.update(linear)
            others = [
                arg for arg in node.args if arg not in linear or node.args.count(arg) > linear.count(arg)
            ]
            (factors if node.op == "mul" else bent).extend(filter(dependent.__contains__, others))
        # A product of two linear nodes costs a draw only if no other demotion has settled it.
        demoted = draws.intersection(ancestors(bent)) or draws.intersection(ancestors(factors))
        if not demoted:
            break
        draws -= demoted
    return draws


class Network:
    """The form of each linear node. A variable's key is its node's serial number, until `ranks` orders it."""

    def __init__(self, graph: Graph, nodes: Sequence[Node], draws: set[Node]) -> None:
        self.graph = graph
        self.dependent = descendants(nodes, draws)
        self.forms: dict[Node, Form] = {}
        self.definitions: dict[int, Form] = {}
        uses = use_counts(nodes)
        for node in filter(self.dependent.__contains__, nodes):
            try:
                form = {node.serial: ONE} if node in draws else self._form(node, self.forms, {})
            except Unfit:
                continue
            if uses[node] > 1 and len(form) - (CONSTANT in form) > 1:
                self.definitions[node.serial], form = form, {node.serial: ONE}
            self.forms[node] = form

    def difference(self, a: Node, b: Node, columns: Mapping[Node, Number] | None = None) -> Form:
        forms: Mapping[Node, Form] = self.forms
        if columns:
            forms = inner = ChainMap({}, self.forms)
            for node in ancestors([a, b], self.forms):
                if any(arg in inner for arg in node.args):
                    inner[node] = self._form(node, inner, columns)
        return add_to(dict(self._operand(a, forms, columns)), -ONE, self._operand(b, forms, columns))

    def number(self, node: Node, columns: Mapping[Node, Number] | None = None) -> Number:
        """The value of a node that does not depend on the network."""
        if node in self.dependent:
            raise Unfit
        if columns and node.op != "const":
            parts = ancestors([node])
            if any(part in columns for part in parts):
                if any(part.op == "draw" for part in parts):
                    raise Unfit
                return np.asarray(evaluate([node], columns)[0], float)
        return as_number(self.graph, node)

    def _operand(self, node: Node, forms: Mapping[Node, Form], columns: Mapping[Node, Number] | None) -> Form:
        return forms[node] if node in forms else {CONSTANT: self.number(node, columns)}

    def _form(self, node: Node, forms: Mapping[Node, Form], columns: Mapping[Node, Number]) -> Form:
        form: Form = {}
        if node.op in ("add", "sub"):
            form = dict(self._operand(node.args[0], forms, columns))
            return add_to(
                form, ONE if node.op == "add" else -ONE, self._operand(node.args[1], forms, columns)
            )
        if node.op in ("neg", "float"):
            return add_to(
                form, -ONE if node.op == "neg" else ONE, self._operand(node.args[0], forms, columns)
            )
        if node.op in ("mul", "div"):
            linear, other = node.args[::-1] if node.op == "mul" and node.args[1] in forms else node.args
            factor = self.number(other, columns)
            return add_to(
                form, factor if node.op == "mul" else 1 / factor, self._operand(linear, forms, columns)
            )
        if (
            node.op != "pick"
            or not columns
            or not isinstance(at := self.number(node.args[0], columns), np.ndarray)
        ):
            raise Unfit
        for value, option in zip(node.args[0].domain.values, node.args[1:], strict=True):
            add_to(form, 1.0 * (at == value), self._operand(option, forms, columns))
        return form

    def ranks(self, rows: Iterable[tuple[int, Form]]) -> dict[int, int]:
        """An order of elimination, given each row with its age: what is first read latest goes first.

        That runs backwards along a chain and up a hierarchy, and leaves shared draws to the end.
        """
        first_read: dict[int, tuple[int, int]] = {}
        unread: dict[int, tuple[int, int]] = {key: (key, 1) for key in self.definitions}
        for age, form in sorted([*rows, *self.definitions.items()], key=lambda pair: pair[0]):
            for key in form:
                (unread if key == age else first_read).setdefault(key, (age, int(key == age)))
        ages = unread | {key: age for key, age in first_read.items() if key not in self.definitions}
        ages.pop(CONSTANT, None)
        order = sorted(ages, key=lambda key: (*ages[key], key), reverse=True)
        return {key: rank for rank, key in enumerate(order)} | {CONSTANT: CONSTANT}
