"""Running a command, and turning its outcome into output and an exit status."""

from __future__ import annotations

import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from holtzen.cli.arguments import parser
from holtzen.ir.errors import HoltzenError, InputError

BAD_INPUT, NO_ANSWER, INTERRUPTED = 2, 3, 130


def _settings(options: Namespace) -> dict[str, Any]:
    data: dict[str, Any] = {}
    if options.data:
        from holtzen.frontend.data import read_data

        data = read_data(options.data)
    settings = {"data": data, "engines": options.engine, "seed": options.seed}
    if options.command == "sample":
        return settings
    predicates = [*map(Path, options.predicates), *options.predicate]
    parallel = {"jobs": options.jobs, "scheduler": options.scheduler}
    return {**settings, **parallel, "predicates": predicates, "tolerance": options.tolerance}


def _infer(options: Namespace) -> str:
    from holtzen.api import infer

    if options.plot:
        from holtzen.inference.plots import require_plottable

        require_plottable(options.plot)
    result = infer(Path(options.program), options.query, given=options.given, **_settings(options))
    if options.plot:
        result.plot(options.plot, options.explain)
    if options.json:
        import json

        report = result.to_dict()
        if options.explain:
            report["abstractions"] = [abstraction._asdict() for abstraction in result.abstractions]
        return json.dumps(report, indent=2, ensure_ascii=False)
    from holtzen.inference.text import explain

    return f"{explain(result)}\n{result}".lstrip() if options.explain else repr(result)


def _abstract(options: Namespace) -> str:
    from holtzen.api import abstract

    return abstract(
        Path(options.program), options.query, nondeterministic=options.nondeterministic, **_settings(options)
    )


def _sample(options: Namespace) -> str:
    from holtzen.api import sample

    draws = sample(
        Path(options.program), options.query, n=options.n, given=options.given, **_settings(options)
    )
    print(draws.description, file=sys.stderr)
    text = io.StringIO()
    draws.to_csv(text)
    return text.getvalue().removesuffix("\n")


def _engines(_: Namespace) -> str:
    from holtzen.inference.registry import available

    return "\n".join(
        f"{name:<12} {entry.strongest:<8} {entry.purpose}" for name, entry in available().items()
    )


_COMMANDS = {"infer": _infer, "abstract": _abstract, "sample": _sample, "engines": _engines}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = parser(next(iter(arguments), None)).parse_args(arguments)
    limits = getattr(options, "timeout", None), getattr(options, "memory", None)
    if any(limits):
        from holtzen.cli.limits import enforce

        enforce(*limits)
    try:
        print(_COMMANDS[options.command](options), flush=True)
    except HoltzenError as error:
        print(error if error.span else f"holtzen: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else NO_ANSWER
    except MemoryError:
        print("holtzen: out of memory\nSimplify the model, or use --engine sampling.", file=sys.stderr)
        return NO_ANSWER
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        pass  # The reader, such as `head`, has all that it wants.
    return 0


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
