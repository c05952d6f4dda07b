"""Counts with no bound, where Python wants a range, a list or a table. The truth is summed over SciPy's masses."""

import math

import numpy as np
import pytest
from scipy import stats

import holtzen

COUNTS = "import math\nn, m = poisson(1.5), poisson(0.5)\n"


def expectation(expression):
    return sum(
        stats.poisson.pmf(n, 1.5)
        * stats.poisson.pmf(m, 0.5)
        * eval(expression, {"n": n, "m": m, "math": math})
        for n in range(30)
        for m in range(20)
    )


@pytest.mark.parametrize(
    "expression",
    [
        "sum(j for i, j in zip(range(n), range(m)))",
        "(lambda it: next(it, 0) + 2 * next(it, 0) + 4 * next(it, 0))(iter(range(n)))",
        "(lambda it: next(it, (0, 0))[1] + next(it, (0, 0))[1])(enumerate(range(n)))",
        "(lambda whole: sum(whole) + sum(whole) + len(whole))(range(1, n, 2))",
        "next(reversed(range(1, n, 2)), 7) + next(reversed(range(n, 0, -3)), 5)",
        "bool(range(n)) + 2 * (range(n) == range(2)) + 4 * isinstance(range(n), range)",
        "range(n + 3)[-2]",
        "math.comb(n, 2) + 1 / math.factorial(n) + m.bit_length()",
        "len([0] * n) + len('ab' * m)",
    ],
)
def test_a_mean(expression):
    assert holtzen.infer(COUNTS, f"E[{expression}]").value == pytest.approx(expectation(expression))


def test_a_joint_table_and_its_mode():
    table, mode = holtzen.infer(COUNTS, "(n, m)", "MAP[n, m]", given="n != m").answers
    chances = {row.value: row.probability for row in table.distribution}
    assert chances[3, 1] == pytest.approx(expectation("(n, m) == (3, 1)") / expectation("n != m"))
    assert (mode.method, mode.most_probable, mode.value) == ("numeric", (1, 0), pytest.approx(chances[1, 0]))


def test_evidence_moves_the_cut():
    counts = np.arange(200)
    posterior = stats.poisson.logpmf(counts, 1.5) + stats.norm.logpdf(70, counts, 1)
    assert holtzen.infer(COUNTS, "MAP[n]", given="normal(n, 1) == 70").most_probable == posterior.argmax()


def test_a_count_that_is_too_large_is_refused():
    with pytest.raises(holtzen.NoAnswer, match="too many of them are likely"):
        holtzen.infer("n = poisson(5000)\n", "MAP[n]")


def test_draws_of_tuples_need_no_table():
    draws = holtzen.sample("n, x = poisson(5000), normal(3, 1)\n", "(n, x)", "[n]", n=400)
    assert np.mean(draws["(n, x)"].tolist(), axis=0) == pytest.approx([5000, 3], rel=0.1)
    assert draws["[n]"].tolist() == [[n] for n, _ in draws["(n, x)"]]


def test_programs_are_compared_on_a_count_and_a_coin():
    first, second = "n, b = poisson(2), flip(0.3)\n", "n, b = poisson(1) + poisson(1), flip(0.4)\n"
    assert holtzen.equiv(first, second, on="(n, b)").total_variation == pytest.approx(0.1)


def test_a_count_is_not_listed_inside_an_unbounded_loop():
    with pytest.raises(holtzen.InputError, match="4:10: .*infinitely many values"):
        holtzen.infer("import math\nx = 0\nwhile flip(0.5):\n    x += math.comb(poisson(2), 2)\n", "E[x]")
