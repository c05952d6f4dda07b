"""The analytic engine, against closed forms and SciPy."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import holtzen
from holtzen.abstraction.subquery import Target
from holtzen.inference.engines.analytic import Analytic
from holtzen.inference.protocol import QUANTILE_LEVELS
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.domain import BOOLEAN, integers, reals
from holtzen.ir.errors import NoAnswer
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node
from holtzen.ir.plate import Plate
from tests import numeric

ask, check = partial(numeric.ask, numeric.ANALYTIC), partial(numeric.check, numeric.ANALYTIC)
solve = partial(numeric.solve, Analytic())
PHI = stats.norm.cdf
NORMAL = DISTRIBUTIONS["normal"]

LAWS = {
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "normal(1, 2)": stats.norm(1, 2),
    "lognormal(0.2, 0.7)": stats.lognorm(0.7, scale=math.exp(0.2)),
    "exponential(1.5)": stats.expon(scale=1 / 1.5),
    "gamma(0.4, 2)": stats.gamma(0.4, scale=0.5),
    "beta(0.5, 0.5)": stats.beta(0.5, 0.5),
    "laplace(1, 2)": stats.laplace(1, 2),
    "student_t(5, 1, 2)": stats.t(5, 1, 2),
}


@pytest.mark.parametrize("draw", LAWS)
def test_each_family_truncated(draw: str) -> None:
    law = LAWS[draw]
    mean = law.expect(lb=0.3, conditional=True, epsabs=1e-12, epsrel=1e-11)
    variance = law.expect(lambda x: (x - mean) ** 2, lb=0.3, conditional=True, epsabs=1e-12, epsrel=1e-11)
    expected = {"x > 0.8": law.sf(0.8) / law.sf(0.3), "E[x]": mean, "Var[x]": variance}
    check(f"x = {draw}\nobserve(x > 0.3)", expected | {"log_evidence": law.logsf(0.3)})


@pytest.mark.parametrize(
    ("condition", "probability"),
    [
        ("3 - 2 * x > 1", PHI(1)),
        ("math.exp(x / 2) < 3", PHI(2 * math.log(3))),
        ("math.sqrt(abs(x - 1)) < 0.5", PHI(1.25) - PHI(0.75)),
        ("math.log(1 + x * x) > 1", 2 * PHI(-math.sqrt(math.e - 1))),
        ("x ** 3 < -8", PHI(-2)),
        ("x ** 3 - x > 0", PHI(0) - PHI(-1) + PHI(-1)),
        ("(x - 1) * (x - 2) * (x + 3) < -0.0", PHI(-3) + PHI(2) - PHI(1)),
        ("1 / x < 2", 0.5 + PHI(-0.5)),
        ("x + 1 / x > 2.5", PHI(0.5) - 0.5 + PHI(-2)),
        ("1 / (1 + math.exp(-x)) > 0.9", PHI(-math.log(9))),
        ("math.exp(x) / (1 + math.exp(x)) > 0.9", PHI(-math.log(9))),
        ("math.floor(2 * x) == 1", PHI(1) - PHI(0.5)),
        ("round(x) >= 2", PHI(-1.5)),
        ("int(x) == 0", PHI(1) - PHI(-1)),
        ("max(x, 2 * x - 1) < 3", PHI(2)),
        ("max(x, 0) == 0", 0.5),
        ("abs(x) < x + 1", PHI(0.5)),
        ("2 ** x > 8 or math.tanh(x) < -0.5", PHI(-3) + PHI(math.atanh(-0.5))),
        ("1 < x < 1 + 2 ** -36", stats.norm.pdf(1) * 2**-36),
        ("x > 30", PHI(-30)),
        ("min(max(math.floor(x), 0), 3) == 2", PHI(3) - PHI(2)),
        ("math.floor(x) % 2 == 0", 0.5),
    ],
)
def test_thresholds_on_transforms(condition: str, probability: float) -> None:
    check("x = normal(0, 1)", {condition: probability})


def test_periodic_conditions() -> None:
    check("x = uniform(0, 4 * math.pi)", {"math.sin(x) > 0.5": 1 / 3, "math.cos(x) < -0.5": 1 / 3})
    check("x = uniform(0, 10)", {"x % 3 < 1": 0.4, "E[math.floor(x)]": 4.5, "E[x % 4]": 1.8})


def test_far_tails() -> None:
    law = stats.truncnorm(40, np.inf)
    expected = {"x < 40.02": law.cdf(40.02), "E[x]": law.mean(), "Var[x]": 6.226683785913888e-4}
    check("x = normal(0, 1)\nobserve(x > 40)", expected | {"log_evidence": stats.norm.logsf(40)})
    # The tail of gamma(2, 1) is (1 + x) exp(-x), which no float holds here.
    expected = {"x > 1001": 1002 / 1001 / math.e, "log_evidence": math.log(1001) - 1000}
    check("x = gamma(2, 1)\nobserve(x > 1000)", expected)
    logs = stats.poisson.logpmf(np.arange(400, 500), 3)
    check("n = poisson(3)\nobserve(n >= 400)", {"n == 401": special.softmax(logs)[1]})


def test_counts() -> None:
    law = stats.poisson(4.5)
    expected = {"n == 3": law.pmf(3), "n * n > 50": law.sf(7), "n // 3 == 1": law.cdf(5) - law.cdf(2)}
    check("n = poisson(4.5)", expected | {"E[min(n, 2)]": law.sf(0) + law.sf(1), "Var[3 * n]": 40.5})
    check("n = geometric(0.01)\nobserve(n > 50)", {"E[n]": 150, "Var[n]": 9900, "n <= 52": 1 - 0.99**2})
    check("n = poisson(1e9)", {"n > 1000100000": stats.poisson.sf(1000100000, 1e9)})


def test_moments_of_sums_and_products() -> None:
    check("x = unif(0, 10 ** 9)", {"E[x]": 5e8, "Var[x]": ((1e9 + 1) ** 2 - 1) / 12})
    program = "x = sum(uniform(0, 1) for _ in range(60)) * normal(2, 1)"
    check(program, {"E[x]": 60, "Var[x]": 905 * 5 - 3600, "E[x * x]": 905 * 5})
    check("x = normal(1e6, 1e-2)\nobserve(x > 1e6)", {"Var[x]": 1e-4 * (1 - 2 / math.pi)})
    check("x = uniform(0, 1)", {"E[math.log(x)]": -1, "E[1 / math.sqrt(x)]": 2})
    check("x = exponential(1)", {"E[math.exp(x / 2)]": 2})


@pytest.mark.parametrize(
    ("draw", "number", "mean", "variance"),
    [
        ("cauchy(0, 1)", "x", math.nan, math.nan),
        ("cauchy(0, 1)", "abs(x)", math.inf, math.inf),
        ("cauchy(0, 1)", "x - abs(x) / 2", math.nan, math.nan),
        ("student_t(2, 0, 1)", "abs(x)", math.sqrt(2), math.inf),
        ("normal(10, 1)", "1 / x", math.nan, math.nan),
        ("uniform(0, 1)", "-1 / x", -math.inf, math.inf),
        ("gamma(2, 1)", "1 / x", 1, math.inf),
        ("beta(3, 1)", "x / (1 - x)", math.inf, math.inf),
        ("exponential(1)", "math.exp(x)", math.inf, math.inf),
        ("geometric(0.5)", "2.0 ** x", math.inf, math.inf),
    ],
)
def test_moments_that_diverge(draw: str, number: str, mean: float, variance: float) -> None:
    for query, value in ((f"E[{number}]", mean), (f"Var[{number}]", variance)):
        if math.isnan(value):
            with pytest.raises(NoAnswer, match="does not exist"):
                ask(f"x = {draw}", query)
        else:
            check(f"x = {draw}", {query: value})


def test_quantiles() -> None:
    graph = Graph()
    x = graph.draw(NORMAL, [1, 2])
    (table,) = solve([Target((), graph.apply("exp", graph.apply("neg", x)), "quantiles")], [])
    assert table.quantiles == pytest.approx(stats.lognorm(2, scale=1 / math.e).ppf(QUANTILE_LEVELS))
    (table,) = solve([Target((graph.apply("lt", 3, x),), x, "quantiles")], [])
    for cell, ends in enumerate([(-np.inf, 1), (1, np.inf)]):
        assert stats.truncnorm(*ends, 1, 2).cdf(table.quantiles[cell]) == pytest.approx(
            QUANTILE_LEVELS, abs=1e-3
        )
    (table,) = solve([Target((), graph.draw(DISTRIBUTIONS["poisson"], [7]), "quantiles")], [])
    assert list(table.quantiles) == list(stats.poisson(7).ppf(QUANTILE_LEVELS))
    (table,) = solve([Target((), graph.draw(DISTRIBUTIONS["unif"], [1, 10**6 + 1]), "quantiles")], [])
    assert list(table.quantiles) == list(stats.randint(1, 10**6 + 2).ppf(QUANTILE_LEVELS))


@pytest.mark.parametrize("step", ["normal(0.9 * x + 0.1, 0.5)", "0.9 * x + 0.1 + normal(0, 0.5)"])
def test_long_kalman_chain(step: str) -> None:
    readings = np.random.default_rng(0).normal(size=2000).tolist()
    mean, variance, evidence = 0.0, 1e12, 0.0
    for reading in readings:
        mean, variance = 0.9 * mean + 0.1, 0.81 * variance + 0.25
        evidence += stats.norm.logpdf(reading, mean, math.sqrt(variance + 4))
        mean, variance = mean + variance / (variance + 4) * (reading - mean), 4 * variance / (variance + 4)
    program = f"""
        x = normal(0, 1e6)
        for reading in data("readings"):
            x = {step}
            observe(normal(x, 2), reading)
    """
    expected = {"E[x]": mean, "Var[x]": variance, "x > 1": PHI((mean - 1) / math.sqrt(variance))}
    check(program, expected | {"log_evidence": evidence}, readings=readings)


def test_tracking_with_a_hidden_velocity() -> None:
    readings = (np.arange(400) * 0.3 + np.random.default_rng(1).normal(size=400)).tolist()
    mean, covariance, move = np.zeros(2), np.eye(2), np.array([[1.0, 1], [0, 1]])
    for reading in readings:
        mean, covariance = move @ mean, move @ covariance @ move.T + np.diag([0, 0.01])
        gain = covariance[0] / (covariance[0, 0] + 1)
        mean, covariance = mean + gain * (reading - mean[0]), covariance - np.outer(gain, covariance[0])
    program = """
        place, speed = normal(0, 1), normal(0, 1)
        for reading in data("readings"):
            place += speed
            speed += normal(0, 0.1)
            observe(place + normal(0, 1) == reading)
    """
    expected = {
        "E[speed]": mean[1],
        "Var[place]": covariance[0, 0],
        "Var[place - speed]": [1, -1] @ covariance @ [1, -1],
    }
    check(program, expected, readings=readings)


def _regression(design: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """With independent normal(0, 3) weights and a noise of 0.5."""
    covariance = np.linalg.inv(np.eye(design.shape[1]) / 9 + design.T @ design * 4)
    mean = covariance @ design.T @ outcomes * 4
    joint = stats.norm.logpdf(mean, 0, 3).sum() + stats.norm.logpdf(outcomes, design @ mean, 0.5).sum()
    return mean, covariance, joint - stats.multivariate_normal(mean, covariance).logpdf(mean)


def test_regression() -> None:
    generator = np.random.default_rng(2)
    design, outcomes = generator.normal(size=(300, 4)), generator.normal(size=300)
    mean, covariance, evidence = _regression(design, outcomes)
    gap = np.array([1, -1, 0, 0])
    program = """
        w = [normal(0, 3) for _ in range(4)]
        for row, y in zip(data("design"), data("outcomes")):
            observe(normal(sum(a * b for a, b in zip(w, row)), 0.5), y)
    """
    expected = {"E[w[2]]": mean[2], "w[0] > w[1]": PHI(gap @ mean / math.sqrt(gap @ covariance @ gap))}
    expected |= {"Var[w[3]]": covariance[3, 3], "log_evidence": evidence}
    check(program, expected, design=design.tolist(), outcomes=outcomes.tolist())


def test_regression_in_a_plate() -> None:
    generator, graph = np.random.default_rng(3), Graph()
    xs, ys = generator.normal(size=(2, 50_000))
    groups, seen = generator.integers(2, size=50_000), generator.random(50_000) < 0.9
    parameters = [Node("parameter", (), None, reals(), None) for _ in range(3)]
    x, y, group, present = (
        Node("column", (), None, d, None) for d in (reals(), reals(), integers(0, 1), BOOLEAN)
    )
    centre = graph.apply("add", graph.pick(group, parameters[:2]), graph.apply("mul", parameters[2], x))
    plate = Plate(
        parameters,
        {x: xs, y: ys, group: groups, present: seen},
        [graph.density(NORMAL, present, y, centre, 0.5)],
    )
    weights = [graph.draw(NORMAL, [0, 3]) for _ in parameters]
    tables = solve([Target((), weight, "variance") for weight in weights], [graph.plate(plate, weights)])
    mean, covariance, evidence = _regression(np.stack([1 - groups, groups, xs], axis=1)[seen], ys[seen])
    assert [table.means for table in tables] == pytest.approx(mean, rel=1e-8)
    assert [table.variances for table in tables] == pytest.approx(np.diag(covariance), rel=1e-8)
    assert tables[0].log_weights + tables[0].log_scale == pytest.approx(evidence, rel=1e-12)
    assert tables[0].densities == seen.sum()


def test_conjugate_rates_in_a_plate() -> None:
    generator, graph = np.random.default_rng(4), Graph()
    counts, hours, groups = (
        generator.poisson(3, 1000),
        generator.random(1000) + 1,
        generator.integers(2, size=1000),
    )
    parameters = [Node("parameter", (), None, reals(0), None) for _ in range(2)]
    count, hour, group = (
        Node("column", (), None, d, None) for d in (integers(0, 99), reals(1), integers(0, 1))
    )
    density = graph.density(
        DISTRIBUTIONS["poisson"], True, count, graph.apply("mul", hour, graph.pick(group, parameters))
    )
    rates = [graph.draw(DISTRIBUTIONS["gamma"], [2, 1]) for _ in parameters]
    plate = graph.plate(Plate(parameters, {count: counts, hour: hours, group: groups}, [density]), rates)
    (table,) = solve([Target((), rates[1], "mean")], [plate])
    assert table.means == pytest.approx((2 + counts @ groups) / (1 + hours @ groups))
    assert table.densities == 0


def test_observed_sums_and_truncated_forms() -> None:
    check("x, y = normal(0, 1), normal(0, 2)\nobserve(x + y == 5)", {"E[x]": 1, "Var[y]": 0.8})
    expected = {"Var[a - b]": 2 - 4 / math.pi, "a > b + 1": 2 * PHI(-1 / math.sqrt(2))}
    check("a, b = normal(0, 1), normal(0, 1)\nobserve(a > b)", expected)


def test_beta_pairs() -> None:
    program = """
        p = beta(2, 3)
        observe(flip(p))
        observe(flip(1 - p))
        observe(binomial(10, p), 7)
        observe(geometric(p), 3)
    """
    evidence = math.log(120) + special.betaln(11, 9) - special.betaln(2, 3)
    check(program, {"E[p]": 11 / 20, "p > 0.9": stats.beta(11, 9).sf(0.9), "log_evidence": evidence})
    check("p = uniform(0, 1)\nobserve(binomial(10 ** 6, p), 3)", {"E[p]": 4 / (10**6 + 2)})


def test_gamma_pairs() -> None:
    program = """
        rate = gamma(2, 0.5)
        observe(poisson(3 * rate), 4)
        observe(exponential(rate), 0.25)
        observe(gamma(1.5, rate / 2), 2)
    """
    likelihoods = [
        lambda r: stats.poisson.pmf(4, 3 * r),
        lambda r: r * math.exp(-r / 4),
        lambda r: stats.gamma.pdf(2, 1.5, scale=2 / r),
    ]
    evidence = numeric.quad(
        lambda r: stats.gamma.pdf(r, 2, scale=2) * math.prod(f(r) for f in likelihoods), 0, 30
    )
    check(program, {"E[rate]": 8.5 / 4.75, "log_evidence": math.log(evidence)})


def test_dirichlet_with_categorical_counts() -> None:
    program = """
        shares = dirichlet([1, 2, 3, 4])
        for seen in [0, 2, 2, 3, 1, 2]:
            observe(categorical(shares), seen)
    """
    expected = {f"shares[{i}] > 0.3": stats.beta(a, 16 - a).sf(0.3) for i, a in enumerate([2, 3, 6, 5])}
    evidence = stats.dirichlet_multinomial.logpmf([1, 1, 3, 1], [1, 2, 3, 4], 6) - math.log(120)
    check(program, expected | {"E[shares[2]]": 6 / 16, "log_evidence": evidence})


def test_sums_within_a_family() -> None:
    check("t = sum(exponential(2) for _ in range(10)) / 10", {"t > 4": stats.gamma.sf(40, 10, scale=0.5)})
    check("n = poisson(2) + poisson(3) + poisson(0.5)", {"n >= 20": stats.poisson.sf(19, 5.5)})


@pytest.mark.parametrize(
    "program",
    [
        "x = exponential(1)\ny = x + exponential(2) + x",
        "x = exponential(1)\ny = x + math.exp(x)",
        "y = gamma(2, 1)\nobserve(poisson(y * y), 3)",
        "y = 2 * beta(2, 2)\nobserve(not flip(y / 4))",
        "y = poisson(3) % 3",
        "x = normal(1e12, 1)\nobserve(normal(x, 1), 1e12 + 2)\ny = x - 1e12",
    ],
)
def test_declines_what_has_no_closed_form(program: str) -> None:
    with pytest.raises(NoAnswer, match="analytic"):
        ask(program, "y > 1.5")


def test_plate_with_a_finite_input() -> None:
    values = np.random.default_rng(5).normal(0, 1.01, 2500)
    program = """
        mean, wide = normal(0, 3), flip(0.5)
        for value in data("values"):
            observe(normal(mean, 1.02 if wide else 1), value)
    """

    def evidence(noise: float) -> float:
        error = noise / 50
        at_centre = stats.norm.logpdf(values, values.mean(), noise).sum() - stats.norm.logpdf(0, 0, error)
        return at_centre + stats.norm.logpdf(values.mean(), 0, math.hypot(3, error))

    check(program, {"wide": special.expit(evidence(1.02) - evidence(1))}, values=values.tolist())


@pytest.mark.parametrize("seed", range(25))
def test_random_networks_against_dense_algebra(seed: int) -> None:
    """Each value is a vector: its constant, then its coefficient on each independent standard normal."""
    generator, size = np.random.default_rng(seed), 14
    lines, values, seen, readings = ["v0 = normal(0, 1)"], [np.eye(size + 1)[1]], [], []
    for step in range(1, size):
        (i, j), (a, b, c) = generator.integers(len(values), size=2), generator.normal(size=3).round(2)
        text, vector = (
            f"{a} * v{i} + v{j} * {b} - {c}",
            a * values[i] + b * values[j] - c * np.eye(size + 1)[0],
        )
        noisy, kind = vector + 0.7 * np.eye(size + 1)[step + 1], generator.integers(4)
        if kind == 3 or step == size - 1:
            lines.append(f"observe(normal({text}, 0.7), {step / 5})")
            seen.append(noisy)
            readings.append(step / 5)
        else:
            lines.append(
                f"v{len(values)} = " + [text, f"normal({text}, 0.7)", f"{text} + normal(0, 0.7)"][kind]
            )
            values.append(noisy if kind else vector)
    centres, loadings = np.array(seen)[:, 0], np.array(seen)[:, 1:]
    gain = np.linalg.pinv(loadings)
    expected = {"log_evidence": stats.multivariate_normal(centres, loadings @ loadings.T).logpdf(readings)}
    for place, vector in enumerate(values):
        expected[f"E[v{place}]"] = vector[0] + vector[1:] @ gain @ (readings - centres)
        expected[f"Var[v{place}]"] = np.sum((vector[1:] - vector[1:] @ gain @ loadings) ** 2)
    check("\n".join(lines), expected)


def test_a_clamped_count_under_a_branch():
    result = holtzen.infer("x = geometric(0.5) if flip(0.5) else 0\n", "min(x, 4)")
    assert [row.probability for row in result.distribution] == pytest.approx(
        [1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 16]
    )
