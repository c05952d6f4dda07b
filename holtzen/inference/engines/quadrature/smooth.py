"""A sub-query as a product of smooth densities, each over a few continuous variables.

Only what rarely has a second mode is accepted: monotone operators, and no product of two signed numbers.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.numeric.values import log_density
from holtzen.inference.protocol import Decline
from holtzen.ir.arrays import OPERATIONS
from holtzen.ir.distributions import NUMPY, Distribution
from holtzen.ir.domain import reals
from holtzen.ir.node import FALSE, TRUE, Node, ancestors, by_age, graft, is_symmetric, shape_key, use_counts
from holtzen.ir.weights import Array

_MONOTONE = frozenset({"add", "sub", "neg", "float", "exp", "log", "sqrt", "tanh", "mul", "div"})
_MOST_NODES = 60
"""In one formula."""
_MOST_VARIABLES = 3


class Formula:
    """Some nodes as functions of the variables."""

    def __init__(self, roots: Sequence[Node], variables: Mapping[Node, Any], smooth: bool = True) -> None:
        self.roots = roots
        self.steps = ancestors(roots, variables)
        read = {*roots, *(arg for step in self.steps for arg in step.args)}
        self.scope = tuple(sorted(filter(variables.__contains__, read), key=by_age))
        if len(self.steps) > _MOST_NODES or len(self.scope) > _MOST_VARIABLES:
            raise Decline("too many continuous draws meet in one place")
        if not all(
            _is_monotone(step) or (not smooth and is_threshold(step, variables)) for step in self.steps
        ):
            raise Decline("its densities are not smooth, or may have several modes")

    def at(self, points: Mapping[Node, Array]) -> list[Any]:
        known = dict(points)

        def value(node: Node) -> Any:
            return np.float64(node.data) if node.op == "const" else known[node]

        for step in self.steps:
            known[step] = OPERATIONS[step.op](NUMPY, *map(value, step.args))
        return list(map(value, self.roots))


def _is_monotone(node: Node) -> bool:
    unsigned = [arg.op == "const" or arg.domain.low >= 0 for arg in node.args]
    return node.op in _MONOTONE and (any(unsigned) if node.op == "mul" else node.op != "div" or unsigned[1])


def is_threshold(node: Node, variables: Mapping[Node, Any]) -> bool:
    if node.op in ("lt", "le"):
        return sorted(arg.op == "const" or 2 * (arg in variables) for arg in node.args) == [1, 2]
    return node.op in ("not", "and", "or")


class Density(NamedTuple):
    family: Distribution
    formula: Formula
    """Of the point, and then the parameters."""

    def logs(self, points: Mapping[Node, Array]) -> Array:
        return np.asarray(log_density(self.family, *self.formula.at(points)))


class Variable(NamedTuple):
    """A draw, plus an offset or without its sign."""

    draw: Node
    offset: Node | None = None
    folded: bool = False


class Smooth:
    def __init__(self, subquery: SubQuery) -> None:
        subquery = subquery.over(graft(subquery.nodes, _unguarded))
        self._uses = use_counts(subquery.nodes, subquery.roots)
        self.variables = self._variables(subquery.nodes)
        """Oldest first."""
        self.densities: dict[Node, list[Density]] = {node: [self._prior(node)] for node in self.variables}
        """Those in which each variable is the newest. Its own comes first."""
        self.peaks: dict[Node, list[float]] = defaultdict(list)
        """Where observations with heavy tails would have a variable be."""
        observed = list(map(self._observed, subquery.observations))
        self.count = sum(density.family.continuous for density in observed)
        for density in observed:
            self.densities[density.formula.scope[-1]].append(density)
        self.asked = [Formula(target.roots, self.variables, smooth=False) for target in subquery.targets]
        self.repeats = self._merge_alike()
        """For a variable that nothing reads but its observations: how many just like it it stands for."""

    def _variables(self, nodes: Sequence[Node]) -> dict[Node, Variable]:
        found: dict[Node, Variable] = {}
        for node in nodes:
            own = [arg for arg in node.args if arg.op == "draw" and arg in found and self._uses[arg] == 1]
            if node.op == "draw" and node.data.continuous:
                found[node] = Variable(node)
            elif own and node.op == "add" and (draw := max(own, key=by_age)).data.name == "normal":
                found[node] = found.pop(draw)._replace(offset=node.args[node.args[0] is draw])
            elif own and node.op == "abs" and is_symmetric(own[0]):
                found[node] = found.pop(own[0])._replace(folded=True)
        return found

    def _prior(self, node: Node) -> Density:
        draw, offset, _ = self.variables[node]
        fixed = all(arg.op == "const" for arg in draw.args)
        flat, heavy = draw.data.name == "uniform", draw.data.tails == "power"
        if not (draw.data.smooth or flat) or ((flat or heavy) and not fixed):
            raise Decline("its densities are not smooth, or may have several modes")
        point = Node("sub", (node, offset), None, reals(), None) if offset else node
        return Density(draw.data, Formula([point, *draw.args], self.variables))

    def _observed(self, node: Node) -> Density:
        if node.op == "density" and node.args[0] is TRUE:
            family, (point, *parameters) = node.data, node.args[1:]
        else:
            draw, point = _seen_draw(node)
            if self._uses[draw] > 1 or draw in self.variables:
                raise Decline("it has a condition on continuous draws")
            family, parameters = draw.data, list(draw.args)
        formula = Formula([point, *parameters], self.variables)
        if point.op != "const" or not formula.scope or not family.smooth:
            raise Decline("its densities are not smooth")
        if family.tails == "power" and not (family.symmetric and parameters[-2].op == "const"):
            if not family.symmetric or parameters[-2] not in self.variables:
                raise Decline("its densities may have several modes")
            self.peaks[parameters[-2]].append(point.data)
        return Density(family, formula)

    def _merge_alike(self) -> Counter[Node]:
        read = {other for own in self.densities.values() for d in own for other in d.formula.scope[:-1]}
        read.update(node for formula in self.asked for node in formula.scope)
        first: dict[Hashable, Node] = {}
        repeats: Counter[Node] = Counter()
        for node in [node for node in self.variables if node not in read]:
            key = tuple(map(self._shape, self.densities[node])), self.variables[node].folded
            repeats[first.setdefault(key, node)] += 1
            if first[key] is not node:
                del self.densities[node]
        return repeats

    def _shape(self, density: Density) -> Hashable:
        formula = density.formula
        blanks = {node: Node("draw", (), None, node.domain, None) for node in formula.scope}
        steps = [*blanks.values()]
        for step in formula.steps:
            blanks[step] = Node(step.op, tuple(blanks.get(a, a) for a in step.args), None, step.domain, None)
            steps.append(blanks[step])
        return density.family, formula.scope[:-1], shape_key(steps, [blanks.get(r, r) for r in formula.roots])

    def log_prior_scale(self, node: Node) -> float:
        return math.log(2) * self.variables[node].folded


def _unguarded(node: Node, args: tuple[Node, ...]) -> Node | None:
    """A scale that may not be 0 has a stand-in for that case, which a smooth function meets on no run."""
    if node.op != "pick" or args[0].op != "le":
        return None
    value, least = args[0].args
    return (
        value if value is args[1] and value.op == "exp" and least.op == "const" and least.data == 0 else None
    )


def _seen_draw(node: Node) -> tuple[Node, Node]:
    """The finite draw that a condition fixes, and its value."""
    if node.op == "draw":
        return node, TRUE
    if node.op == "not" and node.args[0].op == "draw":
        return node.args[0], FALSE
    if node.op == "eq" and node.args[0].op == "draw":
        return node.args[0], node.args[1]
    raise Decline("it has a condition on continuous draws")
