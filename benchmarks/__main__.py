"""Time holtzen beside its peers as whole processes, check every answer, and print a Markdown table.

The exit status is 1 if holtzen failed or was wrong on any benchmark. A missed target does not change it.
"""

import argparse
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks import planning, scaling, startup, summary, table
from benchmarks.benchmark import Benchmark
from benchmarks.race import Result, race
from benchmarks.suites import discrete, hybrid, loops, networks, untuned
from benchmarks.workbench import Workbench

SUITES = {
    "networks": networks.benchmarks,
    "discrete": discrete.benchmarks,
    "hybrid": hybrid.benchmarks,
    "loops": loops.benchmarks,
    "untuned": untuned.benchmarks,
}
CHECKS = {"scaling": scaling, "startup": startup}
# It checks whichever benchmarks are selected with it.
PLANNER = "planner"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add, sections = parser.add_argument, ", ".join([*SUITES, *CHECKS, PLANNER])
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"a suite or check ({sections}), a benchmark or a glob; default: all",
    )
    add("--holtzen", metavar="COMMAND", type=shlex.split, default="holtzen", help="default: holtzen")
    add("--peer-python", metavar="PATH", default=sys.executable, help="a Python that has requirements.txt")
    add("--webppl", metavar="PATH", default="webppl", help="default: webppl")
    add("--networks", metavar="FOLDER", type=Path, help="holds the bnlearn networks as NAME.bif.gz")
    add("--datasets", metavar="FOLDER", type=Path, help="holds coal_disasters.csv and old_faithful.csv")
    add("--repeats", metavar="N", type=int, default=3, help="timed runs a side, fewer if slow; default: 3")
    add("--timeout", metavar="SECONDS", type=float, default=40, help="for one run; default: 40")
    add("--list", action="store_true", help="name the benchmarks and run nothing")
    return parser


def select(workbench: Workbench, pattern: str) -> Iterator[Benchmark]:
    """A name also selects its variants: `munin` gives `munin/prior` and `munin/given`."""
    for suite, benchmarks in SUITES.items():
        for benchmark in benchmarks(workbench):
            names = (suite, benchmark.name, benchmark.name.partition("/")[0])
            if any(fnmatchcase(name, pattern) for name in names):
                yield benchmark


def report(benchmarks: Sequence[Benchmark], options: argparse.Namespace) -> list[Result]:
    print(table.header(), flush=True)
    results = []
    for benchmark in benchmarks:
        results.append(race(benchmark, options.holtzen, options.repeats, options.timeout))
        print(table.row(results[-1]), flush=True)
    large = [result for result in results if result.benchmark.program.stem in networks.LARGE]
    if {result.benchmark.program.stem for result in large} == networks.LARGE:
        name = f"large networks, geometric mean of {len(large)} queries"
        print(table.geometric_mean_row(name, large, networks.LARGE_RATIO))
    print("", *summary.lines(results), sep="\n", flush=True)
    return results


def check(columns: Sequence[str], checks: Iterable[table.Check]) -> bool:
    """Whether a command failed."""
    print(f"\n{table.header(columns)}", flush=True)
    failed = False
    for own in checks:
        print(table.line(own.cells), flush=True)
        failed |= own.failed
    return failed


def main() -> int:
    parser = build_parser()
    options = parser.parse_args()
    if options.repeats < 1 or options.timeout <= 0:
        parser.error("--repeats and --timeout must be positive")
    with tempfile.TemporaryDirectory(prefix="holtzen-benchmarks-") as scratch:
        inputs = (options.networks, options.datasets, Path(scratch))
        workbench = Workbench(options.peer_python, options.webppl, *inputs)
        chosen: dict[str, Benchmark] = {}
        names = options.names or [*SUITES, *CHECKS, PLANNER]
        patterns = [name for name in names if name not in (*CHECKS, PLANNER)]
        for pattern in patterns or (SUITES if PLANNER in names else ()):
            matches = {benchmark.name: benchmark for benchmark in select(workbench, pattern)}
            if not matches:
                parser.error(f"no benchmark matches {pattern!r}; see --list")
            chosen |= matches
        if options.list:
            print(*chosen, sep="\n")
            return 0
        if not options.holtzen or shutil.which(options.holtzen[0]) is None:
            parser.error("the holtzen command was not found; give it with --holtzen")
        results = report(list(chosen.values()), options) if chosen else []
        failed = any(result.ours.fault and not result.benchmark.skip_reason for result in results)
        if PLANNER in names:
            check(planning.COLUMNS, planning.checks(results))
        for module in (CHECKS[name] for name in CHECKS if name in names):
            rows = module.checks(options.holtzen, Path(scratch), options.repeats, options.timeout)
            failed |= check(module.COLUMNS, rows)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
