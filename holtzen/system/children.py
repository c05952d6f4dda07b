"""Child processes that cannot outlive their parent, however it ends."""

import os
import sys
import threading

supervised = False
"""Whether this process is holtzen's own, and is killed from outside when it must stop.

It may then stay in native code for as long as it likes, and on Linux it may fork.
"""


def die_with(lifeline: int) -> None:
    """End this process when the pipe closes. The parent holds its other end, and never writes to it."""
    if sys.platform == "linux":
        import fcntl

        # The kernel sends the signal, so it works while native code holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, 9)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
        try:
            os.read(lifeline, 1)
        except BlockingIOError:
            return
        os._exit(1)
    else:
        threading.Thread(target=lambda: os.read(lifeline, 1) or os._exit(1), daemon=True).start()


def confine(more_bytes: int, seconds: int) -> None:
    """On Linux, end this worker quietly once it takes this much more memory, or this much processor time."""
    if sys.platform == "linux":
        import resource

        import psutil  # type: ignore[import-untyped, unused-ignore]

        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        most_bytes = psutil.Process().memory_info().data + more_bytes
        for kind, most in (
            (resource.RLIMIT_DATA, most_bytes),
            (resource.RLIMIT_CPU, seconds),
            (resource.RLIMIT_CORE, 0),
        ):
            present = resource.getrlimit(kind)[0]
            resource.setrlimit(kind, (most if present == resource.RLIM_INFINITY else min(most, present),) * 2)


def cause_of_death(code: int) -> str:
    """From an exit status, or the negative of a signal's number."""
    import signal

    if code >= 0:
        return f"was ended by native code, with status {code}"
    if code == -9:
        return "was killed, most likely for lack of memory"
    return f"crashed: {(signal.strsignal(-code) or f'signal {-code}').lower()}"
