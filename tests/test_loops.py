"""Unbounded loops and recursion as people write them. Every expected value is a closed form."""

import json
import math
from fractions import Fraction
from pathlib import Path

import pytest

import holtzen
from holtzen.analysis import findings
from holtzen.cli.main import main

PROGRAMS = Path(__file__).parent / "programs" / "loops"
HARMONIC_6 = sum(Fraction(1, k) for k in range(1, 7))
GEOMETRIC = "n = 0\nwhile flip(0.5):\n    n += 1\n"
COUPONS = "seen = set()\nn = 0\nwhile len(seen) < 6:\n    seen.add(unif(1, 6))\n    n += 1\n"
HISTORY = "rolls = []\nn = 0\nwhile 2 not in rolls[-1:]:\n    rolls.append(unif(1, 2))\n"

EXACT = {
    "a counter": (GEOMETRIC, {"E[n]": 1, "Var[n]": 2, "n > 100": Fraction(1, 2**101), "E[3 * n + 1]": 4}),
    "a set": (COUPONS, {"E[n]": 6 * HARMONIC_6, "n == 6": Fraction(720, 6**6)}),
    "a list changed in place": (
        "have = [False] * 6\nn = 0\nwhile not all(have):\n    have[unif(0, 5)] = True\n    n += 1\n",
        {"E[n]": 6 * HARMONIC_6},
    ),
    "a string": (
        "s, n = '', 0\nwhile s != 'HTH':\n    s = (s + ('H' if flip(0.5) else 'T'))[-3:]\n    n += 1\n",
        {"E[n]": 10},
    ),
    "None, then a number": (
        "last, n = None, 0\nwhile True:\n    n += 1\n    r = unif(1, 6)\n    if r == last: break\n    last = r\n",
        {"E[n]": 7, "last == 2": Fraction(1, 6)},
    ),
    "a new list each round": (
        "x, n = [0, 0, 0], 0\nwhile x[0] == x[1] == x[2]:\n    x = [unif(0, 1) for _ in x]\n    n += 1\n",
        {"E[n]": Fraction(4, 3)},
    ),
    "a queue": (
        "q, t = [], 0\nwhile len(q) < 3:\n    t += 1\n    if flip(0.5): q.append(unif(1, 2))\n    elif q: q.pop(0)\n",
        {"E[t]": 12},
    ),
    "a log that nothing reads": ("log = []\n" + GEOMETRIC + "    log.append(n)\n", {"E[n]": 1}),
    "return from a loop": (
        "def die():\n    while True:\n        v = unif(0, 7)\n        if 1 <= v <= 6: return v\n"
        "x = sum(die() for _ in range(6))\n",
        {"x == 6": Fraction(1, 6**6), "die() == 3": Fraction(1, 6)},
    ),
    "else": (
        "while flip(0.5):\n    if flip(0.5):\n        found = True\n        break\nelse:\n    found = False\n",
        {"found": Fraction(1, 3)},
    ),
    "nested": ("c = 0\nwhile flip(0.5):\n    while flip(0.8): c += 1\n", {"E[c]": 4}),
    "a bounded game in an unbounded match": (
        "def game():\n    for k in range(20):\n        if flip(0.5): return k % 2 == 0\n    return True\n"
        "lead = 0\nwhile abs(lead) < 2:\n    lead += 1 if game() == flip(0.5) else -1\n",
        {"lead > 0": Fraction(1, 2)},
    ),
    "evidence in the loop": (
        GEOMETRIC + "    observe(flip(0.5))\n",
        {"E[n]": Fraction(1, 3), "terminates": 1},
    ),
    "a threshold on a uniform": ("n = 1\nwhile uniform(0, 1) > 0.3: n += 1\n", {"E[n]": Fraction(10, 3)}),
    "mutual recursion": (
        "def even(): return flip(0.5) or odd()\ndef odd(): return flip(0.5) and even()\nr = even()\n",
        {"r": Fraction(2, 3)},
    ),
    "recursion that writes a global": (
        "count = 0\ndef go():\n    global count\n    count += 1\n    if flip(0.4):\n        go()\n        go()\ngo()\n",
        {"E[count]": 5, "count == 3": Fraction(18, 125)},
    ),
    "a tail call with a counter": (
        "def go(n): return n if flip(0.25) else go(n + 1)\nn = go(1)\n",
        {"Var[n]": 12},
    ),
    "recursion from a loop": (
        "def job():\n    reward(1)\n    while flip(0.4): job()\njob()\n",
        {"E[reward]": 3},
    ),
    "recursion on lists": (
        "def qs(xs):\n    if len(xs) < 2: return xs\n    p = xs[unif(0, len(xs) - 1)]\n    reward(len(xs) - 1)\n"
        "    return qs([x for x in xs if x < p]) + [p] + qs([x for x in xs if x > p])\nout = qs([3, 1, 5, 2, 6, 4])\n",
        {"E[reward]": 14 * HARMONIC_6 - 24},
    ),
    "the variance of the reward": ("reward(1)\nwhile flip(0.5): reward(2)\n", {"Var[reward]": 8}),
    "rewards in a recursion, then evidence": (
        "def f():\n    reward(1)\n    return flip(0.5) or not f()\nobserve(f())\n",
        {"E[reward]": Fraction(5, 3)},
    ),
    "the length of a range in a loop": (
        "k, n = 0, 0\nwhile flip(0.5):\n    k = min(k + 20, 40)\n    n = len(range(k))\n",
        {"n == 40": Fraction(1, 4)},
    ),
    "an endless loop": ("while True: pass\n", {"terminates": 0, "E[reward]": 0}),
    "rewards on an endless run": (
        "if flip(0.5):\n    reward(4)\n    while True: pass\n    reward(9)\n",
        {"E[reward]": 2},
    ),
    "True and 1": (
        "x = True\nwhile flip(0.8): x = 1 if flip(0.5) else True\n",
        {"x is True": Fraction(3, 5)},
    ),
    "1 and 1.0": ("x = 1\nwhile flip(0.8): x = 1.0 if flip(0.5) else 1\n", {"str(x) == '1'": Fraction(3, 5)}),
    "1 and 1.0 from a recursion": (
        "def f():\n    if flip(0.6): return 1 if flip(0.25) else 1.0\n    return [f(), f()][unif(0, 1)]\nx = f()\n",
        {"str(x) == '1'": Fraction(1, 4)},
    ),
    "False or a count": (
        "found, i = False, 0\nwhile flip(0.8):\n    if flip(0.3): found = i\n    i += 1\n",
        {"found is False": Fraction(5, 11)},
    ),
    "a dict that gains keys": (
        "d = {}\nwhile flip(0.5):\n    k = unif(1, 2)\n    d[k] = min(d.get(k, 0) + 1, 2)\n",
        {"E[len(d)]": Fraction(2, 3), "list(d) == [2, 1]": Fraction(1, 12)},
    ),
    "a remainder of a counter": (
        "n = 1\nwhile flip(0.5): n -= 1\n",
        {"n % 3 == 1": Fraction(4, 7), "(3 * n + 1) % -2 == 0": Fraction(2, 3)},
    ),
    "a sum of a random number of draws": (
        "x = sum((unif(1, 6) for _ in range(poisson(3))), 2)\n",
        {"E[x]": Fraction(25, 2)},
    ),
    "endless recursion": ("def f(): return flip(0.5) and f() or f()\nx = f()\n", {"terminates": 0}),
}


