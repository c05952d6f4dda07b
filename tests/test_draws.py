"""Posterior draws, against enumeration and closed forms."""

import csv
import io
import math
import sys
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import holtzen
from holtzen.api import sample
from holtzen.inference.circuits import walk
from holtzen.inference.draws.weighted import _effective_size
from tests.oracle import enumerate_runs, frozen

FINITE = """
kind = categorical({"fair": 0.6, "loaded": 0.4})
dice = [unif(1, 4), unif(1, 4) if kind == "fair" else 4]
twins = [flip(0.3), flip(0.3)]
total = sum(dice)
observe(total > 4 or twins[0])
observe(flip(0.9 if twins[1] else 0.4))
"""
NAMES = ["kind", "dice", "twins[0]", "twins[1]", "total"]


def assert_follows(rows, table):
    counts = Counter(tuple(map(frozen, row)) for row in rows)
    assert counts.keys() <= table.keys()
    expected = [counts.total() * chance for chance in table.values()]
    assert stats.chisquare([counts[key] for key in table], expected).pvalue > 1e-3


def rows_of(draws):
    return zip(*(column.tolist() for column in draws.values()), strict=True)


@pytest.mark.parametrize("engine", ["elimination", "sdd", "sampling"])
def test_exact_draws_follow_the_joint_posterior(engine):
    draws = sample(FINITE, NAMES, n=20_000, given="total != 6", engines=engine)
    assert (draws.method, draws.engine) == ("exact", engine)
    assert_follows(rows_of(draws), enumerate_runs(FINITE + "observe(total != 6)", NAMES))
    assert abs(np.corrcoef(draws["total"][1:], draws["total"][:-1])[0, 1]) < 0.03


def test_wide_steps_are_walked_a_few_draws_at_a_time(monkeypatch):
    monkeypatch.setattr(walk, "_MOST_TERMS_AT_ONCE", 8)
    names = ["kind", "twins[0]", "twins[1]"]
    assert_follows(rows_of(sample(FINITE, names, n=1000)), enumerate_runs(FINITE, names))


def test_exact_draws_under_evidence_too_rare_for_a_float():
    model = """
c = flip(0.25)
for i in range(200):
    observe(flip(1e-9 if c == (i < 100) else 1e-3))
"""
    draws = sample(model, "c", n=4000)
    assert draws.method == "exact"
    assert_follows(rows_of(draws), {(True,): 0.25, (False,): 0.75})


def test_the_default_is_every_random_variable_and_the_seed_fixes_the_draws():
    first, again, other = (sample(FINITE, n=50, seed=seed) for seed in (1, 1, 2))
    assert list(first) == ["kind", "dice[0]", "dice[1]", "twins[0]", "twins[1]", "total"]
    assert list(rows_of(first)) == list(rows_of(again)) != list(rows_of(other))
    assert list(rows_of(holtzen.compile(FINITE).sample(n=50, seed=2))) == list(rows_of(other))


def test_rejection_is_exact_for_continuous_values():
    draws = sample("x = normal(0, 1)\nk = poisson(3)\nobserve(x > 1)", n=3000)
    assert draws.method == "exact" and draws["k"].dtype == np.int64
    assert stats.kstest(draws["x"], stats.truncnorm(1, np.inf).cdf).pvalue > 1e-3


def test_a_value_that_comes_from_one_of_two_branches():
    draws = sample("x = uniform(0, 1) if flip(0.25) else uniform(1, 4)", n=3000)
    assert stats.kstest(draws["x"], stats.uniform(0, 4).cdf).pvalue > 1e-3


