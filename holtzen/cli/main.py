"""Running a command, and turning its outcome into output and an exit status."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from holtzen.cli.commands import parser
from holtzen.ir.errors import HoltzenError, InputError

BAD_INPUT, NO_ANSWER, INTERRUPTED = 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = parser(next(iter(arguments), None)).parse_args(arguments)
    limits = getattr(options, "timeout", None), getattr(options, "memory", None)
    if any(limits):
        from holtzen.cli.limits import enforce

        enforce(*limits)
    try:
        text, status = options.run(options)
        print(text, flush=True)
        return int(status)
    except HoltzenError as error:
        print(error if error.span else f"holtzen: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else NO_ANSWER
    except MemoryError:
        print("holtzen: out of memory\nSimplify the model, or use --engine sampling.", file=sys.stderr)
        return NO_ANSWER
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return 0  # The reader, such as `head`, has all that it wants.


def run() -> NoReturn:
    """The process is ours here, so it is tuned for one short job."""
    # A graph is many small objects that stay alive, which makes collecting costly and fruitless.
    gc.set_threshold(200_000, 50, 100)
    # Starting BLAS's threads takes longer than most queries do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.set_int_max_str_digits(0)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = main()
    sys.stderr.flush()
    # Freeing every object one by one would only delay the exit.
    os._exit(status)
