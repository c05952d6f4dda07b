"""Each untuned model solved by hand for NumPy: `solve.py NAME [DATA.json]`. These also give the expected values."""

import itertools
import json
import math
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np


def evolve(state, moves, steps):
    """The distribution of a Markov chain, where `moves(state)` gives each next state with its probability."""
    states = {state: 1.0}
    for _ in range(steps):
        following = defaultdict(float)
        for state, mass in states.items():
            for after, chance in moves(state):
                following[after] += mass * chance
        states = following
    return states


def mean(states, function):
    return sum(mass * function(state) for state, mass in states.items())


def binomial(n, p):
    return np.array([math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)])


def weighted_sum(weights, chances):
    """The distribution of a sum of weighted coins, for each row of chances."""
    masses = np.zeros((len(chances), sum(weights) + 1))
    masses[:, 0] = 1
    for weight, chance in zip(weights, chances.T[..., None], strict=True):
        masses = masses * (1 - chance) + np.roll(masses, weight, axis=1) * chance
    return masses


def none_over(most, throws, bins):
    """That no bin gets more than `most`, by exponential generating functions."""
    one = np.polynomial.Polynomial([1 / math.factorial(k) for k in range(most + 1)])
    return (one**bins).coef[throws] * math.factorial(throws) / bins**throws


def normal(x, sigma):
    return np.exp(-0.5 * (x / sigma) ** 2) / sigma


def filtered_mean(grid, kernel, likelihoods):
    belief = normal(grid, 1)
    for likelihood in likelihoods:
        belief = belief @ kernel * likelihood
        belief /= belief.sum()
    return [belief @ grid]


def hamming(n=15):
    """The code is perfect, so it corrects one error and never more."""
    return [binomial(n, 0.02)[:2].sum()]


def birthday():
    return [1 - math.perm(365, 60) / 365**60]


def dice_order():
    """The median is symmetric about 3.5."""
    return [1 - (5 / 6) ** 30, 3.5]


def poker():
    hands = math.comb(52, 5)
    return [4 * math.comb(13, 5) / hands, 13 * 6 * math.comb(12, 3) * 4**3 / hands]


def blackjack():
    def totals(stand):
        def moves(state):
            if state[0] >= stand:
                yield state, 1
                return
            for card in range(1, 14):
                total, aces = state[0] + (11 if card == 1 else min(card, 10)), state[1] + (card == 1)
                yield (total - 10, aces - 1) if total > 21 and aces else (total, aces), 1 / 13

        return evolve((0, 0), moves, 17)

    dealer = totals(17)
    return [mean(totals(16), lambda own: own[0] <= 21 and mean(dealer, lambda d: not own[0] <= d[0] <= 21))]


def random_graph(edges):
    """Partitions of the terminals and the frontier, taking next the edge that widens it least."""
    left, frontier, states = list(map(tuple, edges)), {0, 1}, {((0,), (1,)): 1.0}

    def after(edge):
        return (frontier | {*edge}) & {0, 1, *(end for other in left if other != edge for end in other)}

    while left:
        a, b = edge = min(left, key=lambda edge: (len(after(edge)), frontier.isdisjoint(edge)))
        fresh, frontier, following = (
            [(end,) for end in edge if end not in frontier],
            after(edge),
            defaultdict(float),
        )
        left.remove(edge)
        for blocks, mass in states.items():
            apart = [*blocks, *fresh]
            joined = [block for block in apart if a not in block and b not in block]
            joined.append([end for block in apart if a in block or b in block for end in block])
            for parts, chance in ((apart, 0.2), (joined, 0.8)):
                kept = (tuple(sorted(frontier.intersection(block))) for block in parts)
                following[tuple(sorted(filter(None, kept)))] += mass * chance
        states = following
    return [states[(0, 1),]]


def kalman(readings):
    state, covariance, step = np.zeros(2), np.diag([100.0, 1]), np.array([[1.0, 1], [0, 1]])
    for reading in readings:
        state, covariance = step @ state, step @ covariance @ step.T + np.diag([0.1**2, 0.05**2])
        gain = covariance[0] / (covariance[0, 0] + 4)
        state, covariance = state + gain * (reading - state[0]), covariance - np.outer(gain, covariance[0])
    return [state[0]]


def coupons():
    return [sum((-1) ** k * math.comb(12, k) * (1 - k / 12) ** 60 for k in range(13))]


def likeliest_coins():
    chances = np.sort([(17 * i % 60 + 1) / 62 for i in range(60)])
    return [chances[40:].prod() * (1 - chances[:40]).prod() / weighted_sum([1] * 60, chances[None])[0, 20]]


def product_sign():
    values = np.arange(-1000, 1001)
    return [(np.outer(values, values) > 0).mean()]


