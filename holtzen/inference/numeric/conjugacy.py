"""Moving observations into the beta and gamma draws that they are conjugate to.

Only the exponents of each likelihood are written here. The evidence is then prior times likelihood over
posterior, at any one point.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from holtzen.inference.numeric.problem import (
    Problem,
    Sheet,
    copy_over,
    descendants,
    draws_in,
    log_factor,
    sheets,
)
from holtzen.inference.numeric.terms import ONE, Number, Unfit, as_node, as_number, is_known
from holtzen.inference.numeric.values import evaluate
from holtzen.ir.distributions import DISTRIBUTIONS, NUMPY, Backend, Distribution
from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, Node, ancestors

BETA, GAMMA = DISTRIBUTIONS["beta"], DISTRIBUTIONS["gamma"]
_MONOMIAL_OPS = ("mul", "div", "sub", "pick", "density", "plate")
_LIKELIHOODS = ("flip", "binomial", "geometric", "categorical", "poisson", "exponential", "gamma")

Slot = tuple[Node, int]
"""A draw and one of its two parameters. In a monomial, 0 stands for the draw and 1 for one minus it."""


class _Monomial(NamedTuple):
    coefficient: Number
    powers: dict[Slot, Number]


def general_form(draw: Node, graph: Graph) -> tuple[Distribution, tuple[Node, ...]] | None:
    """The draw's family and parameters, with the special cases of beta and gamma written as such."""
    if draw.op != "draw":
        return None
    one = graph.node(1)
    if draw.data.name == "exponential":
        return GAMMA, (one, *draw.args)
    if draw.data.name == "uniform" and [arg.op == "const" and arg.data for arg in draw.args] == [0, 1]:
        return (BETA, (one, one)) if draw.args[0].op == "const" else None
    return draw.data, draw.args


def absorb_conjugates(problem: Problem, nodes: Sequence[Node], graph: Graph) -> Problem:
    """Also takes out the densities that depend on no draw."""
    gains: dict[Node, Any] = defaultdict(partial(np.zeros, 2))
    absorbed = []
    unfit = _unfit(nodes, graph)
    for sheet in sheets(node for node in problem.observations if node not in unfit):
        try:
            found = list(_Reader(graph, sheet).gains())
        except Unfit:
            continue
        absorbed.append(sheet)
        for (draw, place), gain in found:
            gains[draw][place] += gain
    if not absorbed:
        return problem
    points = {draw: _typical(graph, draw, gain) for draw, gain in gains.items()}
    logs, counts = zip(*(sheet.log_weight(points) for sheet in absorbed), strict=True)
    gone = {source for sheet in absorbed for source in sheet.sources}
    problem = problem._replace(
        observations=tuple(node for node in problem.observations if node not in gone),
        log_scale=problem.log_scale + sum(logs),
        densities=problem.densities + sum(counts),
    )
    return _updated(problem, graph, gains, points) if gains and problem.log_scale > -np.inf else problem


def _unfit(nodes: Sequence[Node], graph: Graph) -> set[Node]:
    """What one pass can rule out. Reading each observation would take a pass of its own."""
    unfit = set[Node]()
    random = descendants(nodes, [node for node in nodes if node.op in RANDOM_OPS])
    for node in filter(random.__contains__, nodes):
        if node.op in RANDOM_OPS:
            law = general_form(node, graph)
            fit = law is not None and law[0] in (BETA, GAMMA)
        else:
            fit = node.op in _MONOMIAL_OPS and unfit.isdisjoint(node.args)
        if not fit:
            unfit.add(node)
    return unfit


def _law(graph: Graph, draw: Node) -> tuple[Distribution, list[Number]]:
    law = general_form(draw, graph)
    if law is None or law[0] not in (BETA, GAMMA):
        raise Unfit
    return law[0], [as_number(graph, arg) for arg in law[1]]


def _typical(graph: Graph, draw: Node, gain: Any) -> float:
    """A point near the posterior's centre, where the logs that cancel are smallest."""
    family, prior = _law(graph, draw)
    return float(family.moments(*(np.abs(gain) + (prior if is_known(*prior) else 1)))[0])


def _log_ratio(family: Distribution, point: float, gain: Any, backend: Backend, a: Any, b: Any) -> Any:
    return family.log_density(backend, point, a, b) - family.log_density(
        backend, point, a + gain[0], b + gain[1]
    )