@pytest.mark.parametrize("name", EXACT)
def test_exact(name):
    source, truths = EXACT[name]
    for answer in holtzen.infer(source, list(truths)).answers:
        assert (answer.method, answer.fraction) == ("exact", truths[answer.query])


def root_of(function):
    value = 0
    for _ in range(500):
        value = function(value)
    return value


NUMERIC = {
    "a polynomial of a counter": (GEOMETRIC, "E[n * n]", 3),
    "a list that is read": (HISTORY, "E[sum(rolls)]", 3),
    "a count of rounds": (
        "total = 0\nfor _ in range(poisson(3)): total += unif(1, 6)\n",
        "total == 0",
        math.exp(-3),
    ),
    "a range that is used twice": (
        "r = range(poisson(2))\nn = 0\nfor _ in r: n += 1\nfor _ in r: n += 1\n",
        "E[n]",
        4,
    ),
    "Poisson offspring": (
        "def family():\n    for _ in range(poisson(1.5)): family()\nfamily()\n",
        "terminates",
        root_of(lambda q: math.exp(1.5 * (q - 1))),
    ),
    # Its runs survive with chance q = 0.6 + 0.36 q^2, and their reward r has r = q + 0.72 q r.
    "rewards and evidence in a branching recursion": (
        "def f():\n    reward(1)\n    if flip(0.4):\n        observe(flip(0.9))\n        f()\n        f()\nf()\n",
        "E[reward]",
        1 / (1 - 0.72 * root_of(lambda q: 0.6 + 0.36 * q * q)),
    ),
    "a list that a call makes and the next changes": (
        "def f(xs):\n    if flip(0.6):\n        xs[0] = 1\n        return 0\n"
        "    f(ys := [0])\n    return ys[0]\nr = f([0])\n",
        "E[r]",
        0.24,
    ),
    "a list that a call makes and the next returns": (
        "def f(xs):\n    if flip(0.6): return xs\n    f(ys := [0])[0] = 1\n    return [ys[0]]\nr = f([0])[0]\n",
        "E[r]",
        0.24,
    ),
    "False or a count": ("f = False if flip(0.5) else poisson(1)\n", "f is False", 0.5),
    "the type of False or a count": ("f = False if flip(0.5) else poisson(1)\n", "isinstance(f, bool)", 0.5),
    "False or a counter": ("f = False\n" + GEOMETRIC + "    f = n\n", "f is False", 0.5),
    "two names for a new list": ("a, b = [0], [1]\nwhile flip(0.6): a = b = [0]\n", "a is b", 0.6),
    "a string of a counter": (GEOMETRIC, "str(n) == '3'", 1 / 16),
    "a density on a counter": (
        GEOMETRIC + "observe(normal(n, 1), 2.5)\n",
        "n == 2",
        math.exp(-1 / 8) / 4 / sum(2.0**-n * math.exp(-((n - 2.5) ** 2) / 2) for n in range(60)),
    ),
}


