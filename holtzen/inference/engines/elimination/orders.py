"""Orders in which to eliminate variables."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from holtzen.inference.engines.elimination.forms import Scope

Score = Callable[[int, Mapping[int, set[int]], Mapping[int, float]], float]


def sweep(scopes: Sequence[Scope], last: Collection[int]) -> list[int]:
    """Follow the program, and drop each variable after its last use. Best for chains, sums and grids."""
    order = dict.fromkeys(variable for scope in reversed(scopes) for variable in scope)
    by_last_use = list(reversed(order | dict.fromkeys(last)))
    return sorted(by_last_use, key=last.__contains__)


def smallest_table(variable: int, neighbours: Mapping[int, set[int]], logs: Mapping[int, float]) -> float:
    return sum(map(logs.__getitem__, neighbours[variable]))


def least_growth(variable: int, neighbours: Mapping[int, set[int]], logs: Mapping[int, float]) -> float:
    """The weight of the links that eliminating the variable would add, then the size of its table."""
    around = neighbours[variable]
    if len(around) > 30:
        return 1e9 + len(around)
    added = 0.0
    for a in around:
        added += logs[a] * (sum(map(logs.__getitem__, around - neighbours[a])) - logs[a])
    return round(added, 6) + smallest_table(variable, neighbours, logs) / 1000


def greedy(
    scopes: Iterable[Scope], sizes: Sequence[int], last: Collection[int], score: Score, seed: int = 0
) -> Iterator[int]:
    """Always the variable with the least score. A seed above 0 perturbs the scores, to try other orders."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for scope in scopes:
        for variable in scope:
            neighbours[variable].update(scope)
    for variable, around in neighbours.items():
        around.discard(variable)
    logs = {variable: math.log2(sizes[variable]) for variable in neighbours}
    noise = {variable: 1 + (variable + 1) * seed * 0.6180339887 % 1 * 0.6 for variable in neighbours}

    def entry(variable: int) -> tuple[bool, float, int]:
        crowded = len(neighbours[variable]) > 200
        return (
            variable in last,
            math.inf if crowded else score(variable, neighbours, logs) * noise[variable],
            variable,
        )

    current = {variable: entry(variable) for variable in neighbours}
    heap = sorted(current.values())
    while heap:
        top = heapq.heappop(heap)
        variable = top[2]
        if current.get(variable) is not top:
            continue
        del current[variable]
        yield variable
        around = neighbours[variable]
        for other in around:
            neighbours[other] |= around
            neighbours[other] -= {other, variable}
        for other in around:
            current[other] = entry(other)
            heapq.heappush(heap, current[other])
