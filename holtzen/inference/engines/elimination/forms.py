"""Forms: a node's values as a table over variables, shared by structure and computed when first needed."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from holtzen.inference.circuits import tabulation
from holtzen.inference.circuits.circuit import Shape
from holtzen.ir.domain import Domain
from holtzen.ir.node import Node
from holtzen.ir.weights import Array, Weights

Scope = tuple[int, ...]

DEEPEST = 30


class Form:
    """A node's value at each joint value of some variables: one code, or if `random`, a row of probabilities."""

    def __init__(
        self, node: Node | None, domain: Domain, shape: Shape, parts: Sequence[tuple[Form, Scope]] = ()
    ):
        self.node = node
        self.domain = domain
        self.shape = shape
        self.size = math.prod(shape)
        self.parts = parts
        """The forms of the node's arguments, each with the axes that it spans."""
        drawn = node is not None and node.op in ("draw", "table")
        self.random: bool = drawn or any(form.random for form, _ in parts)
        self.depth: int = 1 + max([form.depth for form, _ in parts], default=0)
        self.position = 0
        """The code of a constant."""

    def _spread(self, array: Array, axes: Scope) -> Array:
        order = sorted(range(len(axes)), key=axes.__getitem__)
        moved = array.transpose([*order, *range(len(axes), array.ndim)])
        return moved[(*(slice(None) if axis in axes else None for axis in range(len(self.shape))), ...)]

    def argument_codes(self) -> list[Array]:
        return [self._spread(form.codes, axes) for form, axes in self.parts]

    def argument_values(self) -> list[Array]:
        return [
            tabulation.values_at(form.domain, codes)
            for (form, _), codes in zip(self.parts, self.argument_codes(), strict=True)
        ]

    @cached_property
    def codes(self) -> Array:
        if self.depth > DEEPEST:
            self._code_parts_first()
        if self.node is None:
            return np.arange(self.domain.size) if self.shape else np.array(self.position)
        domains, codes = [form.domain for form, _ in self.parts], self.argument_codes()
        if self.node.op != "pick":
            return tabulation.operator_codes(self.node.op, domains, codes, self.domain)
        options = [
            tabulation.recode(domain, self.domain, at)
            for domain, at in zip(domains[1:], codes[1:], strict=True)
        ]
        return np.asarray(np.take_along_axis(*self._stacked(options, codes[0]), 0)[0])

    def _code_parts_first(self) -> None:
        """A long chain of operations would otherwise recurse once for each."""
        missing: dict[Form, None] = {}
        pending = [form for form, _ in self.parts]
        while pending:
            form = pending.pop()
            if form not in missing and "codes" not in vars(form):
                missing[form] = None
                pending += [part for part, _ in form.parts]
        for form in sorted(missing, key=lambda form: form.depth):
            _ = form.codes

    def _stacked(self, options: list[Array], selector: Array) -> tuple[Array, Array]:
        return np.stack(np.broadcast_arrays(*options)), selector[None]

    def rows(self, exact: bool) -> Array:
        """The probability of each value, on one more axis."""
        node = self.node
        if not self.random or node is None:
            return np.asarray(
                (self.codes[..., None] == np.arange(self.domain.size)).astype(int), object if exact else float
            )
        if node.op == "draw" and all(arg.op == "const" for arg in node.args):
            parameters = tuple([arg.data for arg in node.args])
            return tabulation.masses(node.data, parameters, int(self.domain.low), self.domain.size, exact)
        if node.op == "draw":
            return tabulation.draw_rows(node, self.argument_values(), exact)
        if node.op == "table":
            table = (node.data.exact if exact else node.data.make)()
            return np.asarray(table if self.is_direct() else table[tuple(self.argument_codes())])
        options = []
        if all(form.domain is self.domain and not axes for form, axes in self.parts[1:]):
            return np.asarray(
                np.array([form.rows(exact) for form, _ in self.parts[1:]])[self.parts[0][0].codes]
            )
        for form, axes in self.parts[1:]:
            own, places = (
                form.rows(exact),
                tabulation.recode(form.domain, self.domain, np.arange(form.domain.size)),
            )
            wider = np.zeros((*form.shape, self.domain.size), own.dtype)
            np.add.at(np.moveaxis(wider, -1, 0), places, np.moveaxis(own, -1, 0))
            options.append(self._spread(wider, axes))
        selector = self._spread(self.parts[0][0].codes, self.parts[0][1])
        return np.asarray(np.take_along_axis(*self._stacked(options, selector[..., None]), 0)[0])

    def is_direct(self) -> bool:
        """Whether the arguments are distinct variables, in order."""
        return all(form.node is None and axes == (place,) for place, (form, axes) in enumerate(self.parts))

    @cached_property
    def weights(self) -> Weights:
        node = self.node
        if node and node.op in ("density", "weight", "plate"):
            return tabulation.observed_weights(node, self.argument_values(), self.shape)
        if node and tabulation.may_underflow(node):
            return tabulation.draw_weights(node, self.argument_values(), self.shape)
        return Weights((*self.shape, self.domain.size), lambda: self.rows(False), lambda: self.rows(True))

    def offsets(self, width: int) -> Array:
        """Where the entries for each joint value start in the node's own table, which has `width` for each."""
        flat = np.zeros((1,) * len(self.shape), np.int64)
        for (form, _), codes in zip(self.parts, self.argument_codes(), strict=True):
            flat = flat * form.domain.size + codes
        return flat * width