def test_resampled_draws_of_a_conjugate_pair():
    model = "mu = normal(0, 1)\ny = normal(mu, 1)\nnext = normal(mu, 1)"
    draws, again = (sample(model, n=2000, given="y == 2") for _ in range(2))
    assert draws.method == "sampled" and draws.effective_size >= 2000
    assert set(draws["y"]) == {2} and (draws["mu"] == again["mu"]).all()
    assert stats.kstest(draws["mu"], stats.norm(1, math.sqrt(0.5)).cdf).pvalue > 1e-3
    assert stats.kstest(draws["next"] - draws["mu"], "norm").pvalue > 1e-3


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_finite_values_beside_continuous_ones_are_drawn_jointly(names):
    model = "a = flip(0.5)\nb = flip(0.3)\nx = normal(0, 1)\nobserve(normal(x + 3 * (a != b), 1), 2.5)"
    weights = {
        (a, b): (0.3 if b else 0.7) * stats.norm(3 * (a != b), math.sqrt(2)).pdf(2.5)
        for a in (False, True)
        for b in (False, True)
    }
    table = Counter()
    for key, weight in weights.items():
        table[key[: len(names)]] += weight / sum(weights.values())
    draws = sample(model, names, "x", n=3000)
    assert_follows((row[:-1] for row in rows_of(draws)), table)
    for key, chance in table.items():
        own = np.all([draws[name] == value for name, value in zip(names, key, strict=True)], axis=0)
        inside = {full: weight for full, weight in weights.items() if full[: len(names)] == key}
        mean = np.average([(2.5 - 3 * (a != b)) / 2 for a, b in inside], weights=list(inside.values()))
        assert draws["x"][own].mean() == pytest.approx(mean, abs=4 / math.sqrt(3000 * chance))


def test_the_effective_size_sees_repeats_within_a_batch():
    values = np.random.default_rng(0).normal(size=320).repeat(20)
    assert 150 < _effective_size(np.zeros(6400), np.arange(6400) // 200, values[None]) < 700


def test_csv_keeps_text_as_text(tmp_path):
    texts = ["=1+1", "+1", "-x", "@SUM(A1)", "\t=2", " =3", "a;=4", 'say "hi",\nthen go']
    draws = sample(f"s = {texts!r}[unif(0, 7)]\nk = unif(1, 2)", "s", "-k", n=200)
    draws.to_csv(tmp_path / "draws.csv")
    draws.to_csv(stream := io.StringIO())
    assert (tmp_path / "draws.csv").read_text() == stream.getvalue()
    header, *rows = csv.reader(io.StringIO(stream.getvalue()))
    assert header == ["s", "'-k"] and len(rows) == 200
    assert {row[0] for row in rows} == {*(f"'{text}" for text in texts[:6]), *texts[6:]}
    assert {row[1] for row in rows} == {"-1", "-2"} and '"a;=4"' in stream.getvalue()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_frames_and_arviz():
    draws = sample(FINITE, n=40)
    frame, posterior = draws.to_frame(), draws.to_arviz().posterior
    assert frame.shape == (40, 6) and (frame["dice[0]"] + frame["dice[1]"] == frame.total).all()
    assert posterior["dice"].shape == (1, 40, 2) and posterior.attrs["method"] == "exact"
    assert (posterior["dice"].values[0, :, 1] == draws["dice[1]"]).all()


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(ImportError, match="pip install arviz"):
        sample(FINITE, n=1).to_arviz()


@pytest.mark.parametrize(
    ("model", "settings", "error", "message"),
    [
        (FINITE, {"given": "total == 2 and not twins[0]"}, holtzen.ImpossibleEvidence, "impossible"),
        ("x = normal(0, 1)\nobserve(x * x < -1)", {}, holtzen.ImpossibleEvidence, "impossible"),
        (FINITE, {"n": 0}, holtzen.InputError, "from 1 up"),
        (FINITE, {"n": 10**9}, holtzen.InputError, "limit"),
        ("x = nondet()", {}, holtzen.InputError, "nondet"),
        ("x = 3", {}, holtzen.InputError, "no random"),
        ("x = normal(0, 1)", {"engines": "elimination"}, holtzen.NoAnswer, "cannot draw"),
        ("x = unif(0, 2**70)", {}, holtzen.NoAnswer, "too wide"),
    ],
)
def test_what_cannot_be_drawn(model, settings, error, message):
    with pytest.raises(error, match=message):
        sample(model, **settings)
