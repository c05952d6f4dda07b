"""Observed equalities on continuous values, against densities worked out with SciPy."""

import math

import pytest
from scipy import stats

import holtzen

NORMAL = stats.norm.pdf


@pytest.mark.parametrize(
    ("observation", "density"),
    [
        ("observe(x, 0.5)", NORMAL(0.5)),
        ("observe(3 * x - 1 == 0.5)", NORMAL(0.5) / 3),
        ("observe(x + x == 1)", NORMAL(0.5) / 2),
        ("observe(x + 2 * y == 1)", NORMAL(1, 0, math.sqrt(5))),
        ("observe(x == y + 1)", NORMAL(1, 0, math.sqrt(2))),
        ("observe(math.exp(x), 2)", stats.lognorm.pdf(2, 1)),
        ("observe(abs(x), 1)", stats.halfnorm.pdf(1)),
        ("observe(x * x, 2)", stats.chi2.pdf(2, 1)),
        ("observe(x == 1 or x == 2)", NORMAL(1) + NORMAL(2)),
        ("observe(x == 1 and x + y == 3)", NORMAL(1) * NORMAL(2)),
        ("observe(x + y == 1)\nobserve(x - y == 0)", NORMAL(0.5) ** 2 / 2),
        ("observe(x, 1)\nobserve(x, 1)", NORMAL(1)),
        ("observe(x, 1)\nobserve(normal(x, 2), 0)", NORMAL(1) * NORMAL(0, 1, 2)),
        ("observe(x if flip(0.25) else 2 * y, 1)", NORMAL(1) / 4 + 3 / 4 * NORMAL(1, 0, 2)),
        ("observe(x * unif(0, 2), 0)", 1 / 3),
        ("observe(min(x, 1), 1)", stats.norm.sf(1)),
        ("observe(min(x, 1), 0.5)", NORMAL(0.5)),
        ("if x > 0:\n    observe(x, 1)", 0.5),
        ("observe(dirichlet([2, 3, 4]), [0.2, 0.3, 0.5])", stats.dirichlet.pdf([0.2, 0.3, 0.5], [2, 3, 4])),
        ("observe(0 if flip(0.25) else poisson(2), 0)", 1 / 4 + 3 / 4 * math.exp(-2)),
        ("observe(poisson(2) + geometric(1) + poisson(3), 5)", stats.poisson.pmf(4, 5)),
        ("observe(min(poisson(2), 3), 3)", stats.poisson.sf(2, 2)),
        ("observe(x, None)", 1),
    ],
)
def test_weight(observation, density):
    source = f"import math\nx = normal(0, 1)\ny = normal(0, 1)\n{observation}\n"
    assert math.exp(holtzen.infer(source, "log_evidence").value) == pytest.approx(density, rel=1e-6)


def test_a_pinned_draw_has_its_value():
    assert holtzen.infer("x = normal(0, 1)\ny = x + 1\nobserve(x == 2.5)\n", "y == 3.5").value == 1


def test_the_fewest_density_factors_win():
    source = "c = flip(0.01)\nobserve(normal(0, 0.001), 0)\nif not c:\n    observe(normal(0, 0.001), 0)\n"
    assert holtzen.infer(source, "c").value == 1
    assert holtzen.infer(source, "c", given="not c").value == 0


def test_a_condition_with_no_single_meaning_is_refused():
    with pytest.raises(holtzen.InputError, match="probability zero"):
        holtzen.infer("import math\nx = normal(0, 1)\nobserve(math.sin(x) + x * x == 1)\n", "x > 0")
