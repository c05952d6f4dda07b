"""Building nodes: sharing, folding and substitution."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from holtzen.ir import narrowing
from holtzen.ir.distributions import Distribution
from holtzen.ir.domain import BOOLEAN, Domain, Scalar, identity, integers, reals, single, union
from holtzen.ir.errors import Span
from holtzen.ir.node import FALSE, TRUE, Node, ancestors
from holtzen.ir.operators import FAILURES, OPERATORS, Image, image
from holtzen.ir.plate import Plate
from holtzen.ir.procedures import is_return, some_value
from holtzen.ir.tabulated import Tabulated
from holtzen.ir.weights import Array, Rows, Weights

if TYPE_CHECKING:
    from holtzen.ir.conservation import Fingerprints

Operand = Node | Scalar

_WEIGHT = reals(0)
_DEEPEST_UPDATE = 3


class Graph:
    """Makes nodes. Equal pure nodes from one graph are one object; draws and weights never are."""

    def __init__(self) -> None:
        self.span: Span | None = None
        """The place stamped on new nodes."""
        self.soft = False
        """Whether any node made so far has no finite domain."""
        self._constants: dict[Hashable, Node] = {identity(True): TRUE, identity(False): FALSE}
        self._shared: dict[Hashable, Node] = {}
        self._images: dict[Hashable, Image] = {}
        self._supports: dict[Hashable, Domain] = {}
        self._rows: dict[Hashable, Rows] = {}
        self._tabulated = Tabulated()

    def node(self, value: Operand) -> Node:
        """A node as it is, and a scalar as a constant."""
        if isinstance(value, Node):
            return value
        key = identity(value)
        found = self._constants.get(key)
        if found is None:
            found = self._constants[key] = Node("const", (), value, single(value), None)
        return found

    def apply(self, op: str, *operands: Operand) -> Node:
        args = tuple(map(self.node, operands))
        key = (op, args)
        found = self._shared.get(key)
        if found is None:
            simplify = _SIMPLIFIERS.get(op)
            found = self._shared[key] = (simplify and simplify(self, *args)) or self._operation(op, args)
        return found

    def _operation(self, op: str, args: tuple[Node, ...]) -> Node:
        if args[0].op == "const" and args[-1].op == "const":
            try:
                return self.node(OPERATORS[op].function(*[arg.data for arg in args]))
            except FAILURES:
                return self.node(False if OPERATORS[op].result == "bool" else 0)
        if (args[0].op == "pick" or args[-1].op == "pick") and (fused := self._fuse_lookups(op, args)):
            return fused
        if op in ("add", "sub") and (total := self._conserved(op, *args)) is not None:
            return self.node(total)
        domain = self.image(op, tuple([arg.domain for arg in args])).domain
        if op == "mul" and args[0] is args[1] and not domain.size:
            domain = self.image("pow", (args[0].domain, single(2))).domain
        if op == "sub" and domain.kind == "int" and _is_drawn_from(*args):
            domain = integers(0, max(domain.high, 0))
        return self._pure(op, args, domain)

    def _conserved(self, op: str, a: Node, b: Node) -> int | None:
        """The value of the sum or difference of two counters that one branch updates, if it is fixed."""
        if not (
            a.op == b.op == "pick" and a.args[0] is b.args[0] and a.domain.kind == b.domain.kind == "int"
        ):
            return None
        return self._fingerprints.constant(op, a, b)

    @cached_property
    def _fingerprints(self) -> Fingerprints:
        from holtzen.ir.conservation import Fingerprints

        return Fingerprints()

    def _pure(self, op: str, args: tuple[Node, ...], domain: Domain) -> Node:
        node = Node(op, args, None, domain, self.span)
        domain = node.domain = self._tabulated.tightened(node)
        self.soft |= not domain.size
        return self.node(domain.values[0]) if domain.size == 1 else node

    def _fuse_lookups(self, op: str, args: tuple[Node, ...]) -> Node | None:
        """An operator over constant tables with one selector is another such table."""
        selector = (args[0] if args[0].op == "pick" else args[-1]).args[0]
        columns: list[Sequence[Any]] = []
        for arg in args:
            if arg.op == "const":
                columns.append([arg.data] * selector.domain.size)
            elif is_lookup(arg) and arg.args[0] is selector:
                columns.append([option.data for option in arg.args[1:]])
            else:
                return None
        try:
            return self.pick(selector, list(map(OPERATORS[op].function, *columns, strict=True)))
        except FAILURES:
            return None

    def image(self, op: str, domains: tuple[Domain, ...]) -> Image:
        key = (op, domains)
        found = self._images.get(key)
        if found is None:
            found = image(op, domains)
            if domains[0].size and domains[-1].size:
                self._images[key] = found
        return found

    def negate(self, condition: Operand) -> Node:
        return self.apply("not", condition)

    def all_of(self, conditions: Iterable[Operand]) -> Node:
        return self._fold("and", conditions, TRUE)

    def any_of(self, conditions: Iterable[Operand]) -> Node:
        return self._fold("or", conditions, FALSE)

    def _fold(self, op: str, operands: Iterable[Operand], result: Node) -> Node:
        for operand in operands:
            result = self.apply(op, result, operand)
        return result

    def at_position(self, selector: Node, position: int) -> Node:
        """Whether `selector` takes the value at `position` of its domain."""
        if selector.domain is BOOLEAN:
            return selector if position else self.negate(selector)
        value = selector.domain.values[position]
        if isinstance(selector.domain.values, range) or isinstance(value, str):
            return self.apply("eq", selector, value)
        return self.pick(selector, [index == position for index in range(selector.domain.size)])

    def select(self, condition: Node, if_true: Operand, if_false: Operand) -> Node:
        if condition.op == "const":
            return self.node(if_true if condition.data else if_false)
        return self.pick(condition, (if_false, if_true))

    def pick(self, selector: Node, choices: Sequence[Operand]) -> Node:
        """The choice at the position of the selector's value in its domain."""
        options = list(map(self.node, choices))
        if selector.op == "not":
            selector, options = selector.args[0], options[::-1]
        for position, option in enumerate(options):
            if option is selector:
                options[position] = self.node(selector.domain.values[position])
            elif option.op == "not" and option.args[0] is selector:
                options[position] = FALSE if position else TRUE
            elif option.op == "pick" and option.args[0] is selector:
                options[position] = option.args[position + 1]
        if selector.op == "eq" and selector.args[1].op == "const" and selector.args[0].domain.listed:
            options[1] = self._at_index(options[1], selector.args[0], selector.args[1], _DEEPEST_UPDATE)
        if options.count(options[0]) == len(options):
            return options[0]
        args = (selector, *options)
        found = self._shared.get(args)
        if found is None:
            found = self._shared[args] = self._new_pick(selector, options)
        return found

    def _at_index(self, node: Node, index: Node, value: Node, depth: int) -> Node:
        """`node` where `index == value`. After `xs[i] += 1`, each item then depends on no other item."""
        if node.op == "pick" and node.args[0] is index and isinstance(index.domain.values, range):
            place = index.domain.position(value.data)
            return node.args[1 + place] if place >= 0 else node
        if not depth or node.op not in OPERATORS or node.serial < index.serial:
            return node
        args = tuple([self._at_index(arg, index, value, depth - 1) for arg in node.args])
        new = node if args == node.args else self.apply(node.op, *args)
        return node if node.domain.listed and not new.domain.listed else new

    def _new_pick(self, selector: Node, options: list[Node]) -> Node:
        domains = [option.domain for option in options]
        if selector.domain is BOOLEAN:
            no, yes = options
            if domains[0].kind != "bool" or domains[1].kind != "bool":
                domains = [self.domain_under(selector, False, no), self.domain_under(selector, True, yes)]
            elif no is FALSE or yes is FALSE:
                return self.all_of((selector, yes) if no is FALSE else (self.negate(selector), no))
            elif no is TRUE or yes is TRUE:
                return self.any_of((selector, no) if yes is TRUE else (self.negate(selector), yes))
        domain = domains[0] if domains.count(domains[0]) == len(domains) else self._union(tuple(domains))
        if domain.size == 1:
            return self.node(domain.values[0])
        if domain is selector.domain and all(
            option.op == "const" and domain.position(option.data) == position
            for position, option in enumerate(options)
        ):
            return selector
        return self._pure("pick", (selector, *options), domain)

    def _union(self, domains: tuple[Domain, ...]) -> Domain:
        found = self._supports.get(domains)
        if found is None:
            found = self._supports[domains] = union(domains)
        return found

    def domain_under(self, condition: Node, holds: bool, option: Node) -> Domain:
        if option.op == "const" or not (facts := narrowing.facts_from(condition, holds)):
            return option.domain
        domain = narrowing.narrowed(option, facts, lambda op, domains: self.image(op, domains).domain)
        return narrowing.signed(option, domain, condition, holds)

    def draw(self, family: Distribution, parameters: Sequence[Operand]) -> Node:
        args = tuple([self.node(parameter) for parameter in parameters])
        key = (family, args)
        domain = self._supports.get(key)
        if domain is None:
            domain = self._supports[key] = family.domain([arg.domain for arg in args])
            self.soft |= not domain.size
        return self.node(domain.low) if domain.size == 1 else Node("draw", args, family, domain, self.span)

    def redraw(self, like: Node) -> Node:
        """An independent draw from the same distribution."""
        return Node(like.op, like.args, like.data, like.domain, self.span)

    def table(self, rows: Array, parents: Sequence[Node], outcomes: Domain) -> Node:
        """A draw among `outcomes` from the row at the parents' positions."""
        if outcomes.size == 1:
            return self.node(outcomes.values[0])
        if any(parent.op == "const" for parent in parents):
            rows = rows[tuple(0 if parent.op == "const" else slice(None) for parent in parents)]
            parents = [parent for parent in parents if parent.op != "const"]
        key = (rows.shape, rows.tobytes())
        shared = self._rows.get(key) or self._rows.setdefault(key, Rows(rows))
        return Node("table", tuple(parents), shared, outcomes, self.span)

    def weighted(self, weights: Weights, parents: Sequence[Node], outcomes: Domain) -> Node:
        """A table draw whose rows need not be known yet. Rows that do not sum to 1 also weigh the run."""
        return Node("table", tuple(parents), weights, outcomes, self.span)

    def nondet(self) -> Node:
        return Node("nondet", (), None, BOOLEAN, self.span)

    def density(self, family: Distribution, guard: Operand, point: Operand, *parameters: Operand) -> Node:
        args = tuple(map(self.node, (guard, point, *parameters)))
        return TRUE if args[0] is FALSE else Node("density", args, family, _WEIGHT, self.span)

    def weight(self, value: Operand) -> Node:
        arg = self.node(value)
        return (
            TRUE if arg.op == "const" and arg.data == 1 else Node("weight", (arg,), None, _WEIGHT, self.span)
        )

    def factor(self, weights: Weights, args: Sequence[Node]) -> Node:
        return Node("factor", tuple(args), weights, _WEIGHT, self.span)

    def plate(self, plate: Plate, args: Sequence[Node]) -> Node:
        return Node("plate", tuple(args), plate, _WEIGHT, self.span)

    def rebuild(self, node: Node, args: Sequence[Node]) -> Node:
        """A node like `node` over other arguments."""
        self.span = node.span
        if node.op == "density":
            return TRUE if args[0] is FALSE else Node("density", tuple(args), node.data, _WEIGHT, self.span)
        if node.op in OPERATORS or node.op == "pick":
            if node.op == "pick" and args[0].op == "const":
                new = args[1 + max(node.args[0].domain.position(args[0].data), 0)]
            elif node.op == "pick":
                new = self.pick(args[0], [args[1 + place] for place in _places(node.args[0], args[0])])
            elif args[0].op == args[-1].op == "const":
                return self._operation(node.op, tuple(args))
            else:
                new = self.apply(node.op, *args)
            # A condition may have bounded it, in a form that is no longer there to see.
            lost = new.op != "const" and node.domain.listed and not new.domain.listed
            return Node("add", (new, self.node(0)), None, node.domain, node.span) if lost else new
        if node.op == "draw":
            return self.draw(node.data, args)
        if node.op == "table":
            places = [_places(old, new) for old, new in zip(node.args, args, strict=True)]
            return self.table(node.data.given[np.ix_(*places)], args, node.domain)
        if node.op == "plate":
            return self.plate(node.data, args)
        if node.op in ("invoke", "result"):
            return self._rebuild_run(node, args)
        return self.weight(args[0]) if node.op == "weight" else self.factor(node.data, args)

    def _rebuild_run(self, node: Node, args: Sequence[Node]) -> Node:
        if args[0] is not FALSE:
            return Node(node.op, tuple(args), node.data, node.domain, node.span)
        # The run is not started, so nothing reads its outputs.
        return (
            FALSE if node.op == "invoke" else TRUE if is_return(node) else self.node(some_value(node.domain))
        )

    def rewrite(self, nodes: Iterable[Node], rule: Callable[[Node, Node], Node]) -> dict[Node, Node]:
        """The new form of each node that changes. `rule` gets a node, and the same over rewritten arguments."""
        changed: dict[Node, Node] = {}
        for node in nodes:
            current = node
            if not changed.keys().isdisjoint(node.args):
                current = self.rebuild(node, [changed.get(arg, arg) for arg in node.args])
            current = rule(node, current)
            if current is not node:
                changed[node] = current
        return changed

    def substitute(
        self, roots: Sequence[Node], replacements: Mapping[Node, Node], nodes: Sequence[Node] | None = None
    ) -> list[Node]:
        """The roots with some of their ancestors replaced. The replacements themselves stay as they are.

        A caller that does this often can pass the `nodes` between the two, oldest first.
        """
        changed = dict(replacements)
        for node in ancestors(roots, replacements) if nodes is None else nodes:
            if (args := tuple([changed.get(arg, arg) for arg in node.args])) != node.args:
                changed[node] = self.rebuild(node, args)
        return [changed.get(root, root) for root in roots]


