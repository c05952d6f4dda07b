"""Bucket elimination, written out as a circuit, with a backward pass that gives every target's table."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import partial

import numpy as np

from holtzen.inference.circuits.circuit import ONE, Circuit, Contract, Indices, Scatter, Shape
from holtzen.inference.engines.elimination.factors import MOST_CELLS, Factor, Function
from holtzen.inference.engines.elimination.forms import Form, Scope
from holtzen.ir.weights import Weights

_MOST_AXES = 30


class TooCostly(Exception):
    def __init__(self, variables_left: int) -> None:
        self.variables_left = variables_left


class Message:
    """A table over `scope`: a register, or a function that has not been applied yet."""

    __slots__ = ("form", "operands", "probed", "register", "scope", "size")

    def __init__(self, scope: Scope, register: int, size: int, form: Form | None = None) -> None:
        self.scope = scope
        self.register = register
        self.size = size
        self.form = form
        self.probed = False
        """Whether a target's probe is among the factors that it was made from."""
        self.operands: tuple[Message, ...] = ()


class Buckets:
    def __init__(self, sizes: Sequence[int], factors: Iterable[Factor], most_work: float) -> None:
        self.sizes = sizes
        self.circuit = Circuit()
        self.most_work = most_work
        self.one = Message((), ONE, 1)
        self._holding: dict[int, dict[Message, None]] = defaultdict(dict)
        self._scalars: list[Message] = []
        self._ones: dict[Shape, Weights] = {}
        self._neutral = {ONE}
        """The registers that hold only ones."""
        self._indices: dict[Hashable, partial[Indices]] = {}
        for factor in factors:
            self._place(self._message(factor))

    def _shape(self, scope: Scope) -> Shape:
        return tuple([self.sizes[variable] for variable in scope])

    def _message(self, factor: Factor) -> Message:
        scope, content, _ = factor
        if isinstance(content, Function):
            return Message(scope, ONE, MOST_CELLS + content.form.size, content.form)
        if isinstance(content, Weights):
            register = self.circuit.leaf(content)
        else:
            shape = self._shape(scope)
            step = Scatter(self.circuit.leaf(content.weights), ONE, content.indices, False)
            register = self.circuit.add(step, shape, math.prod(shape))
        return Message(scope, register, self.circuit.terms[register])

    def _place(self, message: Message) -> None:
        for variable in message.scope:
            self._holding[variable][message] = None
        if not message.scope:
            self._scalars.append(message)

    def probe(self, scope: Scope) -> Message:
        """A factor of ones. The derivative of the total by it is the table over its scope."""
        message = self._all_ones(scope)
        message.probed = True
        self._neutral.add(message.register)
        self._place(message)
        return message

    def _all_ones(self, scope: Scope) -> Message:
        shape = self._shape(scope)
        return self._message(
            Factor(scope, self._ones.get(shape) or self._ones.setdefault(shape, Weights.ones(shape)))
        )

    def eliminate(self, variable: int, maximise: bool = False, spared: Collection[int] = ()) -> list[Message]:
        """Sum out the variable, and with it any but the `spared` that no other factor reads. Gives its factors."""
        holding = self._holding
        bucket = sorted(holding[variable], key=_size)
        if not bucket:
            return bucket
        message, rest = (self.one, bucket) if len(bucket) == 1 or bucket[0].form else (bucket[0], bucket[1:])
        for own in message.scope:
            del holding[own][message]
        for other in rest:
            for own in other.scope:
                del holding[own][other]
            joint = dict.fromkeys(other.scope + message.scope)
            if maximise:
                kept = tuple([own for own in joint if own != variable or holding[own]])
            else:
                kept = tuple([own for own in joint if holding[own] or own in spared])
            message = self.product(message, other, kept, maximise)
        self._place(message)
        return bucket

    def product(self, a: Message, b: Message, kept: Scope, maximise: bool = False) -> Message:
        """The product of a table and a table or function, summed down to `kept`."""
        if kept == b.scope and not b.form and self._changes_nothing(a, kept):
            result = Message(kept, b.register, b.size)
        elif kept == a.scope and not b.form and self._changes_nothing(b, kept):
            result = Message(kept, a.register, a.size)
        else:
            result = self._step(a, b, kept, maximise)
        if a.probed or b.probed:
            result.probed, result.operands = True, (a, b)
        return result

    def _changes_nothing(self, message: Message, scope: Scope) -> bool:
        return message.register in self._neutral and all(map(scope.__contains__, message.scope))

    def _step(self, a: Message, b: Message, kept: Scope, maximise: bool) -> Message:
        sizes, circuit = self.sizes, self.circuit
        labels: dict[int, int] = {}
        right = tuple([labels.setdefault(variable, len(labels)) for variable in b.scope])
        left = tuple([labels.setdefault(variable, len(labels)) for variable in a.scope])
        axes = tuple([labels[variable] for variable in kept])
        extents = [sizes[variable] for variable in labels]
        shape, terms = tuple([extents[axis] for axis in axes]), math.prod(extents)
        step: Contract | Scatter
        if b.form:
            key = (b.form, tuple(extents), left, axes)
            indices = self._indices.get(key) or self._indices.setdefault(
                key, partial(_function_indices, *key)
            )
            step, terms = Scatter(a.register, ONE, indices, maximise), terms // extents[right[-1]]
        else:
            step = Contract(a.register, b.register, left, right, axes, maximise)
        result = Message(kept, circuit.add(step, shape, terms), math.prod(shape))
        if terms > 1000 and (
            circuit.work > self.most_work or circuit.largest > MOST_CELLS or len(labels) > _MOST_AXES
        ):
            raise TooCostly(sum(map(bool, self._holding.values())))
        return result

    def total(self) -> Message:
        """Once every variable is gone."""
        total = self.one
        for scalar in self._scalars:
            total = self.product(total, scalar, ())
        return total

    def tables(self, probes: Sequence[Message]) -> list[int]:
        """The register of each probe's table, by passing messages back from the total."""
        reaching: dict[Message, Message] = {}
        pending = [(self.total(), self.one)]
        while pending:
            message, outside = pending.pop()
            if not message.operands:
                reaching[message] = outside
            for own, other in zip(message.operands, message.operands[::-1], strict=True):
                if own.probed:
                    kept = tuple([v for v in own.scope if v in outside.scope or v in other.scope])
                    pending.append((own, self.product(outside, other, kept)))
        return [self.product(reaching[probe], probe, probe.scope).register for probe in probes]


def _size(message: Message) -> int:
    return message.size


def _function_indices(form: Form, extents: Shape, source: Scope, result: Scope) -> Indices:
    """Visit each joint value of all axes but the function's output, which comes right after its inputs."""
    output = len(form.shape)
    free = extents[:output] + extents[output + 1 :]
    grids = list(np.indices(free, sparse=True))
    grids.insert(output, form.codes.reshape(form.codes.shape + (1,) * (len(free) - output)))

    def flat(axes: Scope) -> np.ndarray:
        index = np.zeros((), np.int64)
        for axis in axes:
            index = index * extents[axis] + grids[axis]
        return np.broadcast_to(index, free).ravel()

    return Indices(flat(source), np.zeros(1, int), flat(result))
