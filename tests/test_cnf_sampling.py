"""Samplers and coverage, against enumeration of every assignment."""

import itertools
import json
import math
import os
import random
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

import holtzen
from holtzen.cli.main import main
from holtzen.testers.formulas import coverage, exact, third_party
from holtzen.testers.formulas.circuit import Circuit
from holtzen.testers.formulas.extension import Extender
from holtzen.testers.formulas.rejection import Rejection
from holtzen.testers.formulas.solver import Solver

EXAMPLE = Path(__file__).parent.parent / "examples/testers/build.cnf"


def needs(name):
    return pytest.param(name, marks=pytest.mark.skipif(not find_spec(f"py{name}"), reason=f"needs py{name}"))


def distribution(formula):
    found = set()
    for values in itertools.product((False, True), repeat=formula.variables):
        if all(any(values[abs(own) - 1] == (own > 0) for own in clause) for clause in formula.clauses):
            found.add(tuple(values[variable - 1] for variable in formula.sampling))
    pairs = [formula.weights.get(variable, (1, 1)) for variable in formula.sampling]
    weights = {row: math.prod(pair[not own] for pair, own in zip(pairs, row, strict=True)) for row in found}
    return {row: weight / sum(weights.values()) for row, weight in weights.items()}


def generated(seed):
    """A satisfiable formula, often with a sampling set, weights, and variables that others define."""
    draw = random.Random(seed)
    while True:
        size = draw.randint(1, 9)

        def literal(size=size):
            return draw.randint(1, size) * draw.choice((1, -1))

        clauses = [
            [literal() for _ in range(draw.choice((1, 2, 2, 3, 3, 3, 4)))]
            for _ in range(draw.randint(0, 2 * size))
        ]
        for a, b, c in ([literal(), literal(), literal()] for _ in range(draw.randint(0, 2))):
            clauses += [-a, b], [-a, c], [a, -b, -c]
        shown = draw.sample(range(1, size + 1), draw.choice((size, draw.randint(1, size))))
        lines = [f"p cnf {size} {len(clauses)}", f"c ind {' '.join(map(str, shown))} 0"]
        lines += [
            f"w {variable} {draw.uniform(0.1, 0.9)}" for variable in shown if seed % 2 and draw.random() < 0.5
        ]
        formula = holtzen.read_formula(
            "\n".join([*lines, *(" ".join(map(str, [*own, 0])) for own in clauses), ""])
        )
        if truth := distribution(formula):
            return formula, truth


def assert_follows(rows, truth):
    counts = Counter(map(tuple, rows.tolist()))
    assert counts.keys() <= truth.keys()
    seen, chances = np.array([(counts[row], min(chance, 1)) for row, chance in truth.items()]).T
    assert (
        np.minimum(binom.cdf(seen, len(rows), chances), binom.sf(seen - 1, len(rows), chances)).min() > 1e-7
    )


@pytest.mark.parametrize(
    "kind", ["circuit", "circuit with new solvers", "elimination", "rejection", "rejection on a support"]
)
def test_exact_samplers(kind, monkeypatch):
    monkeypatch.setattr("holtzen.testers.formulas.extension._MOST_LANES", 4096)
    monkeypatch.setattr("holtzen.testers.formulas.rejection._DENSE", 2 if "support" in kind else 0)
    monkeypatch.setattr("holtzen.testers.formulas.circuit._SMALL_ORACLE", -99 if "new" in kind else 99)
    for seed in range(60):
        formula, truth = generated(seed)
        solver = Solver(formula)
        if kind == "elimination":
            sampler = exact._elimination(solver)
            assert sampler or len(formula.sampling) < formula.variables
        else:
            sampler = Circuit(solver, 1e6) if "circuit" in kind else Rejection(Extender(solver))
        if sampler:
            assert_follows(sampler.draw(5000, np.random.default_rng(seed)), truth)


