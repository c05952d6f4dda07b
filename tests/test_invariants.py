"""The invariants domain on programs whose answers were worked out by hand."""

from contextlib import suppress
from fractions import Fraction
from math import erfc, inf, sqrt

import pytest

from holtzen.abstraction.prover import Prover
from holtzen.analysis.domains.invariants import Invariants, farkas, summary
from holtzen.frontend.evaluate import Evaluation
from holtzen.frontend.plans import Plans, ReadAgain
from holtzen.inference.possibility import Possibility
from holtzen.ir.errors import Source
from holtzen.ir.procedures import invocations, procedures


def read(source, *queries):
    plans = Plans()
    while True:
        with suppress(ReadAgain):
            run = Evaluation(Source("model.py", source), [], {}, Possibility(Prover()).can_hold, plans)
            return run.asked([Source("query", query) for query in queries], [])


def answer(invariants, query):
    if query.subject == "termination":
        return invariants.termination()
    return (invariants.reward if query.subject == "reward" else invariants.expectation)(query.nodes[0])


def bounds(source, query):
    program = read(source, query)
    return answer(Invariants(program), program.queries[0])


def walk(start, guard, *body):
    return f"x = {start}\ny = t = 0\nwhile {guard}:\n    t += 1\n" + "".join(f"    {line}\n" for line in body)


ASYMMETRIC = walk(1, "x > 0", "r = uniform(0, 2)", "x += -r if flip(0.75) else r")
SYMMETRIC = walk(1, "x > 0", "reward(1)", "x += 1 if flip(0.5) else -1")
DOWNHILL = walk(10, "x > 0", "x += 1 if flip(0.25) else -1")
DOUBLING = walk(1, "flip(0.5)", "y -= x", "x *= 2") + "y += x\n"
PRIZES = walk(0, "flip(0.75)", "z = uniform(0, 2)", "if nondet():", "    x += z", "else:", "    y += z")
OBSERVED = walk(0, "flip(0.5)", "reward(1)", "observe(flip(0.8))")
STUCK = "t = 0\nif flip(0.3):\n    while t >= 0:\n        t += 1\nwhile flip(0.5):\n    t += 1\n"
GROW = "def f(v):\n    if flip(0.6):\n        return v + 1\n    return f(f(v + 1) + 1) + 1\nx = f(0)\n"
MUTUAL = (
    "def f(n):\n    return n if flip(0.5) else g(n + 1)\n"
    "def g(n):\n    return n if flip(0.5) else f(n + 3)\nx = f(0)\n"
)
FAMILY = "def f():\n    reward(1)\n    if flip({}):\n        f()\n        f()\nf()\n"
TRIANGLE = walk("poisson(3)", "x > 0", "j = x", "while j > 0:", "    j -= flip(0.5)", "    y += 1", "x -= 1")


@pytest.mark.parametrize(
    ("source", "query", "expected"),
    [
        (ASYMMETRIC, "E[2 * x + t]", 2),
        (ASYMMETRIC, "terminates", 1),
        (DOWNHILL, "E[t]", 20),
        (DOWNHILL + "y = t\nwhile y > 0:\n    y -= flip(0.5)\n    t += 1\n", "E[t]", 60),
        (walk(5, "x > 0", "x += 1 if uniform(0, 1) < 0.3 else -1"), "E[t]", "25/2"),
        (walk(0, "x < 10", "x += exponential(1)"), "E[t]", 11),
        (walk(30, "0 < x < 100", "x += 1 if flip(0.5) else -1"), "E[t]", 30 * 70),
        (walk(5, "0 < x < 10", "x += uniform(-1, 1)"), "E[x]", 5),
        (walk(0, "flip(0.5)", "x = 0.5 * x + normal(1, 1)"), "E[x]", "2/3"),
        (walk(0, "flip(0.5)", "y += t"), "E[y]", 2),
        (walk("uniform(0, 1)", "flip(0.5)", "y += flip(x)"), "E[y]", "1/2"),
        (walk(0, "x < 5", "x += unif(1, 5) > x"), "E[t]", "137/12"),
        (walk(0, "flip(0.5)", "x += cauchy(0, 1)"), "E[t]", 1),
        ("x = 0\nfor _ in range(poisson(3)):\n    x += uniform(0, 1)\n", "E[x]", "3/2"),
        ("x = uniform(0, 1)\ny = normal(uniform(x, x + uniform(2, 4)), 3)\n", "E[y]", 2),
        (PRIZES, "E[x + y]", 3),
        (OBSERVED, "E[t]", "2/3"),
        (OBSERVED, "E[reward]", "2/3"),
        (OBSERVED, "terminates", 1),
        (STUCK, "terminates", "7/10"),
        (STUCK, "E[t]", 1),
        (GROW, "E[x]", 9),
        (MUTUAL, "E[x]", "5/3"),
        (FAMILY.format(0.4), "E[reward]", 5),
        (DOUBLING, "E[y]", 1),
        (SYMMETRIC, "E[x]", 0),
        (SYMMETRIC, "terminates", 1),
    ],
)
def test_exact_answers(source, query, expected):
    assert bounds(source, query) == (Fraction(expected), Fraction(expected))


@pytest.mark.parametrize(
    ("source", "query"),
    [
        (SYMMETRIC, "E[t]"),
        (SYMMETRIC, "E[reward]"),
        (walk(0, "x < 10", "x += normal(0, 2)"), "E[t]"),
        (FAMILY.format(0.5), "E[reward]"),
    ],
)
def test_infinite_means(source, query):
    assert bounds(source, query) == (inf, inf)