@pytest.mark.parametrize("name", NUMERIC)
def test_numeric(name):
    source, query, truth = NUMERIC[name]
    result = holtzen.infer(source, query)
    assert result.method in ("exact", "numeric") and result.termination is None
    assert result.value == pytest.approx(truth, rel=1e-6)


def test_a_long_bounded_loop_in_another_adds_few_states():
    source = "n = 0\nwhile flip(0.5):\n    s = 0\n    while s < 20:\n        d = unif(1, 6)\n"
    source += "        if d == 1: break\n        s += d\n    n += s\n"
    means = dict.fromkeys(range(20, 26), 0)
    for s in reversed(range(20)):
        means[s] = Fraction(sum(d + means[s + d] for d in range(2, 7)), 6)
    result = holtzen.infer(source, "E[n]")
    assert result.fraction == means[0] and int(result.subqueries[0].reason.split()[1]) < 200


def test_a_retry_loop_is_one_sub_query_of_a_hybrid_model():
    source = (
        "sides = 4 if flip(0.5) else 8\nface = unif(1, sides)\nwhile face < 3: face = unif(1, sides)\n"
        "mu = normal(face, 1)\nobserve(normal(mu, 0.5), 3.4)\n"
    )
    four, eight = (sum(math.exp(-((k - 3.4) ** 2) / 2.5) for k in range(3, n + 1)) / (n - 2) for n in (4, 8))
    result = holtzen.infer(source, "sides == 4")
    assert result.value == pytest.approx(four / (four + eight), rel=1e-6)
    assert {"loops", "analytic"} <= {part.engine for part in result.subqueries}


@pytest.mark.parametrize(
    ("source", "query", "truth"),
    [
        ("s = n = 0\nwhile s < 1:\n    s += uniform(0, 1)\n    n += 1\n", "E[n]", math.e),
        ("x = normal(0, 1)\nwhile x < 0: x = normal(0, 1)\n", "E[x * x]", 1),
        ("p = beta(2, 2)\nn = 0\nwhile not flip(p): n += 1\nobserve(n == 3)\n", "E[p]", 3 / 8),
    ],
)
def test_it_samples_a_loop_that_is_proved_to_end(source, query, truth):
    result = holtzen.infer(source, query)
    assert result.method == "sampled" and abs(result.value - truth) <= result.high - result.low
    assert result.proved[0] <= truth <= result.proved[1]


@pytest.mark.parametrize(
    ("source", "query"),
    [
        ((PROGRAMS / "symmetric_walk.py").read_text(), "E[t]"),
        ("x, t = 1, 0\nwhile x > 0:\n    x += normal(0, 1)\n    t += 1\n", "E[t]"),
        ("prize = 1\nwhile flip(0.5): prize *= 2\n", "E[prize]"),
        (GEOMETRIC, "E[3 ** n]"),
        ("x = 0\nwhile flip(0.5): x += abs(cauchy(0, 1))\n", "E[x]"),
    ],
)
def test_an_infinite_mean_is_never_estimated(source, query):
    assert holtzen.infer(source, query).high == math.inf


