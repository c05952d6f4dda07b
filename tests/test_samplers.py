"""The sampling and nuts engines, and the array evaluation under them, against independent answers."""

import itertools
import math
import random
import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate, special, stats

import holtzen
from benchmarks import calibration
from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.integrand import Integrand
from holtzen.inference.montecarlo.transforms import TRANSFORMS
from holtzen.ir.arrays import OPERATIONS
from holtzen.ir.distributions import DISTRIBUTIONS, NUMPY
from holtzen.ir.errors import NoAnswer
from holtzen.ir.graph import Graph
from holtzen.ir.operators import FAILURES, OPERATORS
from tests.generator import generate
from tests.numeric import ask
from tests.oracle import TooManyRuns, enumerate_runs, marginal

SAMPLING, NUTS = ("sampling",), ("nuts",)


def check(engines, program, expected, **data):
    """Twice the half-width is four standard errors, which no seed should miss."""
    for answer, truth in zip(ask(engines, program, *expected, **data), expected.values(), strict=True):
        assert answer.method == "sampled"
        assert abs(answer.value - truth) <= answer.high - answer.low + 1e-9 * abs(truth), answer


def posterior_mean(log_weight, quantity, low, high):
    x = low + (np.arange(20_000) + 0.5) * (high - low) / 20_000
    return float(special.softmax(log_weight(x)) @ quantity(x))


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_on_arrays_agree_with_python_and_stay_finite_where_it_fails(name):
    arity = OPERATORS[name].form.count("{}")
    values = (False, True) if name in ("not", "and", "or") else (-7, -2, 0, 1, 3, -0.4, 2.5)
    for operands in itertools.product(values, repeat=arity):
        with np.errstate(all="ignore"):
            result = OPERATIONS[name](NUMPY, *(np.array([operand], float) for operand in operands))[0]
        try:
            assert result == pytest.approx(OPERATORS[name].function(*operands)), operands
        except FAILURES:
            assert np.isfinite(result), operands


@pytest.mark.parametrize(
    ("name", "parameters", "oracle"),
    [
        ("gamma", (0.05, 2.0), stats.gamma(0.05, scale=0.5)),
        ("gamma", (300.0, 0.1), stats.gamma(300, scale=10)),
        ("exponential", (3.0,), stats.expon(scale=1 / 3)),
        ("beta", (0.5, 40.0), stats.beta(0.5, 40)),
        ("uniform", (-1.0, 3.0), stats.uniform(-1, 4)),
        ("lognormal", (1.0, 0.5), stats.lognorm(0.5, scale=math.e)),
        ("laplace", (1.0, 2.0), stats.laplace(1, 2)),
        ("cauchy", (1.0, 2.0), stats.cauchy(1, 2)),
        ("student_t", (2.5, 1.0, 2.0), stats.t(2.5, 1, 2)),
        ("poisson", (6.0,), stats.poisson(6)),
        ("geometric", (0.2,), stats.geom(0.2)),
        ("binomial", (30.0, 0.2), stats.binom(30, 0.2)),
        ("unif", (2.0, 11.0), stats.randint(2, 12)),
    ],
)
def test_a_coordinate_gives_its_draw_the_right_distribution(name, parameters, oracle):
    u = np.linspace(-12, 12, 400_001)
    with np.errstate(all="ignore"):
        values, logs = TRANSFORMS[name](NUMPY, u, *map(np.float64, parameters))
    density = np.nan_to_num(np.exp(logs))
    for point in (*oracle.ppf([0.1, 0.5, 0.9]), math.inf):
        assert integrate.trapezoid(density * (values <= point), u) == pytest.approx(
            oracle.cdf(point), abs=1e-4
        )


def hidden_chain(readings):
    graph, flip, normal = Graph(), DISTRIBUTIONS["flip"], DISTRIBUTIONS["normal"]
    level, change = graph.draw(normal, [0, 1]), graph.draw(DISTRIBUTIONS["beta"], [2, 8])
    state, observations = graph.draw(flip, [0.5]), []
    for reading in readings:
        observations.append(graph.density(normal, True, reading, graph.select(state, level, 0.0), 1.0))
        state = graph.select(graph.draw(flip, [change]), graph.negate(state), state)
    return Integrand(SubQuery([Target((state,))], observations))


