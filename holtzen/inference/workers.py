"""Solving independent sub-queries at once, on local processes or on a Dask cluster.

The solver's own steps run on threads that take turns, and one gives way only while it waits for a worker.
Workers keep no state: a task replays all of a sub-query's budgets, so where it runs never changes its result.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from itertools import chain
from typing import TYPE_CHECKING, Any

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.protocol import Bid, Budget, Decline, Engine, Solution
from holtzen.ir.errors import HoltzenError, NoAnswer
from holtzen.system import progress
from holtzen.system.threads import POLL_SECONDS, Background, Stopped, stop

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from holtzen.inference.cluster import Cluster


WORTH_SENDING = 200_000
"""Less work than this is over before a worker has started."""
_MOST_SHARING_A_START = 8
_MOST_AT_ONCE = 64

_open: ContextVar[Workers | None] = ContextVar("workers", default=None)


def current() -> Workers:
    """Those of the question in hand. On a worker there are none, so everything runs where it is."""
    return _open.get() or Workers()


class Workers:
    def __init__(self, jobs: int = 1, scheduler: str | None = None) -> None:
        self.jobs, self.scheduler = jobs, scheduler
        self.are_several = jobs > 1 or bool(scheduler)
        self._turn: threading.Lock | None = None
        self._executor: Executor | None = None
        self._cluster: Cluster | None = None
        self._resources = ExitStack()
        self._steps = 0
        self.usual_work = 0.0
        """Of the latest step to go to a worker. Steps that are taken together tend to be alike."""

    @property
    def sharing(self) -> bool:
        """Whether several steps are under way, so that waiting for a worker lets another go on."""
        return self._turn is not None

    def is_worth_sending(self, least_work: float) -> bool:
        """Whether a step should go to a worker unseen."""
        work = max(least_work, self.usual_work)
        return self.sharing and work > WORTH_SENDING / min(self._steps, _MOST_SHARING_A_START)

    @contextmanager
    def open(self) -> Iterator[None]:
        """Workers start when they are first needed, and none outlives this block."""
        token = _open.set(self)
        try:
            with progress.shown(), self._resources:
                if self.scheduler:
                    from holtzen.inference.cluster import Cluster

                    self._cluster = Cluster(self.scheduler)
                    self._executor = self._cluster.executor
                    self._resources.callback(self._cluster.close)
                yield
        finally:
            self._executor = self._cluster = None
            _open.reset(token)

    def map[T, R](self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Each call gets its own copy of the context, so that none sees what another has set."""
        with progress.Activity("sub-queries", len(items)) as activity:

            def step(item: T) -> R:
                result = copy_context().run(function, item)
                activity.done += 1
                return result

            if self.sharing or len(items) < 2 or not self.are_several:
                return list(map(step, items))
            return self._in_turns(step, items)

    def _in_turns[T, R](self, step: Callable[[T], R], items: Sequence[T]) -> list[R]:
        pending = deque(enumerate(items))
        results: dict[int, R] = {}
        errors: dict[int, Exception] = {}
        turn = self._turn = threading.Lock()
        self._steps, self.usual_work = len(items), 0.0
        threads: list[Background[None]] = []

        def take_steps() -> None:
            with turn:
                while pending and not errors:
                    place, item = pending.popleft()
                    try:
                        results[place] = step(item)
                    except Exception as error:
                        errors[place] = error

        try:
            threads.extend(Background(take_steps) for _ in items[:_MOST_AT_ONCE])
            for thread in threads:
                thread.result()
        except BaseException:
            pending.clear()
            stop(*threads)
            raise
        finally:
            self._turn = None
        if errors:
            raise errors[min(errors)]
        return [results[place] for place in range(len(items))]

    @contextmanager
    def _giving_way(self) -> Iterator[None]:
        if not (turn := self._turn):
            yield
            return
        turn.release()
        try:
            yield
        finally:
            turn.acquire()
        if self._turn is not turn:
            raise Stopped

    @contextmanager
    def alone_with(self, key: Any, busy: dict[Any, threading.Event]) -> Iterator[None]:
        """Wait while another step works on the same key."""
        if not self.sharing:
            yield
            return
        while other := busy.get(key):
            with self._giving_way():
                other.wait(POLL_SECONDS)
        ended = busy[key] = threading.Event()
        try:
            yield
        finally:
            del busy[key]
            ended.set()

    def run[R](self, function: Callable[..., R], calls: Sequence[Sequence[Any]]) -> Iterator[R]:
        """The results of calls on workers, in order. One whose process dies is tried once more, and then declined."""
        from pickle import PicklingError

        from holtzen.system import pool, worker

        try:
            first = worker.request(function, calls[0])
        except TypeError, PicklingError, RecursionError:
            # What cannot travel, such as an engine that holds a connection, gives the same result here.
            for arguments in calls:
                yield copy_context().run(
                    function, *(own.content if isinstance(own, Parcel) else own for own in arguments)
                )
            return
        if self._executor is None:
            self._executor = self._resources.enter_context(pool.Pool(self.jobs))
        executor, cluster = self._executor, self._cluster
        ahead = _MOST_AT_ONCE if cluster else 2 * self.jobs
        requests = chain([first], (worker.request(function, arguments) for arguments in calls[1:]))
        sent: deque[tuple[bytes, Any]] = deque()

        def reply(future: Any) -> bytes:
            with self._giving_way():
                return bytes(pool.outcome(future, cluster.require_workers if cluster else lambda: None))

        try:
            for _ in calls:
                with _as_failure_of_a_worker():
                    while len(sent) < ahead and (request := next(requests, None)):
                        sent.append((request, executor.submit(worker.execute, request)))
                    request, future = sent.popleft()
                    try:
                        received = reply(future)
                    except pool.Crashed:
                        received = reply(executor.submit(worker.execute, request))
                yield worker.result(received)
        finally:
            for _, future in sent:
                future.cancel()


