"""Nodes as SMT-LIB formulas, under Python's arithmetic.

The encoding only ever forgets: whatever it cannot say exactly is a free variable within its domain.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from holtzen.ir.domain import Domain
from holtzen.ir.node import Node, by_age
from holtzen.ir.operators import FAILURES, OPERATORS

_MOST_CASES = 256


def _number(value: Any, sort: str) -> str:
    top, bottom = abs(value).as_integer_ratio()
    text = f"(/ {top}.0 {bottom}.0)" if sort == "Real" else str(top)
    return f"(- {text})" if value < 0 else text


def _is_finite(value: Any) -> bool:
    return bool(abs(value) < 1 << 4000)


def _sort(domain: Domain) -> str:
    """Finite floats and strings are known by their position, so IEEE rounding never meets Z3's reals."""
    if domain.kind == "bool":
        return "Bool"
    return "Int" if domain.integral or domain.size else "Real"


def _by_position(node: Node) -> bool:
    return bool(node.domain.size) and not node.domain.integral


def _floor_quotient(a: str, b: str) -> str:
    return f"(ite (> {b} 0) (div {a} {b}) (div (- {a}) (- {b})))"


_ARITHMETIC: dict[str, Callable[..., str]] = {
    "eq": "(= {} {})".format,
    "lt": "(< {} {})".format,
    "le": "(<= {} {})".format,
    "add": "(+ {} {})".format,
    "sub": "(- {} {})".format,
    "mul": "(* {} {})".format,
    "neg": "(- {})".format,
    "abs": "(ite (< {0} 0) (- {0}) {0})".format,
}
_INTEGER: dict[str, Callable[..., str]] = {
    **_ARITHMETIC,
    "floor": "{}".format,
    "floordiv": _floor_quotient,
    "mod": lambda a, b: f"(- {a} (* {b} {_floor_quotient(a, b)}))",
}
_REAL: dict[str, Callable[..., str]] = {
    **_ARITHMETIC,
    "div": "(/ {} {})".format,
    "floor": "(to_int {})".format,
    "mod": "(- {0} (* {1} (to_real (to_int (/ {0} {1})))))".format,
}


