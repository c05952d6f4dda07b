"""Random programs with loops and recursion over unbounded numbers, and their runs in plain CPython."""

import math
import random

WHOLE_STEPS = [
    "1",
    "2",
    "unif(0, 3)",
    "unif(-1, 2)",
    "unif(-5, 20)",
    "poisson(1.5)",
    "geometric(0.5)",
    "binomial(3, 0.25)",
    "flip(0.5)",
    "[-1, 0, 3][unif(0, 2)]",
    "(poisson(2) - poisson(1))",
]
REAL_STEPS = [
    "uniform(0, 2)",
    "uniform(-1, 3)",
    "exponential(2)",
    "normal(1, 2)",
    "gamma(0.5, 1)",
    "gamma(3, 2)",
    "laplace(0.5, 1)",
    "beta(2, 3)",
    "lognormal(0, 0.5)",
    "(exponential(0.5) - normal(1, 1))",
    "(normal(2, 1) - normal(1, 2))",
    "uniform(0, 1) * uniform(1, 2)",
    "normal(uniform(0, 2), 1)",
    "exponential(uniform(1, 2))",
]
COINS = [
    "flip(0.5)",
    "flip(0.25)",
    "flip(0.8)",
    "uniform(0, 1) < 0.3",
    "unif(1, 6) > 2",
    "normal(0, 1) < 0.5",
]
TESTS = ["x > 3", "y < 2", "x <= y", "x == 2", "y != 1", "on", "not on", "x + y > 4", "nondet()", "nondet()"]
GUARDS = [
    "x > 0",
    "x > 0",
    "x >= y",
    "x > 0 and y < 9",
    "0 < x < 12",
    "x > 0 or on",
    "abs(x) > 1",
    "flip(0.7)",
]
QUERIES = ["x", "y", "t", "2 * x + t", "x - y", "x < 0", "on"]


def generate(seed):
    rng = random.Random(seed)
    steps = WHOLE_STEPS + REAL_STEPS * rng.choice([0, 1])

    def statement(depth):
        kind = rng.choice(
            [*["move"] * 4, "other", "other", *["branch"] * 3 * (depth < 2), *["loop"] * (depth < 1)]
        )
        step = rng.choice(steps)
        if kind == "move":
            return [
                rng.choice([f"x -= {step}", f"x -= {step}", f"x += {step}", f"y += {step}", f"y -= {step}"])
            ]
        if kind == "branch":
            otherwise = ["else:", *block(depth + 1)] if rng.random() < 0.6 else []
            return [f"if {rng.choice(rng.choice([COINS, TESTS]))}:", *block(depth + 1), *otherwise]
        if kind == "loop":
            head = rng.choice(["while flip(0.5):", "for _ in range(poisson(1)):", "while y > 0:"])
            return [head, "    y -= 1", *block(2)]
        others = [
            "on = flip(0.4)",
            "on = not on",
            "reward(2)",
            f"y = {step}",
            "x, y = y, x",
            "y += x",
            "y = -y",
        ]
        others += [
            "x = x // 2",
            "y = max(y, x)",
            f"x -= helper({rng.choice(['1', 'y'])})",
            "y += flip(bias)",
            "x *= uniform(0, 1.5)",
        ]
        return [rng.choice(others + ["break", "observe(flip(0.7))", "observe(y > -3)"] * (depth > 0))]

    def block(depth):
        return [f"    {line}" for _ in range(rng.randint(1, 2)) for line in statement(depth)]

    again = rng.choice(
        ["helper(v + 1)", "helper(v) + 1", "helper(helper(v))", "helper(1) + helper(0)", "helper(v - 1) - v"]
    )
    lines = ["def helper(v):", "    reward(1)", f"    if {rng.choice(['flip(0.7)', 'v <= 0 or flip(0.8)'])}:"]
    lines += [f"        return v + {rng.choice(steps)}", f"    return {again}", "bias = uniform(0, 1)"]
    lines += [
        f"x = {rng.choice(['1', '5', 'unif(0, 6)', 'poisson(3)'])}",
        f"y = {rng.randint(-1, 3)}",
        "t = 0",
        "on = False",
    ]
    for _ in range(rng.choice([1, 1, 2])):
        lines += [f"while {rng.choice(GUARDS)}:", "    t += 1", "    reward(1)", *block(0)]
        lines += [f"    x -= {rng.choice(steps)}"] * (rng.random() < 0.7)
        lines += rng.choice([[], [], ["x += 3"], ["observe(t > 1)"], ["x = y"]])
    return "\n".join(lines) + "\n"


class _Stopped(Exception):
    pass


def simulate(source, runs, adversary, most_steps=400):
    """For each run: "ended", "rejected" or "cut short"; its variables; and its reward."""
    rng = random.Random(0)
    spent = [0, 0]

    def reward(amount):
        spent[0] += amount
        tick()

    def tick():
        spent[1] += 1
        if spent[1] > most_steps:
            raise _Stopped("cut short")
        return True

    def observe(holds):
        if not holds:
            raise _Stopped("rejected")

    def poisson(rate):
        count, left = 0, rate
        while (left := left - rng.expovariate(1)) > 0:
            count += 1
        return count

    language = {
        "flip": lambda p: rng.random() < p,
        "unif": rng.randint,
        "uniform": rng.uniform,
        "normal": rng.gauss,
        "exponential": rng.expovariate,
        "gamma": lambda shape, rate: rng.gammavariate(shape, 1 / rate),
        "lognormal": rng.lognormvariate,
        "beta": rng.betavariate,
        "laplace": lambda loc, scale: loc + scale * (rng.expovariate(1) - rng.expovariate(1)),
        "poisson": poisson,
        "geometric": lambda p: 1 + math.floor(rng.expovariate(-math.log1p(-p))),
        "binomial": lambda n, p: sum(rng.random() < p for _ in range(n)),
        "nondet": lambda: adversary(values),
        "observe": observe,
        "reward": reward,
        "tick": tick,
    }
    code = compile(source.replace("while y > 0:", "while y > 0 and tick():"), "<generated>", "exec")
    for _ in range(runs):
        spent[:] = 0, 0
        values = dict(language)
        try:
            exec(code, values)
            yield "ended", values, spent[0]
        except _Stopped as stop:
            yield str(stop), values, spent[0]
