"""Giving each sub-query to the engine with the strongest method that is affordable."""

import itertools
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference import registry
from holtzen.inference.circuits.compiled import CircuitEngine, Compiled
from holtzen.inference.protocol import METHODS, Bid, Budget, Decline, Engine, Method
from holtzen.inference.runs import Run
from holtzen.inference.workers import Task, Workers
from holtzen.ir.errors import InputError, NoAnswer, Span, nearest
from holtzen.ir.program import Call
from holtzen.system.progress import Activity

MOST_EXACT_WORK = 30e6
MOST_SAMPLING_WORK = 180e6
FIRST_EFFORT = 2000
PLANNING_WORK_PER_NODE = 50
_LARGEST_CACHED = 5000
"""Larger finite sub-queries are not worth the time that it takes to recognise them."""


_exact_work_left = ContextVar("exact_work_left", default=MOST_EXACT_WORK)
"""The parts of a problem that was too hard as a whole do not each get as long again."""


class Unsolved(NoAnswer):
    def __init__(self, subquery: SubQuery, reasons: dict[str, str]) -> None:
        listed = "".join(f"\n  {name}: {reason}" for name, reason in reasons.items())
        advice = f"The engines say:{listed}\nSimplify this part, allow more engines, or raise --tolerance."
        super().__init__("no engine can answer this part of the program reliably", _place(subquery), advice)


def _place(subquery: SubQuery) -> Span | None:
    return next((node.span for node in reversed(subquery.nodes) if node.span), None)


def _place_in_model(subquery: SubQuery) -> Span | None:
    """Its last node is often the query's own, which says little about where the work lies."""
    spans = [node.span for node in subquery.nodes if node.span]
    return next((span for span in reversed(spans) if span.source is spans[0].source), None)


class Planner:
    def __init__(self, allowed: Collection[str] | None, seed: int, workers: Workers | None = None) -> None:
        self.workers = workers or Workers()
        engines = registry.available()
        for name in allowed or ():
            if name not in engines:
                advice = f"{nearest(name, engines)} The engines are {', '.join(engines)}."
                raise InputError(f"there is no engine named {name!r}", advice=advice.strip())
        self.allowed = {name: entry for name, entry in engines.items() if not allowed or name in allowed}
        self.calls: Sequence[Call] = ()
        """The calls at which the problem in hand may be cut."""
        self.seed = seed
        self.work = 0.0
        """The sum of the bids accepted so far."""
        self._runs: dict[Hashable, Run] = {}
        self._declined: dict[Hashable, dict[str, str]] = {}
        self._busy: dict[Hashable, threading.Event] = {}

    def begin(self) -> set[str]:
        """Start on a new question with a full budget. Gives the functions that the engines know."""
        _exact_work_left.set(MOST_EXACT_WORK)
        return {function for entry in self.allowed.values() for function in entry.functions}

    def solve(self, subquery: SubQuery, sampled: bool) -> Run:
        key = (
            subquery.key()
            if len(subquery.nodes) <= _LARGEST_CACHED or not subquery.finite
            else (subquery.targets, subquery.observations)
        )
        with self.workers.alone_with(key, self._busy):
            run = self._runs.get(key)
            if run is None or (run.method == "sampled" and not sampled):
                declined = self._declined.setdefault(key, {})
                run = self._runs[key] = self._placed(subquery, sampled, declined)
            return run

    def _placed(self, subquery: SubQuery, sampled: bool, declined: dict[str, str]) -> Run:
        """Bidding and failed attempts can take as long as solving, so they go to a worker too."""
        built_in = [name for name in self.allowed if name in registry.BUILT_IN and name not in declined]
        others = {name: entry for name, entry in self.allowed.items() if name not in registry.BUILT_IN}
        if (
            sampled
            or not built_in
            or not self.workers.is_worth_sending(PLANNING_WORK_PER_NODE * len(subquery.nodes))
            or any(_offers(subquery, others, "numeric", declined))
        ):
            offers = _offers(subquery, self.allowed, "sampled" if sampled else "numeric", declined)
            return self._solve(subquery, offers, declined)
        try:
            ((run, reasons, left, work),) = self.workers.run(
                _plan, [(built_in, subquery, _exact_work_left.get())]
            )
        except Decline:
            # Engine by engine, the one that crashes gives way to the next.
            return self._solve(subquery, _offers(subquery, self.allowed, "numeric", declined), declined)
        self.workers.usual_work = work
        declined.update(reasons)
        _exact_work_left.set(left)
        if run is None:
            raise Unsolved(subquery, declined)
        self.work += run.work
        return run

    def _solve(self, subquery: SubQuery, offers: Iterator[Offer], declined: dict[str, str]) -> Run:
        run = Run("", "exact", "", subquery.lines)
        effort, rare, rounds = float(FIRST_EFFORT), False, itertools.count()
        tasks: dict[str, Task] = {}
        offer: Offer

        def solve(engine: Engine, bid: Bid, work: float) -> None:
            # A seed comes from the sub-query itself, so it does not depend on what was solved before.
            seed = (
                hash((self.seed, subquery.digest, next(rounds))) % (1 << 31) if bid.method == "sampled" else 0
            )
            task = tasks.setdefault(engine.name, Task(self.workers, engine, subquery, bid))
            run.solution = task.solve(Budget(work, seed, effort, rare))

        def refine(growth: float, needs_rare: bool) -> None:
            nonlocal effort, rare, offer
            effort, rare = effort * growth, rare or needs_rare
            offer = self._accept(subquery, run, _chained(offer, offers), declined, solve)[0]

        offer = self._accept(subquery, run, offers, declined, solve)[0]
        if run.method == "sampled":
            run.refine = refine
        return run

    def compile(self, subquery: SubQuery, any_engine: bool) -> tuple[Compiled, Run]:
        """A circuit for a finite sub-query with slots. Pure recombination may use `any_engine`."""
        entries = {
            name: entry for name, entry in registry.BUILT_IN.items() if any_engine or name in self.allowed
        }
        run = Run("", "exact", "", subquery.lines)
        declined: dict[str, str] = {}

        def compile(engine: Engine, bid: Bid, work: float) -> Compiled:
            if not isinstance(engine, CircuitEngine):
                raise Decline("it makes no circuit")
            return engine.compile(subquery, bid, Budget(work, 0, 0))

        offers = _offers(subquery, entries, "exact", declined)
        return self._accept(subquery, run, offers, declined, compile)[1], run

    def _accept[T](
        self,
        subquery: SubQuery,
        run: Run,
        offers: Iterator[Offer],
        declined: dict[str, str],
        act: Callable[[Engine, Bid, float], T],
    ) -> tuple[Offer, T]:
        start, activity = time.perf_counter(), Activity("planning", place=lambda: _place_in_model(subquery))
        try:
            with activity:
                for offer in offers:
                    engine, bid, work = offer
                    activity.label = engine.name
                    granted = work if bid.method == "sampled" else min(work, _exact_work_left.get())
                    try:
                        result = act(engine, bid, granted)
                    except Decline as reason:
                        if bid.method == "exact" and bid.work <= work == MOST_EXACT_WORK:
                            _exact_work_left.set(max(_exact_work_left.get() / 8, MOST_EXACT_WORK / 100))
                        declined[engine.name], activity.label = str(reason), "planning"
                        continue
                    self.work += bid.work
                    run.engine, run.method, run.reason, run.work = (
                        engine.name,
                        bid.method,
                        bid.reason,
                        bid.work,
                    )
                    return offer, result
        finally:
            run.seconds += time.perf_counter() - start
        raise Unsolved(subquery, declined)


