"""Linear jobs on a usual input and on ten times that: time and memory may grow twelvefold at most."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import entry_points, process, synthetic, untuned_inputs
from benchmarks.benchmark import MODELS
from benchmarks.table import Check

COLUMNS = (
    "Job",
    "Size",
    "Start-up",
    "Usual",
    "Ten times",
    "Growth",
    "Growth past start-up",
    "Peak MB",
    "Verdict",
)
MOST_GROWTH = 12
# The same job at this size stands for start-up.
LEAST_SIZE = 2
UNTUNED = MODELS / "untuned"

Command = Sequence[str | Path]


class Job(NamedTuple):
    name: str
    size: int
    # Writes the inputs for a size.
    command: Callable[[int], Command]


def checks(holtzen: Sequence[str], scratch: Path, repeats: int, timeout: float) -> Iterator[Check]:
    for job in (*_commands(holtzen, scratch), *_functions()):
        sizes = (LEAST_SIZE, job.size, 10 * job.size)
        runs = [process.quickest(job.command(size), repeats, timeout) for size in sizes]
        if failed := next((run for run in runs if run.status), None):
            yield Check([job.name, f"{job.size:,}", *[""] * 6, f"FAILED with status {failed.status}"], True)
            continue
        least, usual, large = runs
        growth, added = large.seconds / usual.seconds, usual.seconds - least.seconds
        is_met = max(growth, large.peak_bytes / usual.peak_bytes) <= MOST_GROWTH
        cells = [job.name, f"{job.size:,}", *(f"{run.seconds:.2f} s" for run in runs), f"{growth:.1f}x"]
        cells.append(f"{(large.seconds - least.seconds) / added:.1f}x" if added > least.seconds / 4 else "")
        cells.append(f"{usual.peak_bytes / 1e6:.0f} / {large.peak_bytes / 1e6:.0f}")
        yield Check([*cells, "met" if is_met else "missed"])


def _commands(holtzen: Sequence[str], scratch: Path) -> Iterator[Job]:
    def written(name: str, text: str) -> Path:
        (scratch / name).write_text(text)
        return scratch / name

    def untuned(name: str, query: str) -> Callable[[int], Command]:
        def command(size: int) -> Command:
            data = written("scaled.json", json.dumps(getattr(untuned_inputs, name)(size)))
            return [*holtzen, "infer", UNTUNED / f"{name}.py", "--data", data, "--query", query]

        return command

    def generated(size: int) -> Command:
        program = written("scaled.py", untuned_inputs.generated_program(size // 4 + 1))
        return [*holtzen, "infer", program, "--query", "last"]

    def regression(size: int) -> Command:
        synthetic.write_labelled_rows(data := scratch / "scaled.json", size)
        return [*holtzen, "infer", MODELS / "logistic_regression.py", "--data", data, "--query", "E[bias]"]

    def abstract(size: int) -> Command:
        program = written("scaled.py", entry_points.COUNTER)
        return [*holtzen, "abstract", program, f"--data=n={size}", "--predicate", "x < 2"]

    def sample(steps: int, draws: int) -> Command:
        program = written("scaled.py", entry_points.CHAIN)
        return [*holtzen, "sample", program, f"--data=n={steps}", "-n", str(draws)]

    yield Job("infer: lines of a generated program", 5000, generated)
    yield Job("infer: gates of a fault tree", 1000, untuned("fault_tree", "top"))
    yield Job("infer: steps of a Kalman filter", 1000, untuned("kalman", "E[position]"))
    yield Job("infer: rows of a regression", 5000, regression)
    yield Job("abstract: statements", 20, abstract)
    yield Job("sample: draws", 10_000, lambda size: sample(20, size))
    yield Job("sample: steps of a chain", 300, lambda size: sample(size, 100))


def _functions() -> Iterator[Job]:
    for name, function, size in (
        ("holtzen.infer: steps of a chain", "infer", 2000),
        ("holtzen.infer: marginals of a chain", "marginals", 500),
        ("Compiled.infer: queries", "compiled", 100),
        ("Compiled.infer_rows: rows", "infer_rows", 10_000),
        ("holtzen.sample: draws", "sample", 20_000),
        ("holtzen.abstract: statements", "abstract", 20),
    ):
        yield Job(
            name, size, lambda size, own=function: [sys.executable, entry_points.__file__, own, str(size)]
        )
