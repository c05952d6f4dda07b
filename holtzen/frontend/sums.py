"""Sums and products of many items.

`sum` and `math.fsum` keep the rounding error of each step, and so round only once. Floats are fractions over a power
of two, so here they are added as integers over one denominator.
"""

from collections.abc import Sequence
from functools import partial

from holtzen.frontend.counting import iterable
from holtzen.frontend.iteration import each, entries_of, foresee
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import select
from holtzen.frontend.native import call_native
from holtzen.frontend.operations import binary
from holtzen.frontend.scalars import operate
from holtzen.frontend.sizes import spend_on_items
from holtzen.frontend.values import NUMBERS, Condition, Entries, List, Stream, Value, plain, unwrap
from holtzen.ir.domain import Domain
from holtzen.ir.node import Node

_DIGITS = 1 << 53
_FINEST = 1 << 400


def total(m: Machine, items: Value, /, start: Value = 0) -> Value:
    if type(items := iterable(m, items)) is Stream:
        items, start = _running_total(m, items, start)
    entries = entries_of(m, items)
    if {type(start), *map(type, entries)} <= NUMBERS:
        spend_on_items(m, len(entries))
        return call_native(m, sum, entries, start)
    terms = [(True, start), *map(unwrap, entries)]
    if len(entries) > 1 and (scale := _denominator(m, [item for _, item in terms])):
        return _rounded_once(
            m, [m.graph.node(select(m.graph, present, item, 0)) for present, item in terms], scale
        )
    return fold(m, "add", List(entries, m.now), start)


def _running_total(m: Machine, items: Stream, start: Value) -> tuple[List, Value]:
    """The items as a list. Those from a loop that is summarised fit in no list, and are added to `start`."""
    listed, so_far, outer = List(Entries(), m.now), m.cell(start), len(m.summaries)

    def take(item: Value) -> None:
        if len(m.summaries) > outer:
            m.write(so_far, binary(m, "add", so_far.value, item))
        else:
            m.edit(listed).add(True, item)

    foresee(m, items)
    each(m, items, take)
    return listed, so_far.value


def _denominator(m: Machine, items: Sequence[Value]) -> int:
    """Of all the items' values. It is 0 if they cannot be listed, or if plain addition would never round."""
    if not all(type(item) in NUMBERS or type(item) is Node for item in items):
        return 0
    domains: list[Domain] = [m.graph.node(item).domain for item in items]
    if not all(own.numeric and own.listed for own in domains) or all(own.integral for own in domains):
        return 0
    largest = sum(max(-own.low, own.high) for own in domains)
    if not largest < _FINEST:
        return 0
    scale = max(value.as_integer_ratio()[1] for own in set(domains) for value in own.values)
    return scale if scale <= _FINEST and largest * scale >= _DIGITS else 0


def _rounded_once(m: Machine, terms: Sequence[Node], scale: int) -> Value:
    """CPython starts to keep errors after the first float, so adding that to the integers before it does round."""
    graph = m.graph
    numerator: Value = 0
    only_integers: Condition = True
    may_round = False
    for term in terms:
        values = term.domain.values
        is_float: Condition = _looked_up(m, term, [type(value) is float for value in values])
        numerator = operate(
            m, "add", numerator, _looked_up(m, term, [int(value * scale) for value in values])
        )
        if may_round and (is_first := m.both(only_integers, is_float)) is not False:
            rounded = operate(m, "floor", operate(m, "float", numerator))
            numerator = select(graph, is_first, rounded, numerator)
        may_round |= any(value and type(value) is not float for value in values)
        only_integers = m.both(only_integers, m.negate(is_float))
    return m.branch(
        only_integers,
        lambda: operate(m, "floordiv", numerator, scale),
        lambda: operate(m, "div", numerator, scale),
    )


def _looked_up(m: Machine, term: Node, column: Sequence[Value]) -> Value:
    return column[0] if term.op == "const" else plain(m.graph.pick(term, column))


def fold(m: Machine, name: str, items: Value, start: Value) -> Value:
    """The sum or the product of some items, one step at a time."""
    for present, item in map(unwrap, entries_of(m, items).clone()):
        if present is True:
            start = binary(m, name, start, item)
        elif type(item) is int or (type(item) is Node and item.domain.kind in ("int", "real")):
            start = binary(m, name, start, select(m.graph, present, item, int(name == "mul")))
        else:
            start = m.branch(
                present, partial(binary, m, name, start, item), partial(lambda kept: kept, start)
            )
    return start
