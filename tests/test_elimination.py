"""Sparse tables and the rewrites that come before elimination, against enumeration under CPython."""

import math
import random

import pytest

import holtzen
from benchmarks.benchmark import MODELS
from holtzen.inference.engines import elimination
from holtzen.inference.protocol import Decline
from tests.differential import check_finite
from tests.oracle import enumerate_runs, frozen, marginal


@pytest.fixture
def sparse(monkeypatch):
    def refuse(subquery):
        raise Decline("dense tables are switched off")

    monkeypatch.setattr(elimination, "Lowering", refuse)


@pytest.fixture(params=["dense", "sparse"])
def tables(request):
    if request.param == "sparse":
        request.getfixturevalue("sparse")


def check(body, *queries, engine="elimination"):
    source = f"from holtzen import *\n{body}"
    truth = enumerate_runs(source, queries)
    for place, answer in enumerate(holtzen.infer(source, *queries, engines=engine).answers):
        expected = marginal(truth, place)
        assert answer.method == "exact"
        if answer.distribution is None:
            assert answer.value == pytest.approx(expected.get(True, 0), rel=1e-9, abs=0), source
        else:
            found = {frozen(row.value): row.probability for row in answer.distribution}
            assert found == pytest.approx(expected, rel=1e-9), source


def test_sparse_tables_agree_with_cpython_on_generated_programs(sparse):
    outcomes = [check_finite(seed)["elimination"] for seed in range(300, 330)]
    assert outcomes.count("agreed") > len(outcomes) / 2


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("engine", ["elimination", "sdd"])
def test_reachability_in_random_graphs(sparse, directed, engine):
    generator = random.Random(0)
    for _ in range(12):
        ends = [(0, 1), *((generator.randrange(7), generator.randrange(7)) for _ in range(15))]
        ups = [
            *(f"flip(0.{k})" for k in range(2, 9)),
            *generator.choices(["True", "False", "a", "not a"], k=9),
        ]
        generator.shuffle(ups)
        links = ", ".join(f"({a}, {b}, {up})" for (a, b), up in zip(ends, ups, strict=True))
        body = f"a = flip(0.4)\nr = reachable([{links}], 0, {directed})"
        vertices = sorted({end for pair in ends for end in pair})
        check(body, *(f"r[{vertex}]" for vertex in vertices), "sum(r.values())", engine=engine)


def test_a_grid_is_exact_whichever_way_its_links_are_listed():
    """By symmetry, both pairs of opposite corners are as likely to be joined."""
    size = 8
    edges = [(v, v + 1) for v in range(size**2) if v % size < size - 1]
    edges += [(v, v + size) for v in range(size**2 - size)]
    source = "from holtzen import *\nr = reachable([(a, b, flip(0.6)) for a, b in data('e')], data('s'))"
    first = holtzen.infer(source, f"r[{size**2 - 1}]", data={"e": edges, "s": 0})
    random.Random(0).shuffle(edges)
    second = holtzen.infer(source, f"r[{size**2 - size}]", data={"e": edges, "s": size - 1})
    assert (first.method, second.method) == ("exact", "exact")
    assert first.value == pytest.approx(second.value, rel=1e-9)


def test_loops_and_searches_that_leave_early(tables):
    check(
        """
def play(stand):
    total = 0
    while total < stand:
        total += unif(1, 3)
    return total

def search(depth):
    return depth > 0 and (flip(0.2) or (flip(0.7) and search(depth - 1)))

a, b, found = play(5), play(4), search(5)
observe(a != b or found)
""",
        "a",
        "(a > b, found)",
    )


