"""Read each side's answers, and judge them."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.benchmark import Query

RELATIVE_ERROR = {"exact": 1e-9, "numeric": 1e-6}
# The recorded deviations are rough, and each side stops on its own estimate of them.
DEVIATION_ALLOWANCE = 1.15


@dataclass(frozen=True)
class Answer:
    value: float
    half_width: float
    method: str

    @property
    def error(self) -> float:
        """How far off a right answer may be. Two half-widths are exceeded once in 10,000 runs."""
        if self.method in RELATIVE_ERROR:
            return RELATIVE_ERROR[self.method] * abs(self.value)
        return 2 * self.half_width


def read_report(output: str) -> list[Answer]:
    return [
        Answer(float(answer["value"]), (float(answer["high"]) - float(answer["low"])) / 2, answer["method"])
        for answer in json.loads(output)["answers"]
    ]


def read_peer_lines(output: str) -> list[Answer]:
    # Unsampled peers are held to the looser `numeric` promise: pyAgrum reads BIF numbers as float32.
    lines = [line.split()[1:] for line in output.splitlines() if line.startswith("answer ")]
    return [
        Answer(float(value), float(width[0]), "sampled") if width else Answer(float(value), 0, "numeric")
        for value, *width in lines
    ]


def find_fault(queries: Sequence[Query], answers: Sequence[Answer], must_be_exact: bool) -> str | None:
    if len(answers) != len(queries):
        return f"gave {len(answers)} of {len(queries)} answers"
    for query, answer in zip(queries, answers, strict=True):
        if not _is_right(query, answer):
            return f"wrong: `{query.text}` is {query.expected}, not {answer.value:.12g}"
        if must_be_exact and answer.method != "exact":
            return f"`{query.text}` is {answer.method}, not exact"
        if answer.method not in RELATIVE_ERROR and not answer.half_width <= _widest(query, answer):
            return f"too wide: `{query.text}` ± {answer.half_width:.2g}"
    return None


def agree(queries: Sequence[Query], ours: Sequence[Answer], theirs: Sequence[Answer]) -> bool:
    """Whether the answers that have no reference value lie within each other's errors."""
    return all(
        abs(our.value - their.value) <= math.hypot(our.error, their.error)
        for query, our, their in zip(queries, ours, theirs, strict=True)
        if query.expected is None
    )


def _is_right(query: Query, answer: Answer) -> bool:
    if not math.isfinite(answer.value):
        return False
    return query.expected is None or abs(answer.value - query.expected) <= answer.error + query.slack


def _widest(query: Query, answer: Answer) -> float:
    """The half-width that holtzen promises by default, which both sides must reach."""
    if query.deviation is not None:
        return DEVIATION_ALLOWANCE * query.deviation / 20
    return min(0.01, answer.value / 10)
