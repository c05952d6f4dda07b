"""What a value looks like over all rounds of a loop, so that a fixed list of scalars can stand for it."""

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from holtzen.frontend.iteration import packed, unpacked
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import flattened
from holtzen.frontend.native import freeze, is_concrete
from holtzen.frontend.plans import Forgotten, Unsummarised
from holtzen.frontend.values import (
    ATOMS,
    Choice,
    Container,
    Dict,
    Entries,
    List,
    Maybe,
    Set,
    Value,
    plain,
    unwrap,
)
from holtzen.ir.node import TRUE, Node

Place = tuple[Hashable, ...]
Leaves = dict[Place, Node]

NOTHING: Any = object()
"""The value of a cell on the runs that never read it."""

_SCALAR_FORMS = ("bool", "number", "other")
_MOST_GROWTHS = 24
_MOST_ADDED = 3
_MOST_ELEMENTS = 256
_MOST_OBJECTS = 12
_DEEPEST = 8


class Shapeless(Exception):
    """No fixed list of scalars can stand for the value."""


class Shape:
    """Each form that the value takes, with the shapes of its parts."""

    def __init__(self) -> None:
        self.forms: dict[Hashable, dict[Hashable, Shape]] = {}
        self.objects: dict[Hashable, Value] = {}
        self.growths = 0
        self.aliased = False
        self.keys_vary = False
        """If so, a dict is kept as the list of its pairs, which keeps their order."""


