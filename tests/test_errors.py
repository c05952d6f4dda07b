"""Bad input names its place and its cause."""

import pytest

import holtzen

REFUSALS = [
    ("x = flip(0.5\n", "1:9", "SyntaxError"),
    ("RED = 0\nmatch unif(0, 1):\n    case RED: x = 0\n    case _: x = 1\n", "3:10", "unreachable"),
    ("match 0, 1:\n    case (x, x): pass\n", "2:14", "multiple assignments"),
    ("x = 0\ndef f():\n    nonlocal x\n    x = 1\nf()\n", "3:5", "no binding for nonlocal"),
    ("x = dict(a=0, a=1)['a']\n", "1:15", "keyword argument repeated"),
    ("x = 1\nif x:\n    return\n", "3:5", "'return' outside function"),
    ("for x in 0, 1:\n    def f():\n        break\n", "3:9", "'break' outside loop"),
    ("type Coin = bool\n", "1:1", "a type statement is not supported"),
    ("x = t'{1}'\n", "1:5", "a t-string is not supported"),
    ("T = 1\ndef f[T]():\n    return T\nx = f()\n", "3:12", "'T'"),
    ("x = list(map(max, [1], [1] * unif(1, 2), strict=True))\n", "1:5", "differ in length"),
    ("class A:\n    pass\n", "1:1", "class is not supported"),
    ("x = 1\nimport os\n", "2:1", "cannot import 'os'"),
    ("x = (1).__class__\n", "1:5", "__class__"),
    ("x = '{0.__class__}'.format(1)\n", "1:5", "attribute"),
    ("x = open('f')\n", "1:5", "not supported"),
    ("é = 1\nx = é + flop(0.5)\n", "2:9", "Did you mean 'flip'"),
    ("x = normal(0, -1)\n", "1:5", "sigma must be a number above 0, not -1"),
    ("x = normal(0, normal(1, 1))\n", "1:5", "sigma must be"),
    ("x = unif(3, 1)\n", "1:5", "lo must not exceed hi"),
    ("x = unif(0, 2.5)\n", "1:5", "integer"),
    ("x = flip()\n", "1:5", "flip(p)"),
    ("x = categorical([[0.5, 0.5], [0.5, 0.4]][unif(0, 1)])\n", "1:5", "sum to 0.9"),
    ("x = [1, 2][unif(0, 2)]\n", "1:5", "IndexError"),
    ("x = {1: 2}[unif(0, 1)]\n", "1:5", "KeyError"),
    ("if flip(0.5):\n    y = 1\nx = y\n", "3:5", "unassigned on some runs"),
    ("x = unif(0, 9)\nassert x < 9\nobserve(x < 9)\n", "2:1", "AssertionError"),
    ("import math\nx = normal(9, 1)\ny = math.log(x)\n", "3:5", "log"),
    ("z = normal(0, 1)\nobserve(z == 0)\nx = 1 / z\n", "3:5", "ZeroDivisionError"),
    ("z = normal(0, 1)\nobserve(z == 1)\nassert z != 1\nx = 1\n", "3:1", "AssertionError"),
    ("x = normal(0, 1) + 10**400\n", "1:5", "float's range"),
    ("x = normal(10**400, 1)\n", "1:5", "mu must be"),
    ("d = {0: 1}\nfor k in d:\n    d[k + 1] = 0\n", "2:10", "changes size"),
    ("d = {0: 1}\nfor k in d:\n    if flip(0.5):\n        d[k + 1] = d.pop(k)\n", "2:10", "or keys"),
    ("s = {0}\nfor k in s:\n    if flip(0.5):\n        s.add(1)\n", "2:10", "changes size"),
    ("x = (0, 1)[pow(unif(0, 20) - 9, 1, 5) // 2]\n", "1:5", "IndexError"),
    ("x = {[1] if flip(0.5) else (1,)}\n", "1:5", "unhashable"),
    ("x = {**[(1, 2)]}\n", "1:5", "not a mapping"),
    ("x = round([normal(0, 1)])\n", "1:5", "TypeError"),
    ("for x in None:\n    pass\n", "1:10", "not iterable"),
    ("x = unif(0, 1) + 'a'\n", "1:5", "TypeError"),
    ("def f(a):\n    return a\nx = f(1, 2)\n", "3:5", "takes 1 arguments"),
    ("x = len(1, 2)\n", "1:5", "len()"),
    ("x = data('n')\n", "1:5", "--data n=VALUE"),
    ("def f(n):\n    return f(n + 1)\nx = f(0)\n", "2:12", "RecursionError"),
    ("x = 10 ** 10 ** 10\n", "1:5", "limit"),
    ("x = [0] * 10 ** 10\n", "1:5", "limit"),
    (
        "x = uniform(0, 1)\nobserve(x > 0.5)\nobserve(x < 0.25)\nobserve(x > 2)\n",
        "3:1",
        "impossible evidence",
    ),
]


@pytest.mark.parametrize(("source", "place", "words"), REFUSALS)
def test_refusal(source, place, words):
    with pytest.raises(holtzen.InputError) as refusal:
        holtzen.infer(source, "x == 1")
    assert str(refusal.value).startswith(f"<model>:{place}: ")
    assert words in refusal.value.cause + refusal.value.advice


@pytest.mark.parametrize(
    "source",
    [
        "d = unif(0, 2)\nobserve(d > 0)\nx = 2 // d\n",
        "a = flip(0.5)\nif a:\n    y = 1\nx = y if a else 2\n",
        "n = unif(0, 1)\nx = 1 / 0 if n * n > n else n\n",
        "import math\nz = normal(0, 1)\nx = int(math.sqrt(z) > 0) if z > 0 else 0\n",
        "x = int(1 / (normal(0, 1) - normal(0, 1)) > 0)\n",
    ],
)
def test_a_crash_that_cannot_happen_is_no_error(source):
    result = holtzen.infer(source, "x == 1")
    assert result.value == pytest.approx(0.5, abs=2 * (result.high - result.low) + 1e-12)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"predicates": "z < 1"}, "never assigns"),
        ({"predicates": "x < flip(0.5)"}, "may not draw"),
        ({"predicates": "x < 'a'"}, "TypeError"),
        ({"given": "x = 1"}, "=="),
        ({"engines": "sddd"}, "Did you mean 'sdd'"),
        ({"tolerance": 0}, "tolerance"),
    ],
)
def test_bad_options(arguments, words):
    with pytest.raises(holtzen.InputError, match=words):
        holtzen.infer("x = unif(0, 3)\n", "x == 1", **arguments)


def test_no_allowed_engine_says_why():
    with pytest.raises(holtzen.NoAnswer, match="sdd: a value at line 1 is continuous"):
        holtzen.infer("x = normal(0, 1)\n", "x < 1", engines="sdd")


def test_a_generator_cannot_read_itself():
    with pytest.raises(holtzen.InputError, match="generator already executing"):
        holtzen.infer(
            "it = iter([1])\nit = (v for v in [1, 2] if flip(0.5) and list(it))\nx = sum(it)\n", "x"
        )
