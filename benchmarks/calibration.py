"""How often the samplers' 95% intervals hold the truth, over many seeds.

    python -m benchmarks.calibration [--seeds 100] [--engine sampling] [MODEL ...]

Each truth comes from a closed form or a grid, with none of holtzen involved.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import holtzen

LEAST_OVERALL = 0.93
LEAST_FOR_A_MODEL = 0.88


class Case(NamedTuple):
    source: str
    truths: Callable[[], dict[str, float]]
    """By query."""


def _on_grid(log_weights: Any, **quantities: Any) -> dict[str, float]:
    weights = np.exp(log_weights - log_weights.max())
    return {name: float((weights * values).sum() / weights.sum()) for name, values in quantities.items()}


def _midpoints(low: float, high: float, count: int) -> Any:
    return low + (np.arange(count) + 0.5) * (high - low) / count


def _two_modes() -> dict[str, float]:
    w = _midpoints(-4, 4, 8000)
    logs = stats.norm.logpdf(w, 0.6, 1.5) + stats.norm.logpdf(3, w * w, 0.3)
    return _on_grid(logs, **{"w < 0": w < 0, "E[w]": w})


def _unequal_modes() -> dict[str, float]:
    x, y = np.meshgrid(*[_midpoints(-4, 4, 1600)] * 2, sparse=True)
    logs = stats.norm.logpdf(x, 0.5, 1) + stats.norm.logpdf(y, -0.3, 1)
    logs = logs + stats.norm.logpdf(4, x * x, 0.1) + stats.norm.logpdf(2, np.where(y > 0, 2 * y, -y), 0.05)
    return _on_grid(logs, **{"x < 0": x < 0, "y > 0": y > 0})


EFFECTS, ERRORS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]


def _eight_schools() -> dict[str, float]:
    mean, spread = np.meshgrid(_midpoints(-25, 30, 400), _midpoints(0, 100, 5000), sparse=True)
    logs = stats.norm.logpdf(mean, 0, 5) + stats.cauchy.logpdf(spread, 0, 5)
    for effect, error in zip(EFFECTS, ERRORS, strict=True):
        logs = logs + stats.norm.logpdf(effect, mean, np.hypot(spread, error))
    return _on_grid(logs, **{"E[mean]": mean, "spread < 1": spread < 1})


WINS = [group * 7 % 9 for group in range(40)]


def _random_intercepts() -> dict[str, float]:
    spread, z = _midpoints(0, 6, 600), _midpoints(-8, 8, 800)
    chances = special.expit(spread[:, None] * z)
    joint = stats.norm.pdf(z) * stats.binom.pmf(np.arange(9)[:, None, None], 8, chances)
    logs = stats.norm.logpdf(spread, 0, 2) + np.log(joint.sum(axis=2))[WINS].sum(axis=0)
    first = spread * (joint[WINS[0]] @ z) / joint[WINS[0]].sum(axis=1)
    return _on_grid(logs, **{"E[spread]": spread, "E[skills[0]]": first})


READINGS = [-1.9, -2.4, -0.7, 2.2, 1.4, -1.5, 0.3, 2.9, -2.2, 1.8, -1.1, -2.8]


def _mixture() -> dict[str, float]:
    low, high, share = np.meshgrid(
        _midpoints(-5, 2, 140), _midpoints(-2, 5.5, 151), _midpoints(0, 1, 80), sparse=True
    )
    logs = stats.norm.logpdf(low, -1, 2) + stats.norm.logpdf(high, 1, 2) + np.where(low < high, 0, -np.inf)
    for x in READINGS:
        logs = logs + np.log(share * stats.norm.pdf(x, low) + (1 - share) * stats.norm.pdf(x, high))
    return _on_grid(logs, **{"E[share]": share, "E[high - low]": high - low})


def _latent_count() -> dict[str, float]:
    """Under a uniform chance, each number seen from 0 to n is as likely as any other."""
    n = np.arange(2, 80)
    return _on_grid(
        stats.poisson.logpmf(n, 6) - np.log(n + 1), **{"birds == 2": n == 2, "E[spot]": 3 / (n + 2)}
    )


def _evidence() -> dict[str, float]:
    counts, (shape, rate) = np.array([3, 7, 4, 6, 5]), (2, 0.5)
    total = counts.sum() + shape
    log = (
        shape * math.log(rate)
        - math.lgamma(shape)
        + math.lgamma(total)
        - total * math.log(rate + len(counts))
    )
    return {
        "log_evidence": log - special.gammaln(counts + 1).sum(),
        "Var[rate]": total / (rate + len(counts)) ** 2,
    }


def _ordered() -> dict[str, float]:
    top = _midpoints(-8, 8, 8000)
    logs = stats.norm.logpdf(top) + 5 * stats.norm.logcdf(top)
    return _on_grid(logs, **{"E[xs[5]]": top, "xs[5] > 2": top > 2})


CASES = {
    "two_modes": Case("w = normal(0.6, 1.5)\nobserve(normal(w * w, 0.3), 3.0)", _two_modes),
    "four_unequal_modes": Case(
        "x = normal(0.5, 1)\ny = normal(-0.3, 1)\nobserve(normal(x * x, 0.1), 4)\n"
        "observe(normal(2 * y if y > 0 else -y, 0.05), 2)",
        _unequal_modes,
    ),
    "eight_schools": Case(
        f"mean = normal(0, 5)\nspread = abs(cauchy(0, 5))\nfor effect, error in zip({EFFECTS}, {ERRORS}):\n"
        "    observe(normal(normal(mean, spread), error), effect)",
        _eight_schools,
    ),
    "mixture": Case(
        "low = normal(-1, 2)\nhigh = normal(1, 2)\nobserve(low < high)\nshare = beta(1, 1)\n"
        f"for x in {READINGS}:\n    observe(normal(low if flip(share) else high, 1), x)",
        _mixture,
    ),
    "rare_sum": Case(
        "load = sum(exponential(1) for _ in range(10))", lambda: {"load > 50": stats.gamma.sf(50, 10)}
    ),
    "rare_either_way": Case(
        "x = normal(0, 1)\ny = normal(0, 1)\nz = normal(0, 1)",
        lambda: {"x + y > 9 or z < -6.3": stats.norm.sf(9 / math.sqrt(2)) + stats.norm.sf(6.3)},
    ),
    "rare_count": Case(
        "over = sum(normal(100, 10) > 130 for _ in range(8))",
        lambda: {"over >= 3": stats.binom.sf(2, 8, stats.norm.sf(3))},
    ),
    "latent_count": Case(
        "birds = poisson(6)\nspot = uniform(0, 1)\nobserve(binomial(birds, spot), 2)", _latent_count
    ),
    "evidence": Case(
        "rate = gamma(2, 0.5)\nfor n in [3, 7, 4, 6, 5]:\n    observe(poisson(rate), n)", _evidence
    ),
    "ordered": Case(
        "xs = [normal(0, 1) for _ in range(6)]\nfor a, b in zip(xs, xs[1:]):\n    observe(a < b)", _ordered
    ),
    "random_intercepts": Case(
        "import math\nspread = abs(normal(0, 2))\nskills = [normal(0, spread) for _ in range(40)]\n"
        f"for skill, wins in zip(skills, {WINS}):\n"
        "    observe(binomial(8, 1 / (1 + math.exp(-skill))), wins)",
        _random_intercepts,
    ),
    "skewed": Case(
        "length = uniform(0, 2)\ncut = uniform(0, length)\nsize = lognormal(0, 0.8)",
        lambda: {"cut < 0.5": (1 + math.log(4)) / 4, "E[size]": math.exp(0.32)},
    ),
}


def hits(case: Case, seeds: Iterable[int], engine: str) -> list[bool]:
    """For each seed and query, whether the interval holds the truth."""
    truths, source = case.truths(), f"from holtzen import *\n{case.source}\n"
    return [
        answer.low is not None and answer.high is not None and answer.low <= truth <= answer.high
        for seed in seeds
        for answer, truth in zip(
            holtzen.infer(source, *truths, engines=engine, seed=seed).answers, truths.values(), strict=True
        )
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the coverage of sampled intervals.")
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--engine", choices=("sampling", "nuts"), default="sampling")
    options = parser.parse_args()
    if unknown := set(options.models) - set(CASES):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    results = []
    for name in options.models or CASES:
        start = time.process_time()
        results.append(own := hits(CASES[name], range(options.seeds), options.engine))
        seconds = (time.process_time() - start) / options.seeds
        print(f"{name:20} {np.mean(own):6.1%} of {len(own):4} intervals  {seconds:6.2f} s a run", flush=True)
    overall = np.mean(np.concatenate(results))
    print(f"{'overall':20} {overall:6.1%}")
    return int(overall < LEAST_OVERALL or min(map(np.mean, results)) < LEAST_FOR_A_MODEL)


if __name__ == "__main__":
    sys.exit(main())