def test_sums_under_thresholds_and_moduli(tables):
    generator = random.Random(1)
    for _ in range(40):
        lines = ["s = unif(-1, 2)", "t = 0"]
        for _ in range(6):
            k, old = generator.randint(-9, 9), generator.choice(["s", "t", "s - s // 2"])
            steps = [
                f"s += {k} * flip(0.3)",
                f"t = {old} - unif(0, 1)",
                f"s = s + t if flip(0.6) else {k} - s",
            ]
            lines.append(generator.choice([*steps, steps[0], f"t = t * {k} + {old}"]))
        k, m = generator.randint(-8, 8), generator.randint(2, 5)
        tests = [f"s > {k}", f"s + t <= {k}", f"s - t == {k}", f"(s + t) % {m}", f"s % {m} == t % 3"]
        check("\n".join(lines), *generator.sample(tests, generator.randint(1, 2)))


def test_a_sign_of_a_product_too_wide_to_list():
    source = "from holtzen import *\nx, y = unif(-400, 400), unif(-300, 500)"
    result = holtzen.infer(source, "x * y > 0", engines="elimination")
    assert result.value == pytest.approx(400 * 800 / 801**2, rel=1e-9)


def test_the_mode_of_many_coins_given_their_sum():
    chances = [(17 * i % 60 + 1) / 62 for i in range(60)]
    source = f"from holtzen import *\ncoins = [flip(p) for p in {chances}]\nobserve(sum(coins) == 20)"
    heads = [p >= sorted(chances)[40] for p in chances]
    counts = [1.0]
    for p in chances:
        counts = [a * (1 - p) + b * p for a, b in zip([*counts, 0], [0, *counts], strict=True)]
    weight = math.prod(p if head else 1 - p for p, head in zip(chances, heads, strict=True))
    result = holtzen.infer(source, "MAP[coins]")
    assert result.answers[0].most_probable == heads
    assert result.value == pytest.approx(weight / counts[20], rel=1e-9)


REPEATS = """
xs = [unif(1, 3) for _ in range(5)]
kinds = len(set(xs))
pair, apart = False, True
for i in range(5):
    for j in range(i + 1, 5):
        pair = pair or xs[i] == xs[j]
        apart = apart and (xs[i] != xs[j] or j > 2)
"""


@pytest.mark.parametrize(
    "query",
    [
        "kinds",
        "pair",
        "(apart, kinds)",
        "xs[2] in xs[:2] or flip(0.5)",
        "xs[3] in xs[1:3]",
        "(xs[0], kinds)",
        "xs[0] == xs[1] and xs[1] == xs[2]",
        "xs[2] == xs[0] or xs[2] != xs[1]",
    ],
)
def test_uniform_draws_that_are_checked_for_repeats(query):
    check(f"{REPEATS}\nq = {query}", "q")


def test_sixty_birthdays_are_exact():
    result = holtzen.infer(
        "from holtzen import *\nb = [unif(1, 365) for _ in range(60)]", "len(set(b)) == 60"
    )
    assert (result.method, result.value) == ("exact", pytest.approx(math.perm(365, 60) / 365**60, rel=1e-9))


@pytest.mark.parametrize("gain", [1, 2])
def test_counters_whose_sum_may_be_fixed(gain):
    body = f"""
red, blue = 1, 2
for _ in range(6):
    if flip(red / (red + blue)):
        red += 1
    else:
        blue += {gain}
"""
    check(body, "red", "red + blue < 10", "red - blue")


def test_a_stock_less_what_was_sold():
    body = """
stock, missed, over = 5, 0, 0
for _ in range(4):
    demand = unif(0, 3)
    sold = min(stock, demand)
    missed, over = missed + (demand - sold), over + (stock - max(demand, stock))
    stock -= sold - 1
"""
    check(body, "(stock, missed, over)")


def test_a_lottery_is_exact():
    source = """from holtzen import *
balls = list(range(1, 50))
drawn = [balls.pop(unif(0, len(balls) - 1)) for _ in range(6)]
matches = sum(ball in (3, 11, 19, 27, 38, 44) for ball in drawn)"""
    (answer,) = holtzen.infer(source, "matches", engines="elimination").answers
    expected = [math.comb(6, k) * math.comb(43, 6 - k) / math.comb(49, 6) for k in range(7)]
    assert [row.probability for row in answer.distribution] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("extra", ["9", "unif(4, 8)", "'joker'"])
