"""A seeded share of the programs that `python -m tests.differential` runs."""

import pytest

import holtzen
from tests.differential import check_finite, check_summarised, finite_case
from tests.oracle import marginal


@pytest.mark.parametrize("first", range(100, 260, 20))
def test_engines_agree_with_cpython(first):
    outcomes = [outcome for seed in range(first, first + 20) for outcome in check_finite(seed).values()]
    assert outcomes.count("agreed") > len(outcomes) / 2


def test_procedures_agree_with_cpython():
    outcomes = [check_summarised(seed)["planner"] for seed in range(40)]
    assert outcomes.count("agreed") > len(outcomes) / 2


@pytest.mark.parametrize("nondeterministic", [False, True])
def test_printed_abstractions_are_programs_that_keep_the_answer(nondeterministic, tmp_path):
    path = tmp_path / "abstraction.ppl"
    for case, truth in map(finite_case, range(60)):
        if isinstance(truth, dict):
            text = holtzen.abstract(
                case.source, case.condition, predicates=case.predicates, nondeterministic=nondeterministic
            )
            path.write_text(text, encoding="utf-8")
            result, expected = holtzen.infer(path, case.condition), marginal(truth, 0).get(True, 0)
            assert result.low - 1e-12 <= expected <= result.high + 1e-12, case
            assert nondeterministic or result.value == pytest.approx(expected, rel=1e-9, abs=0), case
