"""Each example's own command gives an answer that is derived here by other means."""

import doctest
import itertools
import json
import math
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

from holtzen.cli.main import main

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "argv", ["example"])


@pytest.fixture
def answers(capsys):
    """The answers to the commands in an example's docstring, or to the one given."""

    def run(name, *commands):
        found = []
        for command in commands or re.findall(
            r"(?m)^ *holtzen (.*)", Path(f"examples/{name}.py").read_text()
        ):
            capsys.readouterr()
            assert main([*shlex.split(command), "--json"]) == 0
            found += json.loads(capsys.readouterr().out)["answers"]
        return found

    return run


def values(answers):
    return [answer["value"] for answer in answers]


def test_fairness(answers):
    score = stats.norm(60, 10)
    rates = [
        score.sf(75) + (score.cdf(75) - score.cdf(55)) * stats.gamma(4, scale=1 / rate).sf(5)
        for rate in (1, 0.6)
    ]
    assert values(answers("fairness")) == approx(rates)
    assert rates[0] < 0.8 * rates[1]


def test_change_point(answers):
    latency = runpy.run_path("examples/change_point.py")["latency"]

    def likelihood_and_mean(days):
        seen = np.array([value for value in days if value is not None])
        marginal = stats.multivariate_normal(np.full(len(seen), 100), 16 * np.eye(len(seen)) + 400)
        return marginal.pdf(seen), (100 / 400 + seen.sum() / 16) / (1 / 400 + len(seen) / 16)

    days = range(1, len(latency))
    before = np.array([likelihood_and_mean(latency[:day]) for day in days])
    after = np.array([likelihood_and_mean(latency[day:]) for day in days])
    posterior = before[:, 0] * after[:, 0] / (before[:, 0] @ after[:, 0])
    found = answers("change_point")
    assert found[0]["most_probable"] == days[posterior.argmax()]
    assert values(found) == approx([posterior.max(), posterior @ (after[:, 1] - before[:, 1])])


def test_fault_tree(answers):
    def flow(shape):
        """E[3q² - 2q³] for q = exp(-rate), by the gamma's Laplace transform."""
        return 3 * (40 / 42) ** shape - 2 * (40 / 43) ** shape

    no_power = 0.02 * (1 - (30 / 31) ** 3)
    failure, size_biased = (1 - (1 - no_power) * 0.999 * flow(shape) for shape in (2, 3))
    assert values(answers("fault_tree")) == approx(
        [failure, no_power / failure, 2 / 40 * size_biased / failure]
    )


def test_cipher(answers):
    typed = 0.1 / 26 + 0.9 * np.array(runpy.run_path("examples/cipher.py")["FREQUENCIES"])
    letters = np.array([ord(letter) - ord("a") + 7 for letter in "meetattheoldstation"])
    likelihoods = np.array([typed[(letters - key) % 26].prod() for key in range(26)])
    (found,) = answers("cipher")
    assert (found["most_probable"], found["value"]) == (7, approx(likelihoods[7] / likelihoods.sum()))


def test_ab_test(capsys):
    runpy.run_path("examples/ab_test.py")
    old, new = stats.beta(32, 370), stats.beta(43, 339)
    better = integrate.quad(lambda rate: old.pdf(rate) * new.sf(rate), 0, 0.3)[0]
    printed = re.findall(r"= (\S+)  \(", capsys.readouterr().out)
    assert list(map(float, printed)) == approx([better, new.mean() - old.mean()], rel=2e-6)


def test_diagnosis(answers):
    flu, other = 0.05 * 0.8 * special.ndtr(1 / 0.6), 0.95 * 0.1 * special.ndtr(-0.9 / 0.4)
    assert values(answers("diagnosis", "infer examples/diagnosis.py --query flu")) == approx(
        [flu / (flu + other)]
    )


def test_network(answers):
    links = [(a, a + step) for a in range(9) for step in (1, 3) if a + step < 9 and (step == 3 or a % 3 < 2)]
    total = 0
    for ups in itertools.product((False, True), repeat=len(links)):
        working, reached = list(itertools.compress(links, ups)), {0}
        for _ in range(8):
            reached.update(*(link for link in working if reached.intersection(link)))
        total += (8 in reached) * math.prod(0.9 if up else 0.1 for up in ups)
    assert values(answers("network", "infer examples/network.py --query ok --data n=3")) == approx([total])


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("fairness", r"minority: \w+, hired: (True|False)"),
        ("change_point", r"from -?\d+ ms to -?\d+ ms on day \d+"),
        ("fault_tree", r"failure: (True|False)"),
        ("cipher", r"key \d+:( [a-z]){20}"),
    ],
)
def test_plain_python_simulates_a_run(name, output, capsys):
    runpy.run_path(f"examples/{name}.py", run_name="__main__")
    assert re.fullmatch(output, capsys.readouterr().out.strip())


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = str(ROOT / "docs/tutorial.md")
    failed, attempted = doctest.testfile(page, module_relative=False, encoding="utf-8")
    assert attempted and not failed
    assert (tmp_path / "sensor.png").exists()


def test_gambler(answers):
    """Bold play is best against the odds. Its equations are solved here as a linear system."""
    system = np.eye(11)
    for money in range(1, 10):
        bet = min(money, 10 - money)
        system[money, money + bet] -= 0.4
        system[money, money - bet] -= 0.6
    (answer,) = answers("gambler")
    assert (answer["low"], answer["high"]) == approx(
        [(1.5**3 - 1) / (1.5**10 - 1), np.linalg.inv(system)[3, 10]]
    )


def test_coupons(answers):
    missing = sum((-1) ** (k + 1) * math.comb(6, k) * (1 - k / 6) ** 20 for k in range(1, 7))
    assert values(answers("coupons")) == approx([sum(6 / k for k in range(1, 7)), missing])


def test_growth(answers):
    """`y` stays even, so the first round makes the parity of `x` a fair coin."""
    assert values(answers("growth")) == approx([0.001 + 0.999 / 2])
