"""Limits, Ctrl-C and crashes hold inside native code, and leave no process or file behind."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import holtzen
from holtzen.inference.engines import sdd
from holtzen.inference.registry import registered
from holtzen.system import progress
from holtzen.system.threads import within

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they rely on Linux's processes")

ROOT = Path(__file__).parent.parent
NETWORK = ROOT / "examples" / "network.py"
PATIENCE = 60
"""Only to turn a hang into a failure. The stand-in for native code would run for hours."""

# It stands in for the SDD compiler in every process, and notes each that enters it.
NATIVE = """
import ctypes, importlib.util, os, signal, sys, time

signal.signal(signal.SIGINT, signal.default_int_handler)

def hang():
    ctypes.PyDLL(None).sigblock(-1)
    ctypes.PyDLL(None).sleep(10_000)

def hoard():
    held = b"x" * (150 << 20)
    hang()

def grow():
    held = []
    while len(held) < 300:
        held.append(b"x" * (1 << 20))
    time.sleep(10_000)

def crash():
    ctypes.string_at(0)

def leave():
    ctypes.PyDLL(None).exit(1)

def race(sources, most, room, *_):
    if room < most:
        raise sys.modules["holtzen.inference.engines.sdd"]._TooLargeForHost
    import pysdd
    open(os.path.join(os.path.dirname(__file__), "entered", str(os.getpid())), "w").close()
    globals()[os.environ["NATIVE"]]()

class Hook:
    def find_spec(self, name, *_):
        if name == "holtzen.inference.engines.sdd":
            sys.meta_path.remove(self)
            spec = importlib.util.find_spec(name)
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), setattr(module, "_race", race))
            return spec

