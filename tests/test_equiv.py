"""Exact comparisons against closed forms, and the error rates of the tests on their hardest inputs."""

import doctest
import itertools
import json
import math
import random
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import holtzen
from holtzen.cli.main import main

EXAMPLES = Path(__file__).parent.parent / "examples/testers"
CHAIN = "x = [flip(0.5)]\nfor _ in range(24):\n    x.append(x[-1] != flip({}))\n"


def equiv(p, q, on="x", **settings):
    return holtzen.equiv(f"{p}\n", f"{q}\n", on, **settings)


def distance(p, q):
    return np.abs(np.subtract(p, q)).sum() / 2


@pytest.mark.parametrize(
    ("p", "q"),
    [
        ("x = sum(flip(0.5) for _ in range(10))", "x = binomial(10, 0.5)"),
        ("x = flip(1 - 0.7)", "x = flip(0.3)"),
        ("x = unif(0, 1)", "x = flip(0.5)"),
        ("x = unif(1, 8)\nobserve(x <= 6)", "x = unif(1, 6)"),
        ("x = 3", "x = 3"),
        ("x = poisson(1) + poisson(2)", "x = poisson(3)"),
        ("x = normal(0, 1) + normal(0, 1) > 1", "x = normal(0, 2**0.5) < -1"),
        ("x = [flip(0.5) != flip(0.2) for _ in range(200)]", "x = [flip(0.5) for _ in range(200)]"),
    ],
)
def test_equal(p, q):
    report = equiv(p, q)
    assert report and (report.method, report.total_variation, report.worst_ratio) == ("exact", 0, 1)


def test_the_naive_shuffle(capsys):
    decks = Counter()
    for swaps in itertools.product(range(4), repeat=4):
        deck = [0, 1, 2, 3]
        for i, j in enumerate(swaps):
            deck[i], deck[j] = deck[j], deck[i]
        decks[tuple(deck)] += Fraction(1, 256)
    paths = [str(EXAMPLES / name) for name in ("naive_shuffle.py", "shuffle.py")]
    assert main(["equiv", *paths, "--on", "deck", "--data", "n=4", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["verdict"], report["samples"]) == ("REJECT", 0)
    assert report["total_variation"] == pytest.approx(distance(list(decks.values()), 1 / 24), rel=1e-12)
    assert tuple(report["outcome"]["value"]) == decks.most_common(1)[0][0]
    assert report["worst_ratio"] == pytest.approx(float(max(decks.values()) * 24))


@pytest.mark.parametrize(
    ("chance", "eps", "verdict"),
    [
        (0.5 + 1e-11, None, "REJECT"),
        (0.55, 0.1, "ACCEPT"),
        (0.5501, 0.1, "REJECT"),
        (0.55, 0, "REJECT"),
        (1, 0.9, "REJECT"),
    ],
)
def test_only_equal_or_close_is_accepted(chance, eps, verdict):
    assert equiv(f"x = flip({chance})", "x = flip(0.5)", eps=eps).verdict == verdict


def test_a_rare_side_and_a_missing_outcome_count():
    assert equiv("x = not flip(1e-30)", "x = not flip(2e-30)").worst_ratio == pytest.approx(0.5)
    report = equiv("x = unif(1, 4)", "x = unif(1, 3)", eps=0.9)
    assert not report and report.fraction == Fraction(1, 4) and report.to_dict()["worst_ratio"] == "inf"


@pytest.mark.parametrize("rate", [500, 50_000])
def test_counts_with_no_bound(rate):
    expected = distance(*(stats.poisson.pmf(np.arange(2 * rate), own) for own in (rate, rate + 1)))
    report = equiv(f"max = {rate}\nx = poisson(max)", f"x = poisson({rate + 1})", "x  # the count")
    assert report.total_variation == pytest.approx(expected, rel=1e-6)


def test_a_rare_mode_far_from_the_rest():
    report = equiv(*(f"x = poisson(3) + (0 if flip(0.9999) else {shift})" for shift in (2000, 3000)))
    assert report.total_variation == pytest.approx(1e-4, rel=1e-6)


@pytest.mark.parametrize(("p", "q"), [(0.5, 0.51), (0.5, 0.5 + 1e-7), (0.01, 0), (0, 0.01), (0.2, 0.7)])
def test_wide_products(p, q):
    report = equiv(*(f"x = [flip({own}) for _ in range(100)]" for own in (p, q)))
    expected = distance(*(stats.binom.pmf(np.arange(101), 100, own) for own in (p, q)))
    assert report.verdict == "REJECT" and report.low <= expected <= report.high * (1 + 1e-12)
    assert report.total_variation == pytest.approx(expected, rel=0.05)


def test_the_product_estimate_on_unlike_parts(monkeypatch):
    draw = np.random.default_rng(1)
    sides = [[draw.dirichlet([30] * size) for size in (2, 3, 4, 5, 6, 7)] for _ in range(2)]
    programs = [
        f"x = {{i: categorical(row) for i, row in enumerate({[own.tolist() for own in side]})}}"
        for side in sides
    ]
    joints = [[math.prod(cell) for cell in itertools.product(*side)] for side in sides]
    assert equiv(*programs).total_variation == pytest.approx(distance(*joints), rel=1e-9)
    monkeypatch.setattr("holtzen.testers.programs.exact._MOST_JOINT_OUTCOMES", 0)
    report = equiv(*programs, relative_error=0.02)
    assert report.samples and report.total_variation == pytest.approx(distance(*joints), rel=0.02)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("x[1] = x[0]", 0.5),
        ("observe(x[0] == x[1])", 0.5),
        ("x[2] = x[0] != x[1]", 0.5),
        ("x[0] = True", 0.5),
    ],
)
def test_equal_marginals_do_not_make_a_product(change, expected):
    bits = "x = [flip(0.5) for _ in range(60)]"
    assert equiv(f"{bits}\n{change}", bits).total_variation == pytest.approx(expected)


