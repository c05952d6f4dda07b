"""Loops as Boolean programs with `*`: hand-worked bounds, and generated loops against CPython."""

import heapq
import json
import random
from collections import defaultdict
from fractions import Fraction

import pytest

import holtzen
from holtzen.analysis.findings import Analysis

PARITY = "n = 0\nwhile flip(1/2):\n    n += 1\n"


@pytest.fixture
def bounds(tmp_path):
    """What `infer` gives on the saved Boolean program."""

    def run(model, predicates, *queries):
        saved = tmp_path / "boolean.ppl"
        saved.write_text(holtzen.abstract(model, *queries, predicates=predicates, nondeterministic=True))
        return [(answer.low, answer.high) for answer in holtzen.infer(saved, *queries).answers]

    return run


def test_the_text_of_a_loop():
    model = "x = 0\nwhile x % 3 != 2:\n    x += 1 if flip(1/4) else 3\n"
    assert holtzen.abstract(
        model, predicates=["x % 3 == 2", "x % 3 == 0"], nondeterministic=True
    ).splitlines() == [
        "{x % 3 == 2} = false",
        "{x % 3 == 0} = true",
        "while (!{x % 3 == 2}) {",
        "  {flip at line 3} = flip(1/4)",
        "  {x % 3 == 2} = {flip at line 3} && !{x % 3 == 0}",
        "  {x % 3 == 0} = !{flip at line 3} && {x % 3 == 0}",
        "}",
        "{x % 3 == 2} = true",
        "{x % 3 == 0} = false",
    ]


def test_without_open_choices_a_loop_is_one_step():
    text = holtzen.abstract(PARITY, "n % 2 == 0")
    assert "one step" in text.splitlines()[0] and "while" not in text


FUNCTION = """
def f():
    n = 0
    while True:
        if flip(1/2):
            return n
        n += 1
"""

HAND_WORKED = {
    "parity": (PARITY, [], "n % 2 == 0", 2 / 3, 2 / 3),
    # After the first round n > 0, and the adversary may say that n > 2 from the second on, or never.
    "coarse": (PARITY, ["n > 0"], "n > 2", 0, 1 / 4),
    "finer": (PARITY, ["n > 0", "n > 1"], "n > 2", 1 / 8, 1 / 8),
    "evidence after": (PARITY + "observe(n > 0)\n", ["n > 0"], "n % 2 == 0", 1 / 3, 1 / 3),
    # A round survives with chance 1/4, so n is even with chance 1 / (1 + 1/4).
    "evidence within": (PARITY + "    observe(flip(1/2))\n", [], "n % 2 == 0", 4 / 5, 4 / 5),
    "two calls": (FUNCTION + "x = f() + f()\n", ["n % 2 == 0"], "x % 2 == 0", 5 / 9, 5 / 9),
    # With g = E[(-1)^f] = 1/3, E[(-1)^s] = (2/3) / (1 - g/3) = 3/4.
    "nested": (
        FUNCTION + "s = 0\nwhile flip(1/3):\n    s += f()\n",
        ["n % 2 == 0"],
        "s % 2 == 0",
        7 / 8,
        7 / 8,
    ),
    "under a branch": (
        "n = 0\nif flip(1/4):\n    while flip(1/2):\n        n += 1\n",
        [],
        "n % 2 == 0",
        11 / 12,
        11 / 12,
    ),
    # It breaks with chance (1/2)(1/3) a round, and ends otherwise with chance 1/2.
    "break and else": (
        "broke = True\n" + PARITY + "    if flip(1/3):\n        break\nelse:\n    broke = False\n",
        [],
        "broke",
        1 / 4,
        1 / 4,
    ),
    "a die": (
        "s = 0\nwhile True:\n    d = unif(1, 6)\n    s += d\n    if d > 3:\n        break\n",
        [],
        "d == 6",
        1 / 3,
        1 / 3,
    ),
    "a threshold": ("n = 0\nwhile uniform(0, 2) < 0.5:\n    n += 1\n", [], "n % 2 == 0", 4 / 5, 4 / 5),
    "a chance by cases": (
        "n = 0\nwhile flip(1/2 if n % 2 == 0 else 1/4):\n    n += 1\n",
        [],
        "n % 2 == 0",
        4 / 7,
        4 / 7,
    ),
    "a chance in a range": (
        "n = 0\nwhile flip(uniform(1/4, 1/2)):\n    n += 1\n",
        [],
        "n == 0",
        1 / 2,
        3 / 4,
    ),
    # Whichever way the unknown test goes, the flip after it is fair.
    "no hindsight": (PARITY + "y = flip(1/2) if n * n % 7 == 2 else flip(1/2)\n", [], "y", 1 / 2, 1 / 2),
    "an adversary sees the past": (PARITY + "c = flip(1/2)\ny = c == nondet()\n", [], "y", 0, 1),
    "but not the future": (PARITY + "y = nondet() == flip(1/2)\n", [], "y", 1 / 2, 1 / 2),
    "recursion": (
        "def g(k):\n    return g(k + 1) if flip(1/2) else k\nx = g(0)\ny = x > 3 and flip(1/3)\n",
        [],
        "y",
        0,
        1 / 3,
    ),
    # Each round keeps the parity with chance (1 + g) / 2, where g = (1/2)^12.
    "a long round": (
        "n = 0\nwhile flip(1/2):\n    for _ in range(12):\n        if flip(1/4):\n            n += 1\n",
        [],
        "n % 2 == 0",
        *[1 / 2 + 1 / (4 - 2 / 2**12)] * 2,
    ),
    "a predicate that calls a function": (
        "def even(k):\n    half = k // 2\n    return 2 * half == k\n" + PARITY,
        ["even(n)"],
        "even(n)",
        2 / 3,
        2 / 3,
    ),
    "a density": (PARITY + "observe(normal(n, 0.1), 1.0)\n", [], "n % 2 == 0", 0, 1),
}


