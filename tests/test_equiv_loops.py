"""Samplers that loop, against the draws that they stand for."""

import time
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import holtzen

DIE = "x = unif(1, 6)"
KNUTH_YAO = """
moves = [(1, 2), (3, 4), (5, 6), ({}, 11), (12, 13), (14, 15), (2, 16)]
state = 0
while state < 10:
    state = moves[state][flip(0.5)]
x = state - 10"""
REJECTION = "x = 0\nwhile not 0 < x <= {}:\n    x = unif(0, 7)"
COUNTING = "x = 1\nwhile not flip({}):\n    x += 1"
VON_NEUMANN = "x = y = False\nwhile x == y:\n    x, y = flip(0.3), flip({})"
STUCK = "x = unif(1, 7)\nwhile x == 7:\n    pass"
BRANCHING = "def leaves():\n    return 1 if flip(0.4) else leaves() + leaves()\nx = leaves()"


def equiv(p, q, on="x", **settings):
    return holtzen.equiv(f"{p}\n", f"{q}\n", on, **settings)


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (KNUTH_YAO.format(1), DIE),
        (REJECTION.format(6), DIE),
        (VON_NEUMANN.format(0.3), "x = flip(0.5)"),
        (COUNTING.format(0.01), "x = geometric(0.01)"),
        ("x = k = 0\nwhile k < 2:\n    x += 1\n    k += flip(0.5)", "x = geometric(0.5) + geometric(0.5)"),
        ("l = []\nwhile flip(0.5):\n    l.append(flip(0.5))\nx = any(l)", "x = flip(1 / 3)"),
        (STUCK, f"{DIE}\nstuck = flip(1 / 7)\nwhile stuck:\n    pass"),
    ],
)
def test_equal(p, q):
    report = equiv(p, q)
    assert report and (report.method, report.total_variation) == ("exact", 0)


def geometric_distance(p, q):
    return np.abs(np.subtract(*(stats.geom.pmf(np.arange(9999), own) for own in (p, q)))).sum() / 2


@pytest.mark.parametrize(
    ("p", "q", "distance"),
    [
        (KNUTH_YAO.format(0), DIE, Fraction(1, 14)),
        (REJECTION.format(7), DIE, Fraction(1, 7)),
        (VON_NEUMANN.format(0.31), "x = flip(0.5)", Fraction(1, 2) - Fraction(3 * 69, 3 * 69 + 7 * 31)),
        (COUNTING.format(0.0101), "x = geometric(0.01)", geometric_distance(0.0101, 0.01)),
        (STUCK, DIE, Fraction(1, 7)),
    ],
)
def test_subtly_wrong(p, q, distance):
    report = equiv(p, q)
    assert (report.verdict, report.method) == ("REJECT", "exact")
    assert report.total_variation == pytest.approx(float(distance), rel=1e-6)


def test_ppcheck():
    assert equiv(COUNTING.format(0.1), "x = geometric(0.5)", method="ppcheck").verdict == "REJECT"


def test_a_test_does_not_overlook_runs_that_never_end():
    with pytest.raises(holtzen.NoAnswer, match="P does not always end: the chance that it does is 0.857143"):
        equiv(STUCK, DIE, method="ppcheck")


def test_draws_are_of_the_runs_that_end():
    draws = holtzen.sample(f"{STUCK}\n", "x", "x % 2 == 0", n=3000)
    assert draws.termination == pytest.approx((6 / 7, 6 / 7)) and "does not always end" in draws.description
    assert stats.chisquare(np.bincount(draws["x"], minlength=7)[1:]).pvalue > 0.001 and draws["x"].max() == 6
    assert (draws["x % 2 == 0"] == (draws["x"] % 2 == 0)).all()
    with pytest.raises(holtzen.NoAnswer, match="does not always end: the chance that it does is 0.666667"):
        holtzen.sample(f"{BRANCHING}\n", "x")


def test_draws_under_evidence_that_no_run_meets_by_chance():
    draws = holtzen.sample(f"{COUNTING.format(0.5)}\nobserve(x > 40)\n", "x", n=4000)
    assert draws["x"].min() == 41 and draws["x"].mean() == pytest.approx(42, abs=0.1)


class Slow:
    def sample(self, *_):
        while True:
            time.sleep(0.01)


@pytest.mark.parametrize(
    "job",
    [
        lambda: holtzen.equiv(Slow(), Slow(), domain_size=2, timeout=0.1),
        lambda: holtzen.sample("p cnf 2 0\n", sampler=Slow().sample, timeout=0.1),
        lambda: holtzen.test_sampler("p cnf 2 0\n", Slow().sample, timeout=0.1),
    ],
)
def test_timeouts(job):
    with pytest.raises(holtzen.NoAnswer, match="timeout of 0.1 s"):
        job()
