"""Dicts and sets, whose keys may be random. Both are lists of (key, value) pairs in order of insertion."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from holtzen.frontend.comparing import equal
from holtzen.frontend.iteration import each, entries_of, foresee, packed, search, unpacked
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import select
from holtzen.frontend.native import FrozenSet, by_cases, for_each_option, freeze, is_concrete
from holtzen.frontend.scalars import GUARD_IT, clamp, less, operate
from holtzen.frontend.values import (
    ATOMS,
    UNBOUND,
    Choice,
    Condition,
    Container,
    Dict,
    Entries,
    List,
    Maybe,
    Set,
    Value,
    View,
    plain,
    type_name,
    unwrap,
)
from holtzen.ir.domain import union
from holtzen.ir.node import Node, is_uniform

_RANDOM_KEYS = object()
"""Stands in `Entries.places` for all keys that are not concrete."""
_MOST_KEY_CASES = 4096
_SMALL_SET = 16
"""A set over so few values is held as the presence of each, from the start."""
_FEW_ELEMENTS = 8
"""Uniform draws among more are better compared in pairs, which `ir.collisions` turns into a count."""


def _places(entries: Entries) -> dict[Value, tuple[int, ...]]:
    if entries.places is None:
        entries.places = {}
        for place, entry in enumerate(entries):
            _note_place(entries.places, unwrap(entry)[1][0], place)
    return entries.places


def _note_place(places: dict[Value, tuple[int, ...]], key: Value, place: int) -> None:
    key = key if is_concrete(key) else _RANDOM_KEYS
    places[key] = (*places.get(key, ()), place)


def _require_hashable(machine: Machine, key: Value) -> None:
    if isinstance(key, Container | View) and type(key) is not FrozenSet:
        machine.fail(f"TypeError: unhashable type: {type_name(key)!r}", "Use a tuple as the key.")
    if type(key) is Choice:
        for_each_option(machine, key, partial(_require_hashable, machine))
    for part in key if type(key) is tuple else ():
        _require_hashable(machine, part)


def _matches(machine: Machine, entries: Entries, key: Value) -> list[tuple[int, Condition]]:
    """The places that can hold `key`, each with whether it does. On any run at most one does."""
    places = _places(entries)
    candidates: Iterable[int] = range(len(entries))
    if is_concrete(key):
        candidates = places.get(key, ()) + places.get(_RANDOM_KEYS, ())
    else:
        _require_hashable(machine, key)
        # In a loop over the container, each key is its own entry's.
        for place in places.get(_RANDOM_KEYS, ()):
            present, (other, _) = unwrap(entries[place])
            if other is key and machine.surely(present):
                return [(place, True)]
    hits: list[tuple[int, Condition]] = []
    for place in candidates:
        present, (other, _) = unwrap(entries[place])
        hit = machine.both(present, equal(machine, key, other))
        if hit is not False:
            hits.append((place, hit))
    return hits


def _found(machine: Machine, entries: Entries, key: Value, hits: list[tuple[int, Condition]]) -> Condition:
    if type(key) is Node and 0 < key.domain.size <= len(entries):
        places = _places(entries)
        if all(
            value in places and type(entries[places[value][0]]) is not Maybe for value in key.domain.values
        ):
            return True
    found: Condition = plain(machine.graph.any_of(hit for _, hit in hits))
    return found


def contains(machine: Machine, target: Container, key: Value) -> Condition:
    return _found(machine, target.value, key, _matches(machine, target.value, key))


def lookup(
    machine: Machine, target: Container, key: Value, otherwise: Callable[[], Value] | None = None
) -> Value:
    """The value for `key`. Where there is none, the result of `otherwise`, or a crash."""
    entries = target.value
    if type(key) in (Node, tuple, Choice) and not is_concrete(key) and _RANDOM_KEYS not in _places(entries):
        _require_hashable(machine, key)
        nodes: dict[Node, None] = {}
        freeze(machine, key, nodes)
        if 0 < math.prod(node.domain.size for node in nodes) <= _MOST_KEY_CASES:
            return by_cases(machine, "a key", key, lambda known: lookup(machine, target, known, otherwise))
    hits = _matches(machine, entries, key)
    values = [unwrap(entries[place])[1][1] for place, _ in hits]
    value = values[-1] if values else None
    for (_, hit), candidate in zip(hits[:-1], values, strict=False):
        value = select(machine.graph, hit, candidate, value)
    found = _found(machine, entries, key, hits)
    if otherwise:
        return machine.branch(found, lambda: value, otherwise)
    cause = f"KeyError: {key!r}" if is_concrete(key) else "KeyError: the key can be missing"
    machine.crash_if(machine.negate(found), cause, GUARD_IT)
    return value


def store(
    machine: Machine,
    target: Container,
    key: Value,
    value: Value,
    present: Condition = True,
    stores: int = _SMALL_SET,
) -> None:
    """Set the value for `key` on the runs where `present` holds. It is one of about so many `stores`."""
    hits = _matches(machine, target.value, key)
    new = machine.both(present, machine.negate(_found(machine, target.value, key, hits)))
    entries = machine.edit(target)
    for place, hit in hits:
        held, (old_key, old) = unwrap(entries[place])
        pair = (old_key, select(machine.graph, machine.both(present, hit), value, old))
        if type(target) is Set and is_concrete(key) and is_concrete(old_key):
            # A set has no order to keep, so one entry serves for all the ways that an element can join.
            held, new = present if len(hits) == 1 and present is True else machine.either(held, new), False
        entries[place] = pair if held is True else Maybe(held, pair)
    if new is False:
        return
    # With an entry for each store, a tally would be quadratic.
    foreseen = min(stores, _SMALL_SET) if type(target) is Set else 0
    possible = _few_keys(machine, entries, key, max(len(entries), foreseen))
    if possible and type(target) is Dict:
        length, pairs = packed(machine, entries)
        pairs = [
            select(machine.graph, less(machine, at, length), pair, (key, value))
            for at, pair in enumerate(pairs[: len(possible)])
        ]
        length = clamp(machine, operate(machine, "add", length, new), 0, len(possible))
        machine.write(target, unpacked(machine, length, pairs))
    elif possible and (len(possible) <= _FEW_ELEMENTS or type(key) is not Node or not is_uniform(key)):
        by_value = Entries()
        for own in possible:
            joins = machine.both(present, equal(machine, key, own))
            by_value.add(machine.either(contains(machine, target, own), joins), (own, None))
        machine.write(target, by_value)
    else:
        _note_place(_places(entries), key, len(entries))
        entries.add(new, (key, value))


def _few_keys(machine: Machine, entries: Entries, key: Value, most: int) -> Sequence[Value]:
    """The values that the keys can take, this one included, if some are random and there are no more than `most`."""
    if is_concrete(key) and _RANDOM_KEYS not in _places(entries):
        return ()
    domains = []
    for own in (key, *(unwrap(entry)[1][0] for entry in entries)):
        if type(own) not in ATOMS or not 0 < (domain := machine.graph.node(own).domain).size <= most:
            return ()
        domains.append(domain)
    values = union(domains).values
    # Equal values of two types, or a NaN, would make keys and values differ in number.
    distinct = len(values) <= most and len({own for own in values if own == own}) == len(values)
    return values if distinct else ()


def discard(machine: Machine, target: Container, key: Value, /) -> None:
    hits = dict(_matches(machine, target.value, key))
    machine.spend(len(target.value) // 8)
    kept = Entries()
    for place, (present, pair) in enumerate(map(unwrap, target.value)):
        kept.add(machine.both(present, machine.negate(hits.get(place, False))), pair)
    machine.write(target, kept)


def pop(machine: Machine, target: Container, key: Value, default: Value = UNBOUND, /) -> Value:
    value = lookup(machine, target, key, None if default is UNBOUND else lambda: default)
    discard(machine, target, key)
    return value


def add_all(machine: Machine, target: Set, *sources: Value) -> None:
    for source in sources:
        entries = entries_of(machine, source).clone()
        for present, item in map(unwrap, entries):
            store(machine, target, item, None, present, len(entries))


def new_set(machine: Machine, *sources: Value) -> Set:
    result = Set(Entries(), machine.now)
    add_all(machine, result, *sources)
    return result


def like(model: Value, elements: Set) -> Set:
    """The elements as a frozenset, if `model` is one."""
    return FrozenSet(elements.value, elements.born) if type(model) is FrozenSet else elements


def pop_any(machine: Machine, target: Container) -> Value:
    """A set's first element, or a dict's last pair."""
    is_dict = type(target) is Dict
    entries = Entries(reversed(target.value), target.value.ragged) if is_dict else entries_of(machine, target)
    empty = partial(machine.fail, f"KeyError: the {type_name(target)} can be empty", GUARD_IT)
    taken = search(machine, List(entries, machine.now), lambda item: (True, item), empty)
    discard(machine, target, taken[0] if is_dict else taken)
    return taken


def filtered(machine: Machine, source: Value, other: Value, inside: bool) -> Set:
    """The elements of `source` that are, or are not, in `other`."""
    members, result = new_set(machine, other), Entries()
    for present, item in map(unwrap, entries_of(machine, source)):
        member = contains(machine, members, item)
        result.add(machine.both(present, member if inside else machine.negate(member)), (item, None))
    return Set(result, machine.now)


def symmetric_difference(machine: Machine, a: Value, b: Value, /) -> Set:
    b = new_set(machine, b)
    return new_set(machine, filtered(machine, a, b, False), filtered(machine, b, a, False))


def update(machine: Machine, target: Dict, source: Value = (), /, **named: Value) -> None:
    if type(source) is Choice:
        for_each_option(machine, source, lambda option: update(machine, target, option))
    elif type(source) is Dict:
        for present, (key, value) in map(unwrap, source.value.clone()):
            store(machine, target, key, value, present)
    else:
        foresee(machine, source)
        each(machine, source, lambda pair: _store_pair(machine, target, pair))
    for key, value in named.items():
        store(machine, target, key, value)


def spread(machine: Machine, target: Dict, source: Value) -> None:
    """`**source`."""
    if type(source) is Choice:
        for_each_option(machine, source, partial(spread, machine, target))
    elif type(source) is Dict:
        update(machine, target, source)
    else:
        machine.fail(f"TypeError: {type_name(source)!r} object is not a mapping")


def _store_pair(machine: Machine, target: Dict, pair: Value) -> None:
    length, parts = packed(machine, entries_of(machine, pair))
    wrong = machine.negate(equal(machine, length, 2))
    machine.crash_if(wrong, "ValueError: each element of a dict must be a (key, value) pair")
    store(machine, target, parts[0], parts[1])


def new_dict(machine: Machine, source: Value = (), /, **named: Value) -> Dict:
    result = Dict(Entries(), machine.now)
    update(machine, result, source, **named)
    return result
