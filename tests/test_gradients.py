"""Sampling many continuous draws from their gradients, in NumPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import holtzen
from benchmarks import calibration
from holtzen.inference.engines import sampling
from holtzen.inference.montecarlo.ascent import ascend
from holtzen.ir import arrays
from holtzen.ir.slopes import Slopes
from holtzen.ir.tape import Tape
from tests.test_samplers import SAMPLING, check, posterior_mean

GRID = np.linspace(-7, 7, 701)


def test_slopes_match_the_derivatives_worked_by_hand():
    def product(_, items):
        return items.prod(axis=1)

    tape = Tape()
    x, y, z = inputs = [tape.input() for _ in range(3)]
    sums = [
        tape.emit((arrays.combination,), tape.constant(1.0), (tape.constant(k), tape.constant(-1.0)), (x, y))
        for k in (2.0, 3.0)
    ]
    shared = [tape.emit((arrays.OPERATIONS["mul"],), own, z) for own in sums]
    picked = tape.emit((arrays.pick,), tape.emit((arrays.OPERATIONS["lt"],), x, y), (x, z))
    total = tape.emit((arrays.total,), (*shared, picked, tape.emit((product,), (x, y, y))))
    x, y, z = points = np.random.default_rng(0).normal(size=(3, 50))
    values, slopes = Slopes(tape.program(inputs, [total]))(points)
    assert values == pytest.approx((2 + 5 * x - 2 * y) * z + np.where(x < y, z, x) + x * y * y)
    expected = [5 * z + (x >= y) + y * y, 2 * x * y - 2 * z, 2 + 5 * x - 2 * y + (x < y)]
    assert slopes == pytest.approx(np.array(expected), abs=1e-4)


def test_every_start_ascends_a_curved_ridge():
    def sloped(points):
        return -optimize.rosen(points), -np.array([optimize.rosen_der(own) for own in points.T]).T

    ends, _ = ascend(sloped, np.random.default_rng(1).normal(size=(2, 8)))
    assert ends == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("by_chains", [False, True])
def test_a_latent_for_each_group(by_chains, monkeypatch):
    if by_chains:
        monkeypatch.setattr(sampling, "_LEAST_VAST_EFFICIENCY", 1)
    wins = [group * 7 % 9 for group in range(70)]
    program = f"""shared = normal(0, 1)
own = [normal(0, 1) for _ in range(70)]
for x, wins in zip(own, {wins}):
    observe(binomial(8, 1 / (1 + math.exp(-x - shared))), wins)"""
    joint = stats.norm.pdf(GRID) * stats.binom.pmf(
        np.c_[0:9][..., None], 8, special.expit(GRID[:, None] + GRID)
    )
    shared = special.softmax(stats.norm.logpdf(GRID) + np.log(joint.sum(axis=2))[wins].sum(axis=0))
    first = joint[wins[0]] @ GRID / joint[wins[0]].sum(axis=1)
    check(SAMPLING, program, {"E[shared]": shared @ GRID, "E[own[0]]": shared @ first})


@pytest.mark.parametrize(
    ("draw", "prior"),
    [
        ("normal(0, 2)", stats.norm(0, 2)),
        ("laplace(0, 2)", stats.laplace(0, 2)),
        ("cauchy(0, 3)", stats.cauchy(0, 3)),
        ("student_t(4, 0, 1)", stats.t(4)),
    ],
)
def test_a_draw_under_abs_keeps_its_weight_and_its_sign_where_that_is_read(draw, prior):
    program = f"x = {draw}\nsize = abs(x)\nobserve(normal(size, 0.5), 1.0)"

    def log_weight(x):
        return prior.logpdf(x) + stats.norm.logpdf(1, np.abs(x), 0.5)

    evidence = np.log(np.trapezoid(np.exp(log_weight(GRID)), GRID))
    check(SAMPLING, program, {"E[size]": posterior_mean(log_weight, np.abs, -7, 7), "log_evidence": evidence})
    check(SAMPLING, program, {"x > 0": 0.5})


def test_the_spread_of_many_draws_is_not_underestimated():
    """Importance sampling seems to fit this funnel, and falls short by two standard errors."""
    case = calibration.CASES["random_intercepts"]
    truth, source = case.truths()["E[spread]"], f"from holtzen import *\n{case.source}"
    answers = [holtzen.infer(source, "E[spread]", engines="sampling", seed=s).answers[0] for s in range(8)]
    errors = [4 * (answer.value - truth) / (answer.high - answer.low) for answer in answers]
    assert abs(np.mean(errors)) < 3 / np.sqrt(len(errors))