def test_an_integrand_sums_a_chain_that_would_underflow():
    readings = np.random.default_rng(0).normal(size=800).tolist()
    evaluation = hidden_chain(readings)(np.array([[1.5], [0.2]]))
    state, total = np.array([0.5, 0.5]), stats.norm.logpdf(1.5) + stats.beta.logpdf(0.2, 2, 8)
    for weights in stats.norm.pdf(np.array(readings)[:, None], [0, 1.5]):
        total += math.log(state @ weights)
        state = (state * weights / (state @ weights)) @ [[0.8, 0.2], [0.2, 0.8]]
    assert evaluation.log_weights[0] == pytest.approx(total, rel=1e-12)
    assert evaluation.densities[0] == 800
    assert np.exp(evaluation.readings[0].log_shares[:, 0]) == pytest.approx(state)


def test_repeated_observations_add_no_array_operations():
    def stages(count):
        graph, normal = Graph(), DISTRIBUTIONS["normal"]
        a, b, share = (
            graph.draw(normal, [0, 1]),
            graph.draw(normal, [3, 1]),
            graph.draw(DISTRIBUTIONS["beta"], [1, 1]),
        )
        means = [graph.select(graph.draw(DISTRIBUTIONS["flip"], [share]), a, b) for _ in range(count)]
        observations = [graph.density(normal, True, 0.1 * at, mean, 1.0) for at, mean in enumerate(means)]
        return len(Integrand(SubQuery([Target(())], observations)).reader.program.stages)

    assert stages(500) == stages(5)


