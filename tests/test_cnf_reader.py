"""DIMACS as people have it gives the right formula, and anything else an error with its place."""

import gzip
import itertools
import random
from pathlib import Path

import pytest

import holtzen

CLEAN = "c ind 1 2 3 0\np cnf 4 3\n1 -2 0\n2 3 -4 0\n-1 4 0\n"
EXAMPLE = Path(__file__).parent.parent / "examples/testers/build.cnf"


def meaning(formula):
    return formula.variables, list(formula.clauses), list(formula.sampling), dict(formula.weights)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("\n", "  \n\n  "),
        CLEAN.rstrip(),
        CLEAN + "%\n0\n\n",
        "c café\nc\ncomment\nc ind is a set\np cnf 4 3\n" + CLEAN,
        "p cnf 4 3\n1\n-2 0 2 3\nc between\n-4 0 -1 +4 0\nc p show 3 1 0\nc p show 2 1 0\n",
        "c t pmc\np cnf 4 2\nc ind 1 2\nc ind 3\nc ind 0\n1 -2 1 0 c why\n2 3 -4 0\n3 -3 0\n-1 4 0\n",
        CLEAN + "w 1 0.5\nw 4 -1\nc p weight 2 7 0\nc p weight -2 7 0\n",
    ],
)
@pytest.mark.parametrize("name", ["a.cnf", "A.DIMACS.gz"])
def test_ordinary_files(tmp_path, text, name):
    path = tmp_path / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    assert meaning(holtzen.sample(path, n=1).formula) == (4, [(1, -2), (2, 3, -4), (-1, 4)], [1, 2, 3], {})


@pytest.mark.parametrize(
    "lines",
    [
        "w 2 0.25",
        "w -2 .75 0",
        "c p weight 2 1/4 0",
        "c p weight 2 1 0\nc p weight -2 3e0 0",
        "w 2 0.25\nw 2 0.25",
    ],
)
def test_weights(lines):
    formula = holtzen.read_formula(f"{CLEAN}{lines}\n")
    assert formula.weights == {2: (0.25, 0.75)}
    assert meaning(holtzen.read_formula(formula.to_dimacs())) == meaning(formula)


def test_a_literal_of_weight_zero_is_never_drawn():
    drawn = holtzen.sample("p cnf 2 0\nw 1 0\nw 2 1\n", n=20)
    assert drawn.literals == [[-1, 2]] * 20


@pytest.mark.parametrize("width", [1, 3, 9])
def test_xor_lines(width):
    drawn = holtzen.sample(f"p cnf {width} 1\nx-{' '.join(map(str, range(1, width + 1)))} 0\n", n=5000)
    even = {row for row in itertools.product((False, True), repeat=width) if sum(row) % 2 == 0}
    assert set(map(tuple, drawn.rows.tolist())) == even


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("\n", "1:1", "no header"),
        ("1 2 0\n", "1:1", "before any header"),
        ("p wcnf 2 1 9\n", "1:1", "not the header"),
        ("p cnf 2 1\np cnf 3 1\n", "2:1", "differs"),
        ("p cnf 2 1\n1 two 0\n", "2:3", "'two' is not a literal"),
        ("p cnf 2 1\n1 2.0 0\n", "2:3", "'2.0' is not a literal"),
        ("p cnf 2 1\n1 1_0 0\n", "2:3", "not a literal"),
        ("p cnf 2 1\n1 " + "9" * 5000 + " 0\n", "2:3", "not a literal"),
        ("p cnf 2 1\n1 -3 0\n", "2:3", "no variable 3"),
        ("p cnf 2 1\n1 2\n", "2:1", "does not end with 0"),
        ("p cnf 2 2\n1 2 0\n", "1:1", "declares 2 clauses, but there are 1"),
        ("p cnf 2 2\n1 2 0\n0\n", "3:1", "unsatisfiable: this clause is empty"),
        ("p cnf 1 2\n1 0\n-1 0\n", "1:1", "unsatisfiable"),
        ("p cnf 0 0\n", "1:1", "no variable"),
        ("c ind 3 0\np cnf 2 0\n", "1:1", "no variable 3"),
        ("c ind -1 0\np cnf 2 0\n", "1:7", "negative"),
        ("p cnf 2 0\nw 1 heavy\n", "2:1", "not a literal and its weight"),
        ("p cnf 2 0\nw 1 0,3\n", "2:1", "not a literal and its weight"),
        ("p cnf 2 0\nw 1 -0.5\n", "2:5", "a weight must be"),
        ("p cnf 2 0\nw 1 1e-999\n", "2:5", "a weight must be"),
        ("p cnf 2 0\nw 1 3\n", "2:1", "needs a weight too"),
        ("p cnf 2 0\nw 1 0\nw -1 0\n", "2:1", "both literals"),
        ("p cnf 2 0\nw 1 0.2\nw 1 0.3\n", "3:1", "another weight on line 2"),
        ("p cnf 2 0\nc ind 2 0\nw 1 0.2\n", "3:1", "not in the sampling set"),
        ("p cnf 999999999999 1\n", "1:1", "limit of 1,000,000 variables"),
        ("p cnf 1 999999999999\n", "1:1", "limit of 10,000,000 clauses"),
    ],
)
def test_errors_name_their_place(text, place, words):
    with pytest.raises(holtzen.InputError) as caught:
        holtzen.sample(holtzen.read_formula(text), n=1)
    assert str(caught.value).startswith(f"<formula>:{place}: ")
    assert words in caught.value.cause


def test_fuzz():
    """Each mutant gives a located error, or solutions of the clauses that were read."""
    seeds = [CLEAN + "w 1 0.3\nc p weight -2 1/3 0\nx1 2 3 4 -1 0\n%\n0\n", EXAMPLE.read_text()]
    pieces = [
        *"0123456789-+ \t\n\x00\x1c\x85%cpwx./e$٣",
        "cnf",
        "c ind ",
        "c p show ",
        "1e999",
        "nan",
        "9" * 30,
        "",
    ]
    draw, answered = random.Random(0), 0
    for _ in range(3000):
        text = draw.choice(seeds)
        for _ in range(draw.randint(1, 3)):
            start = draw.randrange(len(text))
            text = text[:start] + draw.choice(pieces) + text[start + draw.choice((0, 1, 1, 4)) :]
        try:
            drawn = holtzen.sample(holtzen.read_formula(text + "\n"), n=2)
        except holtzen.InputError as error:
            assert error.span and 1 <= error.span.line <= text.count("\n") + 1 and str(error), text
            continue
        answered += 1
        for row in drawn.literals:
            assert not any(all(-literal in row for literal in clause) for clause in drawn.formula.clauses), (
                text
            )
    assert 500 < answered < 2500
