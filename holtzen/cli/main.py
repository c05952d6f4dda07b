"""Running a command, and turning its outcome into output and an exit status."""

import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn, TextIO

from holtzen.cli.commands import parser
from holtzen.cli.options import BAD_INPUT, INTERRUPTED, NO_ANSWER
from holtzen.cli.supervision import Supervision
from holtzen.ir.errors import HoltzenError, InputError


def main(arguments: Sequence[str]) -> int:
    """In this process, where `--memory` cannot be kept."""
    from holtzen.system.threads import within

    options = _options(arguments)
    command, timeout = partial(options.run, options), getattr(options, "timeout", None)
    return _report(partial(within, timeout, command) if timeout else command)


def _options(arguments: Sequence[str]) -> Namespace:
    return parser(next(iter(arguments), None)).parse_args(arguments)


def _report(command: Callable[[], tuple[str, int]], done: Callable[[], None] = lambda: None) -> int:
    stream = sys.stderr
    try:
        text, status = command()
        stream = sys.stdout
    except HoltzenError as error:
        text = str(error) if error.span else f"holtzen: {error}"
        status = BAD_INPUT if isinstance(error, InputError) else NO_ANSWER
    except MemoryError:
        text, status = "holtzen: out of memory\nSimplify the model, or use --engine sampling.", NO_ANSWER
    except KeyboardInterrupt:
        return INTERRUPTED
    done()
    try:
        _print(text, stream)
    except BrokenPipeError:
        pass  # The reader, such as `head`, has all that it wants.
    except OSError as error:
        _print(f"holtzen: the output cannot be written: {error.strerror}", sys.stderr)
        return BAD_INPUT
    return int(status)


def _print(text: str, stream: TextIO) -> None:
    """Data that goes to a file or a pipe stays as it is."""
    if stream is sys.stderr or stream.isatty():
        from holtzen.inference.text import printable

        text = printable(text)
    print(text, file=stream, flush=True)


def run() -> NoReturn:
    """The process is ours here, so it is tuned for one short job."""
    # A graph is many small objects that stay alive, which makes collecting costly and fruitless.
    gc.set_threshold(200_000, 50, 100)
    # Starting BLAS's threads takes longer than most queries do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.set_int_max_str_digits(0)
    # If a standard stream was closed, the next pipe to open would take its place.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = _run_supervised() if hasattr(os, "fork") else main(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    sys.stderr.flush()
    # Freeing every object one by one would only delay the exit.
    os._exit(status)


def _run_supervised() -> int:
    options = _options(sys.argv[1:])
    _keep_freed_memory()
    supervision = Supervision(options)
    try:
        return _report(partial(options.run, options), supervision.end)
    except Exception:
        supervision.end()
        sys.excepthook(*sys.exc_info())
        print("holtzen: this is a fault in holtzen, not in your input", file=sys.stderr)
        return NO_ANSWER


def _keep_freed_memory() -> None:
    """By default glibc hands large arrays back to the kernel, which must then clear pages for the next ones."""
    if sys.platform == "linux":
        import ctypes

        trim_threshold, mmap_threshold = -1, -3
        with suppress(AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(trim_threshold, 128 << 20)
            mallopt(mmap_threshold, 32 << 20)
