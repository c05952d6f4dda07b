"""`--timeout` and `--memory`, kept by a thread that ends the process."""

from __future__ import annotations

import math
import os
import sys
import threading
import time

_INTERVAL = 0.02


def _peak_memory() -> float:
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def enforce(seconds: float | None, memory: float | None) -> None:
    deadline = time.monotonic() + (seconds or math.inf)

    def watch() -> None:
        while time.monotonic() < deadline and not (memory and _peak_memory() > memory):
            time.sleep(_INTERVAL)
        limit = "--timeout" if time.monotonic() >= deadline else "--memory"
        print(
            f"holtzen: no answer within the limit set by {limit}\nRaise it, or simplify the model.",
            file=sys.stderr,
            flush=True,
        )
        os._exit(3)

    threading.Thread(target=watch, daemon=True).start()
