"""Knowledge compilation with PySDD: for logic, reachability and wide integers, where no table fits."""

from __future__ import annotations

import gc
import math
import threading
from collections.abc import Callable

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.circuits.compiled import CircuitEngine, Compiled, require_finite
from holtzen.inference.engines.sdd.diagrams import Diagrams, Overgrown, applies_needed
from holtzen.inference.engines.sdd.export import export
from holtzen.inference.engines.sdd.sources import Sources
from holtzen.inference.protocol import Bid, Budget, Decline

MOST_ELEMENTS = 10_000_000
_MOST_CELLS = 1 << 14
_START_WORK = 8000
_HEAD_START = 600_000
"""Other orders are tried once the first is on course for this many elements. Each costs 150 MB to start."""
_TURN = 5000
_LEAD = 8
"""The order that has got furthest may do this many times the work of each other."""
_SAFE_DEPTH = 2000
_STACK_PER_VARIABLE = 1024
_stack_size_lock = threading.Lock()


class Sdd(CircuitEngine):
    name = "sdd"

    def bid(self, subquery: SubQuery) -> Bid:
        require_finite(subquery)
        cells = sum(math.prod(target.shape) for target in subquery.targets)
        if cells > _MOST_CELLS + 2 * len(subquery.targets):
            raise Decline("the queried table has too many cells")
        work = _START_WORK + 10 * (cells + sum(map(applies_needed, subquery.nodes)))
        return Bid("exact", work, "its values are finite, and its logic has a small diagram")

    def compile(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Compiled:
        if bid.work > budget.work:
            raise Decline("it has too many operations on values to compile")
        sources = Sources(subquery)
        most_elements = int(min(budget.work, MOST_ELEMENTS))
        depth = sum(block.width for block in next(sources.orders()))
        if depth < _SAFE_DEPTH:
            return _race(sources, most_elements)
        return _with_deep_stack(lambda: _race(sources, most_elements), depth)


def _race(sources: Sources, most_elements: int) -> Compiled:
    """No estimate tells good orders from bad ones reliably, so they compete for the budget."""
    orders = sources.orders()
    first = Diagrams(sources, next(orders), most_elements)
    running = {first: first.build()}
    while running:
        if first.elements > max(_HEAD_START * first.progress, _TURN):
            for blocks in orders:
                entrant = Diagrams(sources, blocks, most_elements)
                running[entrant] = entrant.build()
        leader = max(running, key=lambda entrant: entrant.progress)
        entrant = min(running, key=lambda other: other.elements / (_LEAD if other is leader else 1))
        others = sum(other.elements for other in running if other is not entrant)
        entrant.most_elements = most_elements - others
        turn_ends = entrant.elements * 1.1 + _TURN
        try:
            for _ in running[entrant]:
                if entrant.elements > turn_ends:
                    break
            else:
                return export(entrant)
        except Overgrown:
            if entrant is leader:
                break
            del running[entrant]
    raise Decline(f"its diagrams would pass {most_elements:,} elements")


def _with_deep_stack(compile: Callable[[], Compiled], depth: int) -> Compiled:
    """PySDD recurses once for each variable, and overflowing its stack kills the process."""
    outcome: list[Compiled | BaseException] = []

    def run() -> None:
        try:
            outcome.append(compile())
        except BaseException as error:
            outcome.append(error.with_traceback(None))
        # Freeing a manager recurses as deeply.
        gc.collect()

    thread = threading.Thread(target=run, daemon=True)
    with _stack_size_lock:
        usual = threading.stack_size((16 + (depth * _STACK_PER_VARIABLE >> 20)) << 20)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)
    thread.join()
    if isinstance(outcome[0], BaseException):
        raise outcome[0]
    return outcome[0]
