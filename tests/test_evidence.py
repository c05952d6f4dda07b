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
        ("observe(not (x != 1 or y != 2))", NORMAL(1) * NORMAL(2)),
        ("if x != 1:\n    observe(False)", NORMAL(1)),
        ("observe(y > 0 if x == 1 else y == 2 and x == 3)", NORMAL(1) / 2),
        (
            "if flip(0.5):\n    observe(x == 1 or x == 2)\nelse:\n    observe(y, 0)",
            NORMAL([1, 2, 0]).sum() / 2,
        ),
        ("observe(max(x, 0) * y == 0)", 0.5),
        ("observe(2**x, 2)", NORMAL(1) / (2 * math.log(2))),
        ("observe(x, None)", 1),
    ],
)
def test_weight(observation, density):
    source = f"import math\nx = normal(0, 1)\ny = normal(0, 1)\n{observation}\n"
    assert math.exp(holtzen.infer(source, "log_evidence").value) == pytest.approx(density, rel=1e-6)


def test_a_pinned_draw_has_its_value():
    assert holtzen.infer("x = normal(0, 1)\ny = x + 1\nobserve(x == 2.5)\n", "y == 3.5").value == 1


@pytest.mark.parametrize(("expression", "value"), [("x * x", 2), ("x * 0.3 + 5", 0.7)])
def test_an_observed_expression_has_its_value_without_rounding(expression, value):
    source = f"x = normal(0, 1)\ny = {expression}\nobserve(y == {value})\n"
    assert holtzen.infer(source, f"y == {value}").value == 1
    assert holtzen.infer(source, f"y <= {value}", predicates=f"y > {value}").value == 1


def test_identities_of_real_numbers_hold():
    source = "import math\np = dirichlet([1, 2, 3])\nx = uniform(1, 2)\nz = normal(0, 1)\n"
    queries = ["sum(p) == 1", "math.sqrt(x) ** 2 == x", "z + 1e20 > 1e20", "x * x == x + x"]
    assert [answer.value for answer in holtzen.infer(source, queries).answers] == pytest.approx(
        [1, 1, 0.5, 0]
    )


@pytest.mark.parametrize(
    ("observation", "chance"),
    [
        ("observe(beta(0.5, 0.5), x)", stats.beta.sf(0.9, 0.5, 0.5)),
        ("observe(x + y * y == 1)", math.sqrt(0.1)),
    ],
)
def test_a_pole_does_not_capture_the_sampler(observation, chance):
    result = holtzen.infer(
        f"x = uniform(0, 1)\ny = uniform(0, 1)\n{observation}\n", "x > 0.9", engines="sampling"
    )
    assert result.value == pytest.approx(chance, abs=result.high - result.low)


def test_the_fewest_density_factors_win():
    source = "c = flip(0.01)\nobserve(normal(0, 0.001), 0)\nif not c:\n    observe(normal(0, 0.001), 0)\n"
    assert holtzen.infer(source, "c").value == 1
    assert holtzen.infer(source, "c", given="not c").value == 0


def test_a_condition_with_no_single_meaning_is_refused():
    with pytest.raises(holtzen.InputError, match="probability zero"):
        holtzen.infer("import math\nx = normal(0, 1)\nobserve(math.sin(x) + x * x == 1)\n", "x > 0")
