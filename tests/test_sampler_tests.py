"""Tests of samplers: their kernel, their error rates on the hardest inputs, and outside commands."""

import itertools
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy.stats import binom

import holtzen
from holtzen import test_sampler  # Pytest must not take this for a test.
from holtzen.cli.main import main
from holtzen.testers.formulas.circuit import Circuit
from holtzen.testers.formulas.solver import Solver
from holtzen.testers.stopping import Tolerances
from holtzen.testers.uniformity.barbarik import uniform_stages
from holtzen.testers.uniformity.batch import design_for, score
from holtzen.testers.uniformity.kernel import Kernel, chain

EXAMPLE = Path(__file__).parent.parent / "examples/testers/build.cnf"
FREE = holtzen.read_formula("p cnf 30 0\n")
SKEWED = replace(FREE, weights=dict.fromkeys(FREE.sampling, (0.9, 0.1)))


def weighted_as(weights):
    """An exact sampler with ideas of its own about the weights."""
    return lambda formula, n, seed: holtzen.sample(replace(formula, weights=weights), n=n, seed=seed).rows


def test_chains_have_their_number_of_models():
    for models in range(1, 64, 2):
        clauses = chain(models, [1, 2, 3, 4, 5, 6])
        rows = itertools.product((False, True), repeat=6)
        assert sum(all(any(row[own - 1] for own in clause) for clause in clauses) for row in rows) == models


@pytest.mark.parametrize("formula", [FREE, SKEWED, holtzen.read_formula("p cnf 1 0\n")])
def test_a_kernel_has_two_sides(formula):
    generator, x = np.random.default_rng(0), np.ones(len(formula.sampling), bool)
    y = np.arange(len(x)) > 4
    kernel = Kernel(formula, x, y, generator)
    rows = Circuit(Solver(kernel.formula), 1e6).draw(20_000, generator)
    assert (rows[:, : len(x)] == np.where(kernel.is_x(rows)[:, None], x, y)).all()
    assert 0.2 <= kernel.share <= 0.8 and kernel.is_x(rows).mean() == pytest.approx(kernel.share, abs=0.015)
    assert kernel.first_failure(rows) is None
    rows[7, len(x) :] ^= True
    assert kernel.first_failure(rows) == 7


@pytest.mark.parametrize(("eps", "eta"), [(0.6, 0.9), (0.1, 0.5), (0.3, 1.6)])
def test_the_bounds_hold_on_random_distributions(eps, eta):
    design, draw, checked = design_for(Tolerances(eps, eta, 0.1)), np.random.default_rng(0), set()
    counts = np.arange(design.size + 1)
    for _ in range(400):
        q, other = draw.dirichlet([0.6] * 4, 2)
        tilt = draw.uniform(-1, 1, 4)
        tilt -= tilt @ q
        for p in other, q * (1 + eps * tilt / np.abs(tilt).max()):
            pairs = np.outer(p, q)
            laws = binom.pmf(counts, design.size, (pairs / (pairs + pairs.T))[..., None])
            mean = (pairs * (laws @ score(counts, design.size, design.threshold))).sum()
            if p is not other:
                assert mean <= design.close + 1e-12
            elif np.abs(p - q).sum() >= eta:
                assert mean >= design.far - 1e-12
                checked.add(mean)
    assert len(checked) > 10


def test_error_rates_on_the_extremal_inputs():
    """Close: ratios of exactly 1.6 and 0.4. Far: 11 of 40 solutions share 29/40, at a distance of exactly 0.45."""
    sides = [(-1, *own) for own in chain(11, [2, 3, 4, 5, 6])] + [
        (1, *own) for own in chain(29, [2, 3, 4, 5, 6])
    ]
    two_levels = holtzen.Formula(6, sides, range(1, 7))
    close, far = weighted_as({1: (0.8, 0.2)}), weighted_as({1: (841 / 962, 121 / 962)})
    runs, delta = range(20), 0.2
    rejected = sum(not test_sampler("p cnf 6 0\n", close, delta=delta, seed=seed) for seed in runs)
    accepted = sum(bool(test_sampler(two_levels, far, delta=delta, audit=False, seed=seed)) for seed in runs)
    assert max(rejected, accepted) <= delta * len(runs)


def test_the_sample_counts_of_the_pair_test():
    accepted = test_sampler(EXAMPLE, "exact", delta=0.1)
    assert accepted and accepted.samples < 1729
    rejected = test_sampler(EXAMPLE, "blocking", delta=0.1)
    assert (rejected.verdict, rejected.rejected_by) == ("REJECT", "pairs") and rejected.samples < 250


@pytest.mark.parametrize("fault", ["stuck", "tied"])
def test_the_audit_catches_a_sampler_that_is_fair_only_on_kernels(fault):
    """One variable of 200 is always true, or always equal to another."""

    def two_faced(formula, n, seed):
        rows = holtzen.sample(formula, n=n, seed=seed).rows
        if formula.variables == 200:
            rows[:, 7] = True if fault == "stuck" else rows[:, 100]
        return rows

    report = test_sampler("p cnf 200 0\n", two_faced, delta=0.05)
    assert (report.verdict, report.rejected_by) == ("REJECT", "audit") and "as the audit shows" in repr(
        report
    )
    assert report.tests["pairs"]["verdict"] == "ACCEPT"


def test_weighted_targets():
    assert test_sampler(SKEWED, "exact", delta=0.05).verdict == "ACCEPT"
    assert test_sampler(SKEWED, weighted_as({}), audit=False).verdict == "REJECT"


def test_the_published_numbers():
    stages = list(uniform_stages(0.6, 0.9, 0.05))
    assert [stage[:2] for stage in stages] == [(3459, 249), (1730, 523)]


