"""Strongly connected components, by Tarjan's algorithm without recursion."""

from collections.abc import Callable, Hashable, Iterable, Iterator


def components[T: Hashable](roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> Iterator[list[T]]:
    """Each comes after those that it leads to, and begins with the member by which it was entered."""
    low: dict[T, float] = {}
    open_members: list[T] = []
    for root in roots:
        if root in low:
            continue
        low[root] = 0
        open_members.append(root)
        path = [(root, 0, iter(successors(root)))]
        while path:
            vertex, place, onward = path[-1]
            for other in onward:
                if other not in low:
                    low[other] = len(open_members)
                    path.append((other, len(open_members), iter(successors(other))))
                    open_members.append(other)
                    break
                low[vertex] = min(low[vertex], low[other])
            else:
                path.pop()
                if low[vertex] < place:
                    low[path[-1][0]] = min(low[path[-1][0]], low[vertex])
                    continue
                members = open_members[place:]
                del open_members[place:]
                low.update(dict.fromkeys(members, float("inf")))
                yield members
