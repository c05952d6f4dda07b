"""Writing nodes onto a tape, to evaluate them on batches.

A row holds a node's number. Where floats cannot tell its values apart (strings, None, 1 beside 1.0), the
node is coded: its row holds the position in its domain.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from holtzen.ir import arrays
from holtzen.ir.distributions import Backend
from holtzen.ir.domain import MOST_LISTED, Domain
from holtzen.ir.linear import linear_parts
from holtzen.ir.node import FALSE, TRUE, WEIGHT_OPS, Node, ancestors, use_counts
from holtzen.ir.operators import FAILURES, OPERATORS
from holtzen.ir.plate_weights import plate_evaluator
from holtzen.ir.tape import Program, Tape, keeps_wide_integers
from holtzen.ir.weights import Array, Weights, Wide

_WIDEST = 1 << 53
_Form = tuple[float, dict[int, float]]
"""A constant, and a coefficient for each row."""


def is_wide(domain: Domain) -> bool:
    return domain.integral and bool(domain.size) and max(-domain.low, domain.high) > _WIDEST


@lru_cache(maxsize=4096)
def is_coded(domain: Domain) -> bool:
    if not domain.listed:
        return False
    if not domain.numeric or is_wide(domain):
        return True
    values = domain.values
    return not isinstance(values, range) and (
        len(set(values)) < len(values) or any(v != v or (type(v) is int and abs(v) > _WIDEST) for v in values)
    )


class Lowering:
    """Lowers all that `roots` depend on. `source` gives the row of each draw, and of each node of `border`."""

    def __init__(
        self,
        tape: Tape,
        roots: Sequence[Node],
        source: Callable[[Lowering, Node], int],
        border: Iterable[Node] = (),
    ) -> None:
        self.tape = tape
        self.zero, self.one = tape.constant(0.0), tape.constant(1.0)
        self._rows = {node: source(self, node) for node in border}
        self._forms: dict[Node, _Form] = {}
        nodes = ancestors(roots, self._rows)
        self._uses = use_counts(nodes, roots)
        for node in nodes:
            if node.op in OPERATORS or node.op == "pick":
                self._lower(node)
            elif node.op not in WEIGHT_OPS:
                self._rows[node] = source(self, node)

    def row(self, node: Node) -> int:
        if node not in self._rows:
            if node.op == "const":
                return self.zero if is_coded(node.domain) else self.tape.constant(float(node.data))
            self._rows[node] = self.combination(*self._form(node))
        return self._rows[node]

    def number(self, node: Node) -> int:
        if not is_coded(node.domain):
            return self.row(node)
        self.tape.wide |= is_wide(node.domain)
        return self.lookup(
            self.row(node), [v if isinstance(v, int | float) else math.nan for v in node.domain.values]
        )

    def position(self, node: Node) -> int:
        return self.row(node) if is_coded(node.domain) else self._position_of(self.row(node), node.domain)

    def at_position(self, position: int, domain: Domain) -> int:
        """The row of a node that has this domain, from the row of its position."""
        if is_coded(domain) or domain.kind == "bool":
            return position
        if isinstance(domain.values, range):
            return self.combination(domain.low, {position: 1})
        return self.lookup(position, domain.values)

    def flat_position(self, nodes: Sequence[Node]) -> int:
        """Of their joint value, in row-major order."""
        terms: dict[int, float] = {}
        stride = 1
        for node in reversed(nodes):
            row = self.position(node)
            terms[row] = terms.get(row, 0) + stride
            stride *= node.domain.size
        return self.combination(0, terms)

    def lookup(self, position: int, values: Iterable[Any]) -> int:
        options = tuple(map(self.tape.constant, values))
        return options[0] if len(options) == 1 else self.tape.emit((arrays.pick,), position, options)

    def apply(self, op: str, *rows: int) -> int:
        return self.tape.emit((arrays.OPERATIONS[op],), *rows)

    def combination(self, constant: float, terms: dict[int, float]) -> int:
        tape = self.tape
        constant += sum(scale * tape.values[row] for row, scale in terms.items() if row in tape.values)
        rows = tuple(sorted(row for row, scale in terms.items() if scale and row not in tape.values))
        if not rows:
            return tape.constant(float(constant))
        if constant == 0 and all(terms[row] == 1 for row in rows):
            return rows[0] if len(rows) == 1 else tape.emit((arrays.total,), rows)
        coefficients = tuple([tape.constant(float(terms[row])) for row in rows])
        return tape.emit((arrays.combination,), tape.constant(float(constant)), coefficients, rows)

    def log_weight(self, node: Node) -> tuple[int, int]:
        """The rows of an observation's log weight, and of its count of density factors."""
        tape = self.tape
        if node.op == "density":
            kernel, operands = arrays.density_kernel(node)
            count = self.row(node.args[0]) if node.data.continuous else self.zero
            return tape.emit(kernel, *map(self.number, operands)), count
        if node.op == "plate":
            plate, rows = plate_evaluator(node.data), tuple(map(self.number, node.args)) or (self.zero,)
            tape.hidden_entries[(plate.log_weight,)] = plate.entries
            fixed = plate.fixed_count
            count = tape.emit((plate.count,), rows) if fixed is None else tape.constant(fixed)
            return tape.emit((plate.log_weight,), rows), count
        if node.op == "factor":
            position, (logs, counts) = self.flat_position(node.args), constant_logs(node.data)
            return self.lookup(position, logs), self.lookup(position, counts) if any(counts) else self.zero
        weight = node.args[0] if node.op == "weight" else node
        if weight is TRUE or weight is FALSE or (weight.op == "const" and weight.data == 0):
            return self.zero if weight is TRUE else tape.constant(arrays.LOG_ZERO), self.zero
        return tape.emit((arrays.logarithm,), self.number(weight)), self.zero

    def _lower(self, node: Node) -> None:
        domain, args = node.domain, node.args
        if domain.kind == "real" and (parts := linear_parts(node)):
            self._forms[node] = self._opened(parts)
        elif node.op == "pick":
            options = tuple([self._as_member(option, domain) for option in args[1:]])
            self._rows[node] = self.tape.emit((arrays.pick,), self.position(args[0]), options)
        elif _needs_table(node):
            stored = _tabulated(node.op, tuple([arg.domain for arg in args]), domain)
            self._rows[node] = self.lookup(self.flat_position(args), stored)
        elif any(is_wide(own.domain) for own in (node, *args)):
            self.tape.wide = True
            kernel = (_in_python, node.op, tuple([arg.domain.integral for arg in args]), domain)
            self._rows[node] = self.tape.emit(kernel, *map(self.number, args))
        else:
            result = self.apply(node.op, *map(self.number, args))
            self._rows[node] = self._position_of(result, domain) if is_coded(domain) else result

    def _as_member(self, option: Node, domain: Domain) -> int:
        if not is_coded(domain):
            return self.number(option)
        if not option.domain.listed:
            return self._position_of(self.number(option), domain)
        return self.lookup(self.position(option), [max(domain.position(v), 0) for v in option.domain.values])

    def _position_of(self, number: int, domain: Domain) -> int:
        if domain.size == 1:
            return self.zero
        if domain.kind == "bool" or isinstance(domain.values, range):
            return self.combination(-domain.low, {number: 1})
        return self.tape.emit((_nearest, domain), number)

    def _form(self, node: Node) -> _Form:
        """A sum whose only user has absorbed it is worked out again if it is asked for after all."""
        if node not in self._forms:
            for own in ancestors([node], self._rows):
                self._forms[own] = self._opened(linear_parts(own))
        return self._forms[node]

    def _opened(self, parts: list[tuple[Node, float]]) -> _Form:
        """Absorb the sums that nothing else reads, so that a long sum is one operation."""
        constant, terms = 0.0, dict[int, float]()
        for part, scale in parts:
            form = self._forms.get(part)
            if form and self._uses[part] == 1:
                del self._forms[part]
            elif not form or len(form[1]) > 1:
                form = (part.data, {}) if part.op == "const" else (0.0, {self.number(part): 1.0})
            constant += scale * form[0]
            if not terms and scale == 1 and len(form[1]) > 1:
                terms = form[1]
            else:
                for row, coefficient in form[1].items():
                    terms[row] = terms.get(row, 0.0) + scale * coefficient
        return constant, terms


