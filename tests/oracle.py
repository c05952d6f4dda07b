"""Answers with none of holtzen involved: CPython runs a model once for each sequence of draws, or simulates it."""

import math
import random
import re
import warnings
from collections import defaultdict
from collections.abc import MappingView


class TooManyRuns(Exception):
    pass


class _Rejected(BaseException):
    pass


class _Replay:
    """Follows a script of choices, then takes the first option of each draw and notes the others."""

    def __init__(self, script, pending):
        self.script, self.pending = script, pending
        self.taken = []
        self.weight = 1.0

    def choose(self, options):
        weights = [weight for _, weight in options]
        if min(weights) < 0 or abs(sum(weights) - 1) > 1e-6:
            raise ValueError("bad parameter")
        options = [option for option in options if option[1]]
        if len(self.taken) < len(self.script):
            index = self.script[len(self.taken)]
        else:
            index = 0
            self.pending += [[*self.taken, other] for other in range(1, len(options))]
        self.taken.append(index)
        self.weight *= options[index][1] / sum(weights)
        return options[index][0]

    def language(self):
        def categorical(weights):
            pairs = weights.items() if isinstance(weights, dict) else enumerate(weights)
            return self.choose(list(pairs))

        def binomial(n, p):
            if not 0 <= p <= 1:
                raise ValueError("bad parameter")
            return self.choose([(k, math.comb(n, k) * p**k * (1 - p) ** (n - k)) for k in range(n + 1)])

        def observe(condition, *value):
            if not (value[0] is None or condition == value[0] if value else condition):
                raise _Rejected

        return {
            "flip": lambda p: self.choose([(False, 1 - p), (True, p)]),
            "unif": lambda lo, hi: self.choose([(k, 1 / (hi - lo + 1)) for k in range(lo, hi + 1)]),
            "categorical": categorical,
            "binomial": binomial,
            "observe": observe,
            "reachable": _reachable,
            "print": lambda *_: None,
        }


def _reachable(links, source, directed=False):
    arcs = [(a, b) for a, b, up in links if up]
    arcs += [] if directed else [(b, a) for a, b in arcs]
    seen = {source}
    while fresh := {b for a, b in arcs if a in seen} - seen:
        seen |= fresh
    return {node: node in seen for link in [(source, source), *links] for node in link[:2]}


def _compiled(source, expressions):
    with warnings.catch_warnings(action="ignore"):
        code = compile(re.sub(r"(?m)^from holtzen import \*$", "", source), "model", "exec")
    return code, [compile(expression, "query", "eval") for expression in expressions]


def enumerate_runs(source, expressions, most_runs=20_000):
    """The distribution of the tuple of `expressions`; "crash" if a run can crash; "impossible" if none survives."""
    code, questions = _compiled(source, expressions)
    table, pending = defaultdict(float), [[]]
    for _ in range(most_runs):
        if not pending:
            total = sum(table.values())
            return {key: weight / total for key, weight in table.items()} if total else "impossible"
        replay = _Replay(pending.pop(), pending)
        variables = replay.language()
        try:
            exec(code, variables)
            table[tuple(frozen(eval(question, variables)) for question in questions)] += replay.weight
        except _Rejected:
            pass
        except Exception:
            return "crash"
    raise TooManyRuns


class _Drawn(float):
    """A continuous draw that knows its density, so that it can be observed, also when shifted or scaled."""

    def __new__(cls, value, density):
        drawn = super().__new__(cls, value)
        drawn.density = density
        return drawn

    def __add__(self, shift):
        return _Drawn(float(self) + shift, lambda at: self.density(at - shift))

    def __mul__(self, scale):
        return _Drawn(float(self) * scale, lambda at: self.density(at / scale) / abs(scale))


class _Simulation(_Replay):
    """Likelihood weighting, on the standard library's generators."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.weight = 1.0

    def choose(self, options):
        return self.random.choices(*zip(*options, strict=True))[0]

    def language(self):
        finite, draw = super().language(), self.random

        def observe(condition, *value):
            if value and isinstance(condition, _Drawn):
                self.weight *= condition.density(*value)
            else:
                finite["observe"](condition, *value)

        def arrivals(wait):
            count = 0
            while (wait := wait - draw.expovariate(1)) > 0:
                count += 1
            return count

        def dirichlet(alphas):
            shares = [draw.gammavariate(alpha, 1) for alpha in alphas]
            return [share / sum(shares) for share in shares]

        return finite | {
            "observe": observe,
            "flip": lambda p: draw.random() < p,
            "unif": draw.randint,
            "poisson": arrivals,
            "geometric": lambda p: math.ceil(draw.expovariate(-math.log1p(-p))),
            "uniform": draw.uniform,
            "exponential": draw.expovariate,
            "gamma": lambda shape, rate: draw.gammavariate(shape, 1 / rate),
            "beta": draw.betavariate,
            "lognormal": draw.lognormvariate,
            "dirichlet": dirichlet,
            "student_t": lambda df, loc, scale: (
                loc + scale * draw.gauss() / math.sqrt(draw.gammavariate(df / 2, 2 / df))
            ),
            "normal": lambda mu, sigma: _Drawn(
                draw.gauss(mu, sigma),
                lambda at: math.exp(-(((at - mu) / sigma) ** 2) / 2) / sigma / math.sqrt(math.tau),
            ),
            "laplace": lambda loc, scale: _Drawn(
                loc + scale * (draw.expovariate(1) - draw.expovariate(1)),
                lambda at: math.exp(-abs(at - loc) / scale) / 2 / scale,
            ),
        }


def simulate(source, expressions, runs, seed=0):
    """The weight of each run, and each expression's values, which are 0 on rejected runs."""
    source = re.sub(r"observe\(([a-z]), (.*)\)", r"\g<0>; \1 = \2", source)
    code, questions = _compiled(source, expressions)
    simulation = _Simulation(seed)
    language, weights, rows = simulation.language(), [], []
    for _ in range(runs):
        simulation.weight, variables = 1.0, dict(language)
        try:
            exec(code, variables)
            rows.append([eval(question, variables) for question in questions])
        except _Rejected:
            simulation.weight = 0.0
            rows.append([0] * len(questions))
        weights.append(simulation.weight)
    return weights, list(zip(*rows, strict=True))


def frozen(value):
    if isinstance(value, MappingView):
        value = list(value)
    if isinstance(value, list | tuple):
        return ("tuple" if isinstance(value, tuple) else "list", *map(frozen, value))
    if isinstance(value, set | frozenset | dict):
        return frozenset(map(frozen, value.items() if isinstance(value, dict) else value))
    return value


def marginal(table, place):
    result = defaultdict(float)
    for key, probability in table.items():
        result[key[place]] += probability
    return dict(result)