class Encoding:
    def __init__(self, roots: Sequence[Node], most_nodes: int) -> None:
        self.declarations: list[str] = []
        self.facts: list[str] = []
        defined: dict[Node, None] = {}
        pending = deque(roots)
        while pending and len(defined) < most_nodes:
            node = pending.popleft()
            if node.op != "const" and node not in defined:
                defined[node] = None
                if node.op != "table":
                    pending += node.args
        nodes = sorted({node: None for node in (*defined, *pending) if node.op != "const"}, key=by_age)
        self._names = {node: f"n{place}" for place, node in enumerate(nodes)}
        for node in nodes:
            self.declarations.append(f"(declare-const {self._names[node]} {_sort(node.domain)})")
            self.facts += [*self._domain_facts(node), *(self._definition(node) if node in defined else ())]

    def term(self, node: Node) -> str:
        return self._names.get(node) or self._literal(node.domain, node.data)

    def _literal(self, domain: Domain, value: Any) -> str:
        if domain.kind == "bool":
            return "true" if value else "false"
        return _number(value if domain.integral else domain.position(value), "Int")

    def _is(self, node: Node, value: Any) -> str:
        return f"(= {self.term(node)} {self._literal(node.domain, value)})"

    def _as_number(self, node: Node, sort: str) -> str | None:
        domain = node.domain
        if not domain.numeric or (
            _by_position(node) and not (domain.size <= _MOST_CASES and all(map(_is_finite, domain.values)))
        ):
            return None
        if node.op == "const":
            return _number(node.data, sort) if _is_finite(node.data) else None
        if _by_position(node) or domain.kind == "bool":
            text = _number(domain.values[-1], sort)
            for value in domain.values[:-1]:
                text = f"(ite {self._is(node, value)} {_number(value, sort)} {text})"
            return text
        return f"(to_real {self.term(node)})" if sort != _sort(domain) else self.term(node)

    def _domain_facts(self, node: Node) -> list[str]:
        domain, name = node.domain, self._names[node]
        if domain.kind == "bool":
            return []
        if _by_position(node):
            return [f"(<= 0 {name} {domain.size - 1})"]
        if 0 < domain.size <= _MOST_CASES and not isinstance(domain.values, range):
            return [f"(or {' '.join(self._is(node, value) for value in domain.values)})"]
        ends = (("<=", domain.low), (">=", domain.high))
        sort = _sort(domain)
        return [f"({sign} {_number(end, sort)} {name})" for sign, end in ends if _is_finite(end)]

    def _definition(self, node: Node) -> list[str]:
        name, args = self._names[node], node.args
        if node.op in ("and", "or", "not"):
            return [f"(= {name} ({node.op} {' '.join(map(self.term, args))}))"]
        if node.op == "pick":
            values = args[0].domain.values
            # True and 1 are one number to Z3, so they cannot tell options apart.
            if len(set(values)) < len(values) and not _by_position(args[0]):
                return []
            cases = zip(values, args[1:], strict=True)
            return [f"(=> {self._is(args[0], value)} {self._same(node, option)})" for value, option in cases]
        if node.op == "draw":
            return self._support(node)
        if node.op not in OPERATORS:
            return []
        count = math.prod(arg.domain.size for arg in args)
        integral = all(arg.domain.integral for arg in (node, *args))
        linear = node.op not in ("mul", "floordiv", "mod") or any(arg.op == "const" for arg in args)
        if 0 < count <= _MOST_CASES and not (integral and linear and node.op in _INTEGER):
            return self._tabulated(node)
        if integral:
            return self._arithmetic(node, _INTEGER, "Int")
        return self._arithmetic(node, _REAL, "Real") if any(arg.domain.kind == "real" for arg in args) else []

    def _same(self, node: Node, option: Node) -> str:
        if _by_position(node) and option.domain.size <= _MOST_CASES:
            kept = [value for value in option.domain.values if node.domain.position(value) >= 0]
            return f"(and true {' '.join(f'(=> {self._is(option, v)} {self._is(node, v)})' for v in kept)})"
        sort = _sort(node.domain)
        value = (
            None
            if _by_position(node)
            else self.term(option)
            if sort == "Bool"
            else self._as_number(option, sort)
        )
        return f"(= {self._names[node]} {value})" if value else "true"

    def _support(self, draw: Node) -> list[str]:
        """The ends that are parameters themselves, as in `unif(lo, hi)`."""
        sort, name = _sort(draw.domain), self._names[draw]
        ends = zip(("<=", ">="), draw.data.ends(*draw.args), strict=True)
        terms = [(sign, self._as_number(end, sort)) for sign, end in ends if isinstance(end, Node)]
        return [f"({sign} {term} {name})" for sign, term in terms if term]

    def _tabulated(self, node: Node) -> list[str]:
        facts = []
        for row in itertools.product(*(arg.domain.values for arg in node.args)):
            try:
                result = OPERATORS[node.op].function(*row)
            except FAILURES:
                continue
            if node.domain.integral or node.domain.position(result) >= 0:
                given = " ".join(self._is(arg, value) for arg, value in zip(node.args, row, strict=True))
                facts.append(f"(=> (and true {given}) {self._is(node, result)})")
        return facts

    def _arithmetic(self, node: Node, table: dict[str, Callable[..., str]], sort: str) -> list[str]:
        name, args, op = self._names[node], node.args, node.op
        if op == "pow" and args[1].op == "const" and args[1].data == 2:
            op, args = "mul", (args[0], args[0])
        terms = [self._as_number(arg, sort) for arg in args]
        if None in terms:
            return []
        if op == "sqrt":
            return [f"(=> (>= {terms[0]} 0) (= (* {name} {name}) {terms[0]}))"]
        if op == "exp":
            return [f"(> {name} 0)", f"(>= {name} (+ 1 {terms[0]}))", f"(= (< {name} 1) (< {terms[0]} 0))"]
        if op not in table:
            return []
        if op == "mul" and (few := [at for at in (0, 1) if 1 < args[at].domain.size <= 64]):
            # Splitting on a factor with few values keeps the problem linear.
            factor, other = args[few[0]], terms[1 - few[0]]
            return [
                f"(=> {self._is(factor, v)} (= {name} (* {_number(v, sort)} {other})))"
                for v in factor.domain.values
            ]
        fact = f"(= {name} {table[op](*terms)})"
        return [f"(=> (not (= {terms[1]} 0)) {fact})" if op in ("div", "floordiv", "mod") else fact]