@pytest.mark.parametrize(
    ("source", "query", "truth", "widest"),
    [
        # From the integral equation of the overshoot.
        (ASYMMETRIC, "E[t]", 3.25125082377, (2, 6)),
        (walk(0, "x < 1", "x = normal(0, 1)"), "E[t]", 2 / erfc(1 / sqrt(2)), (6.3029, 6.303)),
        # The overshoot is memoryless with mean 2, and the gap closes by 1 a round.
        (walk(0, "x < y + 10", "x += exponential(0.5)", "y += exponential(1)"), "E[t]", 12, (10, 15)),
        (TRIANGLE, "E[y]", 15, (0, 15)),
        # By Wald's identity, with an overshoot of nearly E[X^2] / 2E[X].
        (walk(0, "x < 100", "x += lognormal(0, 1)"), "E[t]", 62.0, (60, 110)),
        # It comes back with probability 1/3, and then as a walk with the opposite drift would.
        (walk(1, "x > 0", "x += 1 if flip(0.75) else -1"), "E[t]", 2, (1, inf)),
        (walk(1, "x > 0", "x += 1 if flip(0.75) else -1"), "terminates", 1 / 3, (0, 1)),
        (FAMILY.format(0.6), "terminates", 2 / 3, (0, 1)),
        (DOUBLING, "E[x]", inf, (1, inf)),
        # Ten additions of the double 0.1 stay below 1.
        (walk("0.0", "x < 1", "x += 0.1 * flip(0.5)"), "E[t]", 22, (20, 22)),
    ],
)
def test_intervals(source, query, truth, widest):
    low, high = bounds(source, query)
    assert widest[0] <= low <= truth <= high <= widest[1]


def test_adversaries_see_the_past_only():
    assert bounds(PRIZES, "E[x]") == (0, 3)
    before = walk(0, "flip(0.5)", "r = uniform(-1, 1)", "x += r if nondet() else -r")
    after = walk(0, "flip(0.5)", "up = nondet()", "r = uniform(-1, 1)", "x += r if up else -r")
    low, high = bounds(before, "E[x]")
    assert (low <= -0.5, high >= 0.5, bounds(after, "E[x]")) == (True, True, (0, 0))


@pytest.mark.parametrize(
    "source",
    [
        walk(0, "flip(0.5)", "x += cauchy(0, 1)"),
        walk(0, "flip(0.5)", "x += student_t(1, 0, 1)"),
        walk(1, "flip(0.5)", "x *= 2") + "x = x if flip(0.5) else -x\n",
        walk(1, "flip(0.5)", "x *= 2") + "x = normal(0, x)\n",
        SYMMETRIC + "x = t if flip(0.5) else -t\n",
        "x = normal(0, abs(cauchy(0, 1)) + 1)\n",
        "def f():\n    return 2 * f() if flip(0.5) else unif(-1, 1)\nx = f()\n",
    ],
)
def test_a_mean_that_does_not_exist_gets_no_bound(source):
    assert bounds(source, "E[x]") == (-inf, inf)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (ASYMMETRIC, True),
        (GROW, True),
        ("y = normal(0, 1)\nx = y - 1\nwhile x < y:\n    x = normal(y, 1)\n", True),
        (walk(1, "x < 100", "x *= uniform(1, 2)"), True),
        (walk(0, "x < 10", "x += normal(1, 2)"), True),
        (SYMMETRIC, False),
        (walk("lognormal(0, 1)", "x > 0", "x -= 1"), False),
        (walk(1, "x > 0", "x += lognormal(0, 1) - 3"), False),
    ],
)
def test_light_tails(source, expected):
    assert Invariants(read(source)).has_light_tails() is expected


@pytest.mark.parametrize(("gap", "lines"), [(1, []), (0, [9])])
def test_a_relation_refutes_a_crash(gap, lines):
    body = [
        "d = unif(-2, 1)",
        "x += d",
        "y += d",
        f"if t > 3 and flip(0.5):\n        z = 1 / (x - y - 5 + {gap})",
    ]
    checks = Invariants(read(walk(5, "x > 0", *body))).unrefuted_checks()
    assert [check.span.line for check in checks] == lines


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            ASYMMETRIC,
            [
                "E[2x' + t'] = 2x + t",
                "-2 <= x' <= 0",
                "ends with probability 1, in at most 2x + 2 full rounds on average",
            ],
        ),
        (GROW, ["where v >= 0 at the start:", "E[result] = v + 9"]),
        (SYMMETRIC, ["x' = 0", "ends with probability 1, but its expected time is infinite"]),
    ],
)
def test_summaries(source, expected):
    (procedure,) = procedures(invocations(read(source).observations))
    assert set(expected) <= set(summary(procedure))


def test_a_martingale_that_cannot_be_stopped_is_not_reported():
    (procedure,) = procedures(invocations(read(SYMMETRIC).observations))
    assert not [line for line in summary(procedure) if "E[" in line]


@pytest.mark.parametrize("step", ["x += uniform(0, 1)", "x = normal(x + 0.5, 1)", "x += uniform(0, 1) < 0.5"])
def test_long_programs(step):
    assert bounds(f"x = 0\nfor _ in range(400):\n    {step}\n", "E[x]") == (200, 200)


def test_a_wrong_certificate_is_not_believed(monkeypatch):
    monkeypatch.setattr(farkas, "_optimum", lambda _, first, count, *rest: dict.fromkeys(range(-count, 0), 0))
    assert bounds(DOWNHILL, "terminates") == (0, 1)
    assert bounds(DOWNHILL, "E[t]").high == inf
