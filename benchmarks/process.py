"""Run one command as a whole process, and measure its wall time and peak memory."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
ENOUGH_SECONDS = 3


@dataclass(frozen=True)
class Run:
    seconds: float
    # Of the largest single process, if the command starts several.
    peak_bytes: int
    status: int
    timed_out: bool
    output: str
    errors: str


def run(command: Sequence[str | Path], timeout: float) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env=_environment(),
            start_new_session=True,
        )
        alarm = threading.Timer(timeout, _kill_group, [child.pid])
        alarm.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
        finally:
            alarm.cancel()
            # Ctrl-C does not reach the child's group, and a stray worker would slow the next run.
            _kill_group(child.pid)
        child.returncode = os.waitstatus_to_exitcode(status)
        timed_out = child.returncode == -signal.SIGKILL and seconds >= timeout
        output.seek(0)
        errors.seek(0)
        peak_bytes = usage.ru_maxrss * BYTES_PER_RSS_UNIT
        return Run(seconds, peak_bytes, child.returncode, timed_out, output.read(), errors.read())


def quickest(command: Sequence[str | Path], repeats: int, timeout: float) -> Run:
    """The quickest of some runs. They stop at a failure, or once they have taken a few seconds."""
    runs = [run(command, timeout)]
    while len(runs) < repeats and not runs[-1].status and sum(own.seconds for own in runs) < ENOUGH_SECONDS:
        runs.append(run(command, timeout))
    return min(runs, key=lambda own: (not own.status, own.seconds))


def _environment() -> dict[str, str]:
    """Both sides get cached bytecode, and neither gets JAX's persistent compilation cache."""
    dropped = ("PYTHONDONTWRITEBYTECODE", "JAX_COMPILATION_CACHE_DIR")
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | {"JAX_ENABLE_COMPILATION_CACHE": "false"}


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
