"""No proved bound contradicts runs in plain CPython. HOLTZEN_LOOP_SEEDS=0:2000 tries more programs."""

import math
import os
import statistics

import pytest

from holtzen.analysis.domains.invariants import Invariants
from tests.loop_generator import QUERIES, generate, simulate
from tests.test_invariants import answer, read

RUNS = 1000
MOST_CUT_SHORT = 50
ADVERSARIES = [lambda values: True, lambda values: False, lambda values: values["y"] > values["x"]]
FIRST, LAST = map(int, os.environ.get("HOLTZEN_LOOP_SEEDS", "10:20").split(":"))


def contradictions(source, bounds):
    for adversary in ADVERSARIES[: 3 if "nondet" in source else 1]:
        runs, endless = [], 0
        for run in simulate(source, RUNS, adversary):
            runs += [run] * (run[0] != "rejected")
            if (endless := endless + (run[0] == "cut short")) == MOST_CUT_SHORT:
                break
        ended = [values for fate, values, _ in runs if fate == "ended"]
        if len(runs) < 50:
            continue
        # A run that was cut short might have ended later, and have earned more.
        samples = {"terminates": [fate == "ended" for fate, *_ in runs], "reward": [run[2] for run in runs]}
        if is_whole := len(ended) == len(runs):
            samples |= {query: [eval(query, values) for values in ended] for query in QUERIES}
        for query, sample in samples.items():
            mean = statistics.fmean(sample)
            slack = 6 * statistics.stdev(map(float, sample)) / math.sqrt(len(sample)) + 12 / len(sample)
            low, high = bounds[query]
            if (mean - slack > high and (is_whole or "observe" not in source)) or (
                is_whole and mean + slack < low
            ):
                yield query, mean, bounds[query]


def proved(source):
    program = read(source, "terminates", "E[reward]", *(f"E[{query}]" for query in QUERIES))
    invariants = Invariants(program)
    names = ["terminates", "reward", *QUERIES]
    return {name: answer(invariants, query) for name, query in zip(names, program.queries, strict=True)}


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_no_bound_contradicts_a_simulation(seed):
    source = generate(seed)
    assert not list(contradictions(source, proved(source))), source


def test_a_wrong_bound_would_be_found():
    source = "x = 5\ny = t = 0\non = False\nwhile x > 0:\n    x -= flip(0.5)\n    t += 1\n"
    bounds = proved(source)
    assert bounds["t"] == (10, 10)
    assert [query for query, *_ in contradictions(source, bounds | {"t": (12, 13)})] == ["t"]
