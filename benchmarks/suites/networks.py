"""Two queries on each bnlearn network: a prior marginal, and a marginal given up to ten variables.

The expected values come from variable elimination in float64, with every row normalised.
"""

import gzip
import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.benchmark import Benchmark, Query, Target
from benchmarks.workbench import Workbench, locate

QUERIES = Path(__file__).with_name("network_queries.json")
# These are judged together, by their geometric mean.
LARGE = frozenset({"munin", "munin1", "link", "pathfinder", "barley", "mildew", "diabetes"})
LARGE_RATIO = 2
# On the others start-up is nearly all, and holtzen may take a quarter longer.
SMALL_RATIO = 1 / 1.25


def benchmarks(workbench: Workbench) -> Iterator[Benchmark]:
    for entry in json.loads(QUERIES.read_text()):
        network, query, given = entry["network"], entry["query"], entry["given"]
        packed, skip_reason = locate(workbench.networks, f"{network}.bif.gz", "--networks")
        # pyAgrum cannot read gzip, so both sides get the unpacked file.
        unpacked = workbench.scratch / f"{network}.bif"
        yield Benchmark(
            f"{network}/{'given' if given else 'prior'}",
            unpacked,
            [Query(query, entry["expect"])],
            [workbench.pyagrum("network", unpacked, query, *given)],
            Target(ratio=None if network in LARGE else SMALL_RATIO),
            options=[word for condition in given for word in ("--given", condition)],
            must_be_exact=True,
            prepare=partial(_unpack, packed, unpacked),
            skip_reason=skip_reason,
        )


def _unpack(packed: Path, unpacked: Path) -> None:
    with gzip.open(packed) as source, unpacked.open("wb") as destination:
        shutil.copyfileobj(source, destination)