def test_a_random_shape_is_not_taken_for_a_product():
    bits = "x = [flip(0.5) for _ in range(30)]\nx = [x[0], ({}) if x[0] else [1], *x[1:]]"
    assert equiv(bits.format("2,"), bits.format("3,")).verdict == "REJECT"
    assert (
        equiv(bits.format("2,").replace("x[0] else", "not x[0] else"), bits.format("2,")).verdict == "REJECT"
    )


def test_ppcheck_conditions_by_the_engines():
    same = equiv(CHAIN.format(0.1), CHAIN.format(0.1), delta=0.1)
    assert (same.verdict, same.method) == ("ACCEPT", "ppcheck")
    report = equiv(CHAIN.format(0.1), CHAIN.format(0.3))
    pair = report.evidence["pair"]
    changes = [sum(a != b for a, b in itertools.pairwise(pair[name])) for name in "xy"]
    assert report.verdict == "REJECT" and "x has probability" in repr(report)
    assert pair["p"] == pytest.approx(1 / (1 + 9.0 ** (changes[0] - changes[1])))


def test_ppcheck_where_the_engines_can_only_sample():
    twelve = "x = sum(uniform(0, 1) ** 2 for _ in range(12)) > {}"
    assert equiv(twelve.format(4), twelve.format(4)).verdict == "ACCEPT"
    report = equiv(twelve.format(2.5), twelve.format(5.5))
    assert (report.verdict, report.method) == ("REJECT", "ppcheck") and report.evidence["pairs"]


class TwoLevels:
    """On 80 outcomes, the first `cut` share the mass `mass`."""

    def __init__(self, cut, mass, seed):
        self.cut, self.mass, self.draw = cut, mass, random.Random(seed)

    def weight(self, outcome):
        return self.mass / self.cut if outcome < self.cut else (1 - self.mass) / (80 - self.cut)

    def sample(self):
        return (
            self.draw.randrange(self.cut)
            if self.draw.random() < self.mass
            else self.draw.randrange(self.cut, 80)
        )

    def sample_pair(self, x, y):
        return x if self.draw.random() * (self.weight(x) + self.weight(y)) < self.weight(x) else y


# At eps = 0.3 the ratios are exactly 1.3 and 0.7. At eta = 0.85 the distance is exactly 0.425.
@pytest.mark.parametrize(("cut", "mass", "verdict"), [(40, 0.65, "ACCEPT"), (23, 57 / 80, "REJECT")])
@pytest.mark.parametrize(("delta", "runs"), [(0.2, 400), (0.001, 40)])
def test_error_rates_on_the_extremal_inputs(cut, mass, verdict, delta, runs):
    reports = [
        holtzen.equiv(TwoLevels(cut, mass, seed), TwoLevels(cut, cut / 80, ~seed - runs), delta=delta)
        for seed in range(runs)
    ]
    assert sum(report.verdict != verdict for report in reports) <= delta * runs
    assert np.mean([report.samples for report in reports]) < (400 if delta == 0.2 else 2000)