sys.meta_path.insert(0, Hook())
"""
SMALL = [NETWORK, "--data", "n=3", "--query", "ok", "--engine", "sdd"]
SEVERAL = [ROOT / "benchmarks" / "models" / "eight_meshes.py", "--engine", "sdd", "--jobs", "2"]
SCRIPT = "import holtzen, sys; print(holtzen.infer(sys.argv[1], 'ok', data={'n': 3}, engines='sdd'))"


class Native:
    def __init__(self, folder):
        self.folder, self.process = folder, None
        (folder / "sitecustomize.py").write_text(NATIVE)
        (folder / "entered").mkdir()

    def start(self, behaviour, *arguments):
        self.process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env=os.environ | {"NATIVE": behaviour, "PYTHONPATH": f"{self.folder}:{ROOT}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )

    def infer(self, behaviour, *arguments):
        self.start(behaviour, "-m", "holtzen", "infer", *arguments)

    def entered(self):
        return [int(path.name) for path in (self.folder / "entered").iterdir()]

    def outcome(self):
        """The pipes close only once every process that inherited them has gone."""
        output, errors = self.process.communicate(timeout=PATIENCE)
        until(lambda: not any(map(is_running, self.entered())))
        return self.process.returncode, output, errors


@pytest.fixture
def native(tmp_path):
    own = Native(tmp_path)
    yield own
    if own.process:
        own.process.kill()


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_timeout_holds_while_native_code_has_the_gil(native):
    native.infer("hang", *SMALL, "--timeout", "3")
    status, output, errors = native.outcome()
    assert (status, output) == (3, "")
    assert "network.py:9:6: no answer within the limit of 3 s set by --timeout" in errors


def test_memory_counts_the_workers_together(native):
    native.infer("hoard", *SEVERAL, "--memory", "300M")
    status, output, errors = native.outcome()
    assert (status, output, len(native.entered())) == (3, "", 2)
    assert "300 MB set by --memory" in errors


def test_a_limit_names_the_line_in_hand(native):
    native.infer("grow", *SMALL, "--memory", "150M")
    status, _, errors = native.outcome()
    assert status == 3
    assert errors.startswith(
        f"{NETWORK}:9:6: no answer within the limit of 150 MB set by --memory\n    ok = "
    )


@pytest.mark.parametrize(
    ("arguments", "busy", "number", "status"),
    [(SMALL, 1, signal.SIGINT, 130), (SEVERAL, 2, signal.SIGTERM, 143), (SEVERAL, 2, signal.SIGKILL, -9)],
    ids=["Ctrl-C", "terminated", "killed"],
)
def test_a_signal_ends_every_process(native, arguments, busy, number, status):
    native.infer("hang", *arguments)
    until(lambda: len(native.entered()) == busy)
    native.process.send_signal(number)
    assert native.outcome() == (status, "", "")


@pytest.mark.parametrize(
    ("behaviour", "words"), [("crash", "segmentation fault"), ("leave", "with status 1")]
)
def test_a_crash_is_an_error(native, behaviour, words):
    native.infer(behaviour, *SMALL)
    status, output, errors = native.outcome()
    assert (status, output) == (3, "")
    assert words in errors


def test_a_host_survives_a_crash(native):
    native.start("crash", "-c", SCRIPT, NETWORK)
    assert "its process crashed: segmentation fault" in native.outcome()[2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_host_can_be_stopped_and_takes_its_worker_with_it(native, number):
    native.start("hang", "-c", SCRIPT, NETWORK)
    until(native.entered)
    native.process.send_signal(number)
    assert native.outcome()[0] == -number


def test_a_timeout_in_python_holds_while_native_code_has_the_gil(native):
    script = "import holtzen, psutil, sys\ntry:\n"
    script += "    holtzen.infer(sys.argv[1], 'ok', data={'n': 3}, engines='sdd', timeout=3)\n"
    script += "except holtzen.NoAnswer as error:\n    print(error.cause, psutil.Process().children())"
    native.start("hang", "-c", script, NETWORK)
    assert native.outcome() == (0, "no answer within the timeout of 3 s []\n", "")


def test_a_compiled_model_serves_again_after_a_timeout():
    model = holtzen.compile("x = flip(0.25)\n")
    with pytest.raises(holtzen.NoAnswer, match="timeout"):
        model.infer("x or sum(k % 3 for k in range(9_000_000)) > 0", timeout=0.05)
    assert model.infer("x", timeout=PATIENCE).value == 0.25


def test_a_large_diagram_comes_back_from_its_process_with_its_slots(monkeypatch):
    source = "a = flip(0.3)\nb = flip(0.9 if a else 0.2)\n"
    monkeypatch.setattr(sdd, "_MOST_ELEMENTS_IN_HOST", -1)
    rows = holtzen.compile(source, engines="sdd").infer_rows("a", rows={"b": [True, False]})
    assert rows.value.tolist() == pytest.approx([0.27 / 0.41, 0.03 / 0.59])
    assert not psutil.Process().children()


def test_an_engine_that_crashes_on_a_worker_gives_way(tmp_path):
    class Fragile:
        name, functions = "fragile", {"coin"}

        def bid(self, subquery):
            if not subquery.call:
                raise holtzen.Decline("it is no call")
            return holtzen.Bid("exact", 1, "it hopes")

        def solve(self, subquery, bid, budget, host=os.getpid()):  # noqa: B008
            if os.getpid() == host:
                raise holtzen.Decline("it needs a worker")
            (tmp_path / str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)

    with registered(Fragile()):
        result = holtzen.infer("def coin(p):\n    return flip(p)\nx = coin(0.5) and coin(0.2)\n", "x", jobs=2)
    assert result.value == pytest.approx(0.1)
    assert len(list(tmp_path.iterdir())) == 4, "each call is tried twice"
    assert not psutil.Process().children()


def test_work_that_overruns_is_unwound():
    unwound = []

    def endless():
        try:
            while True:
                pass
        finally:
            unwound.append(True)

    with pytest.raises(holtzen.NoAnswer, match="timeout of 0.05 s"):
        within(0.05, endless)
    until(lambda: unwound)


def test_progress_shows_on_a_terminal_and_is_erased(monkeypatch):
    reader, writer = pty.openpty()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    shown = b""
    with os.fdopen(writer, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        with progress.shown():
            for step in progress.counted("steps", range(4)):
                while step == 1 and b"steps [####............] 25%" not in shown:
                    shown += os.read(reader, 4096)
    with suppress(OSError):
        while more := os.read(reader, 4096):
            shown += more
    os.close(reader)
    assert shown.endswith(b"\r\x1b[K")
    assert b"\n" not in shown


def test_progress_stays_out_of_a_pipe(monkeypatch, capfd):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.shown(), progress.Activity("steps", 4):
        time.sleep(0.1)
    assert capfd.readouterr() == ("", "")
