"""Merging independent draws whose sum or product stays in a known family."""

import math
from typing import NamedTuple

from holtzen.abstraction.subquery import roots_of
from holtzen.inference.numeric.conjugacy import general_form
from holtzen.inference.numeric.problem import Problem, copy_over
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node, use_counts


class _Law(NamedTuple):
    family: str
    parameters: tuple[float, ...]


def merge_draws(problem: Problem) -> Problem:
    nodes = problem.nodes()
    if sum(node.op == "draw" for node in nodes) < 2:
        return problem
    uses = use_counts(nodes, roots_of(problem.targets, problem.observations))
    graph = Graph()
    laws: dict[Node, _Law] = {}
    changed: dict[Node, Node] = {}
    merged: set[Node] = set()
    for node in nodes:
        operands = [arg.data if arg.op == "const" else uses[arg] == 1 and laws.get(arg) for arg in node.args]
        if law := _own_law(node, graph) or _combined(node.op, operands):
            laws[node] = law
        # A mere rescaling of one draw is left as it is written.
        if (
            law
            and node.op != "draw"
            and (all(arg in laws for arg in node.args) or merged.intersection(node.args))
        ):
            graph.span = node.span
            changed[node] = graph.draw(DISTRIBUTIONS[law.family], law.parameters)
            merged.add(node)
        elif (copy := copy_over(node, changed)) is not node:
            changed[node] = copy
    if not changed:
        return problem
    return problem.replaced(changed)._replace(steps=(*problem.steps, "independent draws merged into one"))


def _own_law(node: Node, graph: Graph) -> _Law | None:
    form = general_form(node, graph)
    if form is None or any(arg.op != "const" for arg in form[1]):
        return None
    return _Law(form[0].name, tuple(arg.data for arg in form[1]))


def _combined(op: str, operands: list[object]) -> _Law | None:
    match op, operands:
        case "add", [_Law("gamma", (a, rate)), _Law("gamma", (b, other))] if _same(rate, other):
            return _Law("gamma", (a + b, rate))
        case "add", [_Law("poisson", (a,)), _Law("poisson", (b,))]:
            return _Law("poisson", (a + b,))
        case "add", [_Law("cauchy", (a, scale)), _Law("cauchy", (b, other))]:
            return _Law("cauchy", (a + b, scale + other))
        case "mul", [_Law("lognormal", (a, sigma)), _Law("lognormal", (b, other))]:
            return _Law("lognormal", (a + b, math.hypot(sigma, other)))
        case "mul", [_Law("beta", (a, b)), _Law("beta", (c, d))] if _same(a, c + d):
            return _Law("beta", (c, b + d))
        case "sub", [1, _Law("beta", (a, b))]:
            return _Law("beta", (b, a))
        case "mul", [_Law("gamma", (shape, rate)), int(c) | float(c)] | [
            int(c) | float(c),
            _Law("gamma", (shape, rate)),
        ]:
            return _Law("gamma", (shape, rate / c)) if c > 0 else None
        case "div", [_Law("gamma", (shape, rate)), int(c) | float(c)] if c > 0:
            return _Law("gamma", (shape, rate * c))
    return None


def _same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-14)