def test_ties_are_not_drawn_again():
    """That would reject these close coins."""
    assert all(equiv("x = flip(0.65)", "x = flip(0.5)", method="ppcheck", seed=seed) for seed in range(3))


def test_an_object_against_a_program():
    assert holtzen.equiv(TwoLevels(40, 0.5, 0), "x = unif(0, 79)\n", "x").verdict == "ACCEPT"
    assert holtzen.equiv(TwoLevels(40, 0.99, 0), "x = unif(0, 79)\n", "x").verdict == "REJECT"


def test_functions_are_compared_on_their_results():
    def two_dice():
        return holtzen.unif(1, 6) + holtzen.unif(1, 6)

    def flat():
        return holtzen.unif(2, 12)

    assert holtzen.equiv(two_dice, flat).fraction == Fraction(7, 33)


class Plain:
    def __init__(self, low, high, seed):
        self.draw, self.bounds = random.Random(seed), (low, high)

    def sample(self):
        return self.draw.randrange(*self.bounds)


@pytest.mark.parametrize(
    ("size", "shift", "verdict"),
    [(8, 0, "ACCEPT"), (8, 4, "REJECT"), (2000, 0, "ACCEPT"), (2000, 850, "REJECT")],
)
def test_bfrsw(size, shift, verdict):
    report = holtzen.equiv(
        Plain(0, size, 1), Plain(shift, size + shift, 2), domain_size=size + shift, delta=0.1
    )
    assert (report.verdict, report.method) == (verdict, "bfrsw")


@pytest.mark.parametrize("method", ["ppcheck", "bfrsw"])
def test_an_exhausted_budget_is_undecided(method, capsys):
    path = str(EXAMPLES / "shuffle.py")
    assert (
        main(["equiv", path, path, "--on", "deck", "--method", method, "--max-samples", "50", "--json"]) == 3
    )
    report = json.loads(capsys.readouterr().out)
    assert report["verdict"] == "UNDECIDED" and report["samples"] <= 50


@pytest.mark.parametrize(
    ("p", "settings", "words"),
    [
        ("x = normal(0, 1)", {}, "x is continuous in P"),
        ("y = flip(0.5)", {}, "'x' is not defined, in P"),
        ("x = nondet()", {}, "nondet"),
        ("x = flip(0.5)\nobserve(x and not x)", {}, "impossible evidence"),
        ("x = flip(0.5)", {"on": "E[x]"}, "not a value that a run has"),
        ("x = flip(0.5)", {"eps": 0.6, "eta": 0.62}, "too near eps = 0.6: ppcheck needs eta above 0.629"),
        ("x = flip(0.5)", {"delta": 0}, "delta must lie"),
        ("x = flip(0.5)", {"eps": math.nan}, "eps must be"),
        ("x = flip(0.5)", {"method": "ppchek"}, "Did you mean 'ppcheck'"),
        ("x = poisson(1)", {"method": "bfrsw"}, "number of outcomes"),
    ],
)
def test_bad_input(p, settings, words):
    with pytest.raises(holtzen.InputError, match=words):
        equiv(p, "x = flip(0.5)", **settings)


def test_an_exact_comparison_is_never_replaced_when_it_is_named():
    with pytest.raises(holtzen.NoAnswer, match="--method ppcheck"):
        equiv(CHAIN.format(0.1), CHAIN.format(0.1), method="exact")


def test_the_manual(monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent.parent)
    failed, attempted = doctest.testfile("docs/testers.md", module_relative=False, encoding="utf-8")
    assert attempted and not failed


@pytest.mark.parametrize("method", ["exact", "ppcheck"])
def test_an_expression_in_the_brace_notation(method, tmp_path):
    for name, high in ("p", 6), ("q", 60):
        (tmp_path / f"{name}.ppl").write_text(f"x = unif[1, {high}]\n{{x<9}} = flip(1/2)\n")
    p, q, on = tmp_path / "p.ppl", tmp_path / "q.ppl", "!(x > 6) && ({x<9} || x > 0)"
    assert holtzen.equiv(p, p, on, method=method) and not holtzen.equiv(p, q, on, method=method)
