"""Many questions to one model: rows of evidence, kept circuits, and all marginals at once."""

import itertools
import math
import random

import numpy as np
import pandas as pd
import pytest

import holtzen
from holtzen.inference.engines.elimination import Elimination, plans
from holtzen.inference.many import slots
from tests.oracle import enumerate_runs, marginal

CLINIC = """
season = categorical({"winter": 0.3, "spring": 0.5, "summer": 0.2})
flu = flip(0.4 if season == "winter" else 0.1)
days = binomial(3, 0.7 if flu else 0.2)
cough = flip(0.8) if flu else flip(0.1)
test = "positive" if flu and flip(0.9) else "negative"
observe(days > 0 or flip(0.5))
"""
ROWS = [
    {},
    {"cough": True},
    {"cough": False, "season": "winter", "days > 1": True},
    {"test": "positive", "season": "summer"},
    {"test": "positive", "flu": False},
    {"days": 2, "days > 1": False},
    {"days": 7},
    {"days": 0, "cough": None, "test": "negative"},
]


def conditions(row):
    return [f"({name}) == {value!r}" for name, value in row.items() if value is not None]


def truth(source, given, *expressions):
    return enumerate_runs(source + "".join(f"observe({text})\n" for text in given), expressions)


@pytest.fixture
def compilations(monkeypatch):
    made, compile = [], Elimination.compile
    monkeypatch.setattr(Elimination, "compile", lambda *args: made.append(args) or compile(*args))
    return made


def check_rows(result):
    chance, season, mean, variance, best = result.answers
    assert list(result.possible) == [True, True, True, True, False, False, False, True]
    for at, row in enumerate(ROWS):
        table = truth(CLINIC, conditions(row), "flu", "season", "days")
        if table == "impossible":
            assert np.isnan([chance.value[at], mean.value[at], season.distribution["winter"][at]]).all()
            assert best.most_probable[at] is None
            continue
        days = marginal(table, 2)
        expected = sum(k * p for k, p in days.items())
        assert chance.value[at] == pytest.approx(marginal(table, 0).get(True, 0))
        assert {k: p[at] for k, p in season.distribution.items() if p[at]} == pytest.approx(
            marginal(table, 1)
        )
        assert mean.value[at] == pytest.approx(expected)
        assert variance.value[at] == pytest.approx(sum((k - expected) ** 2 * p for k, p in days.items()))
        assert best.most_probable[at] == max(days, key=days.get)


QUERIES = ["flu", "season", "E[days]", "Var[days]", "MAP[days]"]


@pytest.mark.parametrize("engine", ["elimination", "sdd"])
@pytest.mark.parametrize(
    "form", [list, pd.DataFrame, lambda rows: pd.DataFrame(rows).convert_dtypes().to_dict("series")]
)
def test_rows_agree_with_enumeration(engine, form):
    check_rows(holtzen.compile(CLINIC, engines=engine).infer_rows(QUERIES, rows=form(ROWS)))


def test_rows_go_in_batches_through_one_kept_circuit(monkeypatch, compilations):
    monkeypatch.setattr(slots, "_MOST_ROWS", 3)
    compiled = holtzen.compile(CLINIC)
    compilations.clear()
    for _ in range(2):
        check_rows(compiled.infer_rows(QUERIES, rows=ROWS))
    assert len(compilations) == 1


def test_rows_agree_when_solved_one_by_one():
    result = holtzen.compile(CLINIC + "noise = normal(0, 1)").infer_rows(
        QUERIES, rows=[{"noise": None, **row} for row in ROWS]
    )
    check_rows(result)


def test_rows_of_a_continuous_model():
    compiled = holtzen.compile("mu = normal(0, 1)\ny = normal(mu, 1)")
    result = compiled.infer_rows("E[mu]", rows={"y": np.array([2.0, np.nan, -1.0])})
    assert result.value == pytest.approx([1, 0, -0.5], abs=1e-6)
    with pytest.raises(holtzen.InputError, match="row 1: y has no state 'high'"):
        compiled.infer_rows("E[mu]", rows={"y": [1.0, "high"]})


def test_rows_whose_weights_are_too_far_apart_for_one_scale():
    model = "c = flip(0.5)\nx = [flip(1e-9 if c else 2e-9) for _ in range(60)]"
    rows = {f"x[{i}]": [True, None] for i in range(60)}
    chance, evidence = holtzen.compile(model).infer_rows("c", "log_evidence", rows=rows).answers
    assert chance.value == pytest.approx([1 / (1 + 2**60), 0.5], rel=1e-9, abs=0)
    assert evidence.value == pytest.approx([60 * math.log(1e-9) + math.log((1 + 2**60) / 2), 0])


