"""Programs mean what they mean under CPython."""

import math
import random

import pytest

import holtzen
from tests.oracle import enumerate_runs, frozen, marginal

PROGRAMS = {
    "closures": """
def counter():
    n = 0
    def step(by=1, *, twice=False):
        nonlocal n
        n += by * (2 if twice else 1)
        return n
    return step
f, g = counter(), counter()
for _ in range(3):
    (f if flip(0.3) else g)(unif(1, 2), twice=flip(0.5))
x = (f(0), g(0))
""",
    "each kind of pattern": """
def f(v):
    match v:
        case None: return "none"
        case True: return "yes"
        case int(n) | float(n) if n > 1: return n
        case []: return "empty"
        case [1, y] | [y, 2] if flip(0.5): return "pair", y
        case (a, *rest) as whole: return a, len(rest), len(whole)
        case {"k": [y, *_], **others}: return y, len(others)
        case {"k": 0}: return "zero"
        case str(): return v.upper()
some = [unif(1, 2) for _ in range(unif(0, 2))]
x = f([None, flip(0.5), unif(1, 2), 2.5, "ab", some, {"k": [3] if flip(0.5) else 0, "j": 1}, {}, {1}][unif(0, 8)])
""",
    "a pattern that fails binds nothing": "x = 7\nmatch [unif(0, 1), unif(0, 1)]:\n    case [x, 1]:\n        pass",
    "jumps out of a match": """
x = 0
for _ in range(4):
    match unif(0, 2):
        case 0: continue
        case 1 if x: break
    x += 1
""",
    "a random range is no list": "r = range(unif(0, 3))\nx = r == [0, 1], r == range(2), isinstance(r, list), str(r)",
    "a search whose queue grows as it is read": """
links = [(a, b) for a in range(4) for b in range(4) if a != b and (a + b) % 3 and flip(0.6)]
queue, x = [0], []
for place, u in enumerate(queue):
    if place == 3 and flip(0.5): break
    queue += [b for a, b in links if a == u and b not in queue]
    x.append(u)
""",
    "a range holds no bools": "r = range(flip(0.5), unif(1, 2))\nx = str(r.start), str(list(r))",
    "type parameters": "def f[T](a: T) -> Unknown:\n    b: list[T] = [a]\n    return b\nx = f(flip(0.3))",
    "nested f-strings": 'd = {"a": unif(1, 2)}\nx = f"{d["a"]:>{unif(2, 3)}}{"\\n".join([f"{d["a"] / 3:.5_f}"])}"',
    "a strict map": "n = unif(1, 2)\nx = list(map(max, range(n), [1] * n, strict=True))",
    "a print of one's own": "x = []\ndef print(line):\n    x.append(line)\nprint(f'{flip(0.3)}')",
    "a name bound in a default": "y = 7\ndef f():\n    return (lambda a=(y := unif(0, 1)): a + y)()\nx = f(), y",
    "recursion to a random depth": "def f(n):\n    return n if n < 2 else f(n - 1) + f(n - 2)\nx = f(unif(0, 7))",
    "a loop that ends by itself": "a, b = unif(1, 12), unif(1, 12)\nwhile b:\n    a, b = b, a % b\nx = a",
    "a return through two loops": """
def search():
    for i in range(3):
        for j in range(3):
            if flip(0.2):
                break
            if flip(0.3):
                return i, j
        else:
            continue
        observe(flip(0.5))
x = search()
""",
    "a row chosen at random is an alias": "m = [[0, 0], [0, 0]]\nrow = m[unif(0, 1)]\nrow[unif(0, 1)] += 1\nx = m",
    "a queue that grows as it is read": "x = [0]\nfor n in x:\n    if n < 3 and flip(0.5):\n        x.append(n + 1)",
    "dealing without replacement": "deck = list('abcd')\nx = [deck.pop(unif(0, len(deck) - 1)) for _ in range(3)]",
    "ties follow the order of insertion": """
counts = {}
for _ in range(4):
    face = unif(1, 3)
    counts[face] = counts.get(face, 0) + 1
x = max(counts, key=counts.get)
""",
    "a table keyed by tuples": """
table = {(a, b): 0.1 + 0.3 * a + 0.4 * b for a in (False, True) for b in (False, True)}
x = flip(table[flip(0.3), flip(0.6)])
""",
    "a generator stops at the first hit": """
def test(n):
    observe(flip(0.5))
    return flip(0.4)
x = any(test(n) for n in range(3))
""",
    "one iterator zipped with itself": "it = iter([flip(0.5), 1, 2, 3, 4])\nx = list(zip(it, it))",
    "zip stops a generator": "x = list(zip([7, 8], (2 // n for n in [unif(1, 2), 1, 0])))",
    "`in` stops a generator": "n = []\nhit = True in (n.append(1) or flip(0.5) for _ in range(3))\nx = len(n)",
    "reversed and items are live": """
a, d, x = [0, 0, 1], {"p": unif(0, 1), "q": 0}, []
for n in reversed(a):
    a[0] += n + flip(0.5)
    x.append(n)
for key, value in d.items():
    d["q"] = value + 1
    x.append(value)
""",
    "an iterator goes on where it stopped": "it = iter(range(4))\nunif(1, 5) in it\nx = (next(it, 0), *it)",
    "a loop advances its own iterator": """
it, x = iter([1, 2, 3, 4, 5]), []
for n in it:
    x.append((n, next(it, None) if flip(0.5) else 0))
""",
    "resuming": "g = (u + v for u in (0, 10) for v in range(3) if flip(0.5))\nx = (next(g, None), sum(g))",
    "zip of generators": "x = list(zip((n for n in range(3) if flip(0.5)), (2 // n for n in [1, 2, 1]), 'ab'))",
    "a loop sees a change to a list with gaps": """
xs, x = [n for n in range(4) if n or flip(0.5)], []
for n in xs:
    xs[-1] += 10
    x.append(n)
""",
    "a loop sees a change to a list chosen at random": """
x = [[1, 2, 3], [4, 5]][unif(0, 1)]
for at, n in enumerate(x):
    x[(at + 1) % len(x)] += n
""",
    "removing during a loop": "x = [unif(0, 1) for _ in range(4)]\nfor n in x:\n    if n:\n        x.remove(n)",
    "reversed stops at a shortened list": """
xs, x = [n for n in range(4) if n or flip(0.5)], []
for n in reversed(xs):
    x.append(n)
    del xs[unif(1, 3):]
""",
    "frozensets as keys": """
cost = {frozenset("ab"): 1, frozenset("bc"): 2}
ends = frozenset(["b", categorical({"a": 0.2, "b": 0.3, "c": 0.5})])
alias = ends
alias |= {"z"}
x = (cost.get(ends), ends, len(alias))
""",
    "a search that pops from a set": """
links, x, frontier = {(0, 1): flip(0.5), (1, 2): flip(0.5), (0, 2): flip(0.5)}, {0}, {0}
while frontier:
    here = frontier.pop()
    for (a, b), up in links.items():
        if up and a == here and b not in x:
            x.add(b)
            frontier.add(b)
""",
    "popitem": "d = {n: -n for n in range(3) if not n or flip(0.5)}\nx = (d.popitem(), d)",
    "types": """
y = [1, 2.5, None, "a", [1]][unif(0, 4)]
x = (type(y) is int, isinstance(y, float | None), type(y) == list, callable(y), list.count([1, y], 1))
""",
    "a starred argument is read after the keywords": "xs = []\nx = (lambda *a, k: a)(*xs, k=xs.append(flip(0.5)))",
    "a random loop extends a list": "x = []\nn = 0\nwhile n < 2 and flip(0.5):\n    n += 1\n    x += [n, 0]",
    "a list that grows": "x = [1, 2]\nfor n in x:\n    if len(x) < 4 and flip(0.5):\n        x.append(n)",
    "small integers in a set": "v = [unif(1, 3), unif(1, 3)]\nx = max(set(v), key=v.count)",
    "collatz": "n, x = unif(1, 30), 0\nwhile n != 1:\n    n = 3 * n + 1 if n % 2 else n // 2\n    x += 1",
    "floats of a wide range": "import math\nn = unif(1, 6000)\nx = (math.floor(math.log10(n)), round(n / 2) % 2)",
    "a long chain from one draw": "x = unif(0, 3)\nfor n in range(2500):\n    x = (x * 3 + n) % 4",
    "many values of one draw": "n = unif(1, 50)\nx = (n, n + 1, n * 2, n * n)",
    "links that may be absent": "x = sorted(reachable([(n, n + 1, flip(0.5)) for n in range(3) if flip(0.5)], 0))",
    "sorting by counting": "x = sorted([unif(1, 3) for _ in range(5)], reverse=True)",
    "None or a number": "y = unif(1, 3) if flip(0.5) else None\nx = -1 if y is None else y * 2",
    "strings": "w = categorical({'ab': 0.5, 'c': 0.5})\nx = f'{w * unif(1, 2)}-{flip(0.5)}'.split('-')[0].upper()",
    "math": "import math as m\nx = m.gcd(unif(1, 12), 12) + round(m.log2(unif(1, 8))) + m.comb(4, unif(0, 4))",
    "a long elif chain": "n = unif(0, 11)\nif n == 0:\n    x = 0\n"
    + "".join(f"elif n == {k}:\n    x = unif(0, {k % 3})\n" for k in range(1, 11))
    + "else:\n    x = None",
}


