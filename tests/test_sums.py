"""Sums of floats round as they do in CPython, which keeps the error of each step."""

import math
import random

import pytest

import holtzen
from tests.test_elimination import check


def _sum_of_floats(generator):
    def number():
        return generator.choice([0, 1, -2, True, 0.1, 0.2, 0.3, -0.7, 0.5, 19.99, 1e-9, 1e12 + 0.1])

    items = [
        generator.choice([f"{number()}", f"{number()} if flip(0.3) else {number()}", "unif(0, 2) * 0.1"])
        for _ in range(generator.randint(2, 6))
    ]
    kept = generator.choice(["", " if flip(0.6)"]) * (len(items) < 5)
    call = generator.choice(["sum({})", "sum({})", f"sum({{}}, {number() + 0})", "math.fsum({})"])
    return "import math\nx = " + call.format(f"[x for x in [{', '.join(items)}]{kept}]")


@pytest.mark.parametrize("seed", range(40))
def test_generated_sums(seed):
    check(_sum_of_floats(random.Random(seed)), "repr(x)")


@pytest.mark.parametrize("function", ["sum", "math.fsum"])
def test_ten_tenths_make_one(function):
    result = holtzen.infer(f"import math\nx = {function}(0.1 for _ in range(30) if flip(0.5))", "x == 1")
    assert (result.method, result.value) == ("exact", pytest.approx(math.comb(30, 10) / 2**30, rel=1e-9))


def test_fused_operations_on_continuous_values():
    source = "import math\nx = math.fma(2, math.sumprod([normal(1, 1), normal(2, 1)], [3, 4]), 5)"
    mean, variance = holtzen.infer(source, "E[x]", "Var[x]").answers
    assert (mean.value, variance.value) == pytest.approx((27, 100))