class Fitting:
    """One pass that grows shapes to fit some values, and reads off their scalars.

    A container from before the time `opened` keeps its identity. A newer one is kept by value, which is the same
    unless it has two names and is then changed.
    """

    def __init__(self, machine: Machine, opened: int, condition: Node) -> None:
        self.machine = machine
        self.graph = machine.graph
        self.opened = opened
        self.condition = condition
        self.grew = False
        self._holders: dict[int, Shape] = {}
        self._forms: dict[Node, set[str]] = {}

    def leaves(self, shape: Shape, value: Value, place: Place) -> Leaves:
        if len(place) > 2 * _DEEPEST:
            raise Shapeless
        if value is NOTHING:
            return {}
        if type(value) is Node and len(self._scalar_forms(value)) > 1:
            if value.op == "pick" and value.domain.numeric:
                return self._picked(shape, value.args[0], list(value.args[1:]), place)
            return self._picked(shape, value, list(value.domain.values), place)
        if type(value) is Choice:
            return self._picked(shape, flattened(self.graph, value).selector, value.options, place)
        form = self._form(shape, value)
        self.grew |= form not in shape.forms
        parts = shape.forms.setdefault(form, {}) if form is not Dict else {}
        inner = (*place, form)
        if form in _SCALAR_FORMS:
            found = {inner: self.graph.node(value)}
        elif form in shape.objects:
            found = {}
        elif type(value) is tuple:
            found = self._parts(parts, dict(enumerate(value)), inner)
        else:
            first = self._holders.setdefault(id(value), shape)
            shared = first is not shape or value in self.machine.frozen
            if shared and not (first.aliased and shape.aliased):
                first.aliased = shape.aliased = self.grew = True
            found = self.contents(shape, type(value), value.value, place)
        number = list(shape.forms).index(form)
        return {**found, (*place, "form"): self.graph.node(bool(number) if len(shape.forms) <= 2 else number)}

    def _scalar_forms(self, node: Node) -> set[str]:
        """Booleans are kept apart from numbers, since a wide domain cannot tell False from 0."""
        if node not in self._forms:
            domain = node.domain
            if domain.listed and not isinstance(domain.values, range):
                self._forms[node] = set(map(_scalar_form, domain.values))
            elif node.op == "pick" and not domain.listed:
                self._forms[node] = set().union(*map(self._scalar_forms, node.args[1:]))
            else:
                self._forms[node] = {"number"}
        return self._forms[node]

    def _form(self, shape: Shape, value: Value) -> Any:
        if type(value) in ATOMS:
            return next(iter(self._scalar_forms(self.graph.node(value))))
        if type(value) is tuple:
            return tuple, len(value)
        if isinstance(value, Container) and value.born >= self.opened:
            return List if isinstance(value, List) else type(value)
        key = ("is", value if type(value) is range else id(value))
        # A closure or an iterator that each round makes anew never settles.
        if key not in shape.objects and len(shape.objects) > _MOST_OBJECTS:
            raise Shapeless
        shape.objects[key] = value
        return key

    def _picked(self, shape: Shape, selector: Node, options: list[Value], place: Place) -> Leaves:
        arms = [self.leaves(shape, option, place) for option in options]
        fillers = {own: node for arm in arms for own, node in arm.items()}
        return {
            own: self.graph.pick(selector, [arm.get(own, node) for arm in arms])
            for own, node in fillers.items()
        }

    def _parts(self, parts: dict[Hashable, Shape], values: Mapping[Any, Value], place: Place) -> Leaves:
        found: Leaves = {}
        for key, value in values.items():
            found |= self.leaves(parts.setdefault(key, Shape()), value, (*place, key))
        return found

    def contents(self, shape: Shape, kind: type, entries: Entries, place: Place) -> Leaves:
        form: Any = List if issubclass(kind, List) else kind
        if form is Dict and not shape.keys_vary and not _has_keys(entries, shape.forms.get(Dict)):
            shape.keys_vary = self.grew = True
            shape.forms[Dict] = {}
        parts, inner = shape.forms.setdefault(form, {}), (*place, form)
        size = len(parts)
        if form is List or (form is Dict and shape.keys_vary):
            length, items = self._items(entries, size, form is Dict)
            found = self._parts(parts, dict(enumerate(items)), inner)
            found[*place, "length"] = self.graph.node(length)
        elif form is Set:
            found = self._parts(parts, dict.fromkeys(parts, False) | self._members(entries), inner)
        else:
            found = self._parts(parts, dict(entries), inner)
        if len(parts) > size:
            shape.growths += 1
            self.grew = True
        if shape.growths > _MOST_GROWTHS:
            raise Shapeless
        return found

    def _items(self, entries: Entries, size: int, are_pairs: bool) -> tuple[Value, list[Value]]:
        """The length, and the items but for those past `size` that no run has."""
        length, items = packed(self.machine, entries)
        if are_pairs:
            size = len({key for entry in entries for key, _ in self._cases(unwrap(entry)[1][0])})
        elif size and len(items) > size + _MOST_ADDED:
            raise Shapeless
        longer = self.graph.apply("lt", size, length)
        if 0 < size < len(items) and (
            are_pairs or self.machine.can_hold(self.graph.apply("and", self.condition, longer), ()) is False
        ):
            return self.graph.select(longer, size, length), items[:size]
        return length, items

    def _cases(self, element: Value) -> Iterator[tuple[Value, Node]]:
        """Each value that a key can have, with whether it does."""
        nodes: dict[Node, None] = {}
        thaw = freeze(self.machine, element, nodes)
        if not 0 < math.prod(node.domain.size for node in nodes) <= _MOST_ELEMENTS:
            raise Shapeless
        for row in itertools.product(*(range(node.domain.size) for node in nodes)):
            key = thaw({node: node.domain.values[at] for node, at in zip(nodes, row, strict=True)})
            yield key, self.graph.all_of(map(self.graph.at_position, nodes, row, strict=True))

    def _members(self, entries: Entries) -> dict[Value, Value]:
        members: dict[Value, Value] = {}
        for present, (element, _) in map(unwrap, entries):
            for key, chosen in self._cases(element):
                holds = self.graph.apply("and", present, chosen)
                members[key] = plain(self.graph.apply("or", members.get(key, False), holds))
        return members