@pytest.mark.parametrize(
    "queries",
    [
        ["sum(ball in (2, 5) for ball in drawn)", "drawn[2] == 9"],
        ["drawn[1] == 3 or drawn[2] == drawn[0]"],
        ["drawn[2] != 77", "drawn[1] == 1"],
        ["drawn[2] == 2", "drawn[1]"],
    ],
)
def test_values_that_are_moved_about_keep_every_difference_that_is_read(sparse, extra, queries):
    body = f"""balls = [*range(7), {extra}]
drawn = [balls.pop(unif(0, len(balls) - 1)) for _ in range(3)]
observe(drawn[1] != 6)"""
    check(body, *queries)


@pytest.mark.parametrize("engine", ["elimination", "sdd"])
@pytest.mark.parametrize(
    "update",
    [
        "xs[i] += 2",
        "xs[i] = xs[i] * 3 % 5 - xs[j]",
        "xs[i - 1] ^= xs[i]",
        "xs[i], xs[j] = xs[j] + i, -xs[i]",
        "xs[0] = xs[i] + 1 if i == 2.0 or j == 7 else xs[1]",
    ],
)
def test_updates_at_a_random_index(update, engine):
    body = f"xs = [unif(0, 1), 3, unif(1, 2)]\nfor _ in range(2):\n    i, j = unif(0, 2), unif(0, 2)\n    {update}"
    check(body, "xs[0]", "xs[2] - xs[1]", engine=engine)


def test_a_hamming_code_of_31_bits_is_exact():
    """The word arrives whole exactly if at most one bit flips."""
    program = MODELS / "untuned" / "hamming.py"
    (answer,) = holtzen.infer(program, "ok", data={"n": 31}).answers
    assert (answer.method, answer.value) == (
        "exact",
        pytest.approx(0.98**31 + 31 * 0.02 * 0.98**30, rel=1e-9),
    )


@pytest.mark.parametrize("engine", ["elimination", "sdd"])
@pytest.mark.parametrize("taken", ["binomial(left, 0.3)", "unif(0, left)", "unif(left - 1, left)"])
def test_what_is_left_after_draws_from_a_count(taken, engine):
    check(f"left = unif(2, 3)\nfor _ in range(2):\n    left -= {taken}", "left", engine=engine)


def _loop_with_exits(generator):
    def test():
        name, k = generator.choice("xy"), generator.randint(-2, 3)
        forms = [f"{name} == {k}", f"{name} >= {k}", f"{k} > {name}", f"abs({name}) > {abs(k)}", "x < y"]
        return generator.choice([*forms, f"abs({name}) <= 1", f"not -1 < {name} < 3", f"{name} != {k}"])

    def exit():
        condition = generator.choice([test(), f"{test()} or {test()}", f"{test()} and {test()}"])
        jump = generator.choice(["break", "break", "continue", "return x, y + 10, seen"])
        return generator.choice(
            [
                f"if {condition}: {jump}",
                f"if {condition}: seen.append(y); {jump}",
                f"if {condition}: x -= 1\n        elif {test()}: {jump}",
                f"if {condition}:\n            if flip(0.5): {jump}",
            ]
        )

    steps = ["x += 1 if flip(0.4) else -1", "y = y + x", "y, x = x, y", "y -= 0.5", "x = 2 * x - unif(0, 1)"]
    lines = [exit(), exit(), *generator.sample(steps, 2)]
    generator.shuffle(lines)
    body = "\n        ".join(lines)
    return f"""def walk(x, y):
    seen = []
    for t in range(4):
        {body}
    return x, y + t, seen
x, y, seen = walk(unif(0, 1) + 1, unif(-1, 1))"""