@pytest.mark.parametrize("formula", [FREE, SKEWED])
def test_the_published_loops(formula):
    settings = {"method": "barbarik", "audit": False, "eps": 0.05, "eta": 1.7, "delta": 0.1}
    assert test_sampler(formula, "exact", **settings).verdict == "ACCEPT"
    assert (
        test_sampler(formula, weighted_as(dict.fromkeys(FREE.sampling, (0.1, 0.9))), **settings).verdict
        == "REJECT"
    )
    assert test_sampler(formula, "exact", max_samples=100, **settings).verdict == "UNDECIDED"


def test_every_sample_is_checked():
    report = test_sampler(EXAMPLE, lambda formula, n, seed: [range(1, 11)] * n)
    assert (report.verdict, report.rejected_by) == ("REJECT", "check")

    def ignores_kernels(formula, n, seed):
        return holtzen.sample(replace(formula, clauses=[]), n=n, seed=seed).literals

    assert "does not satisfy a kernel" in repr(test_sampler(FREE, ignores_kernels))


def test_a_formula_with_one_solution():
    assert test_sampler("p cnf 2 2\n1 0\n-2 0\n", "blocking", delta=0.1).verdict == "ACCEPT"


@pytest.mark.skipif(not find_spec("pycmsgen"), reason="needs pycmsgen")
def test_cmsgen_is_not_uniform():
    """Each leader implies seven others, so it holds in 1 solution of 129. A solver that decides it early differs."""
    clauses = [(-8 * group - 1, 8 * group + own) for group in range(10) for own in range(2, 9)]
    report = test_sampler(holtzen.Formula(80, clauses, range(1, 81)), "cmsgen")
    assert report.verdict == "REJECT"


def test_exit_status_and_bad_input(capsys):
    start = ["test-sampler", str(EXAMPLE), "--sampler"]
    assert main([*start, "blocking", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["verdict"] == "REJECT"
    assert main([*start, "exact", "--max-samples", "200"]) == 3
    assert main([*start, "exact", "--eta", "0.65"]) == 2
    assert "too near eps = 0.6: the batch test needs eta above 0.68" in capsys.readouterr().err


def script(tmp_path, code):
    path = tmp_path / "a sampler.py"
    path.write_text(f"import os, subprocess, sys, time\n{code}\n")
    return [sys.executable, "-S", str(path)]


ONLY_SOLUTION = "p cnf 3 3\n1 0\n-2 0\n3 0\n"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print('1 -2 3 0\\n' * int(sys.argv[2]))", []),
        ("print('c hello\\ns SATISFIABLE\\r\\nv 1 -2\\r\\nv 3 0\\r\\n' * 500)", []),
        (
            "open(sys.argv[1][4:], 'w').write('3 1 -2\\n' * int(sys.argv[2])); print('done')",
            ["out={output}", "{n}"],
        ),
    ],
)
def test_the_file_protocol(tmp_path, code, words):
    report = test_sampler(ONLY_SOLUTION, command=shlex.join([*script(tmp_path, code), *words]), delta=0.1)
    assert report.verdict == "ACCEPT"


def test_a_command_is_given_the_kernels():
    command = [sys.executable, "-m", "holtzen", "sample", "{formula}", "-n", "{n}", "--sampler", "blocking"]
    assert test_sampler(FREE, command=command, delta=0.4, audit=False).rejected_by == "pairs"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("sys.exit('no licence')", "failed with exit status 1\nno licence"),
        ("os.kill(os.getpid(), 9)", "ended by a signal"),
        ("print('hello; $(world)')", "line 1 from the command .* is not a sample: 'hello"),
        ("sys.stdout.buffer.write(bytes(range(128, 256)))", "is not a sample"),
        ("print('1 -2 0')", "no value to variable 3"),
        ("print('1 -1 -2 3 0')", "both values to variable 1"),
        ("print('1 -2 3 4 0')", "no variable 4"),
        ("", "gave no sample"),
        ("while True: print('1' * 100_000)", "wrote more than"),
    ],
)
def test_a_faulty_command(tmp_path, code, words):
    with pytest.raises(holtzen.InputError, match=words):
        test_sampler(ONLY_SOLUTION, command=script(tmp_path, code))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("./no-such-sampler", "cannot be started"),
        ("", "is empty"),
        ("'a", "cannot be split"),
        ("a | b", "without a shell"),
    ],
)
def test_a_command_that_cannot_run(command, words):
    with pytest.raises(holtzen.InputError, match=words):
        test_sampler(ONLY_SOLUTION, command=command)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(process):
    try:
        return psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("ending", "status"), [(None, 2), (signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_command_that_hangs_leaves_nothing(tmp_path, ending, status):
    folder, note = tmp_path / "temporary", tmp_path / "processes"
    folder.mkdir()
    code = (
        "child = subprocess.Popen([sys.executable, '-S', '-c', 'import time; time.sleep(99)'])\n"
        f"open({str(note)!r}, 'w').write(f'{{os.getpid()}} {{child.pid}}')\ntime.sleep(99)"
    )
    arguments = ["--command", shlex.join(script(tmp_path, code)), "--call-timeout", "99" if ending else "1.5"]
    with subprocess.Popen(
        [sys.executable, "-m", "holtzen", "test-sampler", EXAMPLE, *arguments],
        env=os.environ | {"TMPDIR": str(folder)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert eventually(lambda: note.exists() and note.read_text())
        if ending:
            assert any(folder.iterdir())
            process.send_signal(ending)
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == status and "Traceback" not in errors
    assert ending or "did not finish within 1.5 s" in errors
    assert eventually(
        lambda: all(map(is_gone, map(int, note.read_text().split()))) and not any(folder.iterdir())
    )