class Parcel:
    """An argument that many calls share. It is packed once, and a worker that has just unpacked it reuses it."""

    def __init__(self, content: object) -> None:
        self.content = content
        self._packed = b""

    def __reduce__(self) -> tuple[Any, ...]:
        from holtzen.system.worker import packed

        self._packed = self._packed or packed(self.content)
        return _unpacked, (self._packed,)


_latest = threading.local()


def _unpacked(packed: bytes) -> object:
    import pickle

    if getattr(_latest, "packed", None) != packed:
        _latest.content, _latest.packed = pickle.loads(packed), packed
    return _latest.content


@contextmanager
def _as_failure_of_a_worker() -> Iterator[None]:
    from holtzen.system.pool import Crashed

    try:
        yield
    except Crashed as crash:
        raise Decline(str(crash)) from None
    except HoltzenError:
        raise
    except Exception as error:
        cause = f"a worker failed: {type(error).__name__}: {error}"
        raise NoAnswer(cause, advice="Check its memory, and that it has the same packages.") from error


def _replay(engine: Engine, subquery: SubQuery, budgets: Sequence[Budget]) -> Solution:
    _open.set(None)
    bid = engine.bid(subquery)
    return [engine.solve(subquery, bid, budget) for budget in budgets][-1]


class Task:
    """One engine at work on one sub-query, here while that is quick, and on a worker from then on."""

    def __init__(self, workers: Workers, engine: Engine, subquery: SubQuery, bid: Bid) -> None:
        self._workers, self._engine, self._subquery, self._bid = workers, engine, subquery, bid
        self._budgets: list[Budget] = []
        self._done_here = 0
        self._work_per_effort = 0.0

    def solve(self, budget: Budget) -> Solution:
        self._budgets.append(budget)
        if not self._workers.sharing:
            return self._here(budget)
        if max(self._bid.work / 2, self._work_per_effort * budget.effort) < WORTH_SENDING:
            if self._bid.method != "exact":
                return self._here(budget)
            # An exact engine's bid can be hopeful, and only trying tells.
            with suppress(Decline):
                work = min(budget.work, max(self._bid.work, WORTH_SENDING / 4))
                return self._engine.solve(self._subquery, self._bid, budget._replace(work=work))
        self._workers.usual_work = WORTH_SENDING
        (solution,) = self._workers.run(_replay, [(self._engine, self._subquery, self._budgets)])
        return solution

    def _here(self, budget: Budget) -> Solution:
        start = time.perf_counter()
        for pending in self._budgets[self._done_here :]:
            solution = self._engine.solve(self._subquery, self._bid, pending)
        self._done_here = len(self._budgets)
        self._work_per_effort = (time.perf_counter() - start) * 1e6 / budget.effort
        return solution
