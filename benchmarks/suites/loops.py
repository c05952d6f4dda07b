"""Unbounded loops, against Storm. The expected values are closed forms."""

from collections.abc import Iterator

from benchmarks.benchmark import MODELS, Benchmark, Query, Target
from benchmarks.workbench import Workbench

CHUNK_LOST = (1 - 0.98 * 0.99) ** 3
JOBS = {
    "gamblers_ruin": (Query("money == goal", 0.25), "P=? [F money = goal]"),
    "retransmission": (Query("failed", 1 - (1 - CHUNK_LOST) ** 1000), "P=? [F failed]"),
}


def benchmarks(workbench: Workbench) -> Iterator[Benchmark]:
    for name, (query, formula) in JOBS.items():
        # Storm's floats come with no guarantee, so they are timed apart and set no target.
        for suffix, modes, target in (
            ("", ("exact", "sound"), Target(ratio=2)),
            ("/floats", ("floats",), Target()),
        ):
            peers = [workbench.storm(name, formula, mode) for mode in modes]
            yield Benchmark(
                name + suffix,
                MODELS / f"{name}.py",
                [query],
                peers,
                target,
                must_be_exact=True,
                peer_timeout=10,
            )