def _plan(
    engines: Sequence[str], subquery: SubQuery, work_left: float
) -> tuple[Run | None, dict[str, str], float, float]:
    """On a worker: the run, the engines' reasons for declining, the exact work left, and the time as work."""
    start, planner, declined = time.perf_counter(), Planner(engines, 0), dict[str, str]()
    _exact_work_left.set(work_left)
    run = None
    with suppress(Unsolved):
        run = planner._placed(subquery, False, declined)
    return run, declined, _exact_work_left.get(), (time.perf_counter() - start) * 1e6


Offer = tuple[Engine, Bid, float]
"""With the work that the engine may spend."""


def _chained(first: Offer, rest: Iterator[Offer]) -> Iterator[Offer]:
    yield first
    while offer := next(rest, None):
        yield offer


def _offers(
    subquery: SubQuery, entries: Mapping[str, registry.Entry], weakest: Method, declined: dict[str, str]
) -> Iterator[Offer]:
    """Bids from best to worst. An engine is asked, and imported, only once it could have the best."""

    def floor(name: str) -> tuple[int, float]:
        entry = entries[name]
        return METHODS.index(entry.strongest), entry.least_work + entry.least_work_per_node * len(
            subquery.nodes
        )

    def rank(pair: tuple[Any, Bid]) -> tuple[int, float]:
        return METHODS.index(pair[1].method), pair[1].work

    limit, entries = METHODS.index(weakest), registry.able(entries, subquery)
    unasked = sorted(
        (name for name in entries if name not in declined and floor(name)[0] <= limit), key=floor
    )
    bids: list[tuple[Engine, Bid]] = []
    while unasked or bids:
        if unasked and (not bids or floor(unasked[0]) <= rank(bids[0])):
            engine = entries[unasked.pop(0)].load()
            try:
                bids = sorted([*bids, (engine, engine.bid(subquery))], key=rank)
            except Decline as reason:
                declined[engine.name] = str(reason)
            continue
        engine, bid = bids.pop(0)
        if METHODS.index(bid.method) > limit:
            return
        if bid.method == "sampled":
            yield engine, bid, MOST_SAMPLING_WORK
        else:
            # A bid can be hopeful, so its engine gets only part of what the next would need.
            rivals = [
                other.work / 2
                for _, other in bids
                if other.method == bid.method and other.work <= MOST_EXACT_WORK
            ]
            yield engine, bid, min(MOST_EXACT_WORK, max(bid.work, min(rivals, default=MOST_EXACT_WORK)))
