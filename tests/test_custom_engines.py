import json
import math
import os
import runpy
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import holtzen
from holtzen.inference.registry import registered

ENGINES = Path(__file__).parent.parent / "examples" / "engines"
FORMULA = runpy.run_path(str(ENGINES / "formula.py"))
CLASH = 1 - math.perm(365, 23) / 365**23


def test_a_known_function_is_cut_out_and_answered_by_its_formula():
    with registered(FORMULA["Birthday"]()):
        result = holtzen.infer(FORMULA["MODEL"], "clash", given="party")
    assert result.method == "exact"
    assert result.value == pytest.approx(0.9 * CLASH / (0.9 * CLASH + 0.2 * (1 - CLASH)))
    assert {part.engine for part in result.subqueries} == {"birthday", "elimination"}


def test_a_call_whose_draws_leak_is_not_offered():
    source = "seen = []\ndef shared_birthday(n):\n    seen.append(flip(0.25))\n    return not seen[0]\n"
    with registered(FORMULA["Birthday"]()):
        assert holtzen.infer(source + "x = shared_birthday(23)\n", "x == seen[0]").value == 0


def test_an_installed_package_hands_a_function_to_numpyro(tmp_path):
    package, site = shutil.copytree(ENGINES / "holtzen_drift", tmp_path / "package"), tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", site, package], check=True)
    model = tmp_path / "model.py"
    model.write_text(
        "def drift(reading):\n    level = normal(0, 2)\n    observe(student_t(4, level, 1), reading)\n"
        "    return level\nalarm = drift(1.5) > 1 and flip(0.5)\n"
    )

    def run(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        command = [sys.executable, "-m", "holtzen", *arguments]
        return subprocess.run(
            command, env=environment, capture_output=True, check=True, encoding="utf-8"
        ).stdout

    def mass(low):
        return integrate.quad(
            lambda level: stats.norm.pdf(level, 0, 2) * stats.t.pdf(1.5 - level, 4), low, 30
        )[0]

    assert "drift(reading), by its NumPyro model." in run("engines")
    report = json.loads(
        run("infer", model, "--query=alarm", "--engine=drift", "--engine=elimination", "--json")
    )
    (answer,) = report["answers"]
    assert "drift" in {part["engine"] for part in report["subqueries"]}
    assert answer["value"] == pytest.approx(mass(1) / mass(-30) / 2, abs=answer["high"] - answer["low"])


class Counting:
    """Likelihood weighting, written against the public helpers alone."""

    name = "counting"
    skew = 0

    def bid(self, subquery):
        if any(target.moment for target in subquery.targets):
            raise holtzen.Decline("it gives no moments")
        return holtzen.Bid("sampled", 1, "it can be simulated")

    def solve(self, subquery, bid, budget):
        runs = int(budget.effort)
        return [self.tables(subquery, holtzen.simulate(subquery, runs, budget.seed + k)) for k in range(16)]

    def tables(self, subquery, simulation):
        weights = np.exp(simulation.log_weights) / len(simulation.log_weights)
        return [
            holtzen.Table(
                np.log(
                    np.bincount(cells, weights * (1 + self.skew * cells), math.prod(target.shape))
                ).reshape(target.shape)
            )
            for target, cells in zip(subquery.targets, simulation.cells, strict=True)
        ]


def test_check_engine_accepts_a_right_engine_and_catches_a_wrong_one():
    assert holtzen.check_engine(Counting()) == 6
    skewed = Counting()
    skewed.skew = 0.5
    with pytest.raises(holtzen.EngineError, match="'counting' gave"):
        holtzen.check_engine(skewed)


def test_check_engine_compares_the_authors_models_with_the_built_in_engines():
    engine = FORMULA["Birthday"]()
    with pytest.raises(holtzen.EngineError, match="declined every problem"):
        holtzen.check_engine(engine)
    assert holtzen.check_engine(engine, [(FORMULA["MODEL"].replace("23", "2"), "clash")]) == 1


@pytest.mark.parametrize(
    ("solve", "words"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: threading.Event().wait(5), "did not finish within its timeout"),
        (lambda: [[holtzen.Table(np.log([0.5, 0.7]))]], "returned probabilities that sum to 1.2"),
        (
            lambda: [[holtzen.Table(np.array([0.0, np.nan]))]],
            "returned a weight that is infinite or not a number",
        ),
        (lambda: [[holtzen.Table(np.zeros(3))]], "returned a table of shape"),
        (lambda: 0.5, "returned something other than batches"),
    ],
)
def test_a_faulty_engine_is_named(solve, words):
    class Faulty:
        name, timeout = "faulty", 0.5

        def bid(self, subquery):
            return holtzen.Bid("exact", 0, "")

        def solve(self, subquery, bid, budget):
            return solve()

    with registered(Faulty()), pytest.raises(holtzen.EngineError, match=f"the engine 'faulty' {words}"):
        holtzen.infer("x = flip(0.3)\n", "x")