def is_lookup(node: Node) -> bool:
    """Whether `node` picks among constants."""
    return node.op == "pick" and all(option.op == "const" for option in node.args[1:])


def is_extremum(node: Node) -> bool:
    """Whether `node` picks the greater, or the lesser, of two values."""
    return node.op == "pick" and node.args[0].op in ("lt", "le") and {*node.args[0].args} == {*node.args[1:]}


def _places(old: Node, new: Node) -> Sequence[int]:
    """Where each value of `new` stood in the domain of `old`. Values that did not cannot occur."""
    if old.domain is new.domain:
        return range(old.domain.size)
    return [max(old.domain.position(value), 0) for value in new.domain.values]


def _opposite(a: Node, b: Node) -> bool:
    return (a.op == "not" and a.args[0] is b) or (b.op == "not" and b.args[0] is a)


def _connective(neutral: Node, absorbing: Node) -> Callable[[Graph, Node, Node], Node | None]:
    def simplify(_: Graph, a: Node, b: Node) -> Node | None:
        if a is neutral or a is b or b is absorbing:
            return b
        if b is neutral or a is absorbing:
            return a
        return absorbing if _opposite(a, b) else None

    return simplify


def _equal(graph: Graph, a: Node, b: Node) -> Node | None:
    if a is b and a.domain.kind != "float":
        return TRUE
    if a.op == "const" and b.op != "const":
        return graph.apply("eq", b, a)
    if a.domain is BOOLEAN and b.op == "const" and b.data in (0, 1):
        return a if b.data else graph.negate(a)
    if a.domain.numeric != b.domain.numeric and not (a.domain.listed and b.domain.listed):
        mixed, number = (b, a) if a.domain.numeric else (a, b)
        matches = [
            not isinstance(v, str | None) and graph.apply("eq", number, v) for v in mixed.domain.values
        ]
        return graph.pick(mixed, matches)
    return None


