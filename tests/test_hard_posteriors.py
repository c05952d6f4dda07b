"""Posteriors on which a plain sampler gives a tight interval around a wrong number."""

import math

import numpy as np
import pytest
from scipy import stats

import holtzen

EIGHT = "s = sum(uniform(0, 1) for _ in range(8))\n"


def assert_covers(result, truth):
    assert result.method == "sampled"
    assert result.value == pytest.approx(truth, abs=result.high - result.low)
    assert result.high - result.low < abs(truth) / 2


@pytest.mark.parametrize(
    ("source", "truth"),
    [
        (EIGHT + "x = s + (1e7 if s < 0.9 else 0)\n", 4 + 1e7 * 0.9**8 / math.factorial(8)),
        (EIGHT + "x = max(0, s - 7.2)\n", 0.8**9 / math.factorial(9)),
        ("x = normal(1e7 if flip(1e-6) else normal(0, 1), 1)\n", 10),
        (
            "x = sum(1e9 * (normal(0, 1) > 5.5) + uniform(0, 1) for _ in range(6))\n",
            3 + 6e9 * stats.norm.sf(5.5),
        ),
    ],
    ids=["jackpot", "stop loss", "rare flip", "many copies"],
)
def test_a_rare_branch_that_holds_most_of_a_mean(source, truth):
    assert_covers(holtzen.infer(source, "E[x]", engines="sampling"), truth)


def test_latent_counts_that_share_a_rate():
    generator = np.random.default_rng(0)
    seen = generator.binomial(generator.poisson(7, (20, 1)), 0.4, (20, 3))
    source = "rate = exponential(0.2)\np = beta(1, 1)\nfor row in data('seen'):\n    n = poisson(rate)\n"
    source += "    for y in row:\n        observe(binomial(n, p), y)\n"
    rates, chances, counts = np.linspace(0.25, 80, 320), np.linspace(0.005, 0.995, 100), np.arange(160)
    priors, logs = stats.poisson.pmf(counts, rates[:, None]), -0.2 * rates[:, None]
    with np.errstate(divide="ignore"):
        for row in seen:
            logs = logs + np.log(
                priors @ stats.binom.pmf(row[:, None, None], counts[:, None], chances).prod(axis=0)
            )
    weights = np.exp(logs - logs.max()).sum(axis=0)
    assert_covers(holtzen.infer(source, "E[p]", data={"seen": seen}), weights @ chances / weights.sum())


def test_nuts_finds_a_narrow_mode_behind_a_summed_draw():
    source = "z = flip(0.5)\nfor _ in range(5):\n    x = normal(0, 2)\n"
    source += "    observe(normal(x - 2 if z else x, 0.01 if z else 1), 0)\n"
    narrow, wide = stats.norm.pdf(2, 0, math.hypot(2, 0.01)) ** 5, stats.norm.pdf(0, 0, math.sqrt(5)) ** 5
    assert_covers(holtzen.infer(source, "z", engines="nuts"), narrow / (narrow + wide))


@pytest.mark.parametrize("engines", [(), "sampling"])
@pytest.mark.parametrize(
    "source",
    [
        "import math\nx = math.exp(lognormal(0, 0.1))\n",
        "s = exponential(1)\nfor y in [1.1, 0.9] * 15:\n    observe(lognormal(0, s), y)\nx = lognormal(0, s)\n",
    ],
)
def test_a_mean_that_diverges_only_far_out(source, engines):
    try:
        assert holtzen.infer(source, "E[x]", engines=engines).value == math.inf
    except holtzen.NoAnswer as refusal:
        assert "does not exist" in refusal.cause


def test_a_constraint_that_leaves_a_pole_in_reach():
    source = "a, b = normal(10, 1), normal(5, 1)\nobserve(b < a)\nx = a / b\n"
    with pytest.raises(holtzen.NoAnswer, match="does not exist"):
        holtzen.infer(source, "E[x]", engines="sampling")
    assert holtzen.infer(source, "E[x]", given="b > 1", engines="sampling").value == pytest.approx(
        2.09, abs=0.03
    )


@pytest.mark.parametrize(
    "query",
    [
        "E[1 / (uniform(0, 1) + 1e-13)]",
        "E[min(abs(cauchy(0, 1)), 1e12)]",
        "E[1 / (gamma(0.5, 1) + gamma(0.7, 1))]",
        "Var[1 / gamma(2.1, 1)]",
    ],
)
def test_a_finite_moment_that_samples_cannot_reach_is_refused_as_such(query):
    kind, number = query[:-1].split("[")
    with pytest.raises(holtzen.NoAnswer, match="to have an error bar"):
        holtzen.infer(f"x = {number}\n", f"{kind}[x]", engines="sampling")