def _has_keys(entries: Entries, known: Iterable[Hashable] | None) -> bool:
    """Whether a dict has the same keys on all runs, and in the order known."""
    keys = [unwrap(entry)[1][0] for entry in entries]
    return not entries.ragged and all(map(is_concrete, keys)) and (known is None or keys == list(known))


def _scalar_form(value: Any) -> str:
    return "bool" if type(value) is bool else "number" if isinstance(value, int | float) else "other"


class Builder:
    """The value that some scalars stand for."""

    def __init__(self, machine: Machine, leaves: Mapping[Place, Value], site: Hashable) -> None:
        self.machine = machine
        self.leaves = leaves
        self.site = site

    def value(self, shape: Shape, place: Place) -> Value:
        forms, selector = list(shape.forms), self.leaves.get((*place, "form"), NOTHING)
        if selector is NOTHING:
            return None
        if type(selector) is not Node:
            return self._in_form(shape, forms[selector], place)
        return Choice(
            selector, [self._in_form(shape, forms[at], place) for at in selector.domain.values], True
        )

    def _in_form(self, shape: Shape, form: Any, place: Place) -> Value:
        if form in _SCALAR_FORMS:
            return self.leaves.get((*place, form))
        if form in shape.objects:
            return shape.objects[form]
        if type(form) is tuple:
            return tuple(self._parts(shape, form, place).values())
        container = form(self.contents(shape, form, place), self.machine.now)
        if shape.aliased:
            self.machine.freeze(container, self.site)
        return container

    def _parts(self, shape: Shape, form: Hashable, place: Place) -> dict[Hashable, Value]:
        return {key: self.value(part, (*place, form, key)) for key, part in shape.forms[form].items()}

    def contents(self, shape: Shape, kind: type, place: Place) -> Entries:
        form: Any = List if issubclass(kind, List) else kind
        parts = self._parts(shape, form, place)
        if form is List or (form is Dict and shape.keys_vary):
            return unpacked(self.machine, self.leaves.get((*place, "length"), 0), list(parts.values()))
        entries = Entries(parts.items() if form is Dict else ())
        for key, present in parts.items() if form is Set else ():
            entries.add(present or False, (key, None))
        return entries

    def forgotten(self, whole: bool) -> Value:
        """Stands for a value, or for a container's contents, that has no shape. Reading it is an error."""
        nothing: Any = Forgotten(self.site)
        return Choice(TRUE, nothing, False) if whole else nothing


def containers_in(values: Iterable[Any], opened: int) -> list[Container]:
    """Those born since `opened`, at any depth."""
    found: dict[int, Any] = {}
    pending = list(values)
    while pending:
        value = pending.pop()
        if id(value) in found:
            continue
        if isinstance(value, Container) and value.born >= opened:
            found[id(value)] = value
            pending.append(value.value)
        elif isinstance(value, tuple | Entries | Choice):
            parts: Any = value.options if type(value) is Choice else value
            found[id(value)] = value
            pending += () if type(parts) is Forgotten else parts
    return [value for value in found.values() if isinstance(value, Container)]


def snapshot(machine: Machine, value: Any, opened: int, copies: dict[int, Value]) -> Any:
    """A value, or a container's contents, safe from later writes to the containers born since `opened`."""
    copy = partial(snapshot, machine, opened=opened, copies=copies)
    if type(value) is Entries:
        entries = value.clone()
        entries[:] = map(copy, value)
        return entries
    if isinstance(value, tuple):
        return Maybe(*map(copy, value)) if type(value) is Maybe else tuple(map(copy, value))
    if type(value) is Choice:
        with suppress(Unsummarised):
            options = list(map(copy, flattened(machine.graph, value).options))
            return Choice(value.selector, options, True)
    if isinstance(value, Container) and value.born >= opened:
        if id(value) not in copies:
            twin = copies[id(value)] = type(value)(None, value.born)
            twin.value = copy(value.value)
            if value in machine.frozen:
                machine.freeze(twin, machine.frozen[value])
        return copies[id(value)]
    return value