def _needs_table(node: Node) -> bool:
    """Finite floats must round exactly as in Python, and coded values have no arithmetic."""
    domains = [own.domain for own in (node, *node.args)]
    if (
        not all(domain.listed for domain in domains)
        or math.prod(d.size for d in domains[1:]) > 4 * MOST_LISTED
    ):
        return False
    exact = node.op in (
        "not",
        "and",
        "or",
        "eq",
        "lt",
        "le",
        "add",
        "sub",
        "mul",
        "div",
        "neg",
        "abs",
        "floor",
    )
    return any(map(is_coded, domains)) or not (exact or all(domain.integral for domain in domains))


@lru_cache(maxsize=256)
def _tabulated(op: str, operands: tuple[Domain, ...], result: Domain) -> list[Any]:
    rows = itertools.product(*(domain.values for domain in operands))
    return [_stored(op, row, result) for row in rows]


def _stored(op: str, operands: Sequence[Any], result: Domain) -> Any:
    try:
        value = OPERATORS[op].function(*operands)
    except FAILURES:
        return 0 if is_coded(result) or not result.size else result.values[0]
    return max(result.position(value), 0) if is_coded(result) else value


@keeps_wide_integers
def _in_python(_: Backend, op: str, integral: tuple[bool, ...], result: Domain, *operands: Array) -> Any:
    def compute(*row: Any) -> Any:
        return _stored(op, [int(v) if whole else v for v, whole in zip(row, integral, strict=True)], result)

    return np.frompyfunc(compute, len(operands), 1)(*operands)


def _nearest(b: Backend, domain: Domain, number: Any) -> Any:
    return b.xp.searchsorted(_midpoints(domain), number)


@lru_cache(maxsize=256)
def _midpoints(domain: Domain) -> Array:
    """Each value lies above the entry before its position, and not above the entry at it."""
    values = np.array(domain.values, float)
    middles = values[:-1] / 2 + values[1:] / 2
    is_between = middles < values[1:]
    return np.where(is_between, middles, values[:-1])


def constant_logs(weights: Weights) -> tuple[list[float], list[float]]:
    """The log of each entry of a known table, and its count of density factors."""
    assert weights.make
    values = weights.make()
    wide = (
        values if isinstance(values, Wide) else Wide(np.asarray(values, float), np.zeros(weights.shape, int))
    )
    logs, counts, offset = Wide(np.asarray(wide.mantissas), np.asarray(wide.exponents)).to_logs()
    return np.maximum(np.ravel(logs) + offset, arrays.LOG_ZERO).tolist(), np.ravel(counts * 1.0).tolist()


def evaluator(inputs: Sequence[Node], outputs: Sequence[Node]) -> Program:
    """From the numbers of `inputs`, an array (inputs, batch), to those of `outputs`; observations give logs."""
    tape = Tape()
    rows = {node: tape.input() for node in inputs}
    lowering = Lowering(tape, outputs, lambda _, node: rows[node], inputs)
    results = [lowering.log_weight(n)[0] if n.op in WEIGHT_OPS else lowering.number(n) for n in outputs]
    return tape.program(list(rows.values()), results)
