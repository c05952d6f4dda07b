"""Knowledge compilation with PySDD: for logic, reachability and wide integers, where no table fits."""

import gc
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.circuits.compiled import CircuitEngine, Compiled, require_finite
from holtzen.inference.engines.sdd.diagrams import Diagrams, Overgrown, applies_needed
from holtzen.inference.engines.sdd.export import export
from holtzen.inference.engines.sdd.sources import Sources
from holtzen.inference.protocol import Bid, Budget, Decline
from holtzen.ir.weights import Weights
from holtzen.system import children
from holtzen.system.progress import Activity
from holtzen.system.threads import Background

MOST_ELEMENTS = 10_000_000
_MOST_CELLS = 1 << 14
_START_WORK = 8000
_WORK_PER_ELEMENT = 3
_ELEMENTS_PER_APPLY = 10
"""If all goes well."""
_HEAD_START = 600_000
"""Other orders are tried once the first is on course for this many elements. Each costs 150 MB to start."""
_MOST_ELEMENTS_IN_HOST = 500_000
_MOST_BYTES = 2 << 30
_MOST_SECONDS = 120
_TURN = 5000
_LEAD = 8
"""The order that has got furthest may do this many times the work of each other."""
_SAFE_DEPTH = 100
_STACK_PER_VARIABLE = 52 << 10
"""One level of PySDD's apply has a frame of 48 KB."""
_MOST_STACK_MEGABYTES = 4000
_stack_size_lock = threading.Lock()


class Sdd(CircuitEngine):
    name = "sdd"

    def bid(self, subquery: SubQuery) -> Bid:
        require_finite(subquery)
        cells = sum(math.prod(target.shape) for target in subquery.targets)
        if cells > _MOST_CELLS + 2 * len(subquery.targets):
            raise Decline("the queried table has too many cells")
        elements = _ELEMENTS_PER_APPLY * (cells + sum(map(applies_needed, subquery.nodes)))
        work = _START_WORK + _WORK_PER_ELEMENT * elements
        return Bid("exact", work, "its values are finite, and its logic has a small diagram")

    def compile(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Compiled:
        if bid.work > _WORK_PER_ELEMENT * budget.work:
            raise Decline("it has too many operations on values to compile")
        most_elements = int(min(budget.work / _WORK_PER_ELEMENT, MOST_ELEMENTS))
        # The command line starts its supervisor at this import, which it cannot do once there are threads.
        import_module("pysdd")
        # One operation of PySDD can run away. It cannot be interrupted, and it exits when memory fails.
        with suppress(_TooLargeForHost):
            # The work done here is lost if it must move, and our own process can fork at little cost.
            return _compile(
                subquery, most_elements, _MOST_ELEMENTS_IN_HOST // (8 if children.supervised else 1)
            )
        from holtzen.system.pool import Crashed, isolated

        leaves = [node.data for node in subquery.nodes if isinstance(node.data, Weights)]
        try:
            return isolated(_compile_within_limits, (subquery, most_elements), leaves)
        except Crashed as crash:
            raise Decline(f"its diagrams outgrew their memory or time: {crash}") from None


class _TooLargeForHost(Exception):
    pass


def _compile_within_limits(subquery: SubQuery, most_elements: int) -> Compiled:
    children.confine(_MOST_BYTES + _stack_bytes(_depth(Sources(subquery))), _MOST_SECONDS)
    return _compile(subquery, most_elements)


def _depth(sources: Sources) -> int:
    return sum(block.width for block in next(sources.orders()))


def _stack_bytes(depth: int) -> int:
    return min(16 + (depth * _STACK_PER_VARIABLE >> 20), _MOST_STACK_MEGABYTES) << 20


def _compile(subquery: SubQuery, most_elements: int, room: int = MOST_ELEMENTS) -> Compiled:
    depth = _depth(sources := Sources(subquery))
    with Activity("compiling", 100) as activity:
        race = partial(_race, sources, most_elements, room, activity)
        return race() if depth < _SAFE_DEPTH else _with_deep_stack(race, depth)


def _race(sources: Sources, most_elements: int, room: int, activity: Activity) -> Compiled:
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
        entrant.most_elements = min(most_elements, room) - others
        activity.done = leader.progress * activity.total
        turn_ends = entrant.elements * 1.1 + _TURN
        try:
            for _ in running[entrant]:
                if entrant.elements > turn_ends:
                    break
            else:
                activity.total = 0
                return export(entrant)
        except Overgrown:
            if room < most_elements:
                raise _TooLargeForHost from None
            if entrant is leader:
                break
            del running[entrant]
    raise Decline(f"its diagrams would pass {most_elements:,} elements")


def _with_deep_stack(compile: Callable[[], Compiled], depth: int) -> Compiled:
    """PySDD recurses once for each variable, and overflowing its stack kills the process."""

    def run() -> Compiled:
        try:
            return compile()
        except BaseException as error:
            failure = error.with_traceback(None)
        finally:
            gc.collect()  # Freeing a manager recurses as deeply.
        raise failure

    with _stack_size_lock:
        usual = threading.stack_size(_stack_bytes(depth))
        try:
            deep = Background(run)
        finally:
            threading.stack_size(usual)
    return deep.result()
