"""Evidence as slots, so that one circuit serves for any values of it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.circuits.compiled import Compiled
from holtzen.inference.protocol import Table
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node
from holtzen.ir.weights import Array, Weights, Wide

Scope = tuple[Node, ...]

_MOST_ENTRIES = 1 << 24
_MOST_ROWS = 4096


def with_slots(
    targets: Sequence[Target],
    observations: Sequence[Node],
    scopes: Sequence[Scope],
    kind: type[SubQuery] = SubQuery,
) -> tuple[SubQuery, list[Weights]]:
    """The sub-query with one more factor over each scope, and the slots of those factors."""
    slots = [Weights(Target(scope).shape) for scope in scopes]
    return kind(targets, [*observations, *map(Graph().factor, slots, scopes, strict=True)]), slots


class Slotted:
    def __init__(self, compiled: Compiled, slots: Sequence[Weights]) -> None:
        self.compiled = compiled
        self.slots = slots

    @cached_property
    def rows_at_once(self) -> int:
        return min(_MOST_ENTRIES // self.compiled.circuit.peak(self.compiled.outputs) + 1, _MOST_ROWS)

    def tables(self, allowed: Sequence[Array], fractions: bool = False) -> list[Table]:
        """For each slot, which entries each row allows, with the axes (entries, rows). Fractions need one row."""
        masks = {slot: mask.reshape(*slot.shape, -1) for slot, mask in zip(self.slots, allowed, strict=True)}
        floats = {slot: Wide(mask.astype(float), np.zeros(mask.shape, int)) for slot, mask in masks.items()}
        exact = {slot: mask.astype(int) for slot, mask in masks.items()} if fractions else None
        return self.compiled.tables(floats, exact)
