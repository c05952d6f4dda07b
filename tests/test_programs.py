"""Each file under `programs/` says in its leading comments what to ask, and the independently derived answer.

`query` and `expect` come in pairs; `expect: error WORDS` wants a refusal. `method` is the weakest accepted.
Bounds must lie within `bound`, and `min Q` or `max Q` checks one of them.
"""

import re
from fractions import Fraction
from pathlib import Path

import pytest

import holtzen

FOLDER = Path(__file__).parent / "programs"
STRENGTH = ["exact", "numeric", "bounds", "sampled"]


def comments(path, key):
    return re.findall(rf"(?m)^# {key}: (.*)$", path.read_text(encoding="utf-8"))


def run(path):
    predicates = [text for line in comments(path, "predicates") for text in line.split("; ")]
    engines = " ".join(comments(path, "engines")).split()
    queries = [re.sub("^(min|max) ", "", query) for query in comments(path, "query")]
    if comments(path, "command"):
        return holtzen.analyze(path, queries)
    return holtzen.infer(path, queries, predicates=predicates, engines=engines)


def check_bounds(answer, query, truth, limits):
    if query[:4] in ("min ", "max "):
        assert (answer.low if query[:3] == "min" else answer.high) == pytest.approx(truth, rel=1e-9)
    else:
        floor, ceiling = map(number, limits.split())
        assert floor <= answer.low <= truth <= answer.high <= ceiling


def number(text):
    return float(Fraction(text) if "/" in text else text)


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
    limits = comments(path, "bound") or [""] * len(expected)
    for answer, query, truth, own in zip(
        result.answers, comments(path, "query"), expected, limits, strict=True
    ):
        if answer.method == weakest == "bounds":
            check_bounds(answer, query, number(truth), own)
        else:
            check_answer(answer, number(truth), weakest, slack)
    used = {part.engine for part in result.subqueries}
    assert len(used) >= int([*comments(path, "distinct_engines"), 0][0])
    assert used == set(" ".join(comments(path, "engines")).split() or used)
