"""Functions as models, and rich results, in a real Jupyter kernel."""

import base64

import nbclient
import nbformat
import pytest

CELLS = {
    "helper": "import holtzen as hz\nfrom holtzen import *\nSIDES = 6\ndef die():\n    return unif(1, SIDES)",
    "model": "%config Application.log_level = 30\ndef model(n=2):\n    return sum(die() for _ in range(n))",
    "answer": "hz.infer(model, 'result < 3')",
    "redefined": "SIDES = 4\ndef die():\n    return unif(0, SIDES)\nhz.infer(model, 'result < 3', data={'n': 1})",
    "plot": "hz.infer(model, 'result').plot()",
    "broken": "def broken():\n    x = die()\n    return 1 / x",
    "error": "hz.infer(broken, 'result')",
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
            patch.setenv(name, str(folder))
        nbclient.NotebookClient(notebook, timeout=120, allow_errors=True).execute()
    return {name: cell.outputs[-1] for name, cell in zip(CELLS, notebook.cells, strict=True) if cell.outputs}


def test_a_model_spread_over_cells(outputs):
    shown = outputs["answer"].data
    assert shown["text/plain"].startswith("Pr(result < 3) = 1/36")
    assert "<code>Pr(result &lt; 3)</code>" in shown["text/html"]


def test_the_latest_definitions_count(outputs):
    assert outputs["redefined"].data["text/plain"].startswith("Pr(result < 3) = 3/5")


def test_a_plot_shows_without_pyplot(outputs):
    assert base64.b64decode(outputs["plot"].data["image/png"]).startswith(b"\x89PNG")


def test_an_error_shows_the_line_of_its_cell(outputs):
    assert outputs["error"].ename == "InputError"
    assert ":3:12: ZeroDivisionError" in outputs["error"].evalue
    assert "return 1 / x" in outputs["error"].evalue