def assert_matches_cpython(source, engine=()):
    (answer,) = holtzen.infer(source, "[x]", engines=engine).answers
    assert answer.method == "exact"
    found = {frozen(row.value): row.probability for row in answer.distribution}
    assert found == pytest.approx(marginal(enumerate_runs(source, ["[x]"]), 0), rel=1e-9)


@pytest.mark.parametrize("source", PROGRAMS.values(), ids=PROGRAMS)
def test_program(source):
    assert_matches_cpython(source + "\n")


@pytest.mark.parametrize("operator", ["+", "-", "*", "//", "%", "&", "|", "^", "<", "<=", "=="])
@pytest.mark.parametrize("engine", ["sdd", "elimination"])
def test_integer_operators_with_both_signs(operator, engine):
    assert_matches_cpython(f"a = unif(-21, 18)\nb = unif(-9, 10)\nx = a {operator} (b or 3)\n", engine)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_reachable(seed, directed):
    generator = random.Random(seed)
    links = ", ".join(f"({generator.randrange(6)}, {generator.randrange(6)}, flip(0.6))" for _ in range(9))
    assert_matches_cpython(f"x = sorted(reachable([{links}], 0, directed={directed}).items())\n")


def test_deep_recursion_needs_no_higher_recursion_limit():
    source = "def f(n):\n    return 0 if n == 0 else f(n - 1) + flip(0.5)\nx = f(900)\n"
    assert holtzen.infer(source, "x == 450").value == pytest.approx(math.comb(900, 450) / 2**900)