@pytest.mark.parametrize("name", HAND_WORKED)
def test_hand_worked_bounds(bounds, name):
    model, predicates, query, low, high = HAND_WORKED[name]
    assert bounds(model, predicates, query) == [pytest.approx((low, high))]


def test_a_loop_that_may_not_end(bounds):
    model = "x = 1 if flip(1/4) else 2\nwhile x % 2 == 1 or flip(1/2):\n    x += 2\n"
    assert bounds(model, [], "terminates") == [pytest.approx((3 / 4, 3 / 4))]


def test_analyze_lists_no_states_that_predicates_make_finite(monkeypatch):
    model = "x = y = 0\nwhile flip(999/1000):\n    if flip(1/2):\n        x += y + 1\n    y += 2 * x\n"
    limits, explorations = [], Analysis.explorations

    def noted(self, *arguments):
        for reached in explorations(self, *arguments):
            limits.append(None if reached.space.is_complete else max(self.limits))
            yield reached

    monkeypatch.setattr(Analysis, "explorations", noted)
    report = holtzen.analyze(model, "x % 2 == 0", "terminates", predicates="y % 2 == 0")
    assert [answer.fraction for answer in report.answers] == [Fraction(1001, 2000), 1]
    assert max(filter(None, limits), default=0) <= 4000
    (section,) = [
        own for own in json.loads(json.dumps(report.to_dict()))["summaries"] if "Boolean" in own["title"]
    ]
    assert any(line.startswith("while") for line in section["lines"])


def test_analyze_bounds_a_loop_with_continuous_state():
    model = "x = 0.0\nn = 0\nwhile flip(1/2):\n    x += exponential(1)\n    n += 1\n"
    (answer,) = holtzen.analyze(model, "x > 1 and n % 2 == 0", predicates="n == 0").answers
    # It needs an even number of rounds other than none, which has chance 1/6.
    assert (answer.method, answer.low, answer.high) == ("bounds", 0, pytest.approx(1 / 6))


def test_predicates_never_make_an_answer_worse():
    (answer,) = holtzen.analyze(PARITY, "n > 2", predicates="n > 0").answers
    assert answer.value == pytest.approx(1 / 8)


def test_a_predicate_that_no_loop_can_carry_costs_no_answer():
    report = holtzen.analyze(
        "seen = []\n" + PARITY + "    seen.append(n)\n", "n == 1", predicates="len(seen) > 1"
    )
    assert report.answers[0].fraction == Fraction(1, 4)
    assert "there is none" in repr(report)


def test_analyze_follows_the_evidence_that_is_given():
    (answer,) = holtzen.analyze(PARITY, "n % 2 == 0", given="n > 0", predicates="n >= 0").answers
    assert answer.fraction == Fraction(1, 3)


