"""Generated programs and predicates, on each exact engine, against enumeration under CPython."""

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import holtzen
from tests.generator import generate
from tests.oracle import TooManyRuns, enumerate_runs, frozen, marginal

SEEDED = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
CASES = st.randoms(use_true_random=True).map(generate)


def truth_of(case):
    try:
        return enumerate_runs(case.source, [case.condition, case.value, "a + b"], most_runs=2000)
    except TooManyRuns:
        return None


def check_inference(case, truth, engine):
    def infer():
        return holtzen.infer(
            case.source, case.condition, case.value, "E[a + b]", predicates=case.predicates, engines=engine
        )

    if isinstance(truth, str):
        with pytest.raises(holtzen.InputError) as refusal:
            infer()
        assert isinstance(refusal.value, holtzen.ImpossibleEvidence) == (truth == "impossible")
        return
    chance, table, mean = infer().answers
    expected = marginal(truth, 0).get(True, 0)
    assert (chance.method, chance.value) == ("exact", pytest.approx(expected, rel=1e-9, abs=0))
    assert mean.value == pytest.approx(sum(value * p for value, p in marginal(truth, 2).items()), rel=1e-9)
    assert {frozen(row.value): row.probability for row in table.distribution} == pytest.approx(
        marginal(truth, 1), rel=1e-9
    )


def check_saved_abstraction(case, truth, path):
    path.write_text(
        holtzen.abstract(case.source, case.condition, predicates=case.predicates), encoding="utf-8"
    )
    assert holtzen.infer(path, case.condition).value == pytest.approx(
        marginal(truth, 0).get(True, 0), rel=1e-9, abs=0
    )


def check_nondeterministic_abstraction(case, truth, path):
    text = holtzen.abstract(case.source, case.condition, predicates=case.predicates, nondeterministic=True)
    path.write_text(text, encoding="utf-8")
    result = holtzen.infer(path, case.condition)
    assert result.low - 1e-12 <= marginal(truth, 0).get(True, 0) <= result.high + 1e-12


@pytest.mark.parametrize("engine", ["elimination", "sdd"])
@SEEDED
@given(CASES)
def test_exact_engines_agree_with_cpython(engine, case):
    truth = truth_of(case)
    assume(truth is not None)
    check_inference(case, truth, engine)


@pytest.mark.parametrize("check", [check_saved_abstraction, check_nondeterministic_abstraction])
@settings(SEEDED, max_examples=60)
@given(CASES)
def test_printed_abstractions_are_programs_that_keep_the_answer(check, tmp_path, case):
    truth = truth_of(case)
    assume(isinstance(truth, dict))
    check(case, truth, tmp_path / "abstraction.ppl")
