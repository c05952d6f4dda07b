"""A script that owns a temporary folder. However its parent ends, it stops the running sampler and cleans up.

It prints the folder's path. Each line of its input is the process to stop, or 0 if none is running.
"""

import contextlib
import os
import shutil
import signal
import sys
import tempfile


def stop(process: int) -> None:
    """With all that it has started."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            os.kill(process, signal.SIGTERM)
        else:
            os.killpg(process, signal.SIGKILL)


def main() -> None:
    folder, running = tempfile.mkdtemp(prefix="holtzen-"), 0
    try:
        os.write(1, os.fsencode(folder) + b"\n")
        for line in sys.stdin:
            running = int(line)
    finally:
        if running:
            stop(running)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
