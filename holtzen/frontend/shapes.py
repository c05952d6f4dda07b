"""What a value looks like over all rounds of a loop, so that a fixed list of scalars can stand for it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping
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

    def leaves(self, shape: Shape, value: Value, place: Place) -> Leaves:
        if len(place) > 2 * _DEEPEST:
            raise Shapeless
        if value is NOTHING:
            return {}
        if type(value) is Node and not value.domain.numeric and any(map(_is_number, value.domain.values)):
            return self._picked(shape, value, list(value.domain.values), place)
        if type(value) is Choice:
            return self._picked(shape, flattened(self.graph, value).selector, value.options, place)
        form = self._form(shape, value)
        self.grew |= form not in shape.forms
        parts = shape.forms.setdefault(form, {})
        inner = (*place, form)
        if form in ("number", "other"):
            found = {inner: self.graph.node(value)}
        elif form in shape.objects:
            found = {}
        elif type(value) is tuple:
            found = self._parts(parts, dict(enumerate(value)), inner)
        else:
            first = self._holders.setdefault(id(value), shape)
            if first is not shape and not (first.aliased and shape.aliased):
                first.aliased = shape.aliased = self.grew = True
            found = self.contents(shape, type(value), value.value, place)
        number = list(shape.forms).index(form)
        return {**found, (*place, "form"): self.graph.node(bool(number) if len(shape.forms) <= 2 else number)}

    def _form(self, shape: Shape, value: Value) -> Any:
        if type(value) in ATOMS:
            return "number" if self.graph.node(value).domain.numeric else "other"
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
        parts, inner = shape.forms.setdefault(form, {}), (*place, form)
        size = len(parts)
        if form is List:
            length, items = packed(self.machine, entries)
            longer = self.graph.apply("and", self.condition, self.graph.apply("lt", size, length))
            if size and len(items) > size + _MOST_ADDED:
                raise Shapeless
            if 0 < size < len(items) and not self.machine.can_hold(longer, ()):
                items = items[:size]
                length = self.graph.select(self.graph.apply("lt", size, length), size, length)
            found = self._parts(parts, dict(enumerate(items)), inner) | {
                (*place, "length"): self.graph.node(length)
            }
        elif form is Set:
            found = self._parts(parts, dict.fromkeys(parts, False) | self._members(entries), inner)
        else:
            # The order in which keys arrive is not kept, so they must not change.
            keys = [unwrap(entry)[1][0] for entry in entries]
            if entries.ragged or not all(map(is_concrete, keys)) or (shape.growths and keys != list(parts)):
                raise Shapeless
            found = self._parts(parts, dict(entries), inner)
            shape.growths = 1
        if len(parts) > size:
            shape.growths += 1
            self.grew = True
        if shape.growths > _MOST_GROWTHS:
            raise Shapeless
        return found

    def _members(self, entries: Entries) -> dict[Value, Value]:
        members: dict[Value, Value] = {}
        for present, (element, _) in map(unwrap, entries):
            nodes: dict[Node, None] = {}
            thaw = freeze(self.machine, element, nodes)
            if not 0 < math.prod(node.domain.size for node in nodes) <= _MOST_ELEMENTS:
                raise Shapeless
            for row in itertools.product(*(range(node.domain.size) for node in nodes)):
                key = thaw({node: node.domain.values[at] for node, at in zip(nodes, row, strict=True)})
                holds = self.graph.all_of([present, *map(self.graph.at_position, nodes, row)])
                members[key] = plain(self.graph.apply("or", members.get(key, False), holds))
        return members


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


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
        if form in ("number", "other"):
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
        if form is List:
            return unpacked(self.machine, self.leaves.get((*place, "length"), 0), list(parts.values()))
        entries = Entries(parts.items() if form is Dict else ())
        for key, present in parts.items() if form is Set else ():
            entries.add(present or False, (key, None))
        return entries

    def forgotten(self, whole: bool) -> Value:
        """Stands for a value, or for a container's contents, that has no shape. Reading it is an error."""
        nothing: Any = Forgotten(self.site)
        return Choice(TRUE, nothing, False) if whole else nothing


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
        return copies[id(value)]
    return value