def test_the_frame_keeps_the_index_and_marks_impossible_rows():
    rows = pd.DataFrame({"test": ["positive", "positive"], "flu": [None, False]}, ["ann", "bob"])
    frame = holtzen.compile(CLINIC).infer_rows("flu", "test", rows=rows).to_frame()
    assert frame.loc["ann"].to_dict() == {"flu": 1, "test == 'positive'": 1, "possible": True}
    assert not frame.possible["bob"] and math.isnan(frame.flu["bob"])


def test_a_condition_that_never_holds_makes_a_row_impossible():
    result = holtzen.compile(CLINIC).infer_rows("flu", rows={"days > 9": [True, False]})
    assert list(result.possible) == [False, True]


def test_states_that_a_csv_reader_has_converted():
    model = "grade = categorical({'1': 0.5, '2': 0.5})\nok = 'True' if grade == '1' else 'False'"
    result = holtzen.compile(model).infer_rows(
        "grade == '1'", rows={"grade": [2.0, None], "ok": [None, True]}
    )
    assert list(result.value) == [0, 1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{}, {"season": "wintr"}], r"(?s)row 1: season has no state 'wintr'.*Did you mean 'winter'"),
        (pd.DataFrame({"days": [1, "many"]}, ["a", "b"]), "row 'b': days has no state 'many'"),
        ({"season": [3]}, "row 0: season has no state 3"),
        ({"coughs": [True]}, "coughs"),
        ({"flu": [True], "cough": []}, "differ in length"),
        ({"season": "winter"}, "must be a list"),
        ([("flu", True)], "row 0 is a tuple"),
        ({"E[days]": [1]}, "not a value that can be observed"),
    ],
)
def test_faulty_rows(rows, message):
    with pytest.raises(holtzen.InputError, match=message):
        holtzen.compile(CLINIC).infer_rows("flu", rows=rows)


def test_impossible_shared_evidence_is_not_blamed_on_the_rows():
    with pytest.raises(holtzen.ImpossibleEvidence):
        holtzen.compile(CLINIC).infer_rows("flu", rows=ROWS, given=["test == 'positive'", "not flu"])


def test_new_evidence_values_reuse_a_circuit(compilations):
    compiled = holtzen.compile(CLINIC)
    compilations.clear()
    for season, cough in itertools.product(["winter", "spring", "summer"], [True, False]):
        given = conditions({"season": season, "cough": cough})
        outcomes = compiled.infer("days", given=given).answers[0].distribution
        expected = marginal(truth(CLINIC, given, "days"), 0)
        assert {outcome.value: float(outcome.fraction) for outcome in outcomes} == pytest.approx(expected)
    assert len(compilations) == 2


def test_a_kept_circuit_finds_impossible_evidence():
    compiled = holtzen.compile(CLINIC)
    compiled.infer("days", given=["test == 'positive'", "flu"])
    with pytest.raises(holtzen.ImpossibleEvidence):
        compiled.infer("days", given=["test == 'positive'", "not flu"])


@pytest.mark.parametrize("seed", range(6))
def test_marginals_from_several_plans(seed, monkeypatch):
    joined, in_parts = [], plans._in_parts
    monkeypatch.setattr(plans, "_WORK_PER_SCORE", 0)
    monkeypatch.setattr(plans, "_WORK_PER_SPLIT_VARIABLE", 0)

    def always_split(problem, whole):
        whole.best = None
        joined.append(in_parts(problem, whole))
        return joined[-1]

    monkeypatch.setattr(plans, "_in_parts", always_split)
    chance, names = random.Random(seed), [f"v{i}" for i in range(11)]
    model = "".join(f"{name} = flip({chance.random():.2f})\n" for name in names[:5])
    for name in names[5:]:
        a, b, c = chance.sample(names[:6] if name != "v5" else names[:5], 3)
        model += f"{name} = flip({[round(chance.random(), 2) for _ in range(4)]}[{a} + {b} + {c}])\n"
    model += "observe(v0 or v1)\n" * (seed % 2)
    table = enumerate_runs(model, names)
    answers = holtzen.infer(model, engines="elimination").answers
    assert any(joined) and [answer.query for answer in answers] == names
    for place, answer in enumerate(answers):
        assert {own.value: own.probability for own in answer.distribution} == pytest.approx(
            marginal(table, place)
        )


def test_marginals_that_no_single_plan_could_hold():
    """The pairs link all the causes to each other, but each pair needs only its own two."""
    pairs = list(itertools.combinations(range(30), 2))
    model = f"x = [flip((i + 1) / 32) for i in range(30)]\nboth = [x[a] and x[b] for a, b in {pairs}]"
    answers = holtzen.infer(model, engines="elimination").answers[30:]
    found = [own.probability for answer in answers for own in answer.distribution if own.value]
    assert found == pytest.approx([(a + 1) * (b + 1) / 1024 for a, b in pairs])
