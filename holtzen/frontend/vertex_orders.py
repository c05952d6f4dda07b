"""An order of a network's vertices in which few of those so far have links to the rest."""

from collections.abc import Collection, Hashable, Mapping
from functools import lru_cache
from typing import Any

Neighbours = Mapping[Hashable, Collection[Hashable]]

_MOST_VISITS = 5000
_FAR_START_COST = 2
"""Away from the source, a frontier has more states than its width says."""
_ROWS_PER_VISIT = 100
"""Visiting a vertex takes as long as an exact engine takes over about this many states of the frontier."""


def narrow_order(into: Neighbours, out_of: Neighbours, source: Hashable) -> list[Hashable]:
    """Those that the source may reach, without it. A model often asks about one network under many conditions."""
    return list(_search(tuple([(own, tuple(into[own]), tuple(out_of[own])) for own in into]), source))


@lru_cache(maxsize=4)
def _search(vertices: tuple[tuple[Any, Any, Any], ...], source: Hashable) -> list[Hashable]:
    """Greedy, from one start after another while that could pay."""
    into, out_of = ({own[0]: own[side] for own in vertices} for side in (1, 2))
    possible = {source: 0}
    for vertex in (queue := [source]):
        fresh = [other for other in out_of[vertex] if other not in possible]
        possible.update({other: len(possible) + place for place, other in enumerate(fresh)})
        queue += fresh
    del possible[source]
    sides = [
        {vertex: [other for other in side[vertex] if other in possible] for vertex in possible}
        for side in (into, out_of)
    ]
    fewest, best = _greedy(sides, out_of[source])
    scattered = sorted(possible, key=lambda vertex: possible[vertex] * 0.618034 % 1)
    for tried, start in enumerate(scattered, 1):
        visits = tried * len(possible)
        if visits > _MOST_VISITS or fewest < visits * _ROWS_PER_VISIT:
            break
        states, order = _greedy(sides, [start])
        if states * _FAR_START_COST < fewest:
            fewest, best = states * _FAR_START_COST, order
    return best


def _greedy(
    sides: list[dict[Hashable, list[Hashable]]], starts: Collection[Hashable]
) -> tuple[float, list[Hashable]]:
    """The order, and roughly how many states its frontiers have. A vertex counts once for each way its links go."""
    waiting = [{vertex: len(others) for vertex, others in side.items()} for side in sides]
    order: dict[Hashable, None] = {}
    candidates = dict.fromkeys(starts)

    def growth(vertex: Hashable) -> tuple[int, int]:
        opened = closed = links = 0
        for own, opposite in zip(waiting, sides[::-1], strict=True):
            opened += own[vertex] > 0
            behind = [own[other] for other in opposite[vertex] if other in order]
            closed += behind.count(1)
            links += len(behind)
        return opened - closed, -links

    width, states = 0, 0.0
    while len(order) < len(sides[0]):
        vertex = min(candidates or (other for other in sides[0] if other not in order), key=growth)
        width += growth(vertex)[0]
        states += 2.0 ** min(width, 1000)
        order[vertex] = None
        candidates.pop(vertex, None)
        for own, opposite in zip(waiting, sides[::-1], strict=True):
            for other in opposite[vertex]:
                own[other] -= 1
                if other not in order:
                    candidates[other] = None
    return states, list(order)
