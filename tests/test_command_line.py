import json
import subprocess
import sys
from pathlib import Path

import pytest

from holtzen.cli.main import main

EXAMPLES = Path(__file__).parent.parent / "examples"


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, encoding="utf-8")


def test_json_report(capsys):
    program, predicates = EXAMPLES / "clamp.py", EXAMPLES / "clamp_predicates.txt"
    assert main(["infer", str(program), "--query", "x<3", "--predicates", str(predicates), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    expected = {
        "query": "x<3",
        "method": "exact",
        "value": 7 / 11,
        "low": 7 / 11,
        "high": 7 / 11,
        "fraction": "7/11",
    }
    assert expected.items() <= report["answers"][0].items()
    assert {"name": "θ1", "line": 3, "value": 8 / 11, "fraction": "8/11"}.items() <= report["subqueries"][
        0
    ].items()


def test_explain_shows_each_theta(capsys):
    main(["infer", str(EXAMPLES / "clamp.py"), "--query", "x<3", "--predicate", "x<3", "--explain"])
    shown = capsys.readouterr().out
    for words in ("Predicates", "if ({x<3} && flip(5/8))", "θ3 = 2/3", "line 7", "elimination", " ms: "):
        assert words in shown


def test_a_predicates_file_as_an_editor_saves_it(tmp_path, capsys):
    path = tmp_path / "predicates.txt"
    path.write_bytes("\ufeff# café\r\n\r\n\t x < 3  # small\r\nx <\r\n".encode())
    assert main(["abstract", str(EXAMPLES / "clamp.py"), "--predicates", str(path)]) == 2
    assert capsys.readouterr().err.startswith(f"{path}:4:")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["missing.py"], 2, "missing.py: cannot be read"),
        ([EXAMPLES / "clamp.py", "--query", "y"], 2, "<query>:1:1: NameError"),
        ([EXAMPLES / "hybrid.py", "--query", "z < 1", "--engine", "sdd"], 3, "no engine"),
        ([EXAMPLES / "network.py", "--data", "n=12", "--query", "ok", "--timeout", "0.5"], 3, "--timeout"),
    ],
)
def test_exit_status(arguments, status, words):
    run = python("-m", "holtzen", "infer", *arguments)
    assert (run.returncode, run.stdout) == (status, "")
    assert words in run.stderr
    assert "Traceback" not in run.stderr


def test_a_discrete_program_imports_nothing_heavy():
    script = "import sys, holtzen; holtzen.infer(sys.argv[1], 'ok'); print(*sys.modules)"
    loaded = set(python("-c", script, EXAMPLES / "network.py").stdout.split())
    assert "holtzen.api" in loaded
    assert loaded.isdisjoint({"jax", "numpyro", "scipy", "z3"})


@pytest.mark.parametrize(
    "source",
    [
        "x = unif(1, 150)\nobserve(binomial(x, 0.3) + unif(0, 1) == 9)\n",
        "x = sum(beta(2, 8) for _ in range(6))\nobserve(normal(x, 1), 2)\n",
    ],
)
def test_a_few_log_gammas_do_not_load_scipy(source):
    script = "import sys, holtzen; holtzen.infer(sys.argv[1], 'E[x]'); print(*sys.modules)"
    loaded = python("-c", script, source).stdout.split()
    assert "holtzen.ir.special" in loaded
    assert "scipy" not in loaded


def test_loading_jax_leaves_numpys_global_generator_where_it_was():
    script = "import numpy as np; from holtzen.inference.engines.nuts.loading import load_jax\n"
    script += "np.random.seed(1); load_jax(); print(np.random.rand() == np.random.RandomState(1).rand())"
    assert python("-c", script).stdout == "True\n"
