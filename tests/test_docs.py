"""The manual's examples print what it says that they print."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from holtzen.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
COMMANDS = [
    pair for page in PAGES.values() for pair in re.findall(r"(?m)^\$ holtzen (.*)\n((?:[^$`].*\n)*)", page)
]


@pytest.mark.parametrize(("command", "output"), COMMANDS, ids=[command for command, _ in COMMANDS])
def test_command(command, output, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert main(shlex.split(command)) == 0
    assert capsys.readouterr().out == output


@pytest.mark.parametrize("page", ["analysis.md", "python.md", "writing-an-engine.md"])
def test_python_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("holtzen.inference.registry._registered", {})
    failed, attempted = doctest.testfile(f"docs/{page}", module_relative=False, encoding="utf-8")
    assert attempted and not failed


def test_the_readme_shows_its_example_whole():
    assert (ROOT / "examples/diagnosis.py").read_text() in PAGES["README.md"]
