"""Input past a limit is refused before the work is done, at the part at fault."""

import gzip
import math

import pytest

import holtzen
from holtzen.frontend import syntax

STEPS, BITS, CHARACTERS = "10,000,000 steps", "1,048,576 bits", "10,000,000 characters"
TOO_LARGE = {
    STEPS: [
        *[
            "sum(range(10**12))",
            "max(range(10**12))",
            "[i for i in range(10**12)]",
            "','.join(range(10**12))",
        ],
        *["math.fsum(range(10**12))", "dict(enumerate(range(10**12)))", "list(reversed(range(10**12)))"],
        *["[0] * 10**10", "(0,) * 10**10", "[0] * unif(0, 10**10)", "range(unif(0, 10**9))"],
    ],
    BITS: [
        *[
            "10**10**10",
            "pow(10, 10**10)",
            "1 << 10**10",
            "unif(2, 3) ** 10**10",
            "int(text)",
            "round(5, -10**9)",
        ],
        *[
            "math.factorial(10**9)",
            "math.comb(10**9, 10**8)",
            "math.comb(10**9999, 4000)",
            "math.perm(10**999, 9999)",
        ],
    ],
    CHARACTERS: [
        *[
            "'a' * 10**10",
            "'a' * (10**10 + flip(0.5))",
            "('a' if flip(0.5) else 'b') * 10**10",
            "text * 10 + text",
        ],
        *[
            "f'{1:10000000000}'",
            "f'{1.5:.2000000000f}'",
            "format(1, '10000000000')",
            "'{:{}}'.format(1, 10**10)",
        ],
        *[
            "'%10000000000d' % 1",
            "'%*d' % (10**10, 1)",
            "('%(a)s' * 99) % {'a': text}",
            "('{0}' * 99).format(text)",
        ],
        *["'a'.ljust(10**10)", "'a'.zfill(10**10)", "'\\t'.expandtabs(10**9)", "text.replace('9', text)"],
        *["text.join(text)", "str([text] * 10**4)", "f'{[text] * 10**4!r}'", "text.translate({57: text})"],
    ],
    "13,000 bits": ["pow(3, 10**9999, 10**9999 + 1)"],
}


@pytest.mark.parametrize(
    ("expression", "limit"), [(one, limit) for limit in TOO_LARGE for one in TOO_LARGE[limit]]
)
def test_a_value_that_is_too_large(expression, limit):
    with pytest.raises(holtzen.InputError, match=f"<model>:3:[57]: .*limit of .*{limit}"):
        holtzen.infer(f"import math\ntext = '9' * 10**6\nx = {expression}\n", "x == 1")


@pytest.mark.parametrize(
    ("start", "step", "words"),
    [
        ("'a'", "x += x", CHARACTERS),
        ("'a'", "x = f'{x}{x}'", CHARACTERS),
        ("3", "x *= x", BITS),
        ("[0]", "x[:0] = x", STEPS),
        ("(0,)", "x = (x, x); {x}", "nested too deeply"),
    ],
)
def test_a_value_that_doubles(start, step, words):
    with pytest.raises(holtzen.InputError, match=f"<model>:3:.*{words}"):
        holtzen.infer(f"x = {start}\nfor _ in range(100):\n    {step}\n", "x == 1")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("len(range(10**12))", 10**12),
        ("next(reversed(range(10**12)))", 10**12 - 1),
        ("len(list(zip(range(10**12), 'ab')))", 2),
        ("next(i for i in range(10**12) if i > 3)", 4),
        ("(2 * unif(0, 3)) in range(0, 10**12, 2)", True),
        ("math.comb(10**5, 60000) % 1009", math.comb(10**5, 60000) % 1009),
        ("len(f'{1:1000000}')", 10**6),
        ("len([] * 10**12)", 0),
    ],
)
def test_large_but_harmless(expression, value):
    assert holtzen.infer(f"import math\nx = {expression}\n", f"x == {value}").value == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.py", f"x = {'(' * 5000}1{')' * 5000}"),
        ("m.py", f"x = {'-' * 20000}1"),
        ("m.py", f"x = {'1 if 1 else ' * 2000}1"),
        ("m.py", "".join(f"{' ' * depth}if 1:\n" for depth in range(200)) + " " * 200 + "x = 1"),
        ("m.ppl", f"x = {'!' * 5000}true"),
        ("m.ppl", f"{'if (true) {' * 2000} x = 1 {'}' * 2000}"),
        ("m.ppl", f"{{{'!' * 5000}x}} = 1"),
    ],
    ids=range(7),
)
def test_deep_nesting(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(holtzen.InputError, match=rf"{name}:\d+:\d+: .*(nested|too many)"):
        holtzen.infer(tmp_path / name, "x == 1")


@pytest.mark.parametrize("name", ["m.py", "m.ppl"])
def test_long_code(tmp_path, name):
    (tmp_path / name).write_text("x = 1\n" * 2_000_000)
    with pytest.raises(holtzen.InputError, match=f"{name}:1666667:5: .*limit of {CHARACTERS}"):
        holtzen.infer(tmp_path / name, "x == 1")


def test_a_compressed_file_is_not_expanded_past_the_limit(tmp_path):
    """Ten gibibytes of spaces."""
    (tmp_path / "bomb.bif.gz").write_bytes(gzip.compress(b" " * 2**20) * 10240)
    with pytest.raises(holtzen.InputError, match=f"bomb.bif.gz: .*limit of {syntax.MOST_MEBIBYTES} MiB"):
        holtzen.infer(tmp_path / "bomb.bif.gz")
