"""Whether a result can grow faster than a polynomial in the number of steps.

If not, and the number of steps has exponential tails, all its moments exist.
"""

import math
from collections import defaultdict
from typing import Literal

from holtzen.analysis.components import components
from holtzen.analysis.hypergraph import HyperGraph, Reward, Sample
from holtzen.ir.linear import linear_form
from holtzen.ir.node import Node

Growth = Literal["none", "polynomial", "unknown"]
Factors = dict[Node, float]
"""A value's size is at most a constant plus these multiples of some variables'. Infinity stands for a power."""

_SIZE_KEEPING = ("abs", "floor", "sqrt", "rshift", "floordiv")


class _Unknown(Exception):
    pass


def growth(graph: HyperGraph) -> Growth:
    """Of its results, and of each of its rewards."""
    sources: dict[Node, list[Node]] = defaultdict(list)
    draws = [own for own in graph.actions() if isinstance(own, Sample)]
    for variable, value in [*draws, *(own for point in graph.points for own in point.flows)]:
        sources[variable].append(value)
    found: Growth = "none"
    factors: dict[Node, list[Factors]] = {}

    def read_by(variable: Node) -> list[Node]:
        factors[variable] = [] if _is_bounded(variable) else list(map(_factors, sources[variable]))
        return [other for own in factors[variable] for other in own]

    try:
        earned = [
            own for action in graph.actions() if isinstance(action, Reward) for own in _factors(action.amount)
        ]
        for members in map(set, components([*graph.main.results, *earned], read_by)):
            loads = [sum(own.get(other, 0) for other in members) for key in members for own in factors[key]]
            if max(loads, default=0) > 1:
                return "unknown"
            found = "polynomial" if any(loads) else found
    except _Unknown:
        return "unknown"
    return found


def _is_bounded(node: Node) -> bool:
    return not node.domain.numeric or max(-node.domain.low, node.domain.high) < math.inf


def _is_tame(draw: Node) -> bool:
    """A rate near 0 makes a draw explode, and so does a large parameter of a heavy tail."""
    family = draw.data
    if family.tails == "power" or (family.rate is not None and draw.args[family.rate].domain.low <= 0):
        return False
    return (family.tails == "light" and family.rate is None) or all(map(_is_bounded, draw.args))


def _factors(value: Node) -> Factors:
    total: Factors = defaultdict(float)
    for term, scale in () if _is_bounded(value) else linear_form(value).terms.items():
        for variable, factor in _term_factors(term).items():
            total[variable] += abs(scale) * factor
    return total


def _term_factors(term: Node) -> Factors:
    if _is_bounded(term):
        return {}
    if term.op == "variable":
        return {term: 1}
    last = term.args[-1].domain
    apart_from_zero = last.integral or last.low > 0 or last.high < 0
    if term.op in _SIZE_KEEPING and (len(term.args) == 1 or last.integral):
        return _factors(term.args[0])
    if term.op == "draw":
        tame = _is_tame(term)
    else:
        power = term.op == "pow" and 0 <= last.low <= last.high < math.inf
        tame = power or term.op in ("mul", "pick", "mod") or (term.op in ("div", "log") and apart_from_zero)
    if not tame:
        raise _Unknown
    if term.op == "draw" and term.data.name == "normal" and _is_bounded(term.args[1]):
        return _factors(term.args[0])
    return {variable: math.inf for arg in term.args for variable in _factors(arg)}
