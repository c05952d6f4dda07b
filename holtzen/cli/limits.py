"""A parent process that does no work, so that it can always keep `--timeout`, `--memory` and Ctrl-C.

The child's native code may hold the GIL, or crash. Either way the user gets a message and an exit status.
"""

import math
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from holtzen.cli.options import INTERRUPTED, NO_ANSWER
from holtzen.system import children, progress

_POLL_SECONDS = 0.02
_CENSUS_SECONDS = 0.2
_GRACE_SECONDS = 0.2
"""For the child to say where it was, and to remove a file that it was writing."""
_DONE = b"\0"


def supervise(seconds: float | None, memory: float | None) -> Callable[[], object]:
    """Returns only in the child, with a function to call once only printing is left, which lifts the limits."""
    (lifeline, held), (news, reporter) = os.pipe(), os.pipe()
    child = os.fork()
    for end in (lifeline, reporter) if child else (held, news):
        os.close(end)
    if child:
        status = NO_ANSWER
        try:
            status = _supervise(child, news, seconds, memory)
        finally:
            os._exit(status)

    def stop(*_: Any) -> None:
        _on_stops(lambda *_: None)
        if place := progress.place_in_hand():
            os.write(reporter, f"{place}\n{place.excerpt()}".encode(errors="replace"))
        raise KeyboardInterrupt

    children.die_with(lifeline)
    _on_stops(stop)
    return lambda: os.write(reporter, _DONE)


def _on_stops(handler: Callable[[int, Any], None]) -> None:
    """A job in the background of a script ignores Ctrl-C, and goes on ignoring it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def _supervise(child: int, news: int, seconds: float | None, memory: float | None) -> int:
    signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        _on_stops(lambda number, _: sys.exit(128 + number))
        if limit := _watch(child, news, seconds, memory):
            place, _, excerpt = _stop(child, news).partition("\n")
            lines = [f"{place or 'holtzen'}: no answer within the limit of {limit}", excerpt]
            return _refuse("\n".join([*filter(None, lines), "Raise it, or simplify the model."]))
        is_done = os.read(news, 1) == _DONE
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except SystemExit as interruption:
        _stop(child, news)
        _erase_progress()
        return int(interruption.code or 0)
    if code == INTERRUPTED or (is_done and code >= 0):
        return code
    advice = "Simplify the model, or choose another engine with --engine."
    return _refuse(f"holtzen: the computation {children.cause_of_death(code)}\n{advice}")


def _watch(child: int, news: int, seconds: float | None, memory: float | None) -> str:
    """The limit that is reached, or nothing once the child has news or has died."""
    deadline = time.monotonic() + (seconds or math.inf)
    family = None
    while not select.select([news], [], [], _POLL_SECONDS if seconds or memory else None)[0]:
        if time.monotonic() >= deadline:
            return f"{seconds:g} s set by --timeout"
        if memory and (family := family or _Family(child)).holds_more_than(memory):
            return f"{memory / (1 << 20):,.0f} MB set by --memory"
    return ""


class _Family:
    """The child and its descendants."""

    def __init__(self, child: int) -> None:
        import psutil  # type: ignore[import-untyped, unused-ignore]

        self._gone = suppress(psutil.Error)
        self.members: list[Any] = []
        self._counted = -math.inf
        with self._gone:
            self.members = [psutil.Process(child)]

    def count(self) -> None:
        with self._gone:
            self.members[1:] = [own for child in self.members[:1] for own in child.children(recursive=True)]
        self._counted = time.monotonic()

    def holds_more_than(self, memory: float) -> bool:
        if time.monotonic() > self._counted + _CENSUS_SECONDS:
            self.count()
        if self._total(lambda member: member.memory_info().rss) <= memory:
            return False
        # Forked workers share pages, which count once. Telling them apart is slower.
        shares_pages = len(self.members) > 1 and sys.platform == "linux"
        return not shares_pages or self._total(lambda member: member.memory_full_info().pss) > memory

    def _total(self, size: Callable[[Any], int]) -> int:
        total = 0
        for member in self.members:
            with self._gone:
                total += size(member)
        return total

    def kill(self) -> None:
        for member in self.members:
            with self._gone:
                member.kill()


def _stop(child: int, news: int) -> str:
    """End the child and all that it started. Gives the place in the model that it was at, if it could say."""
    _on_stops(lambda *_: None)
    family, report = _Family(child), b""
    family.count()
    deadline = time.monotonic() + _GRACE_SECONDS
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(child, signal.SIGTERM)
        while select.select([news], [], [], max(deadline - time.monotonic(), 0))[0]:
            if not (more := os.read(news, 4096)):
                break
            report += more
        family.kill()
        os.waitpid(child, 0)
    return report.strip(_DONE).decode(errors="replace")


def _erase_progress() -> None:
    if progress.has_terminal():
        print(end=progress.ERASE, file=sys.stderr, flush=True)


def _refuse(message: str) -> int:
    from holtzen.inference.text import printable

    _erase_progress()
    print(printable(message), file=sys.stderr, flush=True)
    return NO_ANSWER
