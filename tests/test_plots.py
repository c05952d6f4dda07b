"""Results as text, HTML, tables and pictures."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import pytest
from matplotlib.text import Text

import holtzen
from holtzen import InputError

MIXED = "k = unif(1, 4)\nz = normal(0, 1)\nc = categorical({'<b>$a_{$': 0.25, 'x\\x1b': 0.75})\n"


@pytest.fixture(scope="module")
def result():
    return holtzen.infer(MIXED, "k < 2 and z > 0", "k", "z", "c", "E[k]", "MAP[c]", "c == '<b>$a_{$'")


def texts(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_frame(result):
    frame = result.to_frame().set_index("query")
    assert frame.loc["k", "outcome"].tolist() == [1, 2, 3, 4]
    assert frame.loc["k", "fraction"].tolist() == [Fraction(1, 4)] * 4
    assert frame.loc["z"].set_index("outcome").loc["97.5%", "value"] == pytest.approx(1.96, abs=1e-3)
    assert frame.loc["MAP[c]", ["outcome", "value", "method"]].tolist() == ["x\x1b", 0.75, "exact"]
    assert frame["value"].dtype == float


def test_html_keeps_the_models_text_as_text(result):
    page = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>")
    codes = {"".join(code.itertext()) for code in page.iter("code")}
    assert {"'<b>$a_{$'", "Pr(c == '<b>$a_{$')", "Pr(k < 2 and z > 0)"} <= codes
    assert all(part.count("$") < 2 for part in page.itertext())


def test_a_long_map_value_is_listed_by_name():
    model = "first = [flip(0.25) for _ in range(30)]\nsecond = flip(0.75)\n"
    lines = repr(holtzen.infer(model, "MAP[first[:10], first[10], second]")).split("\n")
    assert lines[1:] == [f"  first[:10] = {[False] * 10}", "  first[10] = False", "  second = True"]


def test_many_small_distributions_get_a_line_each():
    lines = repr(holtzen.infer("xs = [flip(0.25) for _ in range(11)]\n")).split("\n")
    assert (len(lines), lines[0]) == (11, "xs[0]   False 0.75, True 0.25  (exact)")


def test_a_narrow_histogram_has_distinct_labels():
    bins = [line.split()[0] for line in repr(holtzen.infer("z = normal(1e6, 1)\n")).split("\n")[3:]]
    assert len(set(bins)) == len(bins) > 5


def test_the_picture_shows_the_answers(result):
    figure = result.plot()
    (table,) = [axes for axes in figure.axes if axes.get_title("left").startswith("k ")]
    assert [(bar.get_center()[0], bar.get_height()) for bar in table.patches] == [
        pytest.approx((k, 0.25)) for k in (1, 2, 3, 4)
    ]
    assert "5/2 = 2.5" in texts(figure) and "θ1" not in texts(figure)


def test_explain_adds_the_decomposition(result):
    shown = texts(result.plot(explain=True))
    assert "θ1" in shown and all(part.engine in shown for part in result.subqueries)


def test_files(result, tmp_path):
    result.plot(tmp_path / "a.PNG")
    result.plot(str(tmp_path / "a.svg"), explain=True)
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "queries", "shown"),
    [
        ("x = 1\n", [], "no random variable"),
        ("x = unif(1, 3) if nondet() else 2\n", ["x", "x == 2"], "from 0.333333 to 1"),
        ("x = 10**400 * unif(1, 3)\n", ["x"], "…"),
        ("x = flip(1e-200)\n", ["x", "not x"], "1e-200"),
        ("x = cauchy(0, 1)\n", ["x"], "mean none"),
        ("x = (unif(1, 5), unif(1, 5))\n", ["x"], "likeliest 16 of 25"),
        ("x = unif(1, 30)\n", [f"x < {n}" for n in range(30)], "and 6 more answers"),
    ],
)
def test_awkward_answers(model, queries, shown, tmp_path):
    assert shown in texts(holtzen.infer(model, *queries).plot(tmp_path / "a.svg", explain=True))


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.pdf", "must end in .png or .svg"), ("none/a.png", "no folder"), ("taken.png", "cannot be written")],
)
def test_a_bad_path_leaves_nothing(name, message, tmp_path):
    (tmp_path / "taken.png").mkdir()
    with pytest.raises(InputError, match=message):
        holtzen.infer("x = flip(0.5)\n", "x").plot(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.png"]


def test_a_full_disk_keeps_the_old_file(tmp_path, monkeypatch):
    def write_half(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "a.png").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(InputError, match="No space left"):
        holtzen.infer("x = flip(0.5)\n", "x").plot(tmp_path / "a.png")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("package", "method"), [("matplotlib", "plot"), ("pandas", "to_frame")])
def test_a_missing_package(result, package, method, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=f"pip install {package}"):
        getattr(result, method)()


SCRIPT = """
import sys, holtzen
result = holtzen.infer("x = flip(0.5)\\n", "x")
repr(result), result._repr_html_()
assert not {"matplotlib", "pandas"} & set(sys.modules)
import matplotlib
settings = matplotlib.rcParams.copy()
result.plot("a.png")
assert "matplotlib.pyplot" not in sys.modules
assert dict.__eq__(settings, matplotlib.rcParams)
"""


def test_optional_packages_load_late_and_keep_their_state(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)
