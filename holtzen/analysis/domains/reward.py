"""The `reward` domain: the least and greatest probability, mean and total reward over all adversaries.

With no choices, both are read off the one chain.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from holtzen.analysis.bounds import Bounds, Number
from holtzen.analysis.domains.bayes import Endings, Solved
from holtzen.analysis.numerics.chains import product, sums
from holtzen.analysis.states.source import ENDLESS, REJECTED, UNEXPLORED
from holtzen.analysis.states.space import START
from holtzen.ir.weights import Array

_ROUNDING = 1e-13
_LEAST_RELATIVE_VARIANCE = 1e-4
_LARGEST_PAYOFF = 10**250
"""Past this, the chances that floats round up from nothing would count."""


class Optimum(NamedTuple):
    bounds: Bounds
    policies: Sequence[Array] = ()
    """Those that attain the bounds."""
    estimate: Number | None = None
    """With no choices: the value over the states that were explored."""
    unexplored: Number = 0
    """Their share of the runs that count."""


class NoRun(Exception):
    """No run counts, so there is nothing to average over."""


def mean(solved: Solved, payoffs: Sequence[Number], limits: Bounds) -> Optimum:
    """Of a payoff for each result, over the runs that end unrejected. Unexplored runs pay within the limits."""
    limits = Bounds(
        limits.low if limits.low > -_LARGEST_PAYOFF else -math.inf,
        limits.high if limits.high < _LARGEST_PAYOFF else math.inf,
    )
    too_low, too_high = (any(sign * own > _LARGEST_PAYOFF for own in payoffs) for sign in (-1, 1))
    if (too_low or too_high) and not (solved.dtype is object and solved.space.is_complete):
        clipped = [max(-_LARGEST_PAYOFF, min(own, _LARGEST_PAYOFF)) for own in payoffs]
        low, high = mean(solved, clipped, limits).bounds
        return Optimum(Bounds(-math.inf if too_low else low, math.inf if too_high else high))
    pays = solved.numbers(payoffs)

    def average(endings: Endings, limit: Number) -> Number | None:
        total = product(endings.exits, pays).sum() + (endings.unexplored and endings.unexplored * limit)
        return total / mass if (mass := endings.accepted + endings.unexplored) else None

    low, high = map(solved.number, limits)
    if not solved.process.is_adversarial:
        endings = solved.endings
        if not endings.accepted + endings.unexplored:
            raise NoRun
        bounds = Bounds(average(endings, low), average(endings, high))
        share = endings.unexplored / (endings.accepted + endings.unexplored)
        return Optimum(bounds, (), average(endings._replace(unexplored=0), 0), share)

    def extreme(sign: int, limit: Number) -> tuple[Number, Array]:
        def gains(level: Number) -> Array:
            own = np.zeros(solved.process.size, solved.dtype)
            own[solved.exits], own[UNEXPLORED] = (
                sign * (pays - level),
                0 if solved.space.is_complete else sign * (limit - level),
            )
            return own

        if not solved.space.is_complete and abs(limit) == math.inf:
            return limit, solved.process.chooses
        first = (min if sign > 0 else max)(pays.tolist(), default=limit if abs(limit) < math.inf else 0)
        return _best_ratio(
            solved, sign, first - sign * (1 + abs(first)), gains, lambda own: average(own, limit)
        )

    return _both(extreme(-1, low), extreme(1, high))


def _both(least: tuple[Number, Array], most: tuple[Number, Array]) -> Optimum:
    return Optimum(Bounds(min(least[0], most[0]), most[0]), (least[1], most[1]))


def _best_ratio(
    solved: Solved,
    sign: int,
    level: Number,
    gains: Callable[[Number], Array],
    ratio: Callable[[Endings], Number | None],
) -> tuple[Number, Array]:
    """By Dinkelbach's iteration: a policy that gains from the numerator less `level` times the denominator has a
    better ratio than `level`. The first level is worse than any ratio."""
    process, best = solved.process, None
    slack = 0 if solved.dtype is object else _ROUNDING
    while True:
        policy = process.greatest(gains(level))[1]
        value = ratio(solved.endings_of(process.under(policy)))
        if value is None or sign * (value - level) <= slack * abs(level):
            if best is None:
                raise NoRun
            return level, best
        level, best = value, policy


def termination(solved: Solved) -> Optimum:
    """The chance of ending, among the runs that are not rejected."""

    def chance(endings: Endings, hopeful: bool) -> Number | None:
        ended = endings.accepted + endings.unexplored * hopeful
        return ended / mass if (mass := endings.accepted + endings.unexplored + endings.endless) else None

    if not solved.process.is_adversarial:
        if (low := chance(solved.endings, False)) is None:
            raise NoRun
        return Optimum(Bounds(low, chance(solved.endings, True)))
    if solved.space.is_complete and not solved.can_diverge and len(solved.exits):
        return Optimum(Bounds(1, 1))

    def extreme(sign: int) -> tuple[Number, Array]:
        def gains(level: Number) -> Array:
            # The denominator is 1 less the chance of rejection, and the 1 is the same under every policy.
            own = np.zeros(solved.process.size, solved.dtype)
            own[solved.exits], own[UNEXPLORED], own[REJECTED] = sign, sign > 0, sign * level
            return own

        return _best_ratio(
            solved, sign, solved.number(-1 if sign > 0 else 2), gains, lambda own: chance(own, sign > 0)
        )

    return _both(extreme(-1), extreme(1))


def total(solved: Solved, only_if_it_ends: bool, may_reject: bool) -> Optimum:
    """The expected total reward of the runs that are not rejected. `may_reject` is about the unexplored runs."""
    space, process = solved.space, solved.process
    rewards = np.array(space.rewards, solved.dtype)
    signed = bool((rewards < 0).any())
    if signed and solved.can_diverge and (process.is_adversarial or not only_if_it_ends):
        return Optimum(Bounds())
    partial = may_reject or (only_if_it_ends and (solved.can_diverge or not space.is_complete))

    def gains(side: int, kept: Array | None = None) -> Array:
        earned = product(
            process.edges.chances, rewards if kept is None else product(rewards, kept[process.edges.targets])
        )
        own = sums(process.edges.sources, earned, process.size)
        for place, amounts in space.call_rewards.items():
            own[place] += solved.number(amounts[side])
        return own

    if process.is_adversarial or (partial and space.call_rewards):
        (least, lowest), (most, highest) = process.greatest(-gains(0)), process.greatest(gains(1))
        optimum = _both((-least[START], lowest), (most[START], highest))
        if partial:
            # A reward counts only if its run is kept later, which no policy on these states can weigh.
            lost = np.zeros(process.size, solved.dtype)
            lost[[REJECTED, UNEXPLORED]] = 1
            kept = 0 if only_if_it_ends and solved.can_diverge else 1 - process.greatest(lost)[0][START]
            optimum = Optimum(Bounds() if signed else Bounds(0, most[START] / kept if kept > 0 else math.inf))
    else:
        endings, chain = solved.endings, process.chain
        counted = endings.accepted + endings.endless * (not only_if_it_ends)
        if not counted + endings.unexplored:
            raise NoRun
        goal = solved.exits if only_if_it_ends else np.concatenate([solved.exits, chain.traps, [ENDLESS]])
        weights = chain.chances(goal) if partial else None
        low = chain.totals(gains(0, weights))[START] / (counted + endings.unexplored)
        high = chain.totals(gains(1))[START] if space.call_rewards else low
        share = endings.unexplored / (counted + endings.unexplored)
        optimum = Optimum(Bounds(low, high), (), low if low == high else None, share)
    if space.is_complete:
        return optimum
    return optimum._replace(bounds=Bounds(optimum.bounds.low, math.inf))


def variance(solved: Solved) -> Number | None:
    """Of the total reward of the runs that end unrejected. None under an adversary, or if floats would cancel."""
    process, accepted = solved.process, solved.endings.accepted
    if process.is_adversarial or not accepted:
        return None
    (sources, targets, chances), chain = process.edges, process.chain
    rewards, ends = np.array(solved.space.rewards, solved.dtype), chain.chances(solved.exits)[targets]
    first = chain.totals(sums(sources, chances * rewards * ends, process.size))
    second = chain.totals(
        sums(sources, chances * rewards * (rewards * ends + 2 * first[targets]), process.size)
    )
    square = second[START] / accepted
    spread = square - (first[START] / accepted) ** 2
    return spread if solved.dtype is object or spread > _LEAST_RELATIVE_VARIANCE * square else None
