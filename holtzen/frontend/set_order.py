"""The order in which a set gives its elements."""

from holtzen.frontend.machine import Machine
from holtzen.frontend.native import is_concrete
from holtzen.frontend.scalars import operate
from holtzen.frontend.values import Entries, plain, unwrap
from holtzen.ir.domain import union
from holtzen.ir.node import Node

_FEW_ELEMENTS = 64


def in_set_order(machine: Machine, pairs: Entries) -> Entries:
    """Numbers come in the order that a CPython set gives them. That of strings changes from run to run."""
    pairs = _by_value(machine, pairs)
    keys = [unwrap(pair)[1][0] for pair in pairs]
    if not all(is_concrete(key) and "'" not in repr(key) and "None" not in repr(key) for key in keys):
        return pairs
    rank = {key: place for place, key in enumerate(set(keys))}
    return Entries(sorted(pairs, key=lambda pair: rank[unwrap(pair)[1][0]]), pairs.ragged)


def _by_value(machine: Machine, pairs: Entries) -> Entries:
    """A set of random small integers, as the presence of each value."""
    graph, elements = machine.graph, [(present, pair[0]) for present, pair in map(unwrap, pairs)]
    if {type(key) for _, key in elements} | {int} != {int, Node}:
        return pairs
    domains = [graph.node(key).domain for _, key in elements]
    if not all(domain.kind == "int" and 0 < domain.size <= _FEW_ELEMENTS for domain in domains):
        return pairs
    result = Entries()
    for value in union(domains).values:
        ways = [machine.both(present, operate(machine, "eq", key, value)) for present, key in elements]
        result.add(plain(graph.any_of(ways)), (value, None))
    return result
