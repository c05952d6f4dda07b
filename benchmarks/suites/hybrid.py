"""Programs with continuous draws, against NumPyro tuned by hand.

The expected values come from quadrature, except for `rate_per_link`, whose values are estimates.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks import synthetic
from benchmarks.benchmark import GIGABYTE, MODELS, Benchmark, Query, Target
from benchmarks.workbench import Workbench, locate


def benchmarks(workbench: Workbench) -> Iterator[Benchmark]:
    yield from _hybrid_product(workbench)
    yield from _unknown_link_rates(workbench)
    yield from _real_data(workbench)
    yield from _synthetic_data(workbench)


def _hybrid_product(workbench: Workbench) -> Iterator[Benchmark]:
    program, queries = MODELS / "hybrid_product.py", [Query("x < 1", 0.604629210062)]
    weighted = workbench.numpyro("hybrid_product_weighted", name="NumPyro (weighting)")
    nuts = workbench.numpyro("hybrid_product_nuts", name="NumPyro (NUTS)")
    yield Benchmark("hybrid_product/planned", program, queries, [weighted, nuts], Target(ratio=2))
    # holtzen is held to NUTS here, so the peer is too.
    options = [f"--predicate={name} < 1" for name in "xyz"] + ["--engine", "sdd", "--engine", "nuts"]
    yield Benchmark("hybrid_product/sdd+nuts", program, queries, [nuts], Target(ratio=2), options)


def _unknown_link_rates(workbench: Workbench) -> Iterator[Benchmark]:
    program = MODELS / "shared_rate.py"
    queries = [Query("E[rate]", 0.22587513353, deviation=0.035), Query("next_works", 0.804392225635)]
    enumerated = workbench.numpyro("shared_rate_enumerated", name="NumPyro (enumeration)")
    summed = workbench.numpyro("shared_rate_summed", name="NumPyro (polynomial by hand)")
    yield Benchmark("shared_rate/enumerated", program, queries, [enumerated], Target(ratio=50))
    yield Benchmark("shared_rate/summed", program, queries, [summed], Target())
    yield Benchmark(
        "rate_per_link",
        MODELS / "rate_per_link.py",
        [
            Query("E[right[0][0]]", 0.306258600554, deviation=0.144, slack=0.002),
            Query("right[0][0] > 0.3", 0.496888733599, slack=0.002),
        ],
        [workbench.numpyro("rate_per_link")],
        Target(ratio=10),
    )


def _real_data(workbench: Workbench) -> Iterator[Benchmark]:
    disasters, skip_reason = locate(workbench.datasets, "coal_disasters.csv", "--datasets")
    yield Benchmark(
        "change_point",
        MODELS / "change_point.py",
        [Query("change == 1892", 0.245020171994), Query("E[early]", 3.06423545175, deviation=0.285)],
        [workbench.numpyro("change_point", disasters)],
        Target(ratio=10),
        options=["--data", disasters],
        skip_reason=skip_reason,
    )
    eruptions, skip_reason = locate(workbench.datasets, "old_faithful.csv", "--datasets")
    yield Benchmark(
        "mixture",
        MODELS / "mixture.py",
        [
            Query("E[share]", 0.361330715644, deviation=0.03),
            Query("E[long - short]", 25.4940098151, deviation=0.77),
        ],
        [workbench.numpyro("mixture", eruptions)],
        Target(ratio=2),
        options=["--data", eruptions],
        skip_reason=skip_reason,
    )
    yield Benchmark(
        "eight_schools",
        MODELS / "eight_schools.py",
        [Query("E[mean]", 4.39682071383, deviation=3.3), Query("spread < 1", 0.199900848973)],
        [workbench.numpyro("eight_schools")],
        Target(ratio=2),
    )


def _synthetic_data(workbench: Workbench) -> Iterator[Benchmark]:
    readings = workbench.scratch / "readings.json"
    yield Benchmark(
        "hmm_parameters",
        MODELS / "hmm_parameters.py",
        [Query("E[high - low]", None, deviation=0.055), Query("E[rise]", None, deviation=0.0123)],
        [workbench.numpyro("hmm_parameters", readings)],
        Target(ratio=2),
        options=["--data", readings],
        prepare=partial(synthetic.write_readings, readings, 1000),
    )
    for count in (10_000, 100_000):
        rows = workbench.scratch / f"rows_{count}.json"
        deviation = 2.5 / count**0.5
        yield Benchmark(
            f"logistic_regression/{count}",
            MODELS / "logistic_regression.py",
            [Query("E[bias]", None, deviation), Query("E[weights[0]]", None, deviation)],
            [workbench.numpyro("logistic_regression", rows)],
            Target(ratio=1, memory=2 * GIGABYTE),
            options=["--data", rows],
            prepare=partial(synthetic.write_labelled_rows, rows, count),
        )
