"""An executor on local processes that can be killed, need no `__main__` guard, and die with their parent."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from holtzen.system import children, worker
from holtzen.system.threads import POLL_SECONDS


class Crashed(Exception):
    """A worker died during a call."""


class _Process:
    def __init__(self, siblings: Sequence[_Process] | None) -> None:
        """It is forked if given its `siblings`, whose pipes it must let go of."""
        (calls, sink), (source, replies), (lifeline, held) = os.pipe(), os.pipe(), os.pipe()
        self._ends = sink, source, held
        self._spawned: subprocess.Popen[bytes] | None = None
        self._code: int | None = None
        self._sink, self._source = os.fdopen(sink, "wb"), os.fdopen(source, "rb")
        self._held = os.fdopen(held, "wb")
        self._ending = threading.Lock()
        try:
            if siblings is None:
                self._spawned = _spawn(calls, replies, lifeline)
            self._pid = self._spawned.pid if self._spawned else os.fork()
            if not self._pid:
                gc.freeze()  # Collecting would touch, and so copy, every page that it inherits.
                for number in (signal.SIGINT, signal.SIGTERM):
                    signal.signal(number, signal.SIG_DFL)
                for process in (self, *(siblings or ())):
                    for end in process._ends:
                        os.close(end)
                worker.serve(calls, replies, lifeline)
        finally:
            for end in (calls, replies, lifeline):
                os.close(end)

    def call(self, message: bytes) -> bytes:
        try:
            worker.send(self._sink, message)
            return worker.receive(self._source)
        except EOFError, OSError:
            raise Crashed(f"its process {children.cause_of_death(self.kill())}") from None

    def kill(self) -> int:
        """Gives its exit code, which is its own if it had died already."""
        with self._ending:
            if self._spawned:
                self._spawned.kill()
                return self._spawned.wait()
            if self._code is None:
                os.kill(self._pid, signal.SIGKILL)
                self._code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            return self._code

    def close(self) -> None:
        for pipe in (self._sink, self._source, self._held):
            with suppress(OSError):
                pipe.close()


def _spawn(calls: int, replies: int, lifeline: int) -> subprocess.Popen[bytes]:
    passed = [lifeline] if os.name == "posix" else []
    # It imports what we would. In a session of its own, it leaves Ctrl-C to us.
    environment = {
        "OPENBLAS_NUM_THREADS": "1",
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
    }
    command = [sys.executable, "-P", "-m", worker.__name__, *map(str, passed)]
    return subprocess.Popen(
        command, stdin=calls, stdout=replies, env=environment, pass_fds=passed, start_new_session=True
    )


class Pool(Executor):
    """Processes start as calls need them. Shutting down kills them, whatever they are doing."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = ThreadPoolExecutor(size)
        self._all: list[_Process] = []
        self._idle: list[_Process] = []
        self._pending: list[Future[Any]] = []
        self._lock = threading.Lock()
        self._closed = False

    def submit[T](self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:  # type: ignore[override]
        self._pending = [future for future in self._pending if not future.done()]
        # Forking saves importing everything again, but it would break a host's threads, and JAX's.
        forkable = children.supervised and sys.platform == "linux" and "jax" not in sys.modules
        with self._lock:
            if forkable and len(self._all) < min(self._size, len(self._pending) + 1):
                self._start(self._all)
        self._pending.append(self._threads.submit(self._call, pickle.dumps((function, arguments))))
        return self._pending[-1]

    def _start(self, siblings: Sequence[_Process] | None) -> None:
        if self._closed:
            raise Crashed("its process was stopped")
        self._all.append(_Process(siblings))
        self._idle.append(self._all[-1])

    def _call(self, message: bytes) -> Any:
        with self._lock:
            if not self._idle:
                self._start(None)
            process = self._idle.pop()
        reply = process.call(message)
        self._idle.append(process)
        return worker.result(reply)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        with self._lock:
            self._closed = True
        for process in self._all:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._all:
            process.close()


def outcome[T](future: Future[T], meanwhile: Callable[[], None] = lambda: None) -> T:
    """Waits in a way that can be interrupted."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(POLL_SECONDS)
        meanwhile()
    return future.result()


def isolated[T](function: Callable[..., T], arguments: Sequence[Any], shared: Sequence[Any] = ()) -> T:
    """One call in a process of its own. `shared` is as for `worker.request`."""
    with Pool(1) as pool:
        reply = outcome(pool.submit(worker.execute, worker.request(function, arguments, shared)))
    value: T = worker.result(reply, shared)
    return value
