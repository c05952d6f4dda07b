"""The quadrature engine, against closed forms and SciPy."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import holtzen
from holtzen.abstraction.subquery import Target
from holtzen.inference.engines.quadrature import Quadrature
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.domain import reals
from holtzen.ir.errors import NoAnswer
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node
from holtzen.ir.plate import Plate
from tests import numeric
from tests.numeric import quad

ask, check = partial(numeric.ask, numeric.QUADRATURE), partial(numeric.check, numeric.QUADRATURE)
PHI, PDF = stats.norm.cdf, stats.norm.pdf


def expectation(weight, function, *edges: float) -> float:
    return quad(lambda x: weight(x) * function(x), *edges) / quad(weight, *edges)


def test_rate_shared_by_finite_draws() -> None:
    program = """
        p = beta(0.5, 0.5)
        def works():
            return flip(p) and flip(p) or flip(p)
        for outcome in [True] * 9:
            observe(works() == outcome)
        again = works()
    """
    works = np.polynomial.Polynomial([0, 1, 1, -1])

    def mean(polynomial: np.polynomial.Polynomial) -> float:
        return quad(lambda angle: polynomial(math.sin(angle) ** 2), 0, math.pi / 2) * 2 / math.pi

    check(program, {"again": mean(works**10) / mean(works**9), "log_evidence": math.log(mean(works**9))})


def test_narrow_peak_far_in_the_priors_tail() -> None:
    values = np.random.default_rng(0).normal(70, 0.01, 1000)
    program = """
        x = laplace(0, 0.1)
        for value in data("values"):
            observe(normal(x, 0.01), value)
    """
    check(program, {"E[x]": values.mean() - 1e-6, "Var[x]": 1e-7}, values=values.tolist())


def test_two_narrow_modes() -> None:
    def weight(x: float) -> float:
        return PDF(x, 0.6, 1.5) * PDF(3, x * x, 1e-4)

    left, right = (quad(weight, side * 3**0.5 - 1e-3, side * 3**0.5 + 1e-3) for side in (-1, 1))
    program = "x = normal(0.6, 1.5)\nobserve(normal(x * x, 1e-4), 3)"
    check(program, {"E[x]": 3**0.5 * (right - left) / (left + right), "log_evidence": math.log(left + right)})


def test_a_spike_on_a_plateau() -> None:
    program = "x = normal(0, 10)\nobserve(normal(x, 1e-5 if flip(0.5) else 5), 3.21)"
    spike, plateau = PDF(3.21, 0, 10), PDF(3.21, 0, 125**0.5)
    check(program, {"E[x]": 3.21 * (spike + 0.8 * plateau) / (spike + plateau)})
    values = np.random.default_rng(1).normal(437, 0.1, 40)
    program = """
        x = uniform(-1000, 1000)
        for value in data("values"):
            observe(normal(x, 0.1) if flip(0.5) else uniform(-1000, 1000), value)
    """
    mean = expectation(lambda x: np.prod(PDF(values, x, 0.1) + 1 / 2000), lambda x: x, 436.5, 437.5)
    check(program, {"E[x]": mean}, values=values.tolist())


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (
            "x, y = uniform(0, 1), uniform(0, 1)",
            {"x + y > 1.9999": 5e-9, "x * y < 0.1": 0.1 - 0.1 * math.log(0.1)},
        ),
        ("x, y = uniform(-1, 1), uniform(-1, 1)", {"x * x + y * y < 1": math.pi / 4, "E[abs(x - y)]": 2 / 3}),
        (
            "x, y = uniform(0, 9), uniform(0, 9)",
            {"math.hypot(x - 4.3, y - 2.2) < 0.001": math.pi * 1e-6 / 81},
        ),
        ("x, y = uniform(0, 60), uniform(0, 60)", {"abs(x - y) < 15": 7 / 16, "Var[max(x, y)]": 200}),
        ("x, y = exponential(1), exponential(3)", {"x < y": 0.25, "E[min(x, y)]": 0.25, "x / y > 2": 0.6}),
        ("x, y, z = [uniform(0, 1) for _ in range(3)]", {"x + y + z < 0.01": 1e-6 / 6, "x < y < z": 1 / 6}),
        (
            "x, y, z = [uniform(0, 1) for _ in range(3)]",
            {"E[max(x, y, z)]": 0.75, "x * x + y * y + z * z < 1": math.pi / 6},
        ),
        ("x, y, z = [exponential(k) for k in (1, 2, 3)]", {"x + y + z < 2": (1 - math.exp(-2)) ** 3}),
        ("x = uniform(0, 2)\ny = uniform(0, x)", {"y < 0.5": 0.25 + math.log(4) / 4, "Var[y]": 7 / 36}),
        (
            "x, y = normal(0, 1), normal(0, 1)",
            {"x > 0 and x + y > 0": 3 / 8, "x * x + y * y > 50": math.exp(-25)},
        ),
        (
            "x, y = normal(0, 1), normal(0, 1)\nobserve(x > y)",
            {"E[x]": math.pi**-0.5, "Var[x]": 1 - 1 / math.pi},
        ),
        ("x, y = cauchy(0, 1), cauchy(0, 2)", {"x + y > 3": 0.25}),
        (
            "x = uniform(0, 1)\ny = x + uniform(0, 1)\nobserve(y == 1.999)",
            {"E[x]": 0.9995, "log_evidence": math.log(0.001)},
        ),
        ("x, a = uniform(0, 1), uniform(0, math.pi)", {"x < math.sin(a) / 2": 1 / math.pi}),
        ("x = exponential(1)", {"x * math.exp(x) > 1": special.lambertw(1).real}),
        ("p, q = beta(30, 70), beta(2, 1)", {"p > q": 30 * 31 / 100 / 101}),
        ("x, y = exponential(1), gamma(2, 1)", {"abs(y - (x + y)) > 1": 1 / math.e}),
        ("x = exponential(1)\nn = geometric(0.5)", {"x > n": 1 / (2 * math.e - 1)}),
        ("x = exponential(1)", {"x * math.exp(x) > 1e40": special.lambertw(1e40).real / 1e40}),
        ("x = exponential(0.5)", {"E[math.floor(x)]": 1 / math.expm1(0.5)}),
        (
            "x = normal(0, 1)\nk = flip(0.3)\ny = x + (2 if k else uniform(0, 1))",
            {"E[y * y]": 1 + 1.2 + 0.7 / 3},
        ),
    ],
)
def test_thresholds_and_supports(program: str, expected: dict[str, float]) -> None:
    check(program, expected)


def test_support_set_by_the_unknown() -> None:
    program = """
        top = uniform(0, 1000)
        for value in [3.1, 7.2, 0.4, 5.5, 6.9]:
            observe(uniform(0, top), value)
    """
    check(program, {"E[top]": expectation(lambda top: top**-5, lambda top: top, 7.2, 1000)})


def test_many_censored_readings() -> None:
    program = """
        x = normal(0, 1)
        for limit in range(12):
            observe(normal(x, 2) > limit / 4)
    """
    mean = expectation(lambda x: PDF(x) * PHI((x - np.arange(12) / 4) / 2).prod(), lambda x: x, -8, 12)
    check(program, {"E[x]": mean})


def test_finite_draw_between_continuous_ones() -> None:
    program = """
        p = beta(2, 3)
        k = flip(p)
        x = gamma(5 if k else 2, 1)
        observe(x > 3)
    """
    yes, no = stats.gamma.sf(3, 5), stats.gamma.sf(3, 2)
    chance = 0.4 * yes / (0.4 * yes + 0.6 * no)
    check(program, {"k": chance, "E[p]": (2 + chance) / 6})


def test_counts() -> None:
    check("n = poisson(3)\nobserve(binomial(n, 0.25), 100)", {"E[n]": 102.25, "Var[n]": 2.25})
    check("n = poisson(4)\nk = binomial(n, 0.5)", {"k == 3": stats.poisson.pmf(3, 2), "Var[k]": 2})
    check("n = poisson(2)", {"n % 2 == 0": (1 + math.exp(-4)) / 2})
    check("n = geometric(0.001)\nhit = flip(1 / n)", {"hit": -0.001 * math.log(0.001) / 0.999})
    check("a, b = poisson(30), poisson(20)", {"a < b": stats.skellam.cdf(-1, 30, 20)})
    check("n = poisson(gamma(3, 0.5))", {"n > 40": stats.nbinom.sf(40, 3, 1 / 3), "Var[n]": 18})


def test_atoms_beat_densities_along_the_line() -> None:
    program = """
        x = uniform(0, 1)
        observe((2 if x > 0.99 else normal(x, 1)) == 2)
    """
    check(program, {"E[x]": 0.995, "x < 0.5": 0})


def test_gaussians_with_an_unknown_deviation() -> None:
    generator = np.random.default_rng(2)
    xs = generator.normal(size=30)
    ys = 1 + 2 * xs + generator.normal(size=30)
    program = """
        a, b, noise = normal(0, 5), normal(0, 5), abs(normal(0, 2))
        for x, y in zip(data("xs"), data("ys")):
            observe(normal(a + b * x, noise), y)
    """

    def covariance(noise: float) -> np.ndarray:
        return 25 + 25 * np.outer(xs, xs) + noise**2 * np.eye(30)

    def weight(noise: float) -> float:
        return 2 * PDF(noise, 0, 2) * stats.multivariate_normal(cov=covariance(noise)).pdf(ys)

    slope = expectation(weight, lambda noise: 25 * xs @ np.linalg.solve(covariance(noise), ys), 0.2, 5)
    expected = {"E[b]": slope, "noise > 1": quad(weight, 1, 5) / quad(weight, 0.2, 5)}
    check(
        program, expected | {"log_evidence": math.log(quad(weight, 0.2, 5))}, xs=xs.tolist(), ys=ys.tolist()
    )


@pytest.mark.parametrize("repeats", [9, 700])
def test_repeated_readings_with_scaled_noise(repeats: int) -> None:
    errors = np.tile([1.0, 2.0, 0.5], repeats)
    values = np.random.default_rng(6).normal(3, errors)
    program = """
        mean, scale = normal(0, 5), uniform(0.2, 4)
        for value, error in zip(data("values"), data("errors")):
            observe(normal(mean, scale * error), value)
    """
    precision = (errors**-2).sum()
    centre = values @ errors**-2 / precision

    def log_weight(scale: float) -> float:
        error = scale / math.sqrt(precision)
        at_centre = stats.norm.logpdf(values, centre, scale * errors).sum() - stats.norm.logpdf(0, 0, error)
        return at_centre + stats.norm.logpdf(centre, 0, math.hypot(5, error)) - math.log(3.8)

    rest = quad(lambda scale: math.exp(log_weight(scale) - log_weight(1)), 0.2, 1, 4)
    expected = {"log_evidence": log_weight(1) + math.log(rest)}
    check(program, expected, values=values.tolist(), errors=errors.tolist())


@pytest.mark.parametrize("school", ["normal(mean, spread)", "mean + spread * normal(0, 1)"])
def test_hierarchy(school: str) -> None:
    program = f"""
        mean, spread = normal(0, 5), abs(cauchy(0, 5))
        for effect, error in zip([28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]):
            observe(normal({school}, error), effect)
    """
    check(program, {"E[mean]": 4.39682071383, "spread < 1": 0.199900848973})


def test_conjugates_with_an_unknown_prior() -> None:
    counts = np.array([3, 0, 7, 2, 5, 11])
    program = """
        rate = exponential(1)
        rates = [gamma(2, rate) for _ in data("counts")]
        for own, count in zip(rates, data("counts")):
            observe(poisson(own), count)
    """

    def weight(rate: float) -> float:
        return math.exp(-rate) * stats.nbinom.pmf(counts, 2, rate / (1 + rate)).prod()

    expected = {"E[rates[2]]": expectation(weight, lambda rate: 9 / (1 + rate), 0, 30)}
    check(program, expected | {"log_evidence": math.log(quad(weight, 0, 30))}, counts=counts.tolist())


def test_two_parameters_under_a_heavy_tailed_likelihood() -> None:
    values = np.random.default_rng(3).standard_t(4, 25) * 2 + 30
    program = """
        centre, scale = normal(0, 100), lognormal(0, 2)
        for value in data("values"):
            observe(student_t(4, centre, scale), value)
    """
    centre, log_scale = np.meshgrid(np.linspace(20, 40, 300), np.linspace(-2, 3.5, 200))
    logs = stats.t.logpdf(values[:, None, None], 4, centre, np.exp(log_scale)).sum(axis=0)
    weights = special.softmax(logs - centre**2 / 2e4 - log_scale**2 / 8)
    expected = {"E[centre]": (weights * centre).sum(), "E[scale]": (weights * np.exp(log_scale)).sum()}
    check(program, expected, values=values.tolist())


def test_quantiles_over_two_draws() -> None:
    (answer,) = ask("x = exponential(1) + exponential(2)", "x")
    for level, value in answer.summary.quantiles.items():
        mass = float(level.rstrip("%")) / (100 if "%" in level else 1)
        assert (1 - math.exp(-value)) ** 2 == pytest.approx(mass, abs=1e-3)


@pytest.mark.parametrize(
    "number", ["uniform(1, 2) / uniform(0, 1)", "exponential(uniform(0, 1))", "exponential(exponential(1))"]
)
def test_means_that_diverge(number: str) -> None:
    check(f"x = {number}", {"E[x]": math.inf})


@pytest.mark.parametrize(
    ("first", "second", "share"),
    [("exponential(1)", "exponential(2)", 2 - 2 * math.log(2)), ("gamma(0.2, 1)", "gamma(0.6, 1)", 0.25)],
)
def test_a_share_of_a_sum_does_not_diverge(first: str, second: str, share: float) -> None:
    check(f"a, b = {first}, {second}", {"E[a / (a + b)]": share, "E[a / b]": math.inf})


@pytest.mark.parametrize(
    ("parts", "share"), [("gamma(0.05, 1), gamma(0.1, 1)", 1 / 3), ("beta(0.3, 1), beta(0.3, 1)", 0.5)]
)
def test_a_share_of_parts_that_reach_the_smallest_floats(parts: str, share: float) -> None:
    answer = holtzen.infer(f"a, b = {parts}\n", "E[a / (a + b)]")
    assert share == pytest.approx(answer.value, abs=answer.high - answer.low)


@pytest.mark.parametrize(("shape", "query"), [(1.01, "E[1 / b]"), (1.0001, "E[1 / b]"), (2.01, "Var[1 / b]")])
def test_a_moment_that_converges_slowly_is_not_called_infinite(shape: float, query: str) -> None:
    with pytest.raises(NoAnswer, match="too slowly"):
        ask(f"b = gamma({shape}, 1)", query)


def test_a_variance_that_converges_just_fast_enough() -> None:
    check("b = gamma(2.1, 1)", {"Var[1 / b]": stats.invgamma.var(2.1)})


@pytest.mark.parametrize(
    "number",
    [
        "math.exp(exponential(1.02))",
        "math.exp(exponential(1.001))",
        "math.exp(normal(0, 20))",
        "math.exp(normal(0, 30))",
        "gamma(20, 1) ** -20",
    ],
)
def test_a_mean_beyond_the_reach_of_floats_is_refused(number: str) -> None:
    """The first four overflow, though they are 51, 1001, e^200 and e^450. The last looks finite, and is not."""
    with pytest.raises(NoAnswer, match="float"):
        ask(f"x = {number}", "E[x]")


def test_a_pole_just_past_the_end_of_a_beta_is_not_called_a_divergence() -> None:
    with pytest.raises(NoAnswer, match="cannot tell"):
        ask("a, b = gamma(0.2, 1), beta(1, 1)", "E[a / (a + 1 - b)]")


@pytest.mark.parametrize(
    "number",
    ["normal(cauchy(0, 1), 1)", "normal(0, 1) / normal(0, 1)", "normal(normal(0, 1), abs(cauchy(0, 1)))"],
)
def test_means_that_do_not_exist(number: str) -> None:
    with pytest.raises(NoAnswer, match="does not exist"):
        ask(f"x = {number}", "E[x]")


def test_window_narrower_than_the_search_grid() -> None:
    level = math.exp(-1) - 1e-10
    low, high = (-special.lambertw(-level, branch, 1e-15).real for branch in (0, -1))
    (answer,) = ask("x = uniform(0, 7)", f"x * math.exp(-x) > {level!r} or x > 6.9999")
    assert answer.value == pytest.approx((high - low + 1e-4) / 7, rel=1e-6)


def test_many_readings_of_one_mean() -> None:
    values = np.random.default_rng(4).normal(5, 2, 5000)
    program = """
        mean, deviation = uniform(-100, 100), uniform(0, 50)
        for value in data("values"):
            observe(normal(mean, deviation), value)
    """
    # Under flat priors, the squared deviation is inverse-gamma.
    square = values.var() * 5000 / (5000 - 4)
    check(program, {"E[deviation ** 2]": square, "Var[mean]": square / 5000}, values=values.tolist())


def test_plate_whose_rows_have_thresholds() -> None:
    graph, times = Graph(), np.arange(50.0)
    readings = np.random.default_rng(5).normal(times > 30, 1)
    moment, time, reading = (Node(op, (), None, reals(), None) for op in ("parameter", "column", "column"))
    level = graph.select(graph.apply("lt", time, moment), 0.0, 1.0)
    density = graph.density(DISTRIBUTIONS["normal"], True, reading, level, 1)
    change = graph.draw(DISTRIBUTIONS["uniform"], [0, 49])
    plate = graph.plate(Plate([moment], {time: times, reading: readings}, [density]), [change])
    (table,) = numeric.solve(Quadrature(), [Target((), change, "mean")], [plate])
    middles = times[:-1] + 0.5
    weights = special.softmax(stats.norm.logpdf(readings, times > middles[:, None]).sum(axis=1))
    assert table.means == pytest.approx(weights @ middles, rel=1e-9)
    assert table.densities == 50


@pytest.mark.parametrize(
    "program",
    [
        "x = sum(uniform(0, 1) ** 2 for _ in range(6))",
        "x = uniform(0, 2)\nobserve(flip(0.5 + math.sin(1e7 * x) / 2))",
    ],
)
def test_declines_what_it_cannot_resolve(program: str) -> None:
    with pytest.raises(NoAnswer, match="quadrature"):
        ask(program, "x > 1")
