"""Run holtzen and the peers in turn on one benchmark."""

import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import process
from benchmarks.answers import Answer, agree, find_fault, read_peer_lines, read_report
from benchmarks.benchmark import Benchmark, Peer

# A first run shorter than this is a warm-up, and is not counted.
QUICK_SECONDS = 2
# A side that has used this much time is not run again.
ENOUGH_SECONDS = 5


@dataclass
class Contender:
    name: str
    command: Sequence[str | Path]
    read_answers: Callable[[str], list[Answer]]
    timeout: float
    must_be_exact: bool = False
    fault: str | None = None
    runs: list[process.Run] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(run.seconds for run in self.runs)

    @property
    def peak_bytes(self) -> int:
        return max(run.peak_bytes for run in self.runs)

    @property
    def timed_out(self) -> bool:
        return any(run.timed_out for run in self.runs)


@dataclass(frozen=True)
class Result:
    benchmark: Benchmark
    ours: Contender
    peers: Sequence[Contender]

    @property
    def rival(self) -> Contender | None:
        """The fastest peer that was right; failing that, one that ran out of time."""
        right = [peer for peer in self.peers if peer.fault is None]
        candidates = right or [peer for peer in self.peers if peer.timed_out]
        return min(candidates, key=lambda peer: peer.seconds, default=None)

    @property
    def ratio(self) -> float | None:
        """How many times faster holtzen was; a lower bound if the rival timed out."""
        if self.ours.fault or self.rival is None:
            return None
        return self.rival.seconds / self.ours.seconds


def race(benchmark: Benchmark, holtzen: Sequence[str], repeats: int, timeout: float) -> Result:
    ours = Contender("holtzen", _infer(holtzen, benchmark), read_report, timeout, benchmark.must_be_exact)
    peers = [_enter(peer, min(timeout, benchmark.peer_timeout)) for peer in benchmark.peers]
    if benchmark.skip_reason:
        ours.fault = f"skipped: {benchmark.skip_reason}"
        return Result(benchmark, ours, [])
    benchmark.prepare()
    for round_number in range(repeats + 1):
        for contender in (ours, *peers):
            if _wants_another_run(contender, repeats):
                _take_turn(contender, benchmark, may_be_warm_up=round_number == 0)
    for peer in peers:
        if not (ours.fault or peer.fault or agree(benchmark.queries, ours.answers, peer.answers)):
            ours.fault = f"disagrees with {peer.name}"
    return Result(benchmark, ours, peers)


def _infer(holtzen: Sequence[str], benchmark: Benchmark) -> list[str | Path]:
    queries = [word for query in benchmark.queries for word in ("--query", query.text)]
    return [*holtzen, "infer", benchmark.program, *queries, *benchmark.options, "--json"]


def _enter(peer: Peer, timeout: float) -> Contender:
    fault = None if peer.installed else "skipped: not installed"
    return Contender(peer.name, peer.command, read_peer_lines, timeout, fault=fault)


def _wants_another_run(contender: Contender, repeats: int) -> bool:
    spent = sum(run.seconds for run in contender.runs)
    return contender.fault is None and len(contender.runs) < repeats and spent < ENOUGH_SECONDS


def _take_turn(contender: Contender, benchmark: Benchmark, may_be_warm_up: bool) -> None:
    run = process.run(contender.command, contender.timeout)
    contender.fault = _judge(contender, benchmark, run)
    if contender.fault:
        last_words = "".join(f"\n    {line[:200]}" for line in run.errors.splitlines()[-3:])
        print(f"  {contender.name}: {contender.fault}{last_words}", file=sys.stderr)
    if contender.fault or not (may_be_warm_up and run.seconds < QUICK_SECONDS):
        contender.runs.append(run)


def _judge(contender: Contender, benchmark: Benchmark, run: process.Run) -> str | None:
    if run.timed_out:
        return f"no answer in {contender.timeout:g} s"
    if run.status:
        return f"failed with status {run.status}"
    try:
        contender.answers = contender.read_answers(run.output)
    except KeyError, TypeError, ValueError:
        return "unreadable output"
    return find_fault(benchmark.queries, contender.answers, contender.must_be_exact)