@pytest.mark.parametrize("seed", range(30))
def test_loops_go_on_with_the_values_that_have_not_left(seed):
    check(_loop_with_exits(random.Random(seed)), "(x, y)", "sum(seen)")


def test_a_long_walk_between_barriers():
    """Nearly all of it has ended after 400 steps, so the fair walk is absorbed at 0 with chance 1 - 3/10."""
    source = """from holtzen import *
x = 3
for _ in range(400):
    x += 1 if flip(0.5) else -1
    if x == 0 or x == 10:
        break"""
    result = holtzen.infer(source, "x == 0", engines="elimination")
    assert result.value == pytest.approx(0.7, abs=1e-7)


@pytest.mark.parametrize(
    "query",
    [
        "top >= 3",
        "low < -2",
        "top - low > 4",
        "max(top, x) == 2",
        "sorted([x, top, -low])[1] > 2",
        "rose and top < 4",
    ],
)
def test_thresholds_on_running_extremes(tables, query):
    body = """x = top = low = 0
for _ in range(5):
    x += 3 * unif(-1, 1) + 1
    rose = top < x
    top, low = max(top, x), min(x, low)"""
    check(body, query)


def _tally(generator):
    key = generator.choice(["unif(0, 1)", "unif(1, 3)", "'ab'[unif(0, 1)]", "[1, True, 2.0][unif(0, 2)]"])
    steps = [
        "d[k] = d.get(k, 0) + 1",
        "d[k] = d.get(k, 0) + i; s.add(k)",
        "d.setdefault(k, i)",
        "if i != 3: s.add(k)",
        "if k in s: d[k] = len(s)",
        "if len(d) > 1: d[1] = i; s.add(1)",
        "if i == 2: d.pop(k, 0); s.discard(k)",
        "if i == 3 and d: d.popitem()",
        "for own in d: d[own] += 1",
        "if d.get(k) == 2: break",
    ]
    body = "\n    ".join(generator.sample([*generator.sample(steps, 3), *steps[1:2]], 4))
    return (
        f"d, s = {generator.choice(['{}', '{2: 0}'])}, set()\nfor i in range(5):\n    k = {key}\n    {body}"
    )


@pytest.mark.parametrize("seed", range(12))
def test_tallies_of_more_keys_than_there_are_values(seed):
    queries = "tuple(d.items())", "max(d, key=d.get, default=None) == 1", "(len(s), 1 in s, 'a' in s)"
    check(_tally(random.Random(seed)), *queries)


def test_a_long_tally_is_exact():
    source = (
        "from holtzen import *\nd = {}\nfor _ in range(150):\n    k = unif(1, 2)\n    d[k] = d.get(k, 0) + 1"
    )
    result = holtzen.infer(source, "max(d.values()) == 75")
    assert (result.method, result.value) == ("exact", pytest.approx(math.comb(150, 75) / 2**150, rel=1e-9))


def test_a_sum_of_large_integers_far_apart(sparse):
    check("x = sum(3**k * 10**15 * unif(-1, 1) for k in [0, 1, 0, 2, 1])", "x > 10**15")


def _queue(generator):
    steps = [
        "if flip(0.5): q.append(i)\n    elif q: out += q.pop()",
        "if len(q) < 2 and flip(0.4): q.append(-i)",
        "if q and flip(0.3): out = 2 * out + q.pop(0)",
        "if 1 in q: q.remove(1)",
        "if out % 2: q += [7]",
        "for own in q:\n        if own == 2: q.pop(0)",
    ]
    body = "\n    ".join(generator.sample([*generator.sample(steps[1:], 2), steps[0]], 3))
    return f"q, out = [], 0\nfor i in range(4):\n    {body}"


@pytest.mark.parametrize("seed", range(12))
def test_queues_and_stacks(seed):
    check(_queue(random.Random(seed)), "out", "len(q)", "sum(k * own for k, own in enumerate(q))")
