"""Rows that are seen only through comparisons, against SciPy's distribution functions on a grid."""

import math

import numpy as np
import pytest
from scipy import special, stats

import holtzen

ROWS = 40
X = np.linspace(-1.5, 1.5, ROWS).round(2)
TIMES = np.exp(1 + 0.5 * X + 0.7 * np.random.default_rng(1).normal(size=ROWS)).round(2)
A, S = np.linspace(-2, 7, 361)[:, None, None], np.linspace(0.01, 5, 250)[:, None]
MU = A + 0.5 * X
PRIOR = stats.norm.logpdf(A, 1, 1) + stats.gamma.logpdf(S, 4, scale=0.25)


def between(law, low, high):
    return np.log(np.where(law.cdf(low) < 0.5, law.cdf(high) - law.cdf(low), law.sf(low) - law.sf(high)))


def censored(law):
    return np.where(TIMES < 4, law.logpdf(TIMES), law.logsf(4))


def grades(law):
    edges = np.array([-np.inf, 2, 3, np.inf])
    return between(law, edges[np.digitize(TIMES, [2, 3])], edges[np.digitize(TIMES, [2, 3]) + 1])


CENSORED = "observe(life == t if t < 4 else life > 4)"
CASES = {
    "lognormal": (
        f"life = lognormal(mu, s); {CENSORED}",
        lambda: censored(stats.lognorm(S, scale=np.exp(MU))),
    ),
    "weibull": (
        f"life = math.exp(mu) * exponential(1) ** (1 / s); {CENSORED}",
        lambda: censored(stats.weibull_min(S, scale=np.exp(MU))),
    ),
    "rounded": (
        "observe(round(normal(mu, s)) == round(t))",
        lambda: between(stats.norm(MU, S), TIMES.round() - 0.5, TIMES.round() + 0.5),
    ),
    "near": (
        "observe(abs(t - 2 * laplace(mu, s)) < 0.3)",
        lambda: between(stats.laplace(2 * MU, 2 * S), TIMES - 0.3, TIMES + 0.3),
    ),
    "ordinal, with two noises": (
        "z = normal(mu, s) - 2 * normal(-0.5, 0.25); observe((z >= 2) + (z >= 3) == (t >= 2) + (t >= 3))",
        lambda: grades(stats.norm(MU + 1, np.hypot(S, 0.5))),
    ),
    "capped count": (
        "observe(min(poisson(s * math.exp(mu)), 3) == min(int(t), 3))",
        lambda: between(
            stats.poisson(S * np.exp(MU)), TIMES.clip(0, 3) // 1 - 1, np.where(TIMES < 3, TIMES, np.inf)
        ),
    ),
    "mixture": (
        "observe(((lognormal(mu, s) if flip(0.7) else exponential(s)) > 3) == (t > 3))",
        lambda: np.log(
            np.abs((TIMES <= 3) - 0.7 * stats.lognorm.sf(3, S, scale=np.exp(MU)) - 0.3 * np.exp(-3 * S))
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_rows_seen_through_comparisons(name):
    row, likelihood = CASES[name]
    source = "import math\nfrom holtzen import *\na, s = normal(1, 1), gamma(4, 4)\n"
    source += f"for x, t in zip({X.tolist()}, {TIMES.tolist()}):\n    mu = a + 0.5 * x\n    {row}\n"
    with np.errstate(all="ignore"):
        logs = PRIOR + likelihood().sum(axis=-1, keepdims=True)
    total = special.logsumexp(logs)
    means = [(np.exp(logs - total) * own).sum() for own in (A, S)]
    truths = [*means, total + math.log(np.ptp(A[:2]) * np.ptp(S[:2]))]
    answers = holtzen.infer(source, "E[a]", "E[s]", "log_evidence", engines="sampling").answers
    for answer, truth in zip(answers, truths, strict=True):
        assert answer.value == pytest.approx(truth, abs=answer.high - answer.low), answer.query


@pytest.mark.parametrize("combine", ["sum", "max"])
def test_any_of_some_heavy_tails_can_be_the_large_one(combine):
    """So far out, the other terms add next to nothing to the largest."""
    source = f"x = {combine}(lognormal(0, 2) for _ in range(3))\n"
    answer = holtzen.infer(source, "x > 1e6", engines="sampling")
    assert answer.value == pytest.approx(3 * stats.lognorm.sf(1e6, 2), abs=answer.high - answer.low)


def test_a_rounded_value_that_a_query_reads_keeps_its_evidence():
    source = "k = int(uniform(0, 500))\nobserve(k >= 497)\n"
    answer = holtzen.infer(source, "E[k]", engines="sampling")
    assert answer.value == pytest.approx(498, abs=answer.high - answer.low)


def test_a_capped_count_that_a_query_reads_keeps_its_evidence():
    source = "m = gamma(2, 1)\nobserve(poisson(m), 1)\nk = min(poisson(m), 3)\nobserve(k >= 2)\n"
    law = stats.nbinom(3, 2 / 3)
    answer = holtzen.infer(source, "E[k]", engines="sampling")
    assert answer.value == pytest.approx(2 + law.sf(2) / law.sf(1), abs=answer.high - answer.low)


def test_an_exponential_is_above_every_negative_number():
    """Below 0 the evidence always holds, and above 0 half the time."""
    source = (
        "import math\nm = normal(0, 1)\nobserve(normal(m, 1), 0)\nobserve(math.exp(normal(0, 1e5)) > m)\n"
    )
    answer = holtzen.infer(source, "m > 0", engines="sampling")
    assert answer.value == pytest.approx(1 / 3, abs=answer.high - answer.low)


def test_a_tail_too_small_for_a_float_is_not_impossible():
    answer = holtzen.infer("observe(poisson(1) > 200)\n", "log_evidence", engines="sampling")
    assert answer.value == pytest.approx(
        special.logsumexp(stats.poisson.logpmf(range(201, 230), 1)), abs=answer.high - answer.low
    )
