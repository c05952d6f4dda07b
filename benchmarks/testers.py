"""The testers' sample counts, speed, coverage and error rates, as Markdown tables.

python -m benchmarks.testers FOLDER_OF_CNF_FILES [--only PART]... [--patience N] [--runs N]
"""

import argparse
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import holtzen
from benchmarks import process
from benchmarks import testers_programs as programs
from holtzen.testers.uniformity.kernel import chain

Rows = Iterator[Sequence[object]]

SAMPLES = 10_000
BARBARIK_ACCEPTS = 1_729_750
FEATURE_MODELS = ("toybox", "axTLS")
LIMIT_SECONDS = 120


def equivalence(options: argparse.Namespace) -> Rows:
    """ppcheck at eps 0.3, eta 0.85 and delta 0.2, on objects that only give draws, and then on the programs."""
    yield (
        "Benchmark",
        "Guaranteed",
        "Accepted",
        "Mean samples",
        "PPCHECK",
        "Fewer by",
        "As programs",
        "Exactly",
    )
    settings = {"eps": programs.EPS, "eta": programs.ETA, "delta": programs.DELTA}
    for case in programs.cases():
        reports = [
            holtzen.equiv(
                programs.Sampled(case.p, f"p{seed}"), programs.Sampled(case.q, f"q{seed}"), **settings
            )
            for seed in range(options.runs)
        ]
        accepted, mean = (
            statistics.fmean(map(bool, reports)),
            statistics.fmean(own.samples for own in reports),
        )
        tested, default = (
            holtzen.equiv(case.p.program, case.q.program, "x", method=method, **settings)
            for method in ("ppcheck", "auto")
        )
        counts = f"{mean:,.0f}", f"{case.published:,.0f}", f"{case.published / mean:,.0f}x"
        exactly = default.verdict if default.method == "exact" else "too wide"
        yield (
            case.name,
            case.guaranteed or "none",
            f"{accepted:.0%}",
            *counts,
            f"{tested.verdict}, {tested.samples}",
            exactly,
        )


def speed(options: argparse.Namespace) -> Rows:
    """10,000 samples, as whole processes. UniGen is stopped at --patience times our time, which bounds its ratio."""
    yield "Formula", "Exact, by", "Seconds", "UniGen's seconds", "Faster by"
    for path in options.formulas:
        command = [sys.executable, "-m", "holtzen", "sample", path, "-n", str(SAMPLES), "--sampler"]
        runs = sorted(
            (process.run([*command, "exact"], LIMIT_SECONDS) for _ in range(3)), key=lambda own: own.seconds
        )
        ours, theirs = runs[1], ("not run", "")
        if ours.status or ours.output.count("\n") != SAMPLES:
            yield path.stem, "failed", "", "", ""
            continue
        if find_spec("pyunigen") and options.patience:
            run = process.run([*command, "unigen", "--call-timeout", "1e9"], options.patience * ours.seconds)
            over = "over " * run.timed_out
            theirs = f"{over}{run.seconds:.2f}", f"{over}{run.seconds / ours.seconds:.1f}x"
            theirs = ("failed", "") if run.status and not run.timed_out else theirs
        yield path.stem, ours.errors.strip().rpartition(" by ")[2], f"{ours.seconds:.2f}", *theirs


def _samplers(*names: str) -> list[str]:
    return [name for name in names if name != "cmsgen" or find_spec("pycmsgen")]


def coverage(options: argparse.Namespace) -> Rows:
    """2-wise coverage of 1,000 samples."""
    samplers = _samplers("cover", "cmsgen", "exact")
    yield "Formula", "Satisfiable pairs", *samplers
    for path in options.formulas:
        if path.stem in FEATURE_MODELS:
            found = [holtzen.sample(path, n=1000, sampler=name, coverage=2).coverage for name in samplers]
            yield path.stem, f"{found[0].satisfiable:,}", *(f"{own.value:.2%}" for own in found)


def verdicts(options: argparse.Namespace) -> Rows:
    """test-sampler at eps 0.6, eta 0.9 and delta 0.1: the verdict, the test that rejected, and all samples drawn."""
    samplers = _samplers("exact", "blocking", "cmsgen")
    yield "Formula", *samplers, "exact: pair test alone", f"Fewer than {BARBARIK_ACCEPTS:,} by"
    for path in options.formulas:
        reports = [holtzen.test_sampler(path, name, delta=0.1) for name in samplers]
        cells = [
            f"{own.verdict}{f' ({own.rejected_by})' * bool(own.rejected_by)}, {own.samples:,}"
            for own in reports
        ]
        pairs = reports[0].tests["pairs"]["samples"]
        yield path.stem, *cells, f"{pairs:,}", f"{BARBARIK_ACCEPTS / pairs:,.0f}x"


def errors(options: argparse.Namespace) -> Rows:
    """Wrong verdicts of test-sampler on its extremal inputs, at eps 0.6, eta 0.9 and delta 0.1."""
    yield "Input", "Runs", "Wrong", "Mean samples"
    rest = [2, 3, 4, 5, 6]
    sides = [(-1, *own) for own in chain(11, rest)] + [(1, *own) for own in chain(29, rest)]
    for name, clauses, chance, wrong in [
        ("ratios of 1.6 and 0.4", [], 0.8, "REJECT"),
        ("total variation 0.45, pair test alone", sides, 841 / 962, "ACCEPT"),
    ]:

        def biased(formula: holtzen.Formula, n: int, seed: int, chance: float = chance) -> object:
            return holtzen.sample(replace(formula, weights={1: (chance, 1 - chance)}), n=n, seed=seed).rows

        formula = holtzen.Formula(6, clauses, range(1, 7))
        reports = [
            holtzen.test_sampler(formula, biased, delta=0.1, audit=wrong == "REJECT", seed=seed)
            for seed in range(max(options.runs // 4, 1))
        ]
        mean = statistics.fmean(own.samples for own in reports)
        yield name, len(reports), sum(own.verdict == wrong for own in reports), f"{mean:,.0f}"


PARTS = {part.__name__: part for part in (equivalence, speed, coverage, verdicts, errors)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the formulas; docs/testers.md says where they come from")
    parser.add_argument("--only", action="append", choices=PARTS, help="by default, every part")
    parser.add_argument("--patience", type=float, default=20, help="with UniGen; 0 skips it (20)")
    parser.add_argument("--runs", type=int, default=400, help="of each statistical test (400)")
    options = parser.parse_args()
    options.formulas = sorted(options.folder.glob("*.cnf"))
    if not options.formulas:
        parser.error(f"{options.folder} has no .cnf file")
    for part in map(PARTS.get, options.only or PARTS):
        print(f"{part.__doc__}\n")
        for number, row in enumerate(part(options)):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if not number:
                print("|---" * len(row) + "|")
        print()


if __name__ == "__main__":
    main()