def _updated(
    problem: Problem, graph: Graph, gains: Mapping[Node, Any], points: Mapping[Node, float]
) -> Problem:
    log_scale, factors, changed = problem.log_scale, [], dict[Node, Node]()
    for node in ancestors(gains):
        changed[node] = current = copy_over(node, changed)
        if node in gains:
            family, prior = _law(graph, current)
            posterior = [parameter + gain for parameter, gain in zip(prior, gains[node], strict=True)]
            graph.span = node.span
            changed[node] = graph.draw(family, [as_node(graph, parameter) for parameter in posterior])
            ratio = partial(_log_ratio, family, points[node], gains[node])
            if is_known(*prior):
                log_scale += ratio(NUMPY, *prior)
            else:
                factors.append(log_factor(graph, ratio, *(as_node(graph, parameter) for parameter in prior)))
        elif current is node:
            del changed[node]
    problem = problem.replaced(changed)
    return problem._replace(
        observations=(*problem.observations, *factors),
        log_scale=float(log_scale),
        steps=(*problem.steps, f"{len(gains):,} conjugate update{'s' * (len(gains) > 1)}"),
    )


class _Reader:
    """Reads what the rows of one sheet add to the parameters of the draws."""

    def __init__(self, graph: Graph, sheet: Sheet) -> None:
        self._graph, self._sheet = graph, sheet
        self._monomials: dict[Node, _Monomial] = {}

    def gains(self) -> Iterator[tuple[Slot, float]]:
        for density in self._sheet.densities:
            if not (draws := draws_in(density.args)):
                continue
            if density.data.name not in _LIKELIHOODS:
                raise Unfit
            self._read(density, draws)
            guard, point = map(self._known, density.args[:2])
            for slot, gain in self._row_gains(density.data.name, point, density.args[2:]):
                yield slot, self._sheet.total(np.where(guard, gain, 0))

    def _row_gains(self, family: str, point: Number, args: tuple[Node, ...]) -> Iterator[tuple[Slot, Number]]:
        last = self._monomial(args[-1])
        if family == "categorical":
            for index, weight in enumerate(args):
                yield from self._of_chance(self._monomial(weight), point == index)
        elif family in ("flip", "binomial", "geometric"):
            successes = ONE if family == "geometric" else point
            trials = self._known(args[0]) if family == "binomial" else point if family == "geometric" else ONE
            yield from self._of_chance(last, successes)
            if np.any(trials != successes):
                yield from self._of_chance(_complement(last), trials - successes)
        else:
            events = point if family == "poisson" else self._known(args[0]) if family == "gamma" else ONE
            yield from self._of_rate(last, events, ONE if family == "poisson" else point)

    def _of_chance(self, chance: _Monomial, count: Number) -> Iterator[tuple[Slot, Number]]:
        for slot, power in chance.powers.items():
            if _law(self._graph, slot[0])[0] is not BETA:
                raise Unfit
            yield slot, power * count

    def _of_rate(self, rate: _Monomial, events: Number, exposure: Number) -> Iterator[tuple[Slot, Number]]:
        if np.any(sum(rate.powers.values()) > 1):
            raise Unfit
        for (draw, place), power in rate.powers.items():
            if place or _law(self._graph, draw)[0] is not GAMMA:
                raise Unfit
            yield (draw, 0), power * events
            yield (draw, 1), power * rate.coefficient * exposure

    def _read(self, density: Node, draws: Sequence[Node]) -> None:
        """Write each node between the draws and the density as a monomial."""
        self._monomials |= {draw: _Monomial(ONE, {(draw, 0): ONE}) for draw in draws}
        for node in ancestors(density.args, self._monomials):
            if any(arg in self._monomials for arg in node.args):
                self._monomials[node] = self._combined(node)

    def _combined(self, node: Node) -> _Monomial:
        if node.op == "mul":
            a, b = map(self._monomial, node.args)
            powers = {slot: a.powers.get(slot, 0) + b.powers.get(slot, 0) for slot in a.powers | b.powers}
            return _Monomial(a.coefficient * b.coefficient, powers)
        if node.op == "div":
            a = self._monomial(node.args[0])
            return _Monomial(a.coefficient / self._known(node.args[1]), a.powers)
        if node.op == "sub" and np.all(self._known(node.args[0]) == 1):
            return _complement(self._monomial(node.args[1]))
        if node.op != "pick" or not node.args[0].domain.numeric:
            raise Unfit
        selector, coefficient, powers = self._known(node.args[0]), 0, defaultdict(float)
        for value, option in zip(node.args[0].domain.values, map(self._monomial, node.args[1:]), strict=True):
            coefficient = coefficient + (selector == value) * option.coefficient
            for slot, power in option.powers.items():
                powers[slot] = powers[slot] + (selector == value) * power
        return _Monomial(coefficient, powers)

    def _monomial(self, node: Node) -> _Monomial:
        return self._monomials.get(node) or _Monomial(self._known(node), {})

    def _known(self, node: Node) -> Number:
        if node in self._monomials:
            raise Unfit
        return np.asarray(evaluate([node], self._sheet.columns)[0], float)


def _complement(monomial: _Monomial) -> _Monomial:
    if np.any(monomial.coefficient != 1) or np.any(sum(monomial.powers.values()) != 1):
        raise Unfit
    return _Monomial(ONE, {(draw, 1 - place): power for (draw, place), power in monomial.powers.items()})