def _is(node: Node, number: int, other: Node) -> bool:
    """Whether `node` is `number`, and combining them cannot change the type of `other`."""
    if node.op != "const" or node.data != number:
        return False
    return other.domain.kind == "real" or (type(node.data) is int and isinstance(other.domain.values, range))


def _product(graph: Graph, a: Node, b: Node) -> Node | None:
    for factor, other in ((a, b), (b, a)):
        if _is(factor, 1, other):
            return other
        if factor.op == "const" and factor.data == 0 and not other.domain.size:
            return graph.node(0 if other.domain.integral and factor.domain.integral else 0.0)
    return None


def _difference(graph: Graph, a: Node, b: Node) -> Node | None:
    if a is b and a.domain.kind in ("int", "real"):
        return graph.node(0 if a.domain.integral else 0.0)
    if is_extremum(b) and a in b.args and a.domain.kind == b.domain.kind == "int":
        # Bounds would forget that `a - min(a, c)` is not negative.
        return graph.pick(b.args[0], [graph.apply("sub", a, option) for option in b.args[1:]])
    return a if _is(b, 0, a) else None


def _is_drawn_from(whole: Node, part: Node) -> bool:
    """As in `n - binomial(n, p)`, where bounds would forget that what is left is not negative."""
    return part.op == "draw" and part.data.ends(*part.args)[1] is whole


_SIMPLIFIERS: dict[str, Callable[..., Any]] = {
    "not": lambda graph, a: a.args[0] if a.op == "not" else None,
    "and": _connective(TRUE, FALSE),
    "or": _connective(FALSE, TRUE),
    "eq": _equal,
    "lt": lambda graph, a, b: FALSE if a is b else None,
    "le": lambda graph, a, b: TRUE if a is b and a.domain.kind != "float" else None,
    "add": lambda graph, a, b: a if _is(b, 0, a) else b if _is(a, 0, b) else None,
    "sub": _difference,
    "mul": _product,
    "div": lambda graph, a, b: a if a.domain.kind == "real" and _is(b, 1, a) else None,
    "floor": lambda graph, a: a if a.domain.kind == "int" and not a.domain.listed else None,
    "float": lambda graph, a: a if a.domain.kind == "real" else None,
}
