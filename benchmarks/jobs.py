"""Eight heavy sub-queries on one process and on two, timed in turn as whole processes.

python -m benchmarks.jobs
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

MODEL = Path(__file__).parent / "models" / "eight_meshes.py"
REPEATS = 3


def run(jobs: int) -> tuple[float, object]:
    command = [sys.executable, "-m", "holtzen", "infer", str(MODEL), "--json", f"--jobs={jobs}"]
    start = time.perf_counter()
    report = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    return time.perf_counter() - start, json.loads(report)["answers"]


def main() -> None:
    pairs = [(run(1), run(2)) for _ in range(REPEATS)]
    if any(one[1] != two[1] for one, two in pairs):
        sys.exit("the answers differ")
    one, two = (statistics.median(seconds for seconds, _ in side) for side in zip(*pairs, strict=True))
    print(f"one job {one:.2f} s, two jobs {two:.2f} s: {one / two:.2f}x")


if __name__ == "__main__":
    main()