def test_every_answer_says_that_the_program_may_not_end():
    result = holtzen.infer("x = unif(0, 9)\nwhile x < 3: pass\n", "E[x]", "x > 5", "x")
    assert [answer.termination for answer in result.answers] == [(0.7, 0.7)] * 3
    assert result.answers[0].fraction == 6
    assert repr(result).count("ends with probability 0.7") == 3
    assert result.to_dict()["answers"][1]["termination"] == [0.7, 0.7]


@pytest.mark.parametrize(
    ("source", "truth"),
    [
        ("b = flip(0.5)\nobserve(normal(b, 1), 1.0)\nwhile not b: pass\n", 1 / (1 + math.exp(-0.5))),
        ("b = flip(0.7)\nwhile not b: pass\nobserve(normal(b, 1), 1.0)\n", 0.7),
    ],
)
def test_the_chance_of_ending_is_given_the_densities_before_the_loop(source, truth):
    ends, other = holtzen.infer(source, "terminates", "b").answers
    assert (ends.value, *other.termination) == pytest.approx([truth] * 3)


def test_densities_between_loops_leave_the_chance_of_ending_open():
    source = "b = flip(0.5)\nwhile flip(0.5): pass\nobserve(normal(b, 1), 1.0)\nwhile not b: pass\n"
    result = holtzen.infer(source, "terminates")
    assert result.low <= 1 / (1 + math.exp(-0.5)) <= result.high


def test_evidence_beside_a_density_still_rules_out_a_crash():
    source = (
        "n = unif(0, 1)\nobserve(n > 0)\nobserve(normal(n, 1), 2.0)\nt = 0\nwhile flip(0.5): t += 2 // n\n"
    )
    assert holtzen.infer(source, "E[t]").value == pytest.approx(2)


def test_a_random_chance_ends_a_linear_recursion_but_not_a_branching_one():
    source = "p = uniform(0, 1)\ndef f(): return 1 if flip(p) else {} + f()\nn = f()\n"
    assert holtzen.infer(source.format(1), "terminates").value == 1
    assert holtzen.infer(source.format("f()"), "terminates").low <= math.log(2)


def test_past_the_limit_the_unexplored_mass_is_the_width():
    model = holtzen.compile("x = 1\nwhile x > 0: x += 1 if flip(0.75) else -1\n")
    program = model._model.program([], ())
    low, high = findings.Analysis(program, ["bayes"], [4000]).termination().bounds
    assert low == pytest.approx(1 / 3) and low <= 1 / 3 and high == 1


def test_a_long_chain_keeps_its_relative_precision():
    source = "money = 5\nwhile 0 < money < 3000: money += 1 if flip(0.45) else -1\n"
    odds = Fraction(11, 9)
    result = holtzen.infer(source, "money > 0")
    assert result.method == "exact"
    assert result.value == pytest.approx(float((odds**5 - 1) / (odds**3000 - 1)), rel=1e-9, abs=0)


def test_a_wide_grid():
    source = "x = y = 0\nwhile abs(x) < 90 and abs(y) < 90:\n"
    source += "    if flip(0.5): x += 2 * flip(0.5) - 1\n    else: y += 2 * flip(0.5) - 1\n"
    result = holtzen.infer(source, "x == 90")
    assert (result.method, result.value) == ("exact", pytest.approx(0.25, rel=1e-9))


def test_evidence_too_unlikely_for_a_float():
    source = "x = flip(0.5)\nfor _ in range(400): observe(flip(0.01))\ny = x and nondet()\n"
    result = holtzen.infer(source, "y")
    assert (result.low, result.high) == (0, pytest.approx(0.5))


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("x = 5\nwhile flip(0.5):\n    x -= 1\n    y = 1 / x\n", 4, "ZeroDivisionError"),
        ("x = 1\nwhile flip(0.5):\n    x += normal(0, 1)\n    y = normal(0, x)\n", 4, "sigma"),
        ("while flip(0.5):\n    x = 1\ny = x\n", 3, "unassigned"),
        ("x = 1\nwhile True: x = flip(0.5)\n", 2, "never ends"),
        ("x = 0\nwhile flip(0.5): x += 2\nobserve(x == 3)\n", 3, "impossible evidence"),
    ],
)
def test_refusal(source, line, words):
    with pytest.raises(holtzen.InputError, match=words) as refusal:
        holtzen.infer(source, "x == 1")
    assert refusal.value.span.line == line


def test_a_list_with_two_names_is_not_copied():
    source = "a = b = [0]\nwhile flip(0.5):\n    a = b = [unif(1, 2)]\na[0] = 7\n"
    assert holtzen.infer(source, "b[0] == 7").value == 1


