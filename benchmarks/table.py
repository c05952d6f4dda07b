"""Results as a Markdown table, each with its verdict."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.benchmark import GIGABYTE, Target
from benchmarks.race import Contender, Result

COLUMNS = (
    "Benchmark",
    "holtzen",
    "Fastest right peer",
    "Ratio",
    "Target",
    "Verdict",
    "Peak MB, ours / peer",
    "95% half-widths, ours / peer",
    "Other peers",
)


class Check(NamedTuple):
    """A row of one of the tables that have no peer."""

    cells: Sequence[str]
    failed: bool = False


def header(columns: Sequence[str] = COLUMNS) -> str:
    return f"{line(columns)}\n{'|---' * len(columns)}|"


def line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def row(result: Result) -> str:
    ours, rival = result.ours, result.rival
    return _line(
        result.benchmark.name,
        _outcome(ours),
        f"{rival.name} {_outcome(rival)}" if rival else "",
        _ratio(result.ratio, is_lower_bound=bool(rival and rival.timed_out)),
        _target(result.benchmark.target),
        verdict(result),
        _both(_megabytes(ours), _megabytes(rival)),
        _both(_half_widths(ours), _half_widths(rival)),
        "; ".join(f"{peer.name} {_outcome(peer)}" for peer in result.peers if peer is not rival),
    )


def geometric_mean_row(name: str, results: Sequence[Result], target: float) -> str:
    ratios = [result.ratio for result in results if result.ratio is not None]
    if len(ratios) < len(results):
        return _line(name, "", "", "", f"{target:g}x", "not compared")
    mean = statistics.geometric_mean(ratios)
    is_lower_bound = any(result.rival and result.rival.timed_out for result in results)
    outcome = _speed_verdict(mean >= target, is_lower_bound)
    return _line(name, "", "", _ratio(mean, is_lower_bound), f"{target:g}x", outcome)


def verdict(result: Result) -> str:
    ours, rival, target = result.ours, result.rival, result.benchmark.target
    if result.benchmark.skip_reason:
        return "skipped"
    if ours.fault:
        return "FAILED"
    if ours.peak_bytes >= target.memory:
        return "missed (memory)"
    if target.seconds is not None:
        return _speed_verdict(ours.seconds <= target.seconds)
    if rival is None or result.ratio is None:
        return "not compared"
    if rival.timed_out and any(query.expected is None for query in result.benchmark.queries):
        return "answer unchecked"
    if target.ratio is None:
        return ""
    outcome = _speed_verdict(result.ratio >= target.ratio, rival.timed_out)
    # The peer that did not run might have been the fastest.
    some_peer_is_missing = not all(peer.installed for peer in result.benchmark.peers)
    return "not compared with all" if outcome == "met" and some_peer_is_missing else outcome


def _speed_verdict(is_met: bool, is_lower_bound: bool = False) -> str:
    if is_met:
        return "met"
    return "undecided" if is_lower_bound else "missed"


def _line(*cells: str) -> str:
    return line([*cells, *[""] * (len(COLUMNS) - len(cells))])


def _both(ours: str, theirs: str) -> str:
    return f"{ours or '-'} / {theirs or '-'}" if ours or theirs else ""


def _outcome(contender: Contender) -> str:
    return contender.fault or f"{contender.seconds:.2f} s"


def _ratio(ratio: float | None, is_lower_bound: bool) -> str:
    if ratio is None:
        return ""
    return f"{'>' if is_lower_bound else ''}{ratio:.{2 if ratio < 10 else 0}f}x"


def _target(target: Target) -> str:
    speed = f"{target.ratio:g}x, " if target.ratio else f"{target.seconds:g} s, " if target.seconds else ""
    return f"{speed}{target.memory / GIGABYTE:g} GB"


def _megabytes(contender: Contender | None) -> str:
    return f"{contender.peak_bytes / 1e6:.0f}" if contender and contender.runs else ""


def _half_widths(contender: Contender | None) -> str:
    if contender is None or all(answer.method != "sampled" for answer in contender.answers):
        return ""
    return ", ".join(f"{answer.half_width:.2g}" for answer in contender.answers)