class Generator:
    """Loops over x and y that stop often enough for nearly all their runs to be listed."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *options):
        return self.random.choice(options).format(
            v=self.random.choice("xy"), w=self.random.choice("xy"), k=self.random.randint(0, 3)
        )

    def predicate(self):
        return self.pick(
            "{v} % 2 == 0", "{v} > {k}", "{v} == {k}", "x < y", "{v} % 3 == 1", "x + y <= {k}", "b"
        )

    def test(self):
        return self.pick(
            "flip(1/3)", "unif(1, 3) == 2", f"{self.predicate()} and flip(1/2)", *[self.predicate()] * 2
        )

    def block(self, depth, in_loop):
        return [line for _ in range(self.random.randint(1, 2)) for line in self.statement(depth, in_loop)]

    def nested(self, head, depth, in_loop):
        return [head, *(f"    {line}" for line in self.block(depth - 1, in_loop))]

    def loop(self, depth):
        test = self.pick(
            "flip(1/3)", "flip(1/4 if b else 1/3)", f"{self.predicate()} and flip(1/2)", "not done"
        )
        if test == "not done":
            return ["done = False", *self.nested("while not done:", depth, True), "    done = flip(2/3)"]
        return self.nested(f"while {test}:", depth, True)

    def statement(self, depth, in_loop):
        kind = self.random.random() if depth else 1
        if kind < 0.25:
            return self.nested(f"if {self.test()}:", depth, in_loop) + self.nested("else:", depth, in_loop)
        if kind < 0.35:
            return self.loop(depth)
        if kind < 0.45 and in_loop:
            return [f"if {self.test()}:", "    break"]
        if kind < 0.52:
            return [f"observe({self.predicate()} or flip(1/2))"]
        return [
            self.pick(
                "{v} += 1",
                "{v} -= {k}",
                "{v} = {w} + {k}",
                "{v} += unif(0, 2)",
                "x, y = y, x",
                "{v} = f({w})",
                f"b = {self.test()}",
            )
        ]

    def program(self):
        start = [
            "def f(n):",
            "    while flip(1/4):",
            "        n += 1",
            "    return n",
            "x = unif(0, 1)",
            "y = 0",
            "b = flip(1/2)",
        ]
        return "\n".join([*start, *self.loop(2), *self.block(1, False), ""])


class _Stop(BaseException):
    pass


def listed_by_cpython(source, query, most_runs=1500):
    """Bounds on the query's chance, from the likeliest runs. They are as far apart as the rest weigh."""

    code, masses, pending = compile(source, "model", "exec"), defaultdict(float), [(-1.0, ())]
    for _ in range(most_runs):
        if not pending:
            break
        weight, script = heapq.heappop(pending)
        taken = list(script[::-1])

        def choose(options, taken=taken, weight=weight, script=script):
            if taken:
                return taken.pop()
            for value, chance in options:
                heapq.heappush(pending, (weight * chance, (*script, value)))
            raise _Stop

        def observe(holds):
            if not holds:
                raise _Stop

        variables = {
            "flip": lambda p, choose=choose: choose([(True, p), (False, 1 - p)]),
            "unif": lambda a, b, choose=choose: choose([(v, 1 / (b - a + 1)) for v in range(a, b + 1)]),
            "observe": observe,
        }
        try:
            exec(code, variables)
            masses[bool(eval(query, variables))] -= weight
        except _Stop:
            pass
    rest = -sum(weight for weight, _ in pending)
    total = masses[True] + masses[False] + rest
    return masses[True] / total, (masses[True] + rest) / total


def check_generated(bounds, seed):
    """Gives the width of the abstraction's bounds."""
    generator = Generator(seed)
    source, query = generator.program(), generator.predicate()
    predicates = [generator.predicate() for _ in range(seed % 4)] + ["n % 2 == 0"] * (seed % 2)
    (low, high), (_, ends) = bounds(source, predicates, query, "terminates")
    least, most = listed_by_cpython(source, query)
    assert low <= most + 1e-9 and least - 1e-9 <= high and ends == pytest.approx(1), (
        source,
        predicates,
        query,
    )
    return high - low


def test_generated_loops_lie_within_their_bounds(bounds):
    widths = [check_generated(bounds, seed) for seed in range(16)]
    assert sum(width < 0.5 for width in widths) >= len(widths) / 2
