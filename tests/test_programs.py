"""Each file under `programs/` says in its leading comments what to ask, and the independently derived answer.

`query` and `expect` come in pairs; `expect: error WORDS` wants a refusal. `method` is the weakest accepted.
"""

import re
from fractions import Fraction
from pathlib import Path

import pytest

import holtzen

FOLDER = Path(__file__).parent / "programs"
STRENGTH = ["exact", "numeric", "sampled"]


def comments(path, key):
    return re.findall(rf"(?m)^# {key}: (.*)$", path.read_text(encoding="utf-8"))


def run(path):
    predicates = [text for line in comments(path, "predicates") for text in line.split("; ")]
    engines = " ".join(comments(path, "engines")).split()
    return holtzen.infer(path, comments(path, "query"), predicates=predicates, engines=engines)


def check_answer(answer, truth, weakest, slack):
    assert STRENGTH.index(answer.method) <= STRENGTH.index(weakest)
    assert answer.low <= answer.value <= answer.high
    if answer.method == "sampled":
        assert abs(answer.value - truth) <= answer.high - answer.low + slack
        assert answer.kind != "probability" or answer.high - answer.low <= min(0.02, 0.25 * truth)
    else:
        assert answer.value == pytest.approx(truth, rel=1e-9 if answer.method == "exact" else 1e-6, abs=slack)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.rglob("*.py")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_program(path):
    expected = comments(path, "expect")
    if expected[0].startswith("error "):
        with pytest.raises(holtzen.InputError) as refusal:
            run(path)
        error = refusal.value
        assert expected[0].removeprefix("error ") + " " in f"line {error.span.line} {error.advice} ".replace(
            "'", " "
        )
        return
    result = run(path)
    weakest, slack = [*comments(path, "method"), "sampled"][0], float([*comments(path, "slack"), 0][0])
    for answer, truth in zip(result.answers, expected, strict=True):
        check_answer(answer, float(Fraction(truth)), weakest, slack)
    used = {part.engine for part in result.subqueries}
    assert len(used) >= int([*comments(path, "distinct_engines"), 0][0])
    assert used == set(" ".join(comments(path, "engines")).split() or used)
