"""All the races taken together: the mean ratio, and the widest gaps."""

import statistics
from collections.abc import Iterator, Sequence

from benchmarks.race import Result

LEAST_MEAN = 5
GAPS_SHOWN = 12
# A peer that is quicker than this does little but start.
START_UP_SECONDS = 0.3


def lines(results: Sequence[Result]) -> Iterator[str]:
    """A rival that ran out of time counts as having taken just that long."""
    compared = sorted((result for result in results if result.ratio), key=lambda result: result.ratio)
    by_hand = [result for result in compared if result.rival.name == "NumPy"]
    packaged = [result for result in compared if result.rival.name != "NumPy"]
    working = [result for result in packaged if result.rival.seconds >= START_UP_SECONDS]
    for kind, own in (
        (f"the fastest packaged peer (target {LEAST_MEAN}x)", packaged),
        (f"that peer where it needs {START_UP_SECONDS} s or more", working),
        ("NumPy by hand", by_hand),
    ):
        if own:
            mean = statistics.geometric_mean(result.ratio for result in own)
            yield f"Geometric mean against {kind}, over {len(own)} benchmarks: {mean:.2f}x."
            if slower := [
                f"{result.benchmark.name} {result.ratio:.2f}x" for result in own if result.ratio < 1
            ]:
                yield f"Slower on {len(slower)}, worst first: {', '.join(slower[:GAPS_SHOWN])}."
