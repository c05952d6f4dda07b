"""Files are whole, the cache can be trusted, and a model's text stays text."""

import csv
import io
import json
import os
import pickle
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.dom import minidom

import pytest

import holtzen
from holtzen.cli.main import main
from holtzen.frontend.grammar import build_parser
from holtzen.system.cache import cached
from holtzen.system.files import write_whole

posix = pytest.mark.skipif(os.name != "posix", reason="they rely on its permissions")

WORDS = ["\x1b[31mred", "\x9b2J\x7f", "a--><script>x</script>", "\u202e\x00"]
MODEL = f"x = categorical({dict.fromkeys(WORDS, 0.25)!r})\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "holtzen"


def test_the_cache_is_used_and_follows_its_recipe(folder):
    assert cached("entry", "one", lambda: b"first") == cached("entry", "one", lambda: b"again") == b"first"
    assert cached("entry", "two", lambda: b"second") == b"second"


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-9], lambda old: old.replace(b"left", b"lift")],
    ids=["emptied", "cut short", "altered"],
)
def test_a_damaged_parser_is_made_again(folder, damage):
    def parsed():
        return build_parser("trial", 'start: left\nleft: "a"', ["start"]).parse("a").children[0].data

    parsed()
    (path,) = folder.iterdir()
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert parsed() == "left"
    assert path.read_bytes() != damaged


def test_runs_at_once_see_only_whole_entries(folder):
    content = bytes(range(256)) * 4000

    def use(number):
        for path in folder.glob("entry-*") if number % 2 else ():
            path.unlink(missing_ok=True)
        return cached("entry", "", lambda: content)

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(use, range(64))) == {content}
    assert not list(folder.glob(".*"))


@posix
def test_the_cache_is_private_or_unused(folder):
    cached("entry", "", lambda: b"planted")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    folder.chmod(0o777)
    assert cached("entry", "", lambda: b"made") == b"made"


def test_a_cache_that_cannot_be_made_costs_only_time(folder):
    folder.write_text("in the way")
    assert cached("entry", "", lambda: b"made") == b"made"


@posix
def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o640)
    link.symlink_to(target)
    write_whole(link, b"new")
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode), link.is_symlink()) == (
        b"new",
        0o640,
        True,
    )


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupted(path, content):
        path.write_text("half")
        raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    monkeypatch.setattr("pathlib.Path.write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_whole(tmp_path / "out", b"new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def run(tmp_path, monkeypatch):
    def output(source, command, *arguments, stream=Terminal):
        (tmp_path / "model.py").write_text(source, encoding="utf-8")
        monkeypatch.setattr(sys, "stdout", screen := stream())
        monkeypatch.setattr(sys, "stderr", errors := stream())
        main([command, str(tmp_path / "model.py"), *arguments])
        return screen.getvalue() or errors.getvalue()

    return output


@pytest.mark.parametrize(
    ("source", "arguments"),
    [
        (MODEL, ["infer"]),
        (MODEL, ["infer", "--query", f"x == '{WORDS[0]}'", "--explain"]),
        (MODEL, ["abstract", "--predicate", f"x == '{WORDS[0]}'"]),
        (MODEL, ["sample", "-n", "50"]),
        (f"assert flip(0.5), {WORDS[0]!r}\n", ["infer"]),
    ],
)
def test_the_terminal_gets_no_control_character(run, source, arguments):
    shown = run(source, *arguments)
    assert r"\x1b[31mred" in shown
    assert shown.replace("\n", "").isprintable()


def test_json_is_safe_to_show_and_keeps_the_values(run):
    shown = run(MODEL, "infer", "--json")
    assert shown.replace("\n", "").isprintable()
    assert {row["value"] for row in json.loads(shown)["answers"][0]["distribution"]} == set(WORDS)


def test_csv_in_a_pipe_keeps_the_values(run):
    rows = list(csv.reader(io.StringIO(run(MODEL, "sample", "-n", "99", stream=io.StringIO))))
    assert {cell for (cell,) in rows[1:]} == set(WORDS)


def test_a_picture_gets_no_markup(tmp_path):
    holtzen.infer(MODEL, "x", f"x == {WORDS[2]!r}").plot(tmp_path / "plot.svg", explain=True)
    assert not minidom.parse(str(tmp_path / "plot.svg")).getElementsByTagName("script")


def test_an_exception_holds_no_control_character():
    with pytest.raises(holtzen.InputError) as refusal:
        holtzen.infer(f"assert flip(0.5), {WORDS[0]!r}\n")
    assert str(refusal.value).replace("\n", "").isprintable()


def test_a_result_can_be_pickled():
    result = holtzen.infer("x = unif(1, 4)\n", "x < 2")
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.value, copy.abstractions) == (0.25, result.abstractions)
