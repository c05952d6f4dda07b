"""Work on another thread, so that the caller can give up on it: at a deadline, or at Ctrl-C."""

import math
import threading
import time
from collections.abc import Callable
from contextvars import copy_context

from holtzen.ir.errors import InputError, NoAnswer
from holtzen.system import progress

POLL_SECONDS = 0.05
"""A thread that is blocked cannot be stopped, so none blocks for longer than this at a time."""
_UNWINDING_SECONDS = 0.3


class Stopped(BaseException):
    """Raised in a thread whose work is no longer wanted."""


class Background[T]:
    """An action that starts at once, in a copy of the caller's context."""

    def __init__(self, action: Callable[[], T], daemon: bool = True) -> None:
        self._ended = threading.Event()
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=copy_context().run, args=(self._run, action), daemon=daemon)
        self._thread.start()

    def _run(self, action: Callable[[], T]) -> None:
        try:
            try:
                self._value = action()
            except BaseException as error:
                self._error = error
            self._ended.set()
        except Stopped:
            self._ended.set()

    def wait(self, seconds: float = math.inf) -> bool:
        """Whether it ended in time. If the caller is interrupted, so is the action."""
        deadline = time.monotonic() + seconds
        try:
            while not self._ended.wait(min(POLL_SECONDS, deadline - time.monotonic())):
                if time.monotonic() >= deadline:
                    return False
        except BaseException:
            stop(self)
            raise
        return True

    def result(self) -> T:
        self.wait()
        if self._error:
            raise self._error
        return self._value


def stop[T](*actions: Background[T]) -> None:
    """Each unwinds at its next step in Python. One that is inside native code is not waited for."""
    import ctypes

    for action in actions:
        if not action._ended.is_set():
            thread = ctypes.c_ulong(action._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Stopped))
    deadline = time.monotonic() + _UNWINDING_SECONDS
    for action in actions:
        action._ended.wait(deadline - time.monotonic())


def within[T](timeout: float | None, action: Callable[[], T]) -> T:
    """One job of the user's: its progress shows, and it ends in `NoAnswer` after `timeout` seconds."""
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise InputError(f"the timeout must be a number of seconds above 0, not {timeout!r}")
    with progress.shown():
        if timeout is None:
            return action()
        # No daemon, since native code can crash if the interpreter exits under it.
        job = Background(action, daemon=False)
        if job.wait(timeout):
            return job.result()
        place = progress.place_in_hand()
        stop(job)
    raise NoAnswer(
        f"no answer within the timeout of {timeout:g} s", place, "Raise it, or simplify the model."
    )
