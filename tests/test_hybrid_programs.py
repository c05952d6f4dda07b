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
