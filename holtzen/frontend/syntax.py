"""Text to syntax trees. Every reader gives Python's own tree, so that one evaluator serves them all."""

import ast
import io
import threading
import warnings
import zlib
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from holtzen.ir.errors import InputError, Source, Span

MOST_MEBIBYTES = 256
"""In any file, after decompression."""
MOST_CODE_CHARACTERS = 10_000_000

_MEBIBYTE = 1 << 20
# `catch_warnings` swaps a global: two threads in it at once would leave the host ignoring all warnings.
_PARSING = threading.Lock()


def read_source(path: Path) -> Source:
    try:
        with _open(path) as file:
            content = b"".join(islice(iter(partial(file.read, _MEBIBYTE), b""), MOST_MEBIBYTES + 1))
        if len(content) > MOST_MEBIBYTES * _MEBIBYTE:
            cause = f"{path}: its content passes the limit of {MOST_MEBIBYTES} MiB"
            raise InputError(cause, advice="Keep only the part that the model needs.")
        return Source(str(path), io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            "this is not UTF-8 text", Span(Source(str(path), ""), line, 1), "Save it as UTF-8."
        ) from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _open(path: Path) -> io.BufferedIOBase:
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    import gzip

    return gzip.open(path)


def require_short_code(source: Source) -> None:
    """A syntax tree takes about a hundred times the memory of its text."""
    if len(source.text) > MOST_CODE_CHARACTERS:
        cause = f"the code passes the limit of {MOST_CODE_CHARACTERS:,} characters"
        advice = "Move its tables to a file, and read them with data()."
        raise InputError(cause, source.span_at(MOST_CODE_CHARACTERS), advice)


def parse_python(source: Source, already_compiled: bool = False) -> ast.Module:
    require_short_code(source)
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            if not already_compiled:
                # Only the compiler finds some errors, such as a `case` that hides the rest. Nothing is run.
                with suppress(RecursionError):
                    compile(source.text, "", "exec", dont_inherit=True)
            return ast.parse(source.text)
    except SyntaxError as error:
        span = Span(source, error.lineno or 1, max(error.offset or 1, 1))
        raise InputError(
            f"SyntaxError: {error.msg}", span, "Check the syntax at and before this place."
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        cause = str(error) if isinstance(error, ValueError) else "the code is nested too deeply to read"
        raise InputError(cause, Span(source, 1, 1)) from None


def parse_expression(source: Source) -> ast.expr:
    match parse_python(source).body:
        case [ast.Expr(expression)]:
            return expression
        case [ast.Assign()]:
            raise InputError(
                "expected an expression, not an assignment", Span(source, 1, 1), "Compare with ==."
            )
    raise InputError("expected one expression", Span(source, 1, 1), "For example: x < 1")


def brace_name(expression: ast.expr) -> str:
    """The variable of a Boolean program that stands for `expression`."""
    return f"{{{ast.unparse(expression)}}}"