def test_every_assignment_is_checked_rightly():
    for seed in range(60):
        formula, truth = generated(seed)
        extender, solutions = Extender(Solver(formula)), sorted(truth)
        assert extender.first_failure(np.array(solutions)) is None
        others = [
            row for row in itertools.product((False, True), repeat=len(formula.sampling)) if row not in truth
        ]
        for row in others[:: len(others) // 8 + 1]:
            assert extender.first_failure(np.array([*solutions, row])) == len(solutions)


def test_a_long_chain_is_sparse_and_deep():
    size = 3000
    text = f"p cnf {size} {size - 1}\n" + "".join(f"-{i} {i + 1} 0\n" for i in range(1, size))
    drawn = holtzen.sample(text, n=400)
    assert drawn.method == "exact" and (np.diff(drawn.rows.astype(int)) >= 0).all()
    assert abs(drawn.rows.mean() - 0.5) < 0.06


def combinations(rows, strength):
    return {own for row in rows for own in itertools.combinations(enumerate(row), strength)}


@pytest.mark.parametrize("strength", [1, 2, 3])
def test_coverage(strength, monkeypatch):
    monkeypatch.setattr(coverage, "_WITNESSES", 1)
    for seed in range(30):
        formula, truth = generated(seed)
        if len(formula.sampling) >= strength:
            drawn = holtzen.sample(formula, n=3, coverage=strength, sampler="exact", seed=seed)
            expected = len(combinations(drawn.rows.tolist(), strength)), len(combinations(truth, strength))
            assert (drawn.coverage.covered, drawn.coverage.satisfiable) == expected


def test_estimated_coverage(monkeypatch):
    truth = holtzen.sample(EXAMPLE, n=6, coverage=3).coverage
    monkeypatch.setattr(coverage, "_MOST_COMBINATIONS", 0)
    estimate = holtzen.sample(EXAMPLE, n=6, coverage=3).coverage
    assert estimate.method == "sampled" and estimate.high - estimate.low < 0.011
    assert abs(estimate.value - truth.value) < 0.01


def test_the_covering_sampler_reaches_rare_pairs():
    """Variables 1 and 2 each fix 20 others, so uniform solutions hardly ever have either."""
    text = "p cnf 42 40\n" + "".join(f"-{1 + i % 2} {i} 0\n" for i in range(3, 43))
    assert holtzen.sample(text, n=100, coverage=2, sampler="auto").coverage.value < 0.97
    assert holtzen.sample(text, n=100, coverage=2).coverage.value == 1


def test_command_line(capsys):
    assert main(["sample", str(EXAMPLE), "-n", "5", "--seed", "3", "--coverage", "2"]) == 0
    lines, errors = capsys.readouterr()
    drawn = holtzen.sample(EXAMPLE, n=5, seed=3, coverage=2)
    assert [list(map(int, line.split())) for line in lines.splitlines()] == [
        [*row, 0] for row in drawn.literals
    ]
    assert "they are not uniform" in errors and str(drawn.coverage) in errors
    assert drawn["tls"].tolist() == [1 in row for row in drawn.literals]
    main(["sample", str(EXAMPLE), "-n", "5", "--seed", "3", "--json"])
    report, errors = capsys.readouterr()
    assert json.loads(report)["solutions"] == holtzen.sample(EXAMPLE, n=5, seed=3).literals
    assert "5 exact, uniform" in errors
    main(["sample", str(EXAMPLE), "-n", "1", "--csv"])
    assert capsys.readouterr().out.startswith('"tls","openssl"')


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"sampler": "cmsgem"}, "Did you mean 'cmsgen'"),
        ({"n": 0}, "from 1 up"),
        ({"n": 10**9}, "limit of 50,000,000 values"),
        ({"coverage": 0}, "from 1 to 6"),
        ({"given": "tls"}, "no meaning for a formula"),
        ({"sampler": lambda formula, n, seed: [[True] * 10]}, "does not satisfy"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(holtzen.InputError, match=words):
        holtzen.sample(EXAMPLE, **settings)


@pytest.mark.parametrize("name", [needs("unigen"), needs("cmsgen")])
def test_third_party_samplers(name):
    drawn = holtzen.sample(EXAMPLE, n=300, sampler=name)
    assert drawn.n == 300 and set(map(tuple, drawn.rows.tolist())) <= distribution(drawn.formula).keys()
    assert len(np.unique(drawn.rows, axis=0)) > 80
    assert drawn.method == {"unigen": "almost uniform", "cmsgen": "uniform-like"}[name]
    with pytest.raises(holtzen.InputError, match="unsatisfiable"):
        holtzen.sample("p cnf 1 2\n1 0\n-1 0\n", sampler=name)


@pytest.mark.parametrize("name", [needs("unigen")])
def test_the_default_falls_back_on_unigen(name, monkeypatch):
    monkeypatch.setattr("holtzen.testers.formulas.samplers.exact_sampler", lambda *_: None)
    assert holtzen.sample(EXAMPLE, n=5).engine == "UniGen"


def test_without_the_extra(monkeypatch):
    monkeypatch.setattr(third_party, "is_installed", lambda _: False)
    with pytest.raises(holtzen.InputError, match="CMSGen is not installed"):
        holtzen.sample(EXAMPLE, sampler="cmsgen")
    monkeypatch.setattr("holtzen.testers.formulas.samplers.exact_sampler", lambda *_: None)
    with pytest.raises(holtzen.NoAnswer, match="too sparse"):
        holtzen.sample(EXAMPLE)


def _exits(*_):
    os._exit(255)


def _hangs(*_):
    time.sleep(60)


@pytest.mark.parametrize(
    ("fault", "seconds", "words"), [(_exits, 60, "status 255"), (_hangs, 0.2, "did not finish")]
)
def test_a_library_cannot_take_us_down(fault, seconds, words, monkeypatch):
    monkeypatch.setattr(third_party, "is_installed", lambda _: True)
    monkeypatch.setattr(third_party, "_run", fault)
    with pytest.raises(holtzen.NoAnswer, match=words):
        holtzen.sample(EXAMPLE, sampler="cmsgen", call_timeout=seconds)