def test_jax_scans_a_chain_to_the_same_density_and_its_gradient():
    import jax

    from holtzen.inference.engines.nuts.tracing import log_density

    integrand = hidden_chain(np.random.default_rng(1).normal(size=100).tolist())
    point, steps = np.array([[0.7], [0.3]]), 1e-6 * np.eye(2)
    function = log_density(integrand.reader.program)
    with jax.enable_x64(True):
        integrand_at = jax.value_and_grad(lambda own: function(own)[0])
        value, gradient = map(np.array, jax.jit(integrand_at)(point))
        assert len(jax.make_jaxpr(function)(point).eqns) < 1000
    slopes = (integrand(point + steps).log_weights - integrand(point - steps).log_weights) / 2e-6
    assert value == pytest.approx(integrand(point).log_weights[0], abs=1e-5)
    assert gradient[:, 0] == pytest.approx(slopes, rel=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_generated_finite_programs_agree_with_enumeration(seed):
    case = generate(random.Random(seed))
    try:
        truth = enumerate_runs(case.source, [case.condition, "a + b"], most_runs=2000)
    except TooManyRuns:
        return
    if isinstance(truth, str):
        with pytest.raises(holtzen.InputError):
            holtzen.infer(case.source, case.condition, engines="sampling")
        return
    chance, mean = holtzen.infer(case.source, case.condition, "E[a + b]", engines="sampling").answers
    expected = marginal(truth, 0).get(True, 0), sum(value * p for value, p in marginal(truth, 1).items())
    for answer, value in zip((chance, mean), expected, strict=True):
        assert abs(answer.value - value) <= answer.high - answer.low + 1e-9


def test_strings_floats_and_wide_integers_mean_what_they_do_in_python():
    program = """
        word = categorical({"a": 0.2, "b": 0.5, None: 0.3})
        echo = "a" if flip(0.5) else word
        observe(echo != "b")
        tenths = unif(0, 3) * 0.1
        x, y = unif(0, 2**80), unif(0, 2**80)
    """
    check(SAMPLING, program, {"word == echo": 7 / 15, "tenths + 0.2 > 0.3": 3 / 4, "x * y % 2 == 1": 1 / 4})


@pytest.mark.parametrize(
    ("program", "query", "truth"),
    [
        ("x = sum(exponential(1) for _ in range(10))", "x > 52", stats.gamma.sf(52, 10)),
        ("x = sum(normal(0, 1) for _ in range(60))", "x > 54", stats.norm.sf(54 / math.sqrt(60))),
        ("x = sum(cauchy(0, 1) for _ in range(3))", "x > 1e9", stats.cauchy.sf(1e9 / 3)),
        (
            "x = normal(0, 1)\nfor _ in range(59):\n    x = normal(x, 1)",
            "x > 54",
            stats.norm.sf(54 / 60**0.5),
        ),
        ("x = poisson(3)", "x > 21", stats.poisson.sf(21, 3)),
        ("x = poisson(1) + poisson(2)", "x > 21", stats.poisson.sf(21, 3)),
        (
            "m = normal(0, 1)\nobserve(normal(m, 1), 1)\nx = normal(m, 1)",
            "x > 8",
            stats.norm.sf(7.5 / 1.5**0.5),
        ),
    ],
)
def test_rare_events_get_a_relative_error(program, query, truth):
    (answer,) = ask(SAMPLING, program, query)
    assert 0 < answer.high - answer.low <= 0.2 * answer.value
    assert abs(answer.value - truth) <= answer.high - answer.low


def test_an_event_that_is_never_seen_is_not_called_impossible():
    with pytest.raises(NoAnswer):
        ask(SAMPLING, "x = normal(0, 1)", "math.sin(x) + math.cos(x) > 1.9")


def test_a_rare_discrete_cause_of_the_evidence_is_not_missed():
    program = "broken = flip(1e-9)\nx = normal(0, 1)\nobserve(normal(x, 50 if broken else 1), 9.5)"
    odds = 1e-9 * stats.norm.pdf(9.5, 0, math.hypot(1, 50)) / stats.norm.pdf(9.5, 0, math.sqrt(2))
    check(SAMPLING, program, {"broken": odds / (1 + odds)})


def test_evidence_far_in_the_tail():
    check(SAMPLING, "x = normal(0, 1)\nobserve(x > 12)", {"E[x]": stats.truncnorm.mean(12, np.inf)})
    evidence = stats.norm.logpdf(500, 0, math.hypot(1, 0.01))
    check(SAMPLING, "x = normal(0, 1)\nobserve(normal(x, 0.01), 500)", {"log_evidence": evidence})


def test_supports_that_depend_on_other_draws():
    program = "top = exponential(1)\nfor seen in [3, 9, 12.5]:\n    observe(uniform(0, top), seen)"
    check(SAMPLING, program, {"E[top]": posterior_mean(lambda x: -x - 3 * np.log(x), lambda x: x, 12.5, 40)})


def test_censored_readings():
    program = """
        m = normal(0, 10)
        observe(normal(m, 1), 2)
        for _ in range(50):
            observe(normal(m, 1) > 3.5)
        observe(m + exponential(2) < 9)
    """

    def log_weight(m):
        censored = 50 * stats.norm.logsf(3.5, m) + stats.expon.logcdf(9 - m, scale=0.5)
        return stats.norm.logpdf(m, 0, 10) + stats.norm.logpdf(2, m) + censored

    check(SAMPLING, program, {"E[m]": posterior_mean(log_weight, lambda m: m, 0, 9)})


def test_atoms_beat_densities_even_where_samples_miss_them():
    program = "x = normal(0, 1)\nobserve((1.0 if x > {} else normal(x, 1)) == 1.0)"
    check(SAMPLING, program.format(1), {"E[x]": stats.truncnorm.mean(1, np.inf)})
    check(SAMPLING, program.format(7), {"E[x]": stats.truncnorm.mean(7, np.inf)})


def test_every_relabelling_of_a_mixture_gets_its_weight():
    readings = (np.random.default_rng(2).normal(size=600) + np.arange(600) % 3 * 6 - 6).tolist()
    program = """
        means = [normal(0, 5) for _ in range(3)]
        for reading in data("readings"):
            observe(normal(means[unif(0, 2)], 1), reading)
    """
    check(SAMPLING, program, {"means[0] < means[1] < means[2]": 1 / 6}, readings=readings)


@pytest.mark.parametrize("error", [0.05, 3.0])
def test_hierarchies_with_strong_or_weak_data(error):
    effects = np.random.default_rng(3).normal(0, math.hypot(1, error), 80)
    program = """
        spread = exponential(1)
        for effect in data("effects"):
            observe(normal(normal(0, spread), data("error")), effect)
    """

    def log_weight(spread):
        return stats.norm.logpdf(effects[:, None], 0, np.hypot(spread, error)).sum(axis=0) - spread

    truth = posterior_mean(log_weight, lambda spread: spread, 0, 6)
    check(SAMPLING, program, {"E[spread]": truth}, effects=effects.tolist(), error=error)


def test_logistic_regression_over_a_plate_whose_scores_saturate():
    generator = np.random.default_rng(4)
    features = generator.normal(0, 200, 3000)
    labels = generator.random(3000) < special.expit(0.01 * features)
    program = """
        slope = normal(0, 1)
        for feature, label in zip(data("features"), data("labels")):
            observe(flip(1 / (1 + math.exp(-slope * feature))), label)
    """
    slopes = np.linspace(0.005, 0.015, 500)
    logs = special.log_expit(np.outer(np.where(labels, features, -features), slopes)).sum(axis=0)
    truth = special.softmax(logs + stats.norm.logpdf(slopes)) @ slopes
    check(SAMPLING, program, {"E[slope]": truth}, features=features.tolist(), labels=labels.tolist())


@pytest.mark.parametrize(
    ("program", "query"),
    [
        ("x = cauchy(0, 1)", "E[x]"),
        ("x = normal(5, 1) / normal(10, 1)", "E[x]"),
        ("x = cauchy(0, 1) if flip(1e-6) else normal(0, 1)", "E[x]"),
        ("x = math.tan(uniform(0, 3))", "E[x]"),
        ("x = cauchy(0, 1)\nobserve(flip(1 / (1 + math.exp(-x))))", "E[x]"),
        ("x = student_t(3, 0, 1)", "Var[x]"),
    ],
)
def test_moments_that_samples_cannot_estimate_are_refused(program, query):
    with pytest.raises(NoAnswer):
        ask(SAMPLING, program, query)


def test_heavy_tails_keep_their_quantiles_and_tamed_ones_their_means():
    (answer,) = ask(SAMPLING, "x = cauchy(3, 1)", "x")
    assert answer.value is None
    assert answer.summary.quantiles["75%"] == pytest.approx(4, abs=0.1)
    assert ask(SAMPLING, "x = 1 / uniform(0, 1)", "E[x]")[0].value == math.inf
    check(SAMPLING, "x = 1 / gamma(6, 1)\ny = max(min(cauchy(0, 1), 3), -3)", {"E[x]": 0.2, "E[y]": 0})


def test_a_seed_fixes_the_answer_and_jax_is_not_imported():
    script = (
        "import sys, holtzen\nfrom benchmarks.calibration import CASES\n"
        "model = 'from holtzen import *\\n' + CASES['mixture'].source\n"
        "print(*(holtzen.infer(model, 'E[share]', engines='sampling', seed=s).value for s in (1, 2)))\n"
        "assert 'jax' not in sys.modules"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert first == second
    assert len(set(first.split())) == 2


@pytest.mark.parametrize("name", ["four_unequal_modes", "eight_schools", "evidence"])
def test_nuts(name):
    case = calibration.CASES[name]
    check(NUTS, case.source, case.truths())


def test_nuts_is_not_poisoned_by_an_untaken_branch_and_leaves_jax_as_it_was():
    import jax

    program = "x = normal(0, 1)\nobserve(normal(math.sqrt(x) if x > 0 else 0.0, 0.5), 0.75)"

    def log_weight(x):
        return stats.norm.logpdf(x) + stats.norm.logpdf(0.75, np.sqrt(np.maximum(x, 0)), 0.5)

    check(NUTS, program, {"E[x]": posterior_mean(log_weight, lambda x: x, -8, 8)})
    assert not jax.config.jax_enable_x64


def test_r_hat_sees_chains_that_differ_in_place_or_in_spread():
    from holtzen.inference.montecarlo.chains import r_hat

    paths = np.random.default_rng(5).normal(size=(2, 32, 128))
    odd = (np.arange(32) % 2)[:, None]
    assert r_hat(paths) < 1.02 < 1.1 < min(r_hat(paths + 2 * odd), r_hat(paths * (1 + 4 * odd)))


def test_intervals_hold_the_truth_about_95_times_in_100():
    names = ("two_modes", "eight_schools", "latent_count", "skewed", "rare_either_way")
    hits = [hit for name in names for hit in calibration.hits(calibration.CASES[name], range(20), "sampling")]
    assert 0.89 <= np.mean(hits) < 1