def overdispersed(counts):
    """A grid over both parameters, where the posterior is, and over each distinct count's own log rate."""
    means, spreads, logs = np.linspace(0.85, 1.4, 45), np.linspace(0.5, 1.1, 49), np.linspace(-8, 8, 321)
    distinct, repeats = np.unique(counts, return_counts=True)
    masses = np.exp(distinct * logs[:, None] - np.exp(logs[:, None]) - [math.lgamma(k + 1) for k in distinct])
    total = np.log(normal(logs - means[:, None, None], spreads[:, None]) @ masses) @ repeats
    weights = np.exp(total - total.max()).sum(axis=1) * normal(means, 2)
    return [weights @ means / weights.sum()]


def robust_walk(readings):
    grid = np.linspace(-10, 10, 401)
    likelihoods = [(1 + ((reading - grid) / 0.5) ** 2 / 3) ** -2 for reading in readings]
    return filtered_mean(grid, normal(grid - grid[:, None], 0.3), likelihoods)


def volatility():
    grid = np.linspace(-9, 9, 361)
    likelihoods = [normal(math.sin(t * t) * (1 + t // 40 % 2), np.exp(grid / 2)) for t in range(200)]
    return filtered_mean(grid, normal(grid - 0.95 * grid[:, None], 0.25), likelihoods)


def queue():
    def moves(state):
        for arrives, served in itertools.product((0, 1), repeat=2):
            after = max(min(state[0] + arrives, 20) - served, 0), state[1] or state[0] + arrives > 20
            yield after, 0.5 * (0.52 if served else 0.48)

    states = evolve((0, False), moves, 500)
    return [mean(states, lambda state: state[1]), mean(states, lambda state: state[0])]


def streak():
    return [evolve(0, lambda run: [(8, 1)] if run == 8 else [(0, 0.5), (run + 1, 0.5)], 200)[8]]


def election():
    swings, weights = np.polynomial.hermite_e.hermegauss(80)
    margins = np.arange(50) * 7 % 21 - 10 + 2 * swings[:, None]
    chances = np.vectorize(math.erfc)(-margins / 4 / 2**0.5) / 2
    votes = weighted_sum([3 + state * state % 17 for state in range(50)], chances)
    return [weights @ votes[:, 271:].sum(axis=1) / weights.sum()]


def epidemic():
    states = np.zeros((60, 60))
    states[59, 1] = 1
    tables = [np.array([binomial(healthy, 1 - 0.97**ill) for ill in range(60)]) for healthy in range(60)]
    for _ in range(12):
        before, states = states, np.zeros((60, 60))
        for healthy, table in enumerate(tables):
            ill = np.arange(healthy + 1)
            states[healthy - ill, ill] += before[healthy] @ table
    return [states[:30].sum()]


def secret_santa():
    return [sum((-1) ** k / math.factorial(k) for k in range(11))]


def tournament():
    teams = np.arange(64)
    strength, alive = 1 + teams * 37 % 64 / 16, np.ones(64)
    beats = strength[:, None] / (strength[:, None] + strength)
    for level in range(6):
        alive = alive * (((teams[:, None] ^ teams) >> level == 1) * beats @ alive)
    return [alive[19]]


def snakes():
    starts = (4, 9, 17, 20, 28, 40, 51, 54, 62, 64, 71, 87, 99)
    jumps = dict(zip(starts, (14, 31, 7, 38, 84, 59, 67, 34, 19, 60, 91, 24, 78), strict=True))

    def moves(square):
        return [(jumps.get(to, to) if to <= 100 else square, 1 / 6) for to in range(square + 1, square + 7)]

    return [evolve(0, moves, 50)[100]]


def portfolio():
    chances = np.array([[0.01], [0.03], [0.1]]).repeat(200, axis=1)
    losses = weighted_sum([1 + loan % 9 for loan in range(200)], chances)
    return [[0.3, 0.5, 0.2] @ losses[:, 101:].sum(axis=1)]


def yahtzee():
    return [1 - none_over(4, 12, 6)]


def bins():
    return [1 - none_over(5, 20, 8)]


def drunkard():
    away = np.zeros((123, 123))
    away[0, 0] = 1
    for _ in range(60):
        away = sum(np.roll(away, step, axis) for step in (1, -1) for axis in (0, 1)) / 4
        away[0, 0] = 0
    return [1 - away.sum()]


def urn():
    """The share of red balls is a martingale."""
    return [203 / 3]


def ruin():
    def moves(money):
        return [(money, 1)] if money in (0, 50) else [(money + 1, 0.49), (money - 1, 0.51)]

    return [evolve(20, moves, 1000)[0]]


def desk():
    lengths, arrivals = np.ones(1), [math.exp(-2.7) * 2.7**k / math.factorial(k) for k in range(40)]
    for _ in range(100):
        summed = np.convolve(lengths, arrivals)
        lengths = np.concatenate([[summed[:4].sum()], summed[4:400]])
    return [lengths @ np.arange(len(lengths)), lengths[11:].sum()]


def generated(stay, rise):
    chance = 0.5
    for high, low in zip(stay, rise, strict=True):
        chance = chance * high + (1 - chance) * low
    return [chance]


if __name__ == "__main__":
    name, *paths = sys.argv[1:]
    for value in globals()[name](**(json.loads(Path(paths[0]).read_text()) if paths else {})):
        print("answer", value)
