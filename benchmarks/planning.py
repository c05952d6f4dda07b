"""The planner's choice against each engine of an equal or stronger method, forced with `--engine`."""

from collections.abc import Iterator, Sequence

from benchmarks import process
from benchmarks.answers import find_fault, read_report
from benchmarks.race import Result
from benchmarks.table import Check

COLUMNS = ("Benchmark", "Planned", "Quickest forced engine", "Planned / forced", "Verdict")
MOST_RATIO = 2
# Strongest first.
ENGINES = {
    "exact": ("elimination", "sdd"),
    "numeric": ("analytic", "quadrature"),
    "sampled": ("sampling", "nuts"),
}


def checks(results: Sequence[Result]) -> Iterator[Check]:
    """A forced engine is stopped once it has taken as long as the planner did, as it cannot win from there."""
    for result in results:
        ours = result.ours
        if ours.fault or "--engine" in ours.command:
            continue
        weakest = max(_rank(answer.method) for answer in ours.answers)
        seconds = {}
        for engine in (engine for engines in list(ENGINES.values())[: weakest + 1] for engine in engines):
            run = process.run([*ours.command, "--engine", engine], ours.seconds)
            if not run.status and not find_fault(result.benchmark.queries, read_report(run.output), False):
                seconds[engine] = run.seconds
        cells = [result.benchmark.name, f"{ours.seconds:.2f} s", "none was quicker", "", "met"]
        if best := min(seconds, key=seconds.__getitem__, default=None):
            ratio = ours.seconds / seconds[best]
            cells[2:] = (
                f"{best} {seconds[best]:.2f} s",
                f"{ratio:.2f}x",
                "met" if ratio <= MOST_RATIO else "missed",
            )
        yield Check(cells)


def _rank(method: str) -> int:
    return list(ENGINES).index(method if method in ENGINES else "numeric")
