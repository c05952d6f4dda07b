"""Each kind of query, and the numbers that a circuit gives."""

import itertools
import math
from fractions import Fraction

import pytest

import holtzen

EXACT_ENGINES = pytest.mark.parametrize("engine", ["elimination", "sdd"])
DICE = "a = unif(1, 6)\nb = unif(1, 6)\nobserve(a + b >= 10)\n"


@EXACT_ENGINES
def test_moments_evidence_and_map(engine):
    mean, variance, evidence, mode, ends = holtzen.infer(
        DICE, "E[a]", "Var[a]", "log_evidence", "MAP[a]", "terminates", engines=engine
    ).answers
    assert (mean.fraction, variance.fraction) == (Fraction(16, 3), Fraction(5, 9))
    assert evidence.value == pytest.approx(math.log(1 / 6))
    assert (mode.most_probable, mode.fraction) == (6, Fraction(1, 2))
    assert ends.value == 1


def test_no_query_gives_every_random_variable():
    result = holtzen.infer("n = 3\ncoins = [flip(0.25), True]\nd = {'k': unif(0, 1)}\n")
    assert [(answer.query, answer.distribution[-1].fraction) for answer in result.answers] == [
        ("coins[0]", Fraction(1, 4)),
        ("d['k']", Fraction(1, 2)),
    ]


def test_no_query_includes_values_of_random_shape():
    source = "xs = [n for n in range(2) if flip(0.5)]\nif xs:\n    y = 1\nz = normal(0, 1) if xs else None\n"
    answers = {answer.query: len(answer.distribution) for answer in holtzen.infer(source).answers}
    assert answers == {"xs": 4, "y": 2, "type(z)": 2}


def test_given_applies_last():
    assert holtzen.infer("x = unif(0, 3)\nx = x * 2\n", "x == 2", given="x < 3").fraction == Fraction(1, 2)


def test_expected_reward():
    assert (
        holtzen.infer("for n in range(3):\n    if flip(0.5):\n        reward(n)\n", "E[reward]").value == 1.5
    )


def test_map_over_many_variables_matches_enumeration():
    seen = [bool(int(bit)) for bit in "11010001110100"]
    source = f"s = True\npath = []\nfor y in {seen}:\n    s = flip(0.8 if s else 0.3)\n"
    source += "    observe(flip(0.9 if s else 0.25), y)\n    path.append(s)\n"

    def weight(path):
        steps = zip((True, *path), path, seen, strict=False)
        return math.prod(
            abs((not s) - (0.8 if r else 0.3)) * abs((not y) - (0.9 if s else 0.25)) for r, s, y in steps
        )

    weights = {path: weight(path) for path in itertools.product([False, True], repeat=len(seen))}
    best = max(weights, key=weights.get)
    (answer,) = holtzen.infer(source, "MAP[path]").answers
    assert (answer.most_probable, answer.value) == (
        list(best),
        pytest.approx(weights[best] / sum(weights.values())),
    )


@EXACT_ENGINES
def test_odds_that_leave_the_range_of_floats_and_return(engine):
    source = (
        "h = flip(0.5)\nfor y in [True] * 400 + [False] * 399:\n    observe(flip(0.99 if h else 0.01), y)\n"
    )
    chance, evidence = holtzen.infer(source, "h", "log_evidence", engines=engine).answers
    assert chance.value == pytest.approx(0.99, rel=1e-9)
    assert evidence.value == pytest.approx(399 * math.log(0.99 * 0.01) + math.log(0.5), rel=1e-9)


def test_a_binomial_far_in_its_tail():
    source = "h = flip(0.5)\nobserve(binomial(3000, 0.5 if h else 0.5001), 3000)\n"
    assert holtzen.infer(source, "h").value == pytest.approx(1 / (1 + 1.0002**3000), rel=1e-9)


def test_a_diagram_deeper_than_the_usual_stack():
    source = "x = False\nfor _ in range(60_000):\n    x = x or flip(0.00001)\ny = not x\n"
    assert holtzen.infer(source, "y", engines="sdd").value == pytest.approx(0.99999**60_000, rel=1e-9)


def test_wide_integers_that_are_no_power_of_two():
    n = 10**12
    below, residue, mean = holtzen.infer(
        f"a = unif(1, {n})\nb = unif(1, {n})\n", "a < b", "a % 8 == 3", "E[a - 2 * b]"
    ).answers
    assert (below.value, residue.value) == pytest.approx(((n - 1) / (2 * n), 1 / 8), rel=1e-13, abs=0)
    assert (mean.method, mean.value) == ("exact", pytest.approx(-(n + 1) / 2))


def test_repeated_calls_are_solved_once():
    source = "hits = [normal(0, 1) ** 3 + normal(0, 1) > 0 for _ in range(3)]\n"
    result = holtzen.infer(source, "hits[0] ^ hits[1] ^ hits[2]", engines=["elimination", "sampling"])
    assert "sub-queries" not in result.subqueries[-1].reason
    assert result.value == pytest.approx(1 / 2, abs=0.001)


@pytest.mark.parametrize(
    ("source", "low", "high"),
    [
        ("guess = nondet()\ncoin = flip(0.3)\nwin = guess == coin\n", 0.3, 0.7),
        ("coin = flip(0.3)\nguess = nondet()\nwin = guess == coin\n", 0, 1),
        ("win = flip(0.5)\nobserve(flip(0.5 if nondet() else 0.25) or win)\n", 2 / 3, 4 / 5),
    ],
    ids=["blind to the future", "sees the past", "under evidence"],
)
def test_bounds_over_adversaries(source, low, high):
    result = holtzen.infer(source, "win")
    assert (result.method, result.low, result.high) == ("bounds", pytest.approx(low), pytest.approx(high))


def test_a_hard_query_does_not_weaken_an_easy_one():
    source = "c = flip(0.25)\nx = normal(c, 1) * normal(0, 1) * normal(0, 1) * normal(1, 1) * normal(2, 1)\n"
    easy, hard = holtzen.infer(source, "c", "x > 0").answers
    assert (easy.method, easy.fraction) == ("exact", Fraction(1, 4))
    assert hard.value == pytest.approx(0.5, abs=0.02)


def test_extremes_of_many_continuous_draws_need_no_sampling():
    source = "lives = [exponential(1) for _ in range(20)]\n"
    longest, shortest = holtzen.infer(source, "max(lives) > 9", "min(lives) >= 0.1").answers
    assert (longest.method, longest.value) == ("numeric", pytest.approx(1 - (1 - math.exp(-9)) ** 20))
    assert (shortest.method, shortest.value) == ("numeric", pytest.approx(math.exp(-2)))


def test_the_seed_fixes_the_report():
    def answer(seed):
        return holtzen.infer("x = normal(0, 1)\n", "x > 1", engines="sampling", seed=seed).answers

    assert answer(1) == answer(1) != answer(2)


def test_tolerance_narrows_the_interval():
    result = holtzen.infer("x = normal(0, 1)\n", "x > 0", engines="sampling", tolerance=0.002)
    assert 0 < result.high - result.low <= 0.004
