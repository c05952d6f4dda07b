"""Replacing a linear-Gaussian network by its evidence and the posterior of the forms that the rest reads."""

import math
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from holtzen.inference.numeric.least_squares import CONSTANT, Factorisation, Form, add_to, dot
from holtzen.inference.numeric.networks import NORMAL, Network, gaussian_sheets, network_draws
from holtzen.inference.numeric.problem import Problem, Sheet, carry, draws_in, log_factor, soft_draws
from holtzen.inference.numeric.terms import ONE, ZERO, Number, Term, Unfit, apply, as_node, is_known
from holtzen.inference.protocol import Decline
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node, ancestors, by_age

_MOST_RANK = 4
_MOST_UNKNOWN_PARAMETERS = 3
"""Beyond either, what is left could not be integrated."""
_MOST_DEVIATIONS = 3e8
_DEPENDENT = 1e-24
"""A form that keeps less of its variance than this, given earlier ones, is a combination of them."""


def integrate_gaussians(problem: Problem, graph: Graph) -> Problem:
    nodes = problem.nodes()
    if not any(node.op == "draw" and node.data is NORMAL for node in nodes):
        return problem
    sheets = gaussian_sheets(problem.observations, nodes)
    draws = network_draws(nodes, sheets)
    if not draws or (len(draws) == 1 and not sheets):
        return problem
    feeding = soft_draws(ancestors([*draws, *(sheet.sources[0] for sheet in sheets)]))
    if len(feeding) > len(draws) + _MOST_UNKNOWN_PARAMETERS:
        return problem
    try:
        return _integrated(problem, Network(graph, nodes, draws), sorted(draws, key=by_age), sheets)
    except Unfit:
        return problem


def _integrated(
    problem: Problem, network: Network, draws: Sequence[Node], sheets: Sequence[Sheet]
) -> Problem:
    rows, absorbed = _Rows(network), set()
    for draw in draws:
        rows.add(draw.serial, network.difference(draw, draw.args[0]), draw.args[1])
    for sheet in sheets:
        if sheet.sources[0] in network.dependent:
            rows.observe(sheet)
            absorbed.add(sheet.sources[0])
    posterior = _Posterior(network, rows)
    kept = [node for node in problem.observations if node not in absorbed]
    shared: dict[Node, Node] = {}
    basis = posterior.expose(kept, shared, [])
    targets, means_exist = [], _has_all_moments(problem)
    for target in problem.targets:
        changed = ChainMap({}, shared)
        read = posterior.expose(target.cells, changed, basis)
        mean_suffices = target.detail == "mean" and means_exist and not read
        if target.moment and target.moment in network.forms and mean_suffices:
            changed[target.moment] = posterior.mean(target.moment)
        elif target.moment:
            posterior.expose([target.moment], changed, read)
        targets.append(target.over(changed))
    if not absorbed and len(posterior.sources) == len(draws):
        return problem
    kept = [shared.get(node, node) for node in kept]
    evidence = posterior.log_evidence() if absorbed else ZERO
    if type(evidence) is Term:
        kept.append(log_factor(network.graph, lambda _, log: log, evidence.node))
    return Problem(
        tuple(targets),
        tuple(kept),
        problem.log_scale + (float(evidence) if is_known(evidence) else 0.0),
        problem.densities + rows.observed,
        (*problem.steps, f"{len(draws):,} linear-Gaussian draw{'s' * (len(draws) > 1)} in closed form"),
    )


def _has_all_moments(problem: Problem) -> bool:
    """Whether no heavy tail can make a deviation or a coefficient so wild that a mean does not exist."""
    for node in problem.nodes():
        if node.op == "draw" and node.data.tails == "power":
            return False
        if node.op in ("div", "pow", "exp", "tan") and node.args[-1].op != "const":
            return False
        if node.op == "pow" and node.args[1].data < 0:
            return False
    return True


