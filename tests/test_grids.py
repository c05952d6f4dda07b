"""Chains and hierarchies of continuous draws, against fixed fine grids on SciPy's densities."""

import math

import numpy as np
import pytest
from scipy import special, stats

import holtzen

WALK = """
import math
from holtzen import *
level = normal(0, 1)
levels = []
for reading in data("readings"):
    level = {step}
    levels.append(level)
    observe({seen}, reading)
"""
GRID = np.linspace(-12, 22, 1701)
STEP = GRID[1] - GRID[0]


def smoothed(memory, likelihoods):
    """The first level's posterior, the last's, and the log evidence."""
    kernel = stats.norm.pdf(GRID, memory * GRID[:, None], 0.3) * STEP
    forward, backward = stats.norm.pdf(GRID) * STEP, np.ones_like(GRID)
    first = forward @ kernel * likelihoods[0]
    for likelihood in likelihoods:
        forward = forward @ kernel * likelihood
    for likelihood in likelihoods[:0:-1]:
        backward = kernel @ (likelihood * backward)
    return first * backward / forward.sum(), forward / forward.sum(), math.log(forward.sum())


@pytest.mark.parametrize(
    "readings",
    [[math.sin(t / 4) for t in range(30)], [0.0] * 12 + [9.0] + [0.3] * 12, [0.0] * 15 + [8.0] * 25],
    ids=["smooth", "an outlier", "a jump"],
)
def test_a_walk_under_heavy_tailed_noise(readings):
    source = WALK.format(step="normal(level, 0.3)", seen="student_t(3, level, 0.5)")
    first, last, evidence = smoothed(1, [stats.t.pdf(reading, 3, GRID, 0.5) for reading in readings])
    queries = ["E[levels[0]]", "E[level]", "Var[level]", "log_evidence"]
    answers = holtzen.infer(source, *queries, data={"readings": readings}, engines="quadrature").answers
    expected = [first @ GRID, last @ GRID, last @ (GRID - last @ GRID) ** 2, evidence]
    assert [answer.value for answer in answers] == pytest.approx(expected, rel=1e-6)


def test_stochastic_volatility_with_a_threshold_and_quantiles():
    readings = [math.sin(t * t) * (1 + t // 10) for t in range(25)]
    source = WALK.format(step="0.9 * level + normal(0, 0.3)", seen="normal(0, math.exp(level / 2))")
    _, last, _ = smoothed(0.9, [stats.norm.pdf(reading, 0, np.exp(GRID / 2)) for reading in readings])
    chance, spread = holtzen.infer(source, "level > 1", "level", data={"readings": readings}).answers
    # Integrating the band-limited interpolant is exact to rounding here.
    above = last @ (0.5 + special.sici(np.pi * (GRID - 1) / STEP)[0] / np.pi)
    assert (chance.method, chance.value) == ("numeric", pytest.approx(above, rel=1e-6))
    median = np.interp(0.5, np.cumsum(last) - last / 2, GRID)
    assert spread.summary.quantiles["50%"] == pytest.approx(median, abs=1e-3)


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ("gamma(8, 8)", stats.gamma(8, scale=1 / 8).pdf),
        ("abs(normal(0, 1))", stats.halfnorm.pdf),
        ("uniform(0.1, 1.5)", stats.uniform(0.1, 1.4).pdf),
    ],
)
def test_a_rate_for_each_row(prior, density):
    counts = [0, 1, 1, 2, 3, 5, 9, 14] * 20
    source = f"""
import math
from holtzen import *
mean, spread = normal(0, 2), {prior}
logs = [normal(mean, spread) for _ in {counts}]
for log, count in zip(logs, {counts}):
    observe(binomial(20, 1 / (1 + math.exp(-log))), count)
"""
    points, widths = np.polynomial.legendre.leggauss(70)
    top = 1.5 if "uniform" in prior else 3
    spreads, widths = 0.5 + (top - 0.5) * (points + 1) / 2, (top - 0.5) * widths / 2
    means, logs = np.arange(-3.2, -0.4, 0.04), np.arange(-25, 10, 0.1)
    masses = stats.binom.pmf(counts[:8], 20, special.expit(logs)[:, None]) * 0.1
    kernel = stats.norm.pdf(logs, means[:, None, None], spreads[:, None])
    rows = kernel @ masses
    weights = (
        rows.prod(axis=-1) ** 20 * stats.norm.pdf(means, 0, 2)[:, None] * 0.04 * density(spreads) * widths
    )
    first = kernel @ (masses[:, 0] * logs) / rows[..., 0]
    total = weights.sum()
    expected = [weights.sum(axis=0) @ spreads / total, (weights * first).sum() / total, math.log(total)]
    answers = holtzen.infer(source, "E[spread]", "E[logs[0]]", "log_evidence", engines="quadrature").answers
    assert [answer.value for answer in answers] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("seen", "query"), [("normal(level * level, 0.1)", "E[level]"), ("student_t(3, level, 0.5)", "level > 6")]
)
def test_a_second_mode_or_a_rare_event_is_declined(seen, query):
    source = WALK.format(step="normal(level, 0.3)", seen=seen)
    with pytest.raises(holtzen.NoAnswer):
        holtzen.infer(source, query, data={"readings": [1.0] * 10}, engines="quadrature")
