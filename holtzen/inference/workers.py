"""Solving independent sub-queries at once, on local processes or on a Dask cluster.

The solver's own steps run on threads that take turns, and one gives way only while it waits for a worker.
Workers keep no state: a task replays all of a sub-query's budgets, so where it runs never changes its result.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from typing import Any, TypeVar

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.protocol import Bid, Budget, Decline, Engine, Solution
from holtzen.ir.errors import HoltzenError, InputError, NoAnswer

T = TypeVar("T")
R = TypeVar("R")

_WORTH_SENDING = 200_000
"""Less work than this is over before a worker has started."""
_MOST_THREADS = 64
_CONNECTION_SECONDS = 10


class Workers:
    def __init__(self, jobs: int = 1, scheduler: str | None = None) -> None:
        self._jobs, self._scheduler = jobs, scheduler
        self._turn = threading.Condition(threading.Lock())
        self._executor: Any = None
        self._resources = ExitStack()
        self.sharing = False
        """Whether several steps are under way, so that waiting for a worker lets another go on."""

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Each call gets its own copy of the context, so that none sees what another has set."""
        calls = [(copy_context(), item) for item in items]
        if self.sharing or len(items) < 2 or (self._jobs == 1 and not self._scheduler):
            return [context.run(function, item) for context, item in calls]
        from concurrent.futures import ThreadPoolExecutor

        def in_turn(call: tuple[Any, T]) -> R:
            with self._turn:
                result: R = call[0].run(function, call[1])
                return result

        self.sharing = True
        threads = ThreadPoolExecutor(min(len(items), _MOST_THREADS))
        try:
            return list(threads.map(in_turn, calls))
        except KeyboardInterrupt:
            self._resources.close()
            raise
        finally:
            threads.shutdown(cancel_futures=True)
            self.sharing = False

    @contextmanager
    def alone_with(self, key: Any, busy: set[Any]) -> Iterator[None]:
        """Wait while another step works on the same key."""
        while key in busy:
            self._turn.wait()
        busy.add(key)
        try:
            yield
        finally:
            busy.discard(key)
            if self.sharing:
                self._turn.notify_all()

    @contextmanager
    def open(self) -> Iterator[None]:
        """Workers start when they are first needed, and none outlives this block."""
        try:
            with self._resources:
                if self._scheduler:
                    self._executor = self._connect()
                yield
        finally:
            self._executor = None

    def _connect(self) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "a scheduler needs Dask", advice="Install holtzen with its `dask` extra."
            ) from None
        try:
            client = Client(self._scheduler, timeout=_CONNECTION_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            advice = "Start one with `dask scheduler`, and give the address that it prints."
            raise InputError(
                f"cannot reach the scheduler {self._scheduler}: {error}", advice=advice
            ) from None
        self._resources.callback(client.close)
        return client.get_executor(pure=False)

    def run(self, engine: Engine, subquery: SubQuery, budgets: Sequence[Budget]) -> Solution:
        if self._executor is None:
            # Unlike the standard library's pool, loky's does not import the user's script again.
            from loky import ProcessPoolExecutor

            self._executor = ProcessPoolExecutor(self._jobs, env={"OPENBLAS_NUM_THREADS": "1"})
            self._resources.callback(self._executor.shutdown, kill_workers=True)
        future = self._executor.submit(_replay, engine, subquery, budgets)
        self._turn.release()
        try:
            outcome: Solution | str = future.result()
        except HoltzenError:
            raise
        except Exception as error:
            cause = f"a worker failed while running {engine.name!r}: {type(error).__name__}: {error}"
            raise NoAnswer(cause, advice="Check its memory, and that it has the same packages.") from error
        finally:
            self._turn.acquire()
        if isinstance(outcome, str):
            raise Decline(outcome)
        return outcome


def _replay(engine: Engine, subquery: SubQuery, budgets: Sequence[Budget]) -> Solution | str:
    try:
        bid = engine.bid(subquery)
        return [engine.solve(subquery, bid, budget) for budget in budgets][-1]
    except Decline as reason:
        return str(reason)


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
        if max(self._bid.work / 2, self._work_per_effort * budget.effort) < _WORTH_SENDING:
            if self._bid.method != "exact":
                return self._here(budget)
            # An exact engine's bid can be hopeful, and only trying tells.
            with suppress(Decline):
                work = min(budget.work, max(self._bid.work, _WORTH_SENDING / 4))
                return self._engine.solve(self._subquery, self._bid, budget._replace(work=work))
        return self._workers.run(self._engine, self._subquery, self._budgets)

    def _here(self, budget: Budget) -> Solution:
        start = time.perf_counter()
        for pending in self._budgets[self._done_here :]:
            solution = self._engine.solve(self._subquery, self._bid, pending)
        self._done_here = len(self._budgets)
        self._work_per_effort = (time.perf_counter() - start) * 1e6 / budget.effort
        return solution
