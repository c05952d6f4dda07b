"""Least solutions of x = F(x), where each F is a polynomial with non-negative coefficients, or a choice of such.

A lower solution takes the least choice and rounds down. An upper one takes the greatest and rounds up.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from typing import Any

from holtzen.analysis.bounds import Number
from holtzen.analysis.components import components
from holtzen.analysis.numerics.newton import Polynomial as Polynomial
from holtzen.analysis.numerics.newton import derivative, enclosure, exact_solution, value_at

System = dict[Any, list[Polynomial]]

_MOST_BITS = 1024
_MOST_POLICIES = 50
_ITERATION_WORK = 400_000
_SAFELY_BELOW = 1 - 1e-13


class Solution(dict[Any, Number]):
    def __init__(self) -> None:
        self.is_final = True
        """Whether nothing was rounded or chosen, so that the lower and the upper solution are the same."""
        self.choices: dict[Any, int] = {}


def least_solution(
    roots: Iterable[Hashable], equation: Callable[[Any], list[Polynomial]], upper: bool, cap: Number
) -> Solution:
    """`cap` is known to bound every unknown."""
    system: System = {}
    pending = list(roots)
    while pending:
        if (unknown := pending.pop()) not in system:
            system[unknown] = equation(unknown)
            pending += _unknowns(system[unknown])
    solution, positive = Solution(), _positive(system, upper)
    for unknown, options in system.items():
        kept = [[term for term in own if term[0] and positive.issuperset(term[1])] for own in options]
        system[unknown] = (
            kept if unknown in positive or upper else [own if not own else [] for own in kept[:1]]
        )
        if len(options) > 1:
            solution.is_final = False
            if unknown not in positive:
                solution.choices[unknown] = kept.index([])
    for members in components(system, lambda unknown: _unknowns(system[unknown])):
        own = {unknown: [_given(option, solution) for option in system[unknown]] for unknown in members}
        for unknown, value in _component(own, upper, cap, solution).items():
            solution[unknown] = _shortened(min(value, cap), upper, solution)
        solution.choices |= _best({key: system[key] for key in members if system[key][1:]}, solution, upper)
    return solution


def _unknowns(options: list[Polynomial]) -> list[Any]:
    return [unknown for option in options for _, factors in option for unknown in factors]


def _positive(system: System, upper: bool) -> set[Any]:
    readers = defaultdict(list)
    for unknown, options in system.items():
        for other in set(_unknowns(options)):
            readers[other].append(unknown)
    positive: set[Any] = set()
    pending = list(system)
    while pending:
        if (unknown := pending.pop()) not in positive and (any if upper else all)(
            any(scale and positive.issuperset(factors) for scale, factors in own) for own in system[unknown]
        ):
            positive.add(unknown)
            pending += readers[unknown]
    return positive


def _given(polynomial: Polynomial, known: Mapping[Any, Number]) -> Polynomial:
    return [
        (
            math.prod([known[own] for own in factors if own in known], start=scale),
            tuple([own for own in factors if own not in known]),
        )
        for scale, factors in polynomial
    ]


def _shortened(value: Number, upper: bool, solution: Solution) -> Number:
    if isinstance(value, float):
        return value if value == math.inf else Fraction(value)
    if value.numerator.bit_length() < _MOST_BITS:
        return value
    solution.is_final = False
    scale = Fraction(2) ** (128 + value.denominator.bit_length() - value.numerator.bit_length())
    return (math.ceil if upper else math.floor)(value * scale) / scale


def _best(system: System, point: Mapping[Any, Number], upper: bool) -> dict[Any, int]:
    values = {unknown: [value_at(own, point) for own in options] for unknown, options in system.items()}
    return {unknown: own.index((max if upper else min)(own)) for unknown, own in values.items()}


def _component(system: System, upper: bool, cap: Number, solution: Solution) -> Mapping[Any, Number]:
    if not any(map(_unknowns, system.values())):
        return {key: (max if upper else min)(value_at(own, {}) for own in system[key]) for key in system}
    if any(options[1:] for options in system.values()):
        found = _by_policies(system, upper, cap)
    elif not (found := exact_solution(plain := {unknown: own for unknown, (own,) in system.items()})):
        solution.is_final = False
        found = enclosure(plain, upper)
    return found or (dict.fromkeys(system, cap) if upper else _iterated(system, False))


def _iterated(system: System, upper: bool, work: int = _ITERATION_WORK) -> dict[Any, float]:
    """Every iterate from zero lies below the least solution."""
    floats = {
        key: [[(float(scale), own) for scale, own in option] for option in system[key]] for key in system
    }
    point = dict.fromkeys(system, 0.0)
    for _ in range(max(3, min(2000, work // sum(len(_unknowns(own)) for own in system.values())))):
        for unknown, options in reversed(floats.items()):
            value = (max if upper else min)([value_at(own, point) for own in options])
            point[unknown] = min(value * _SAFELY_BELOW, 1e100)
    return point


def _by_policies(system: System, upper: bool, cap: Number) -> Mapping[Any, Number] | None:
    policy = _best(system, _iterated(system, upper, 2000), upper)
    for _ in range(_MOST_POLICIES):
        point = least_solution(system, lambda unknown: [system[unknown][policy[unknown]]], upper, cap)  # noqa: B023
        sign = 1 if upper else -1
        better = {
            unknown: best
            for unknown, best in _best(system, point, upper).items()
            if sign * min(cap, value_at(system[unknown][best], point)) > sign * point[unknown]
        }
        if not better:
            # F(x) <= x makes x an upper solution. F(x) >= x makes it a lower one only if no other lies below.
            return point if upper or _is_least(system, point) else None
        policy |= better
    return None


def _is_least(system: System, point: Mapping[Any, Number]) -> bool:
    """It is if the system is linear, or if F contracts at the point whichever options are taken."""
    if math.inf in point.values():
        return False
    if all(len(factors) < 2 for options in system.values() for own in options for _, factors in own):
        return True

    def steps(unknown: Any) -> list[Polynomial]:
        slopes = [derivative(own, point) for own in system[unknown]]
        return [[(1, ()), *((slope, (other,)) for other, slope in own.items())] for own in slopes]

    return math.inf not in least_solution(system, steps, True, math.inf).values()