def test_a_question_that_cuts_a_loop_leaves_the_next_exact():
    model = holtzen.compile(GEOMETRIC)
    assert model.infer("str(n) == '0'").value == pytest.approx(0.5)
    assert model.infer("E[n]").fraction == 1


def test_only_the_engines_named_answer():
    assert holtzen.infer(GEOMETRIC, "n == 1", engines=["sampling"]).method == "sampled"


def test_analyze_gives_the_mean_of_each_counter_by_default():
    answers = holtzen.analyze(GEOMETRIC + "    x = unif(1, 6)\n").answers
    assert [(own.query, own.fraction) for own in answers] == [("terminates", 1), ("E[n]", 1)]


def test_what_a_query_calls_earns_nothing():
    source = "def f():\n    while flip(0.5): reward(5)\n    return flip(0.5)\nreward(1)\n"
    assert [own.value for own in holtzen.infer(source, "E[reward]", "f()", "E[reward]").answers] == [
        1,
        0.5,
        1,
    ]


def test_a_chance_below_that_of_being_cut_off_is_not_called_zero():
    result = holtzen.infer("h = []\nwhile flip(0.5): h.append(0)\n", "len(h) >= 150")
    assert result.low <= 2.0**-150 <= result.high < 1e-12


def test_a_list_that_grows_under_its_loop_with_no_bound():
    source = "q = [0]\nfor age in q:\n    if flip(0.1): q.append(age + 1)\n"
    assert holtzen.infer(source, "len(q) > 2").value == pytest.approx(0.01)


@pytest.mark.parametrize("loop", ["while todo:\n    u = todo.pop()", "for u in todo:"])
def test_a_search_whose_end_cannot_be_proved_is_refused(loop, monkeypatch):
    """With a continuous chance, no exact engine is tried, which would take long to give up."""
    monkeypatch.setattr("holtzen.frontend.unrolling.MOST_UNSETTLED_NODES", 3000)
    source = f"""p = beta(7, 3)
near = [[v for v in range(8) if abs(u - v) in (1, 3) and flip(p)] for u in range(8)]
seen, todo = {{0}}, [0]
{loop}
    for v in near[u]:
        if v not in seen:
            seen.add(v)
            todo.append(v)
"""
    with pytest.raises(holtzen.NoAnswer, match=r"(?s)<model>:4:.*when this ends.*reachable"):
        holtzen.infer(source, "7 in seen")


def test_values_too_large_for_a_float_give_bounds():
    result = holtzen.infer("n = 0\nwhile n < 3000 and flip(0.1): n += 1\ny = 4**n\n", "E[y]")
    assert 1.49 < result.low <= 1.5 + 1e-12 and result.high >= 1.5


def test_samples_follow_the_loop():
    draws = holtzen.sample(GEOMETRIC + "observe(n > 0)\n", "n", n=4000)
    assert draws.method == "exact" and min(draws["n"]) == 1
    assert draws["n"].mean() == pytest.approx(2, abs=0.1)


def test_analyze_prints_invariants_and_proves_bounds(capsys):
    assert main(["analyze", str(PROGRAMS / "asymmetric_walk.py"), "--query", "E[t]", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert "E[2x' + t'] = 2x + t" in report["summaries"][0]["lines"]
    assert 2 <= report["answers"][0]["low"] <= 3.2512 <= report["answers"][0]["high"] <= 6


def test_analyze_shows_the_policy():
    source = "x = 1\nwhile 0 < x < 3:\n    up = nondet()\n    x += 1 if flip(0.9 if up == (x == 1) else 0.1) else -1\n"
    report = holtzen.analyze(source, "x == 3", domain="reward")
    assert (report.low, report.high) == (pytest.approx(0.01 / 0.91), pytest.approx(0.81 / 0.91))
    assert report.policies[1].lines == ["line 3: True, but False where x = 2"]


def test_a_long_program_is_lowered_in_short_segments():
    source = "t = 0\nfor _ in range(600):\n    if uniform(0, 1) < 0.3: t += 1\n"
    assert holtzen.analyze(source, "E[t]", domain="invariants").fraction == 180


def test_a_counter_in_a_long_body_is_still_a_reward():
    """One round is expected, and the sums for 1 to 30 add up to comb(31, 3)."""
    result = holtzen.infer("x = 0\nwhile flip(0.5):\n    x += sum(range(unif(1, 30)))\n", "E[x]")
    assert (result.method, result.fraction * 30) == ("exact", math.comb(31, 3))
