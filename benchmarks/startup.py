"""The smallest jobs against importing NumPy, which any of them has to do."""

import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import process
from benchmarks.table import Check

COLUMNS = ("Command", "Median", "Ratio to importing NumPy", "Verdict")
MOST_RATIO = 1.5
RUNS_PER_REPEAT = 7
PROGRAM = Path(__file__).resolve().parent.parent / "examples" / "clamp.py"


def checks(holtzen: Sequence[str], scratch: Path, repeats: int, timeout: float) -> Iterator[Check]:
    commands = {
        'python -c "import numpy"': [sys.executable, "-c", "import numpy"],
        "holtzen --help": [*holtzen, "--help"],
        "holtzen infer examples/clamp.py --query 'x < 3'": [*holtzen, "infer", PROGRAM, "--query", "x < 3"],
    }
    rounds = [
        [process.run(own, timeout) for own in commands.values()] for _ in range(RUNS_PER_REPEAT * repeats)
    ]
    columns = list(zip(*rounds, strict=True))
    medians = [statistics.median(run.seconds for run in runs) for runs in columns]
    for name, runs, median in zip(commands, columns, medians, strict=True):
        ratio, failed = median / medians[0], any(run.status for run in runs)
        verdict = "FAILED" if failed else "met" if ratio <= MOST_RATIO else "missed"
        yield Check([f"`{name}`", f"{median * 1000:.0f} ms", f"{ratio:.2f}x", verdict], failed)