class _Rows:
    """Collects rows. Those with known coefficients on the same variables are compressed by one dense QR."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.observed = 0
        self._known_log_deviations = 0.0
        self._deviations: Counter[Node] = Counter()
        self._symbolic: list[tuple[int, Form]] = []
        self._alike: dict[tuple[Node | None, tuple[int, ...]], list[tuple[int, Number]]] = defaultdict(list)

    def observe(self, sheet: Sheet) -> None:
        for density in sheet.densities:
            guard, point, mean, deviation = density.args
            form = self.network.difference(point, mean, sheet.columns)
            if sheet.columns:
                self._add_many(sheet, form, deviation, self.network.number(guard, sheet.columns))
            else:
                self.add(density.serial, form, deviation)
                self.observed += 1

    def add(self, age: int, form: Form, deviation: Node) -> None:
        known, unknown = self._factors(deviation, {})
        self._count(known, unknown, 1)
        if is_known(*form.values()):
            self._alike[unknown, tuple(form)].append((age, [entry / known for entry in form.values()]))
        else:
            self._symbolic.append((age, add_to({}, 1 / self.network.number(deviation), form)))

    def _add_many(self, sheet: Sheet, form: Form, deviation: Node, guard: Number) -> None:
        if not is_known(*form.values()):
            raise Unfit
        known, unknown = self._factors(deviation, sheet.columns)
        live = np.broadcast_to(guard != 0, sheet.rows)
        known, *entries = (np.broadcast_to(entry, sheet.rows)[live] for entry in (known, *form.values()))
        self._count(known, unknown, len(known))
        self._alike[unknown, tuple(form)].append((sheet.sources[0].serial, (np.array(entries) / known).T))
        self.observed += len(known)

    def _factors(self, deviation: Node, columns: Mapping[Node, Number]) -> tuple[Number, Node | None]:
        """A known number and a node, or none, whose product is the deviation."""
        for known, unknown in (deviation.args, deviation.args[::-1]) if deviation.op == "mul" else ():
            if not draws_in([known]) and not is_known(self.network.number(unknown, columns)):
                return self.network.number(known, columns), unknown
        value = self.network.number(deviation, columns)
        return (value, None) if is_known(value) else (ONE, deviation)

    def _count(self, known: Number, unknown: Node | None, rows: int) -> None:
        self._known_log_deviations += np.log(np.abs(known)).sum()
        if unknown:
            self._deviations[unknown] += rows

    def log_deviations(self) -> Number:
        graph = self.network.graph
        logs = (
            count * apply("log", apply("abs", Term(graph, node))) for node, count in self._deviations.items()
        )
        return sum(logs, self._known_log_deviations)

    def __iter__(self) -> Iterator[tuple[int, Form]]:
        """Each row with the serial number of the node that it came from."""
        yield from self._symbolic
        for (unknown, keys), entries in self._alike.items():
            scale = 1 / Term(self.network.graph, unknown) if unknown else ONE
            block: Any = [entries[0][1]]
            if len(entries) > 1 or np.ndim(block[0]) > 1:
                block = np.linalg.qr(np.vstack([values for _, values in entries]), mode="r")
            for values in block:
                yield entries[0][0], add_to({}, scale, dict(zip(keys, values, strict=True)))


class _Posterior:
    def __init__(self, network: Network, rows: _Rows) -> None:
        self._network, self._rows = network, rows
        aged = list(rows)
        self._ranks = network.ranks(aged)
        definitions = {self._ranks[key]: self._ranked(form) for key, form in network.definitions.items()}
        self._factors = Factorisation(
            [self._ranked(row) for _, row in aged], definitions, len(self._ranks) - 1
        )
        self.sources: list[Node] = []
        """Independent standard normals. Targets share them, as each needs only its own law."""

    def _ranked(self, form: Form) -> Form:
        return {self._ranks[key]: coefficient for key, coefficient in form.items()}

    def mean(self, node: Node) -> Node:
        """In constant time, where a whole posterior would take a pass over the network."""
        return as_node(self._network.graph, self._factors.mean(self._ranked(self._network.forms[node])))

    def log_evidence(self) -> Number:
        log_determinant = sum(apply("log", entry * entry) for entry in self._factors.diagonal())
        twice = self._factors.misfit + log_determinant + self._rows.observed * math.log(math.tau)
        return -0.5 * twice - self._rows.log_deviations()

    def expose(
        self, roots: Iterable[Node], changed: MutableMapping[Node, Node], basis: list[Form]
    ) -> list[Form]:
        """Rebuild the roots over the sources, which stand for the orthonormal `basis`; return it extended."""
        network, basis, roots = self._network, list(basis), list(roots)
        read = list(roots)
        for node in ancestors(roots, ChainMap[Node, object](network.forms, changed)):  # type: ignore[arg-type]
            if node.op in ("lt", "le", "eq") and all(arg in network.forms for arg in node.args):
                sides = (
                    self._node(network.difference(node.args[0], node.args[1]), basis),
                    network.graph.node(0.0),
                )
                changed[node] = Node(node.op, sides, None, node.domain, node.span)
            else:
                read += node.args
        for node in read:
            if node in network.forms and node not in changed:
                changed[node] = self._node(network.forms[node], basis)
        carry(changed, roots)
        return basis

    def _require_digits(self, form: Form, variance: float) -> None:
        terms = [self._factors.mean({key: entry}) for key, entry in self._ranked(form).items()]
        if is_known(*terms) and max(map(abs, terms)) > _MOST_DEVIATIONS * math.sqrt(variance):
            raise Decline("a mean is so far from 0, beside its deviation, that floats would blur it")

    def _node(self, form: Form, basis: list[Form]) -> Node:
        graph, rest = self._network.graph, self._factors.whitened(self._ranked(form))
        value, variance = rest.pop(CONSTANT, ZERO), dot(rest, rest)
        if is_known(value, variance) and variance > 0:
            self._require_digits(form, variance)
        if basis and not is_known(variance, *(entry for direction in basis for entry in direction.values())):
            raise Unfit
        for source, direction in zip(self.sources, basis, strict=False):
            share = dot(rest, direction)
            if share * share > _DEPENDENT * variance:
                value = value + share * Term(graph, source)
                add_to(rest, -share, direction)
        left = dot(rest, rest) if basis else variance
        if type(left) is Term or left > _DEPENDENT * variance:
            if len(basis) == _MOST_RANK:
                raise Unfit
            if len(basis) == len(self.sources):
                self.sources.append(graph.draw(NORMAL, [0.0, 1.0]))
            deviation = apply("sqrt", left)
            value = value + deviation * Term(graph, self.sources[len(basis)])
            basis.append(add_to({}, 1 / deviation, rest))
        return as_node(graph, value)
