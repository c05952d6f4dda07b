"""The brace notation as people type it."""

import random

import pytest

import holtzen
from holtzen.ir.errors import InputError
from tests.test_bif import mutated

CLAMP = "x = unif[-5, 5]\nif (x<0) {\n  x = 0\n} else {\n  x = x + 1\n}\n"
ABSTRACTION = """{x<3} = flip(8/11)
if ({x<3} && flip(5/8)) {
  {x<3} = true
} else {
  { x < 3 } = {x<3} && flip(2/3)
}
"""


@pytest.fixture
def infer(tmp_path):
    def infer(text, query):
        (tmp_path / "model.ppl").write_bytes(text.encode())
        return holtzen.infer(tmp_path / "model.ppl", query)

    return infer


@pytest.mark.parametrize(
    ("text", "query", "probability"),
    [
        (CLAMP, "x < 3", 7 / 11),
        ("\ufeff" + CLAMP.replace("\n", "\r\n").replace("  ", "\t"), "x < 3", 7 / 11),
        ("x=unif(-5,5);if(x<0){x=0;}else{x+=1;};", "x < 3", 7 / 11),
        (ABSTRACTION, "x < 3", 7 / 11),
        (ABSTRACTION, "!{x<3} || false", 4 / 11),
        ("{a>0 && b>0} = flip(.25)\nc = {a > 0 and b > 0}", "c", 1 / 4),
        ("x = unif[1, 4]\nif (x == 1) { y = 1 }\nelse if (x < 4) { y = 2 }\nelse { y = 3 }", "y == 2", 1 / 2),
        ("a = flip(.5); b = flip(.5); observe(a || b)", "a", 2 / 3),
        ("a = flip(.5); b = flip(.5); c = !a && b || a && !b", "c", 1 / 2),
        ("/* a\n coin */ a = flip(.25) // biased, isn't it {\n# b = 1\n", "a", 1 / 4),
        ("a = flip(.25)\nif (a) { } else { /* nothing */ }", "a", 1 / 4),
        ("n = 0\nwhile (n < 3 && flip(0.5)) { n += 1 }", "n == 3", 1 / 8),
        ("x = flip(0.25) ? -2 ** 2 : +7 % 4\nx /= 2", "x == -2", 1 / 4),
        ("m = [[0, 0], [0, 0],]\nm[1][unif[0, 1]] = 5\ny = m[1][0]", "y == 5", 1 / 2),
        ("iffy = flip(.5)\norder = iffy\nnothing = not order\nµ = nothing", "µ", 1 / 2),
        ("x = unif[1, 4]\nassert(x > 0)\ny = floor(x / 2)", "y == 1", 1 / 2),
    ],
)
def test_probability(infer, text, query, probability):
    assert infer(text, query).value == pytest.approx(probability)


def test_a_star_is_the_adversarys_choice(infer):
    result = infer("a = flip(0.25)\nb = *\nc = a && * && b", "c")
    assert (result.low, result.high) == pytest.approx((0, 0.25))


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("if (true) {\n x = 1\n", "2:7", "Close it with }"),
        ("x = 1\nif x < 0 { x = 0 }", "2:4", "if (condition)"),
        ("x = 1\nif (x < 0) x = 0", "2:12", "if (condition)"),
        ("x = 1\nif (x = 0) { }", "2:7", "=="),
        ("if (true) { } elif (true) { }", "1:15", "else if"),
        ("x = true & false", "1:10", "&&"),
        ("x ~ flip(0.5)", "1:3", "Assign with ="),
        ("x = 0,5", "1:6", "point"),
        ("x = 1 ≤ 2", "1:7", "ASCII"),
        ("x = 1 /* so", "1:7", "*/"),
        ("int x = 1", "1:5", "no declaration"),
        ("n = 7\nx = n // 2", "2:7", "floor(a / b)"),
        ("n = 7\nx = n // 2 == 3", "2:7", "floor(a / b)"),
        ("x = 2 flip(0.5)", "1:7", "operator"),
        ("true = 1", "1:1", "can be assigned"),
        ("x = normal[0, 1]", "1:5", "one index"),
        ("é = 1; x = é / 0", "1:12", "ZeroDivisionError"),
        ("x = flip(0.5)\nassert(x)", "2:1", "AssertionError"),
    ],
)
def test_fault(infer, text, place, words):
    with pytest.raises(InputError, match=f"model.ppl:{place}: ") as caught:
        infer(text, "x")
    assert words in caught.value.cause + caught.value.advice


def test_a_damaged_program_is_answered_or_refused_at_a_place(infer):
    generator = random.Random(0)
    for text in [CLAMP, ABSTRACTION] * 150:
        try:
            infer(mutated(text, generator), "x < 3")
        except InputError as error:
            assert error.span
