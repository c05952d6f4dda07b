"""Seeded programs against CPython: `python -m tests.differential 20000`, or `... 500 --hybrid`.

Each mismatch is printed with its seed, and makes the exit status 1.
"""

import argparse
import math
import random
import sys
import traceback
from collections import Counter

import numpy as np
import pytest

import holtzen
from tests.generator import generate
from tests.hybrid_generator import generate_hybrid
from tests.oracle import TooManyRuns, enumerate_runs, frozen, marginal, simulate
from tests.rewrites import REWRITES

MOST_RUNS = 600
SIMULATED_RUNS = 20_000
DEVIATIONS = 5.5
"""Chance alone strays this far once in some 25 million comparisons."""


def finite_case(seed, repeating=False):
    """The seed's first program that has few enough runs, and the joint distribution of its questions."""
    generator = random.Random(seed)
    while True:
        case = generate(generator, repeating)
        try:
            return case, enumerate_runs(case.source, [case.condition, case.number, case.value], MOST_RUNS)
        except TooManyRuns:
            continue


def check_finite(seed):
    """What became of the program on each engine. Some are also rewritten for the planner, or sampled."""
    case, truth = finite_case(seed)
    trials = {"elimination": case, "sdd": case}
    if seed % 4 == 0:
        trials["planner"] = REWRITES[seed % len(REWRITES)](case)
    if seed % 10 == 0:
        trials["sampling"] = case
    return {engine: _finite_outcome(own, truth, engine) for engine, own in trials.items()}


def check_summarised(seed):
    """A loop or a recursion that would be unrolled, read as a procedure all the same."""
    case, truth = finite_case(seed, repeating=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("holtzen.frontend.summaries.plan_for", lambda _: "summarise")
        patch.setattr("holtzen.frontend.unrolling._ROUNDS_ON_TRUST", 1)
        patch.setattr("holtzen.frontend.unrolling._SHALLOW_DEPTH", 0)
        return {"planner": _finite_outcome(case._replace(predicates=[]), truth, "planner")}


def _infer(case, queries, engine):
    engines = () if engine == "planner" else engine
    return holtzen.infer(case.source, *queries, predicates=case.predicates, engines=engines).answers


def _finite_outcome(case, truth, engine):
    try:
        chance, mean, table = _infer(case, [case.condition, f"E[{case.number}]", f"[{case.value}]"], engine)
    except holtzen.NoAnswer:
        return "declined"
    except holtzen.InputError as error:
        if "combinations of values" in error.cause or "the limit" in error.cause:
            return "past a limit"
        if truth != ("impossible" if isinstance(error, holtzen.ImpossibleEvidence) else "crash"):
            raise
        return f"agreed ({truth})"
    assert not isinstance(truth, str), f"answered, but CPython finds: {truth}"
    expected = {("list", value): p for value, p in marginal(truth, 2).items()}
    found = Counter()
    for row in table.distribution:
        found[frozen(row.value)] += row.probability
    if table.method == "sampled":
        assert found.keys() <= expected.keys()
        assert {value: found[value] for value in expected} == pytest.approx(expected, abs=0.03)
    else:
        assert found == pytest.approx(expected, rel=1e-9)
    _require_close(chance, marginal(truth, 0).get(True, 0))
    sums = marginal(truth, 1).items()
    _require_close(
        mean, sum(value * p for value, p in sums), 1e-12 * sum(abs(value) * p for value, p in sums)
    )
    return "agreed"


def _margin(answer):
    if answer.method == "sampled":
        return (answer.high - answer.low) / 2 * DEVIATIONS / 1.96 + 1e-12
    return abs(answer.value) * {"exact": 1e-9, "numeric": 1e-6}[answer.method]


def _require_close(answer, expected, margin=0.0):
    assert abs(answer.value - expected) <= _margin(answer) + margin, f"{answer}, but expected {expected}"


def hybrid_case(seed):
    return generate_hybrid(random.Random(seed))


def check_hybrid(seed, engines=("analytic", "quadrature", "sampling"), runs=SIMULATED_RUNS):
    """Each engine against simulation, and against the planner's answers for a rewritten program."""
    case = hybrid_case(seed)
    moment = "Var" if seed % 4 == 3 else "E"
    estimates = _simulated(case, moment, runs)
    trials = {"planner": REWRITES[seed % len(REWRITES)](case), **dict.fromkeys(engines, case)}
    outcomes, first = {}, None
    for engine, own in trials.items():
        try:
            answers = _infer(own, [own.condition, f"{moment}[{own.number}]", "log_evidence"], engine)
        except holtzen.NoAnswer:
            outcomes[engine] = "declined"
            continue
        except holtzen.InputError as error:
            if "cannot be solved for one draw" not in error.cause:
                raise
            outcomes[engine] = "refused an equality"
            continue
        first = first or answers
        for answer, other, (estimate, error) in zip(answers, first, estimates, strict=True):
            _require_close(answer, estimate, DEVIATIONS * error)
            _require_close(answer, other.value, _margin(other) + 1e-9)
        outcomes[engine] = "agreed"
    return outcomes


def _simulated(case, moment, runs):
    """The probability, the moment and the log evidence, each with its standard error."""
    weights, columns = simulate(case.source, [case.condition, case.number], runs)
    shares = np.array(weights) / sum(weights)
    # An event that is too rare to be seen leaves no trace in the variance.
    unseen = 2 * shares.max()
    estimates = []
    events, numbers = np.array(columns, float)
    for column in (events, numbers if moment == "E" else (numbers - shares @ numbers) ** 2):
        mean = shares @ column
        estimates.append((mean, np.linalg.norm(shares * (column - mean)) + unseen))
    return [*estimates, (math.log(np.mean(weights)), np.linalg.norm(shares - 1 / runs) + unseen)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--hybrid", action="store_true", help="programs with continuous draws")
    parser.add_argument("--summarised", action="store_true", help="loops and recursion, as procedures")
    options = parser.parse_args()
    check = check_hybrid if options.hybrid else check_summarised if options.summarised else check_finite
    tally = Counter()
    for seed in range(options.first, options.first + options.count):
        try:
            tally.update(check(seed).items())
        except Exception:
            tally["all", "mismatch"] += 1
            case = hybrid_case(seed) if options.hybrid else finite_case(seed, options.summarised)[0]
            print(f"== seed {seed}\n{case.source}{case[1:]}\n{traceback.format_exc(-3)}", flush=True)
        if (done := seed + 1 - options.first) % 500 == 0:
            print(f"{done} programs, {tally['all', 'mismatch']} mismatches", file=sys.stderr, flush=True)
    for (engine, outcome), count in sorted(tally.items()):
        print(f"{engine:12} {outcome:20} {count}")
    return int(("all", "mismatch") in tally)


if __name__ == "__main__":
    sys.exit(main())
