"""Damaged input for each reader: `python -m tests.fuzz 1000`. It must give an answer or a located error."""

import argparse
import math
import random
import re
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import pytest

import holtzen
from holtzen.frontend.builtins import BUILTINS
from holtzen.frontend.data import read_data
from holtzen.frontend.language import LANGUAGE
from tests.generator import PREDICATES, generate
from tests.oracle import TooManyRuns, enumerate_runs, frozen, marginal
from tests.test_bif import AGRUM, BNLEARN, JAVABAYES

MODEL = """a, b, c, p, q = unif(0, 2), 1, unif(-1, 1), flip(0.5), False
f, s, o, w, t = a / 4, categorical({'u': 0.5, 'v': 0.5}), None if p else 1, 5, (a, 1)
xs, zs, d, e, seen = [a, 1, 2], [1] * a, {0: a}, {2: 2}, {a}
"""
BRACE = """x = unif[-5, 5]; ys = [1, 2.5, "a"]  # draws
if (x < 0 && !flip(0.5)) { x = 0 } else if (x == 1) { ys[0] += 1 } else { x = x > 2 ? floor(x / 2) : x ** 2 }
{x<3} = flip(8/11) /* a predicate */
observe({x<3} || x % 2 == 0)
assert(x != 99, "never")
"""
QUERIES = [*PREDICATES, "E[a + f]", "Var[xs[0]]", "MAP[a, s]", "(a, zs)", "log_evidence", "s in ('u', 'v')"]
TABLES = [
    'who,x,n\n"Zoë, B",1.5,3\nBob,-2e3,\nAl,NA,4\n',
    "Title\n\nx;ok\n1,5;true\n2;false\n",
    "x\n1\n\n3\n",
]
OBJECTS = ['{"x": [1.5, null, 2e3], "n": {"é": true, "b": "\\u00e9"}}', '[{"x": 1}, {"x": 2, "y": "a"}]']
SETTINGS = ["x=[1, (2, 'a'), {3: None}]", "x=1/4", "x={1, 2.5}", 'x={"a": [true]}']
_SCRAPS = [
    *"{}()[];,|\"'/*-=!<>.:#%&^~@\\ \t\n\r\0\f_0179eEjbéx²٣\u2028\ufeff",
    *[
        "",
        "//",
        "/*",
        "inf",
        "nan",
        "1e999",
        "None",
        "not ",
        " if ",
        " in ",
        "lambda",
        "**",
        "...",
        ":=",
        "9" * 30,
    ],
]
_TOKEN = re.compile(r"\w+|\s+|.")


def damaged(text, random):
    tokens = _TOKEN.findall(text)
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        start, source = random.randrange(len(tokens)), random.randrange(len(tokens))
        insert = random.choice([[random.choice(_SCRAPS)], tokens[source : source + random.choice([1, 1, 4])]])
        tokens[start : start + random.choice([0, 1, 1, 1, 3])] = insert
    return "".join(tokens)


