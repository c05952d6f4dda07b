"""Lowering a finite graph to factors over as few variables as will do.

A node need not be a variable. While it is cheap to, it stays a form: a table over other variables.
Forms are shared, so the thousandth step of a chain costs a lookup.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.circuits import tabulation
from holtzen.inference.circuits.circuit import Indices, Shape
from holtzen.inference.engines.elimination.forms import DEEPEST, Form, Scope
from holtzen.inference.protocol import Decline
from holtzen.ir.domain import BOOLEAN, Domain
from holtzen.ir.node import WEIGHT_OPS, Node, use_counts
from holtzen.ir.weights import Array, Rows, Weights

MOST_CELLS = 1 << 26
_INLINED = 16
_DENSE = 512
_MULTIPLEXED = 2048
_LOG_MASSES_PER_WORK = 16


class Function(NamedTuple):
    """The last variable of a factor's scope is `form` of the others. Only those entries are ever visited."""

    form: Form


class Extract(NamedTuple):
    """Some entries of a leaf."""

    weights: Weights
    indices: Callable[[], Indices]


class Factor(NamedTuple):
    scope: Scope
    content: Weights | Function | Extract
    defines: int | None = None
    """A variable over which this factor sums to 1, together with any others that define it."""


View = tuple[Form, Scope]


def _known_positions(observations: Sequence[Node]) -> dict[Node, int]:
    """The nodes whose value the evidence fixes. Fixing a variable takes it out of every factor."""
    known: dict[Node, int] = {}
    pending = [(node, 1) for node in observations if node.domain is BOOLEAN]
    while pending:
        node, position = pending.pop()
        if node in known or node.op == "const":
            continue
        known[node] = position
        if node.op == "not":
            pending.append((node.args[0], 1 - position))
        elif node.op == ("and" if position else "or"):
            pending += [(arg, position) for arg in node.args]
        elif node.op == "eq" and position and node.args[1].op == "const" and node.args[0].domain.listed:
            matches = [
                at for at, value in enumerate(node.args[0].domain.values) if value == node.args[1].data
            ]
            pending += [(node.args[0], at) for at in matches if len(matches) == 1]
    return known


