"""Generated loops against their chains, which CPython builds by running one round from each state."""

import itertools
import math
import os
import random
from textwrap import indent

import numpy as np
import pytest

import holtzen
from tests.oracle import enumerate_runs

COUNT = int(os.environ.get("HOLTZEN_LOOPS", 40))
STATES = list(itertools.product(range(4), (False, True)))


def condition(draw, adversarial):
    k = draw.randrange(4)
    simple = [
        "b",
        "not b",
        f"x == {k}",
        f"x < {k}",
        f"flip({draw.choice([0.5, 0.25, 0.9])})",
        "flip((x + 1) / 5)",
    ]
    one = draw.choice([*simple, "unif(0, 3) > x", *["c", "c"] * adversarial])
    return one if draw.random() < 0.7 else f"{one} {draw.choice(['and', 'or'])} {draw.choice(simple)}"


def block(draw, adversarial, depth):
    def statement():
        test = condition(draw, adversarial)
        if depth and draw.random() < 0.45:
            yes, no = (indent(block(draw, adversarial, depth - 1), "    ") for _ in range(2))
            return f"if {test}:\n{yes}\nelse:\n{no}"
        return draw.choice(
            [
                f"x = (x + {draw.choice(['1', '3', 'unif(0, 2)', 'b', 'binomial(2, 0.3)'])}) % 4",
                draw.choice(
                    [
                        "x = min(x + 1, 3)",
                        "x = max(x - 1, 0)",
                        "x = [2, 0, 3, 3][x]",
                        "x = categorical([0.5, 0.2, 0.3])",
                    ]
                ),
                f"b = {test}",
                f"if {test}: BREAK",
                f"if {test}: BREAK",
                f"if {test}: CONTINUE",
                draw.choice([f"n += {draw.choice(['1', 'x', '-2'])}", f"observe(flip(0.7) or {test})"]),
                f"reward({draw.choice(['1', 'x', '0.5'])})",
            ]
        )

    return "\n".join(statement() for _ in range(draw.randint(1, 2 + depth)))


def sources(test, body, recursive):
    """The model, as a loop or as a tail recursion, and one round of it as a plain function."""
    body = f"if not ({test}): BREAK\nn += 1\n{body}"

    def function(text, leave, again):
        text = text.replace("BREAK", leave).replace("CONTINUE", again)
        return f"def step(x, b, n):\n{indent(text, '    ')}\n    {again}\n"

    choice = "c = nondet()\n" * (" c" in body.replace("categorical", "") or "(c" in body)
    if recursive:
        model = (
            function(choice + body, "return x, b, n", "return step(x, b, n)") + "x, b, n = step(1, False, 0)"
        )
    else:
        text = (choice + body).replace("BREAK", "break").replace("CONTINUE", "continue")
        model = f"x, b, n = 1, False, 0\nwhile True:\n{indent(text, '    ')}"
    oracle = (
        "earned = [0]\nalive = [True]\ndef reward(r): earned[0] += r\ndef observe(ok): alive[0] &= bool(ok)\n"
    )
    return (
        model + "\n",
        oracle + function(body, "return x, b, n, True", "return x, b, n, False"),
        bool(choice),
    )


def moves(oracle, state, choice):
    """Each is the next state, whether it is final, its chance, and what it adds to n and to the reward."""
    source = f"{oracle}c = {choice}\nx, b, n, done = step({state[0]}, {state[1]}, 0)"
    table = enumerate_runs(source, ["x", "b", "done", "n", "earned[0]", "alive[0]"])
    return [
        (STATES.index((x, b)) + 8 * done, chance, n, earned)
        for (x, b, done, n, earned, alive), chance in table.items()
        if alive
    ]


def solve(rows):
    """Pr(terminates), Pr(x > 1), E[n] and E[reward], by doubling the number of steps."""
    matrices = np.zeros((3, 16, 16), np.longdouble)
    matrices[0, 8:, 8:] = np.eye(8)
    for source, row in enumerate(rows):
        for target, chance, n, earned in row:
            matrices[:, source, target] += chance * np.array([1, n, earned])
    for _ in range(24):
        matrices = np.stack(
            [matrices[0] @ matrices[0], *(own @ matrices[0] + matrices[0] @ own for own in matrices[1:])]
        )
    chances, counts, rewards = matrices[:, STATES.index((1, False))].astype(float)
    alive, ended = chances.sum(), chances[8:].sum()
    if alive < 1e-9:
        return [None] * 4
    total = rewards.sum() / alive
    conditional = [chances[12:].sum() / ended, counts[8:].sum() / ended] if ended > 1e-12 else [None, None]
    return [ended / alive, *conditional, math.inf if total > 2e4 else total]


@pytest.mark.parametrize("seed", range(COUNT))
def test_generated_loop(seed):
    draw = random.Random(seed)
    adversarial = seed % 3 == 2
    model, oracle, chooses = sources(
        draw.choice(["True", "x < 3", "flip(0.9)"]), block(draw, adversarial, 2), seed % 5 == 4
    )
    options = [[moves(oracle, state, choice) for choice in (True, False)[: 1 + chooses]] for state in STATES]
    truths = zip(*map(solve, itertools.product(*options)), strict=True)
    for query, values in zip(["terminates", "x > 1", "E[n]", "E[reward]"], truths, strict=True):
        values = [value for value in values if value is not None]
        try:
            answer = (
                holtzen.analyze(model, query, domain="bayes") if seed % 2 else holtzen.infer(model, query)
            )
        except holtzen.InputError as error:
            assert not values or "RecursionError" in error.cause or "limit" in error.cause, (model, query)
            continue
        if not values:
            assert answer.method == "bounds", (model, query)
            continue
        low, high = (pytest.approx(own, rel=2e-6, abs=1e-7) for own in (min(values), max(values)))
        if answer.method == "sampled":
            assert abs(answer.value - values[0]) <= 1.5 * (answer.high - answer.low) + 1e-9, (model, query)
        elif answer.method != "bounds" or (query in ("terminates", "x > 1") and seed % 5 != 4):
            assert (answer.low, answer.high) == (low, high), (model, query)
        else:
            assert answer.low < min(values) or answer.low == low, (model, query)
            assert answer.high > max(values) or answer.high == high, (model, query)