@pytest.mark.parametrize(
    "loop",
    [
        "for x, y in zip(xs, ys):\n    observe(normal(slope * x, 1), y)",
        "for i in range(len(xs)):\n    mean = slope * xs[i]\n    observe(mean + normal(0, 1) == ys[i])",
        "shift = 0\nfor x, y in zip(xs, ys):\n    observe(normal(slope * (x + shift - shift), 1), y)\n    shift += 1",
    ],
    ids=["rows", "indices", "carried state"],
)
def test_long_loops_over_data(loop):
    generator = random.Random(0)
    xs = [generator.randint(-3, 3) for _ in range(2500)]
    ys = [0.7 * x + generator.gauss(0, 1) for x in xs]
    source = f"xs, ys = data('xs'), data('ys')\nslope = normal(0, 1)\n{loop}\n"
    posterior_mean = sum(x * y for x, y in zip(xs, ys, strict=True)) / (1 + sum(x * x for x in xs))
    assert holtzen.infer(source, "E[slope]", data={"xs": xs, "ys": ys}).value == pytest.approx(posterior_mean)


def test_large_integers_in_a_long_loop_stay_exact():
    source = "a = flip(0.5)\nfor t in range(1700000001, 1700004001, 2):\n    observe(normal(0.001 * a, 1), t * t % 2)\n"
    assert holtzen.infer(source, "a").value == pytest.approx(1 / (1 + math.exp(-2000 * (1 - 0.999**2) / 2)))


def test_an_input_first_read_in_a_branch_is_not_changed_for_the_other():
    source = "if flip(0.25):\n    data('xs').append(1)\nn = len(data('xs'))\n"
    assert holtzen.infer(source, "n == 1", data={"xs": []}).value == 0.25


def test_missing_values_in_a_long_loop_observe_nothing():
    seen = [True, None, False, True] * 600
    source = "p = beta(1, 1)\nfor y in data('seen'):\n    observe(flip(p), y)\n"
    assert holtzen.infer(source, "E[p]", data={"seen": seen}).value == pytest.approx(1201 / 1802)