class Lowering:
    def __init__(self, subquery: SubQuery) -> None:
        self.sizes: list[int] = []
        self.factors: list[Factor] = []
        self.slow_entries = 0
        self._functions: dict[int, Scope] = {}
        self._views: dict[Node, View] = {}
        self._forms: dict[Hashable, Form] = {}
        self._contents: dict[Hashable, Weights | Extract] = {}
        self._uses = use_counts(subquery.nodes, subquery.roots)
        known = _known_positions(subquery.observations)
        plain_draws: dict[Hashable, View] = {}
        for node in subquery.nodes:
            private = node.op == "draw" and self._uses[node] == 1 and node not in known
            if private and (view := plain_draws.get((node.data, node.args))):
                self._views[node] = view
                continue
            self._lower(node, known.get(node))
            if private and not self._views[node][1]:
                plain_draws[node.data, node.args] = self._views[node]
        for node in subquery.observations:
            # Each is true now, unless the evidence contradicts itself.
            if node.op not in WEIGHT_OPS and known.get(node, node.data) != 1:
                self.factors.append(
                    Factor((), Weights((), lambda: np.zeros(()), lambda: np.zeros((), object)))
                )
        self.scopes = [tuple(map(self._variable, target.cells)) for target in subquery.targets]

    def decided_by(self, variables: Scope) -> set[int]:
        """These, and the variables that are functions of them. Over a function, the sum is also the maximum."""
        decided = set(variables)
        for variable, inputs in self._functions.items():
            if decided.issuperset(inputs):
                decided.add(variable)
        return decided

    def _view(self, node: Node) -> View:
        view = self._views.get(node)
        if view is None:
            view = self._views[node] = (self._constant(node.domain, 0), ())
        return view

    def _constant(self, domain: Domain, position: int) -> Form:
        form = self._forms.get((domain, position))
        if form is None:
            form = self._forms[domain, position] = Form(None, domain, ())
            form.position = position
        return form

    def _identity(self, domain: Domain) -> Form:
        return self._forms.get(domain) or self._forms.setdefault(domain, Form(None, domain, (domain.size,)))

    def _combine(self, node: Node, views: Sequence[View]) -> View:
        places: dict[int, int] = {}
        parts = tuple(
            [
                (form, scope and tuple([places.setdefault(v, len(places)) for v in scope]))
                for form, scope in views
            ]
        )
        key = (node.op, node.data, node.domain, parts)
        form = self._forms.get(key)
        if form is None:
            form = self._forms[key] = Form(node, node.domain, tuple([self.sizes[v] for v in places]), parts)
            if node.op != "table" and not tabulation.is_vectorised(
                node.op, [arg.domain for arg in (*node.args, node)]
            ):
                self.slow_entries += form.size * (node.op != "pick")
            if tabulation.may_underflow(node):
                self.slow_entries += form.size * node.domain.size // _LOG_MASSES_PER_WORK
        return form, tuple(places)

    def _lower(self, node: Node, known: int | None) -> None:
        if node.domain.size > 1 << 17:
            raise Decline(
                f"an integer{f' at line {node.span.line}' if node.span else ''} takes too many values for a table"
            )
        views = list(map(self._view, node.args))
        for place, (form, _) in enumerate(views):
            if form.random and not (node.op == "pick" and place):
                views[place] = self._materialise(node.args[place])
        view = self._combine(node, views)
        if view[0].size > _INLINED and len(view[1]) > 1:
            view = self._narrow(node, view)
        form, scope = self._views[node] = view
        if form.size > MOST_CELLS:
            raise Decline(
                f"a table at line {node.span.line if node.span else '?'} would have {form.size:.3g} entries"
            )
        if node.op in WEIGHT_OPS:
            self.factors.append(Factor(scope, self._content(form, None)))
        elif known is not None:
            self.factors.append(Factor(scope, self._content(form, known)))
            self._views[node] = self._constant(node.domain, known), ()
        elif not self._stays_a_form(node, form):
            self._materialise(node)

    def _stays_a_form(self, node: Node, form: Form) -> bool:
        private = self._uses[node] == 1
        if form.random:
            fusable = (
                isinstance(node.data, Rows) if node.op == "table" else not tabulation.may_underflow(node)
            )
            return (
                private and fusable and form.depth < DEEPEST and form.size * form.domain.size <= _MULTIPLEXED
            )
        if len(form.shape) <= 1:
            return True
        return form.size <= (_INLINED if private else 0) or form.size <= min(2 * form.domain.size - 1, _DENSE)

    def _narrow(self, node: Node, view: View) -> View:
        """Give variables to the arguments that widen the node's table, and split a wide pick by its options."""
        spanned = {scope[0] for _, scope in map(self._view, node.args) if len(scope) == 1}
        for arg in node.args:
            form, scope = self._view(arg)
            extra = math.prod(self.sizes[v] for v in scope if v not in spanned)
            if (len(scope) > 1 and extra > form.domain.size) or (
                scope and not form.random and extra >= 8 * form.domain.size
            ):
                self._materialise(arg)
        view = self._combine(node, [self._view(arg) for arg in node.args])
        if node.op != "pick" or view[0].size * (node.domain.size if view[0].random else 1) <= _MULTIPLEXED:
            return view
        for arg in node.args:
            if self._view(arg)[0].random:
                self._materialise(arg)
        view = self._combine(node, [self._view(arg) for arg in node.args])
        each = max(form.size for form, _ in view[0].parts[1:]) * view[0].parts[0][0].size * node.domain.size
        return self._multiplex(node) if view[0].size > each * len(node.args) else view

    def _multiplex(self, node: Node) -> View:
        """One factor for each option: where the selector names it, the result equals it."""
        selector, result = self._view(node.args[0]), self._new_variable(node.domain)
        for position, option in enumerate(node.args[1:]):
            form, scope = self._combine(node, [selector, self._view(option), result])
            key = (form, "option", position)
            if key not in self._contents:
                self._contents[key] = _indicator(form.shape, _agreement(form, position))
            self.factors.append(Factor(scope, self._contents[key], result[1][0]))
        return result

    def _new_variable(self, domain: Domain) -> View:
        self.sizes.append(domain.size)
        return self._identity(domain), (len(self.sizes) - 1,)

    def _materialise(self, node: Node) -> View:
        form, scope = view = self._view(node)
        if form.node is None and scope:
            return view
        view = self._views[node] = self._new_variable(node.domain)
        if not form.random:
            self._functions[view[1][0]] = scope
        sparse = not form.random and form.size * node.domain.size > _DENSE
        content = Function(form) if sparse else self._content(form, None)
        weighs = form.node and form.node.op == "table" and not isinstance(form.node.data, Rows)
        self.factors.append(Factor(scope + view[1], content, None if weighs else view[1][0]))
        return view

    def _variable(self, node: Node) -> int:
        return self._materialise(node)[1][0]

    def _content(self, form: Form, known: int | None) -> Weights | Extract:
        content = self._contents.get((form, known))
        if content is None:
            content = self._contents[form, known] = _content(form, known)
        return content


def _content(form: Form, known: int | None) -> Weights | Extract:
    """The form's factor: over all its values, or at the `known` one."""
    node = form.node
    if node and node.op in ("table", "factor"):
        if known is None and form.is_direct():
            weights: Weights = node.data
            return weights
        width = max(node.domain.size, 1)
        return _extract(
            node.data, lambda: form.offsets(width)[..., None] + (np.arange(width) if known is None else known)
        )
    if known is None:
        return form.weights
    if not form.random:
        return _indicator(form.shape, lambda: form.codes == known)
    return _extract(form.weights, lambda: np.arange(form.size) * form.domain.size + known)


def _extract(weights: Weights, offsets: Callable[[], Array]) -> Extract:
    def indices() -> Indices:
        flat = offsets().ravel()
        return Indices(flat, np.zeros(1, int), np.arange(flat.size))

    return Extract(weights, indices)


def _indicator(shape: Shape, holds: Callable[[], Array]) -> Weights:
    return Weights(shape, lambda: np.asarray(holds(), float), lambda: np.asarray(holds(), int).astype(object))


def _agreement(form: Form, position: int) -> Callable[[], Array]:
    def holds() -> Array:
        selector, option, result = form.argument_codes()
        return np.asarray(
            (selector != position)
            | (tabulation.recode(form.parts[1][0].domain, form.domain, option) == result)
        )

    return holds
