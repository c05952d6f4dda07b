from fractions import Fraction
from pathlib import Path

import pytest

import holtzen

EXAMPLES = Path(__file__).parent.parent / "examples"
CLAMP = "x = unif(-5, 5)\nif x < 0:\n    x = 0\nelse:\n    x = x + 1\n"


def code(text):
    lines = (line.split("  #")[0] for line in text.split("\n") if not line.startswith("#"))
    return "\n".join(lines)


def test_the_three_thetas_and_the_answer():
    result = holtzen.infer(CLAMP, "x < 3", predicates=["x < 3"])
    assert [(part.fraction, part.line) for part in result.subqueries] == [
        (Fraction(8, 11), 1),
        (Fraction(5, 8), 2),
        (Fraction(2, 3), 5),
    ]
    assert (result.fraction, result.method) == (Fraction(7, 11), "exact")


@pytest.mark.parametrize(
    ("nondeterministic", "choices"), [(True, ["*"] * 3), (False, ["flip(8/11)", "flip(5/8)", "flip(2/3)"])]
)
def test_printed_form(nondeterministic, choices):
    form = "{{x<3}} = {}\nif ({{x<3}} && {}) {{\n  {{x<3}} = true\n}} else {{\n  {{x<3}} = {{x<3}} && {}\n}}"
    assert code(holtzen.abstract(CLAMP, predicates="x<3", nondeterministic=nondeterministic)) == form.format(
        *choices
    )


@pytest.mark.parametrize(
    ("statement", "predicate", "expected"),
    [
        ("y = x // -2", "y <= 0", "{y <= 0} = {x >= -1}"),
        ("y = x % -3", "y <= 0", "{y <= 0} = true"),
        ("y = (x + 1) * (x * x + 1)", "y >= 0", "{y >= 0} = {x >= -1}"),
        ("y = 3 * 0.1 if x >= -1 else 0.3", "y == 0.3", "{y == 0.3} = !{x >= -1}"),
    ],
)
def test_proofs_follow_pythons_arithmetic(statement, predicate, expected):
    source = f"x = unif(-500, 500)\n{statement}\n"
    assert (
        holtzen.abstract(source, predicates=["x >= -1", predicate], nondeterministic=True).split("\n")[-1]
        == expected
    )


def test_a_swap_loses_nothing():
    source = "x = unif(0, 9)\ny = unif(0, 9)\nx, y = y, x\n"
    assert holtzen.abstract(source, predicates=["x < 3", "y < 3"], nondeterministic=True).count("*") == 2


def test_a_cell_that_the_evidence_empties_gets_no_theta():
    source = "x = unif(0, 9)\nobserve(x < 5)\ny = x + unif(0, 1)\n"
    result = holtzen.infer(source, "y < 3", predicates=["x < 5"])
    assert "observe({x < 5})" in result.abstractions[0].text
    assert [part.fraction for part in result.subqueries] == [Fraction(1, 2), Fraction(1, 2)]


def test_cuts_are_found_without_predicates():
    result = holtzen.infer(EXAMPLES / "hybrid.py", "x < 1")
    (abstraction,) = result.abstractions
    assert abstraction.predicates == ["y < 1", "z < 1", "x < 1"]
    assert abstraction.text.endswith("{x < 1} = {y < 1} || {z < 1}")
    assert len({part.engine for part in result.subqueries}) == 2


def test_sampled_thetas_are_marked_and_carry_their_error():
    source = "a = normal(0, 1) > 0\nb = flip(0.25)\n"
    result = holtzen.infer(source, "a and b", engines=["elimination", "sampling"])
    sampled = result.subqueries[0]
    assert "θ1 sampled" in result.abstractions[0].text
    assert result.high - result.low == pytest.approx((sampled.high - sampled.low) / 4)
    assert result.value == pytest.approx(1 / 8, abs=result.high - result.low)


def test_thetas_from_the_same_samples_are_correlated():
    source = "x = normal(0, 1) * normal(1, 1)\nlow = x < 0\nhigh = x >= 0\n"
    result = holtzen.infer(source, "x < 1 or x >= 0.5", predicates=["low", "x < 1"], engines="sampling")
    assert (result.low, result.high) == (pytest.approx(1), 1)


def test_too_many_predicates_are_merged_and_keep_the_answer():
    source = "x = unif(0, 99)\nfor _ in range(300):\n    x = (x + unif(0, 1)) % 100\n"
    result = holtzen.infer(source, "x < 37", predicates=[f"x < {limit}" for limit in range(5, 90, 5)])
    assert (result.method, result.value) == ("exact", pytest.approx(0.37))


def test_a_predicate_may_follow_a_local_variable():
    source = "def f():\n    w = unif(0, 3)\n    return w + unif(0, 1)\nx = f()\n"
    result = holtzen.infer(source, "x < 2", predicates="w < 2")
    assert [part.fraction for part in result.subqueries] == [Fraction(1, 2), Fraction(3, 4)]
    assert result.fraction == Fraction(3, 8)
