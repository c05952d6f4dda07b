"""One job against two, timed in turn as whole processes.

python -m benchmarks.jobs
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

MODELS = Path(__file__).parent / "models"
MESHES, SENSOR = MODELS / "eight_meshes.py", MODELS / "product_sensor.py"
CASES = {
    "eight heavy sub-queries": [MESHES, "--data=n=10"],
    "one heavy sampled sub-query": [SENSOR, "--query=level > 1", "--engine=sampling", "--tolerance=0.0004"],
    "a small program": [MESHES, "--data=n=2"],
}
REPEATS = 3


def run(arguments: list[object], jobs: int) -> tuple[float, object]:
    command = [sys.executable, "-m", "holtzen", "infer", *map(str, arguments), "--json", f"--jobs={jobs}"]
    start = time.perf_counter()
    report = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    return time.perf_counter() - start, json.loads(report)["answers"]


def main() -> None:
    print("| work | one job | two jobs | speed-up |\n|---|---|---|---|")
    for name, arguments in CASES.items():
        pairs = [(run(arguments, 1), run(arguments, 2)) for _ in range(REPEATS)]
        if any(one[1] != two[1] for one, two in pairs):
            sys.exit(f"{name}: the answers differ")
        one, two = (statistics.median(seconds for seconds, _ in side) for side in zip(*pairs, strict=True))
        print(f"| {name} | {one:.2f} s | {two:.2f} s | {one / two:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
