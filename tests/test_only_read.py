"""No model, question or data file can import a module, reach Python's internals, or touch a file."""

import json
import os
import subprocess
import sys

import pytest

import holtzen
from holtzen.frontend.data import read_data

ESCAPES = [
    *[
        "__import__('wave')",
        "open('marker', 'w')",
        "eval('1')",
        "exec('1')",
        "compile('1', 'marker', 'eval')",
    ],
    *[
        "globals()",
        "locals()",
        "vars()",
        "dir()",
        "input()",
        "breakpoint()",
        "help()",
        "exit()",
        "__builtins__",
    ],
    *[
        "getattr(1, 'real')",
        "object",
        "type('A', (), {})",
        "type(abs)",
        "type(1).__subclasses__()",
        "int.mro()",
    ],
    *["().__class__", "flip.__globals__", "flip.call", "(lambda: 0).__code__", "(v for v in []).gi_frame"],
    *[
        "iter([]).feed",
        "[].value",
        "flip(0.5).args",
        "math.__loader__",
        "math.members",
        "hz.infer",
        "hz.runtime",
    ],
    *[
        "'{0.__class__}'.format(1)",
        "'{0[0].__class__}'.format([1])",
        "'{a.real}'.format(a=1)",
        "'{.real}'.format(1)",
    ],
    *[
        "'{0:{1.__class__}}'.format(1, 2)",
        "str.format('{0.__class__}', 1)",
        "'{a.real}'.format_map({'a': 1})",
    ],
    *[
        "list(map('{0.real}'.format, [1]))",
        "('{0.real}' if flip(0.5) else '').format(1)",
        "f'{(1).__class__}'",
    ],
    *[
        "f'{flip}'",
        "'%r' % abs",
        "str(math)",
        "'{}'.format(iter([]))",
        "'a'.encode('idna')",
        "str('a', 'idna')",
    ],
    *["sorted([1], key=str.__add__)", "data('__class__')", "data('marker')", "b'a'"],
]
STATEMENTS = [
    *[
        "import wave",
        "from wave import open",
        "import holtzen.api",
        "from holtzen import infer",
        "from . import x",
    ],
    *["from holtzen.api import Path", "from math import __loader__", "import math, wave", "class A: pass"],
    *["def f():\n    import wave", "with open('marker', 'w'): pass", "math.pi = 3", "del math.pi"],
    *["print(1, end=open('marker').read())"],
]
PRELUDE = "import math\nimport holtzen as hz\nx = flip(0.5)\n"


@pytest.mark.parametrize("escape", ESCAPES)
def test_an_expression_is_refused_wherever_it_stands(escape):
    for model, query, given in [
        (f"y = {escape}\n", "x", ()),
        ("", f"[{escape}]", ()),
        ("", "x", f"[{escape}]"),
    ]:
        with pytest.raises(holtzen.InputError):
            holtzen.infer(PRELUDE + model, query, given=given)


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_statement_is_refused(statement):
    with pytest.raises(holtzen.InputError):
        holtzen.infer(f"{PRELUDE}{statement}\n", "x")


def test_data_stays_text(tmp_path):
    (tmp_path / "d.csv").write_text("a\n__import__('wave')\n=1+1\n")
    inputs = read_data([str(tmp_path / "d.csv"), "b=open('marker', 'w')"])
    assert inputs == {"a": ["__import__('wave')", "=1+1"], "b": "open('marker', 'w')"}


AUDIT = """
import contextlib, json, pathlib, sys
import holtzen

escapes, statements, prelude = json.load(sys.stdin)
events = []

def listen(event, args):
    if event == "exec" and args[0].co_filename in ("<model>", "<predicate>", "<unknown>", "m.ppl"):
        events.append([event, args[0].co_filename])
    elif event in ("open", "import") and args[0] in ("marker", "wave", "encodings.idna"):
        events.append([event, args[0]])

sys.addaudithook(listen)
attempts = [(prelude + line + "\\n", ()) for line in statements + [f"y = {escape}" for escape in escapes]]
attempts += [(prelude, f"x or [{escape}]") for escape in escapes]
for escape in escapes:
    pathlib.Path("m.ppl").write_text(f"x = flip(0.5); y = {escape}; {{{escape}}} = true")
    with contextlib.suppress(holtzen.InputError):
        holtzen.infer("m.ppl", "x")
for model, predicates in attempts:
    with contextlib.suppress(holtzen.InputError):
        holtzen.infer(model, "x", predicates=predicates)
print(json.dumps(events))
exec(compile(prelude[:11] + "; open('marker', 'w')", "<model>", "exec"))
print(json.dumps(events))
"""


def test_the_interpreter_sees_no_attempt(tmp_path):
    """CPython's audit events are the witness. The script ends with a real escape, to show that they would tell."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    attempts = json.dumps([ESCAPES, STATEMENTS, PRELUDE])
    output = subprocess.check_output(
        [sys.executable, "-c", AUDIT], input=attempts, text=True, cwd=tmp_path, env=environment
    )
    assert list(map(json.loads, output.splitlines())) == [[], [["exec", "<model>"], ["open", "marker"]]]
