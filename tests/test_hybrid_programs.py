"""Programs with continuous draws: a seeded share against simulation, and cases worked by hand."""

from statistics import NormalDist

import pytest

import holtzen
from tests.differential import check_hybrid

PHI = NormalDist().cdf


@pytest.mark.parametrize("seed", range(16))
def test_engines_agree_with_simulation(seed):
    assert check_hybrid(seed, runs=5000)["planner"] == "agreed"


@pytest.mark.parametrize(
    "reading", ["max(y, 0)", "max(0, y)", "min(y, 0)", "min(0, y)", "(y if y >= 0 else 0)"]
)
def test_a_censored_reading_counts_an_atom_at_its_edge(reading):
    source = f"exact = flip(0.5)\ny = 0 if exact else normal(0, 1)\nobserve({reading} == 0)\n"
    assert holtzen.infer(source, "exact").value == pytest.approx(2 / 3)


def test_the_median_of_a_rounded_draw_and_two_bounds():
    mean = 1.5 * PHI(1.5) + 2 * (PHI(2.5) - PHI(1.5)) + 3 * PHI(-2.5)
    assert holtzen.infer("x = sorted([3, round(normal(0, 1)), 1.5])[1]\n", "E[x]").value == pytest.approx(
        mean
    )


def test_a_function_of_a_count_with_no_bound():
    result = holtzen.infer("import math\nx = math.atan2(round(normal(0, 1)), 1)\n", "x > 0.1")
    assert result.value == pytest.approx(PHI(-0.5), abs=result.high - result.low)


@pytest.mark.parametrize(
    "signal", ["abs(x * n)", "(x * n) ** 2", "abs(max(x, n - 1))", "abs(x - (x + n))", "math.tanh(x + n)"]
)
def test_noise_may_stand_before_or_after_the_signal(signal):
    source = "import math\nx, n = normal(0, 1), unif(0, 1)\nobserve({}, 1.5)\n"
    forms = [f"normal(0, 1) * 2 + {signal}", f"normal({signal}, 2)"]
    found, expected = (holtzen.infer(source.format(form), "n == 0", "log_evidence").answers for form in forms)
    assert [answer.value for answer in found] == pytest.approx(
        [answer.value for answer in expected], rel=1e-5
    )


def test_noise_whose_scale_is_computed_after_it():
    source = "x = normal(0, 1)\nobserve({}, 1.5)\n"
    forms = ["normal(0, 1) * (1 + abs(x)) + x", "normal(x, 1 + abs(x))"]
    found, expected = (holtzen.infer(source.format(form), "E[x]").value for form in forms)
    assert found == pytest.approx(expected, rel=1e-5)


def test_an_atom_at_zero_has_one_sign():
    source = "n = unif(0, 1)\nobserve(abs(normal(0, 1) * n) == 0 or flip(0.5))\n"
    assert holtzen.infer(source, "n == 0").value == pytest.approx(2 / 3)


def test_a_sum_of_two_terms_with_atoms():
    source = "n, m = flip(0.5), flip(0.5)\nobserve(abs(normal(0, 1) * n) + abs(normal(0, 1) * m), 1)\n"
    one, both = 2 * NormalDist().pdf(1), 4 * NormalDist(0, 2**0.5).pdf(1) * (2 * PHI(0.5**0.5) - 1)
    result = holtzen.infer(source, "n and m")
    assert result.value == pytest.approx(both / (both + 2 * one), abs=result.high - result.low)
