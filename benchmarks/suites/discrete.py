"""Finite programs as naturally written, against peers restructured by hand.

The expected values come from closed forms and from dynamic programs written for each model.
"""

import json
from collections.abc import Iterator
from functools import partial

from benchmarks.benchmark import GIGABYTE, MODELS, Benchmark, Query, Target
from benchmarks.workbench import Workbench

SYMBOLS = MODELS / "hmm_symbols.json"
exact_benchmark = partial(Benchmark, must_be_exact=True)


def benchmarks(workbench: Workbench) -> Iterator[Benchmark]:
    yield from _long_programs(workbench)
    yield from _integers(workbench)
    yield from _grids(workbench)


def _long_programs(workbench: Workbench) -> Iterator[Benchmark]:
    yield exact_benchmark(
        "chain",
        MODELS / "chain.py",
        [Query("x", 2 / 3 - 0.9997**10_000 / 6)],
        [workbench.webppl("chain"), workbench.numpyro("chain")],
        Target(ratio=2),
    )
    symbols = json.loads(SYMBOLS.read_text())["symbols"]
    yield exact_benchmark(
        "hmm",
        MODELS / "hmm.py",
        [Query("states[500] == 5", 0.976098055987)],
        [workbench.webppl("hmm", "--symbols", json.dumps(symbols)), workbench.numpyro("hmm", SYMBOLS)],
        Target(ratio=2),
        options=["--data", SYMBOLS],
    )


def _integers(workbench: Workbench) -> Iterator[Benchmark]:
    yield exact_benchmark(
        "dice_sum",
        MODELS / "dice_sum.py",
        [
            Query("total > 370", 0.115159947935),
            Query("total > 550", 9.25289937864e-39),
            Query("E[total]", 350),
        ],
        [workbench.pyagrum("dice_sum"), workbench.webppl("dice_sum")],
        Target(ratio=2),
    )
    yield exact_benchmark(
        "less_than",
        MODELS / "less_than.py",
        [Query("a < b", (1 - 2**-12) / 2)],
        [workbench.problog("less_than", name="ProbLog (bits by hand)"), workbench.pyagrum("less_than")],
        Target(ratio=2),
    )
    yield exact_benchmark(
        "wide_integers",
        MODELS / "wide_integers.py",
        [
            Query("a < b", (1 - 2**-32) / 2),
            Query("a + b == c", (2**32 + 1) / 2**65),
            Query("(a & b) == 0", 0.75**32),
        ],
        [workbench.problog("wide_integers", name="ProbLog (bits by hand)")],
        Target(seconds=2),
    )


def _grids(workbench: Workbench) -> Iterator[Benchmark]:
    yield exact_benchmark(
        "directed_grid",
        MODELS / "directed_grid.py",
        [Query("ok", 0.97510962771664)],
        # Without vtree minimisation ProbLog is over five times slower here.
        [workbench.problog("directed_grid", "--minimize")],
        Target(ratio=50),
        options=["--data", "n=8"],
    )
    yield exact_benchmark(
        "mesh_network",
        MODELS / "mesh_network.py",
        [Query("ok", 0.975659121023)],
        [workbench.problog("mesh_network", "--minimize")],
        Target(seconds=2),
        peer_timeout=20,
    )
    yield exact_benchmark(
        "mesh_network/9",
        MODELS / "mesh_network.py",
        [Query("ok", 0.9756615783563446)],
        [],
        Target(seconds=10, memory=4 * GIGABYTE),
        options=["--data", "n=9"],
    )