def _saved(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


def _read_all(item):
    inputs = read_data([str(item)])
    source = "values = [data(name) for name in data('names')]\nx = flip(0.5)\n"
    inputs["names"] = list(inputs)
    holtzen.infer(source, "x", data=inputs)


def _python(random, _):
    case = generate(random)
    source = "\n".join(line for line in case.source.split("\n") if "2**17" not in line).replace(
        "while ", "if "
    )
    holtzen.infer(damaged(source, random) + "\n", case.condition, predicates=case.predicates)


_OPERANDS = [
    *[
        "0",
        "1",
        "-1",
        "2.5",
        "True",
        "None",
        "'u'",
        "'%s'",
        "'{}'",
        "[]",
        "[1, 0]",
        "(1, 2)",
        "{1}",
        "{1: 2}",
        "range(3)",
    ],
    *[
        "a",
        "a",
        "c",
        "p",
        "f",
        "s",
        "o",
        "t",
        "xs",
        "xs",
        "zs",
        "d",
        "seen",
        "(xs if p else t)",
        "(s if p else a)",
    ],
    *[
        "d.items()",
        "d.keys()",
        "iter(t)",
        "abs",
        "math.inf",
        "[s, 'w']",
        "[t, (0, 0)]",
        "[0.5, 0.5]",
        "frozenset(xs)",
    ],
]
_METHODS = [name for kind in (list, dict, set, str, int, float) for name in dir(kind) if name[0] != "_"]
_FORMS = [
    *(
        f"(X {sign} X)"
        for sign in ["+", "-", "*", "/", "//", "%", "**", "<<", "&", "|", "^", "<", "<=", "==", "in", "and"]
    ),
    *[
        "(-X)",
        "(+X)",
        "(~X)",
        "(not X)",
        "X[X]",
        "X[X:X]",
        "X[::X]",
        "[*X]",
        "{**X}",
        "{X}",
        "{X: 1}",
        "X(X)",
    ],
    *[
        "f'{X:{X}}'",
        "[v for v in X]",
        "[u for u, v in X]",
        "(lambda *vs: vs)(*X)",
        "dict(**X)",
        "sorted(X, key=X)",
    ],
    *["max(X, default=X)", "sorted(X, reverse=p)", "list(zip(X, X, strict=X))", "xs[X]", "d[X]", "d.get(X)"],
]
_STATEMENTS = [
    *(f"x = X\nx {sign}= X" for sign in ["+", "-", "*", "|", "&", "^"]),
    *["x = X\nx[X] = X", "x = X\ndel x[X]", "x = X\nx[X:X] = X", "x = X\ndel x[X:]", "x, *y = X", "x, y = X"],
]
_DRAWS = ["flip", "unif", "categorical", "binomial", "observe"]


def misuse(random, functions, operands=_OPERANDS):
    """Any function, method or operator on any values."""
    arguments = ", ".join(["X"] * random.choice([0, 1, 1, 1, 2, 2, 3]))
    kind = random.choice([list, dict, set, str, str, int, float, frozenset, tuple])
    owner = {list: "xs", dict: "d", set: "seen", str: "s", int: "a", float: "f", tuple: "t"}.get(kind, "X")
    method = random.choice([name for name in dir(kind) if name in _METHODS])
    form = random.choice(
        [
            f"x = {random.choice(functions)}({arguments})",
            f"x = math.{random.choice([name for name in dir(math) if name[0] != '_'])}({arguments})",
            f"x = {random.choice([owner, owner, owner, kind.__name__])}.{method}({arguments})",
            f"x = {random.choice(_FORMS)}",
            random.choice(_STATEMENTS),
        ]
    )
    return f"import math\n{MODEL}" + re.sub("X", lambda _: f"({random.choice(operands)})", form) + "\n"


def _misused(random, _):
    """An answer must also be CPython's. A set has no order, and an iterator or a function no text, to compare."""
    source = misuse(random, [*(name for name in BUILTINS if name[0] != "_"), *_DRAWS])
    (answer,) = holtzen.infer(source, "[x, xs, d, seen]").answers
    try:
        truth = enumerate_runs(source, ["[x, xs, d, seen]"])
    except TooManyRuns, TypeError:
        return
    assert not isinstance(truth, str), f"answered, but CPython finds: {truth}"
    if not re.search(r"nan|range\(| at 0x", repr(truth)) and "seen.pop" not in source:
        found = Counter()
        for row in answer.distribution:
            found[frozen(row.value)] += row.probability
        assert found == pytest.approx(marginal(truth, 0), rel=1e-9)


def _misused_with_reals(random, _):
    operands = [*_OPERANDS, *["normal(0, 1)", "poisson(2)", "unif(0, 10**9)", "[uniform(0, 1), 0.5]"] * 4]
    holtzen.compile(misuse(random, [name for name in (*BUILTINS, *LANGUAGE) if name[0] != "_"], operands))


READERS = {
    "python": _python,
    "calls": _misused,
    "reals": _misused_with_reals,
    "brace": lambda r, folder: holtzen.infer(_saved(folder, "m.ppl", damaged(BRACE, r)), "x < 3"),
    "brace query": lambda r, folder: holtzen.infer(
        _saved(folder, "m.ppl", BRACE), damaged("{x<3} && !(x == 0)", r)
    ),
    "bif": lambda r, folder: holtzen.infer(
        _saved(folder, "m.bif", damaged(r.choice([BNLEARN, JAVABAYES, AGRUM]), r))
    ),
    "query": lambda r, _: holtzen.infer(MODEL, damaged(r.choice(QUERIES), r)),
    "given": lambda r, _: holtzen.infer(MODEL, "p", given=damaged(r.choice(QUERIES), r)),
    "predicates": lambda r, folder: holtzen.infer(
        MODEL, "p", predicates=_saved(folder, "p.txt", damaged("\n# note\n".join(r.sample(PREDICATES, 2)), r))
    ),
    "csv": lambda r, folder: _read_all(_saved(folder, "d.csv", damaged(r.choice(TABLES), r))),
    "json": lambda r, folder: _read_all(_saved(folder, "d.json", damaged(r.choice(OBJECTS), r))),
    "setting": lambda r, _: _read_all("x=" + damaged(r.choice(SETTINGS)[2:], r)),
}


def fuzz(reader, seed, folder):
    """Whether the input was read."""
    try:
        with warnings.catch_warnings(action="error"):
            READERS[reader](random.Random(seed), folder)
    except holtzen.HoltzenError as error:
        assert error.span and error.span.line >= 1 and error.span.column >= 1, error
        assert str(error).startswith(f"{error.span}: ")
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="inputs for each reader")
    options, faults = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as folder:
        for reader in READERS:
            read = 0
            for seed in range(options.count):
                try:
                    read += fuzz(reader, seed, Path(folder))
                except Exception:
                    faults += 1
                    print(f"== {reader}, seed {seed}\n{traceback.format_exc(-3)}", flush=True)
            print(f"{reader:12} {read} of {options.count} read", flush=True)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
