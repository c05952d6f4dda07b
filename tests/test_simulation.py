"""Models as plain Python, and the table of distributions against SciPy."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import holtzen
from holtzen.inference.montecarlo.transforms import TRANSFORMS
from holtzen.inference.numeric.charts import chart_of
from holtzen.ir.distributions import DISTRIBUTIONS, NUMPY

FAMILIES = {
    "flip": ((0.3,), stats.bernoulli(0.3)),
    "unif": ((-2, 4), stats.randint(-2, 5)),
    "categorical": ((0.2, 0.5, 0.3), stats.rv_discrete(values=([0, 1, 2], [0.2, 0.5, 0.3]))()),
    "binomial": ((7, 0.4), stats.binom(7, 0.4)),
    "poisson": ((3.5,), stats.poisson(3.5)),
    "geometric": ((0.3,), stats.geom(0.3)),
    "uniform": ((-1, 3), stats.uniform(-1, 4)),
    "normal": ((1, 2), stats.norm(1, 2)),
    "lognormal": ((0.5, 0.7), stats.lognorm(0.7, scale=math.exp(0.5))),
    "exponential": ((2,), stats.expon(scale=0.5)),
    "gamma": ((2.5, 4), stats.gamma(2.5, scale=0.25)),
    "beta": ((2, 5), stats.beta(2, 5)),
    "laplace": ((1, 2), stats.laplace(1, 2)),
    "cauchy": ((1, 2), stats.cauchy(1, 2)),
    "student_t": ((5, 1, 2), stats.t(5, 1, 2)),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_distribution(name):
    family, (parameters, reference) = DISTRIBUTIONS[name], FAMILIES[name]
    levels = np.array([0.01, 0.3, 0.6, 0.9])
    points = reference.ppf(levels)
    log_weight = reference.logpdf if family.continuous else reference.logpmf
    assert family.log_weight(NUMPY, points, *parameters) == pytest.approx(log_weight(points))
    assert family.moments(*parameters) == pytest.approx((reference.mean(), reference.var()), nan_ok=True)
    if family.log_tails:
        expected = [reference.logcdf(points), reference.logsf(points)]
        assert np.array(family.log_tails(points, *parameters)) == pytest.approx(np.array(expected))
    if family.quantile:
        assert family.quantile(levels, 1 - levels, *parameters) == pytest.approx(points)
    draws = family.sample(np.random.default_rng(0), 20_000, *parameters)
    assert (draws[:, None] <= points).mean(axis=0) == pytest.approx(reference.cdf(points), abs=0.015)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_family_is_known_wherever_it_must_be(name):
    family, (parameters, reference) = DISTRIBUTIONS[name], FAMILIES[name]
    assert name in holtzen.__all__
    assert name in TRANSFORMS
    if family.continuous:
        chart, points = chart_of(family, list(np.c_[list(parameters)] * 1.0)), reference.ppf([0.2, 0.9])
        assert chart.place(np.zeros(2, int), chart.locate(points))[0] == pytest.approx(points)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_traits(name):
    family, (parameters, reference) = DISTRIBUTIONS[name], FAMILIES[name]
    log_weight = reference.logpdf if family.continuous else reference.logpmf
    # Over these, a log density falls tenfold if it is light, and by equal steps under a power law.
    near, far, furthest = log_weight([1e3, 1e4, 1e5])
    tails = "light" if far <= 9 * near else "heavy" if furthest - far < 1.01 * (far - near) else "power"
    assert family.tails == tails
    if family.symmetric:
        points = np.array([0.5, 3, 40])
        loc, scale = parameters[-2:]
        standard = family.log_density(NUMPY, points, *parameters[:-2], 0, 1) - math.log(scale)
        assert standard == pytest.approx(log_weight(loc - scale * points))
        assert standard == pytest.approx(log_weight(loc + scale * points))
    if family.tails == "light":
        for place, value in enumerate(parameters):
            mean = family.moments(*parameters[:place], value / 1e6, *parameters[place + 1 :])[0]
            assert (mean > 1e4) == (place == family.rate)


@pytest.mark.parametrize("name", sorted(set(DISTRIBUTIONS) - {"categorical"}))
def test_a_simulated_draw_lies_in_its_support(name):
    parameters, reference = FAMILIES[name]
    low, high = reference.support()
    assert low <= getattr(holtzen, name)(*parameters) <= high


def test_observe_in_a_simulation():
    holtzen.observe(2 * holtzen.normal(0, 1) + 1, 2.3)
    holtzen.observe(holtzen.flip(0.5), None)
    with pytest.raises(holtzen.Rejected):
        holtzen.observe(holtzen.unif(1, 2), 3)
    with pytest.raises(holtzen.Rejected):
        holtzen.observe(holtzen.uniform(0, 1) > 2)


def test_a_model_runs_as_a_script(tmp_path):
    path = tmp_path / "model.py"
    path.write_text(
        "from holtzen import *\n"
        "links = [('a', 'b', flip(1)), ('c', 'b', True), ('c', 'd', flip(0))]\n"
        "print(data('n'), data('m', 2), categorical({'k': 1}), sorted(reachable(links, 'a').items()))\n"
    )
    run = subprocess.run([sys.executable, path, "--data", "n=5"], capture_output=True, text=True, check=True)
    assert run.stdout == "5 2 k [('a', True), ('b', True), ('c', True), ('d', False)]\n"
