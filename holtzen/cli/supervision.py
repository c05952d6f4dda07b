"""When to put a command under a parent process. Forking costs a few milliseconds, which a small query is spared."""

import os
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Callable

from holtzen.system import children

_SMALL_SECONDS = 0.5
_HAZARDS = (
    *("jax", "matplotlib", "pycmsgen", "pyganak", "pysat", "pysdd", "pyunigen"),
    *("holtzen.inference.custom", "holtzen.testers.formulas"),
)
"""They can end the process, or start threads or processes, or come before a file is written."""


class Supervision:
    """It begins at once if there are limits or threads. Otherwise: before a hazard is imported, or after a while."""

    def __init__(self, options: Namespace) -> None:
        self._limits = getattr(options, "timeout", None), getattr(options, "memory", None)
        self._lift: Callable[[], object] | None = None
        self._is_settled = False
        children.supervised = True
        has_workers = getattr(options, "jobs", 1) > 1 or getattr(options, "scheduler", None)
        if any(self._limits) or has_workers or os.isatty(2):
            self._begin()
        else:
            # There is nothing to clean up yet, and this way Ctrl-C works inside native code too.
            if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
            sys.meta_path.insert(0, self)
            signal.signal(signal.SIGALRM, self._begin)
            signal.setitimer(signal.ITIMER_REAL, _SMALL_SECONDS)

    def find_spec(self, name: str, *_: object) -> None:
        """Python calls this before each import."""
        if name.startswith(_HAZARDS):
            self._begin()

    def _begin(self, *_: object) -> None:
        # A fork keeps only the thread that makes it.
        if not self._is_settled and threading.active_count() == 1:
            self._is_settled = True
            from holtzen.cli.limits import supervise

            self._lift = supervise(*self._limits)

    def end(self) -> None:
        """Only printing is left."""
        self._is_settled = True
        signal.setitimer(signal.ITIMER_REAL, 0)
        if self._lift:
            self._lift()
