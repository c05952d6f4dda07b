"""What is under way: a line on the terminal during long work, and the place to blame when a limit is reached."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from operator import length_hint

from holtzen.ir.errors import Span

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
_BAR = 16
ERASE = "\r\x1b[K"

_under_way: list[Activity] = []
"""Outermost first."""
_terminal = threading.Lock()


class Activity:
    """A `with` block of work. Given a `total`, it has a bar, which shows `done`."""

    def __init__(self, label: str, total: float = 0, place: Callable[[], Span | None] | None = None) -> None:
        self.label, self.total, self.place = label, total, place
        self.done: float = 0

    def __enter__(self) -> Activity:
        _under_way.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _under_way.remove(self)

    def __str__(self) -> str:
        if self.total <= 1:
            span = self.place and self.place()
            return f"{self.label} at line {span.line}" if span else self.label
        share = min(self.done / self.total, 1)
        return f"{self.label} [{'#' * int(_BAR * share):.<{_BAR}}] {share:.0%}"


def counted[T](label: str, items: Iterable[T], total: int | None = None) -> Iterator[T]:
    """The items, with a bar that follows the loop over them."""
    with Activity(label, length_hint(items) if total is None else total) as activity:
        for item in items:
            yield item
            activity.done += 1


def place_in_hand() -> Span | None:
    return next(filter(None, (own.place and own.place() for own in _under_way[::-1])), None)


def has_terminal() -> bool:
    try:
        return os.isatty(sys.stderr.fileno()) and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    except AttributeError, OSError, ValueError:
        return False


@contextmanager
def shown() -> Iterator[None]:
    """If this block takes long and standard error is a terminal, its activities show there until it ends."""
    if not has_terminal() or not _terminal.acquire(blocking=False):
        yield
        return
    ended = threading.Event()
    painter = threading.Thread(target=_paint, args=(sys.stderr.fileno(), ended), daemon=True)
    try:
        painter.start()
        yield
    finally:
        ended.set()
        _terminal.release()
        painter.join()


def _paint(descriptor: int, ended: threading.Event) -> None:
    start = time.monotonic()
    if ended.wait(_QUIET_SECONDS):
        return
    # The stream is bypassed because a worker that is forked now would inherit its lock.
    with suppress(OSError):
        while not ended.is_set():
            width = (os.get_terminal_size(descriptor).columns or 80) - 1
            line = f"{time.monotonic() - start:.0f} s  {_description()}"[:width]
            os.write(descriptor, f"\r{line}\x1b[K".encode("ascii", "replace"))
            ended.wait(_REDRAW_SECONDS)
        os.write(descriptor, ERASE.encode())


def _description() -> str:
    """The outermost bar, the innermost place, and the outermost bar within that."""
    activities = _under_way[:]
    at = max((at for at, own in enumerate(activities) if own.place), default=len(activities))
    before, after = (
        [own for own in part if own.total > 1] for part in (activities[:at], activities[at + 1 :])
    )
    return ", ".join(map(str, [*before[:1], *activities[at : at + 1], *after[:1]])) or "working"
