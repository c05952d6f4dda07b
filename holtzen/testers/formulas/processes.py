"""Running other programs so that they cannot take this one down, or outlive it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from holtzen.testers.formulas import keeper
from holtzen.testers.formulas.sampler import overdue

_SHOWN_BYTES = 600
_POLL_SECONDS = 0.01


class Failure(Exception):
    """What a program did wrong, and the end of what it said about that."""


class Workspace:
    def __init__(self, folder: Path, to_keeper: IO[bytes]) -> None:
        self.formula, self.output = folder / "formula.cnf", folder / "samples.txt"
        self.printed, self._errors = folder / "printed.txt", folder / "errors.txt"
        self._environment = os.environ | {"TMPDIR": str(folder)}
        self._to_keeper = to_keeper

    def run(self, arguments: Sequence[str], seconds: float, most_bytes: int) -> None:
        with self.printed.open("wb") as printed, self._errors.open("wb") as errors:
            try:
                process = subprocess.Popen(
                    arguments,
                    stdin=subprocess.DEVNULL,
                    stdout=printed,
                    stderr=errors,
                    env=self._environment,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                raise Failure(f"cannot be started: {getattr(error, 'strerror', error)}", "") from None
        try:
            self._to_keeper.write(b"%d\n" % process.pid)
            fault = self._wait(process, seconds, most_bytes)
        finally:
            keeper.stop(process.pid)
            process.wait()
            self._to_keeper.write(b"0\n")
        if fault:
            with self._errors.open("rb") as errors:
                errors.seek(max(0, self._errors.stat().st_size - _SHOWN_BYTES))
                raise Failure(fault, errors.read().decode(errors="replace").strip())

    def _wait(self, process: subprocess.Popen[bytes], seconds: float, most_bytes: int) -> str | None:
        deadline = time.monotonic() + seconds
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            written = (
                path.stat().st_size for path in (self.output, self.printed, self._errors) if path.exists()
            )
            if sum(written) > most_bytes:
                return f"wrote more than {most_bytes:,} bytes, far more than the samples need"
            if (status := process.returncode) is not None:
                if status < 0:
                    return f"was ended by a signal: {signal.strsignal(-status)}"
                return f"failed with exit status {status}" if status else None
            if time.monotonic() > deadline:
                return overdue(seconds)


@contextmanager
def workspace() -> Iterator[Workspace]:
    command, pipe = [sys.executable, "-I", "-S", keeper.__file__], subprocess.PIPE
    with subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, start_new_session=True) as process:
        assert process.stdin and process.stdout
        folder = os.fsdecode(process.stdout.readline().removesuffix(b"\n"))
        if not folder:
            raise Failure("cannot be run, since no temporary folder can be made", "")
        yield Workspace(Path(folder), process.stdin)
