"""Where a sampler's draws get their values: from its coordinates, or by simulation."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from holtzen.inference.montecarlo import transforms
from holtzen.ir.arrays import HUGE, TINY
from holtzen.ir.distributions import Backend, Distribution
from holtzen.ir.lowering import Lowering, is_coded, is_wide
from holtzen.ir.node import Node
from holtzen.ir.parameters import INTERVAL_FAMILIES, REQUIREMENTS
from holtzen.ir.tape import Tape, keeps_wide_integers
from holtzen.ir.weights import Array, Weights

_LARGEST_POISSON_RATE = 1e18


class Simulator(Backend):
    """NumPy with a source of randomness."""

    def __init__(self, generator: np.random.Generator) -> None:
        super().__init__("numpy", "holtzen.ir.special")
        self.generator = generator


class Guide:
    """For some normal draws, a Gaussian stand-in for the likelihood. Tapes read its current values."""

    def __init__(self, draws: Sequence[Node]) -> None:
        self.places = {draw: place for place, draw in enumerate(draws)}
        self.terms = np.zeros((2, len(draws)))
        """Precisions, and precisions times means."""

    def __call__(self, b: Backend, u: Any, mu: Any, sigma: Any, place: Any) -> transforms.Pair:
        return transforms.guided_normal(b, u, mu, sigma, *b.xp.asarray(self.terms)[:, place.astype("int64")])


class Draws:
    """A `Source`. The `coordinates` are read from inputs, and all other draws are simulated."""

    def __init__(
        self, tape: Tape, coordinates: Sequence[Node], guide: Guide, halved: Collection[Node] = ()
    ) -> None:
        """The sign of the `halved` draws is never read, so their coordinates need no second mode for it."""
        self._halved = halved
        self.inputs = {draw: tape.input() for draw in coordinates}
        self.values: dict[Node, int] = {}
        self.margins: dict[Node, int] = {}
        """For flips: how far the coordinate is from where the outcome changes."""
        self._guide = guide
        self._simulated = 0
        self._batch = tape.input()
        self.all_inputs = [*self.inputs.values(), self._batch]
        """The last is never read. It gives simulated draws the size of the batch."""

    def __call__(self, lowering: Lowering, draw: Node, origin: Node) -> tuple[int, int]:
        place = self._placed if origin in self.inputs else self._sampled
        self.values[origin], weight = place(lowering, draw, origin)
        return self.values[origin], weight

    def _placed(self, lowering: Lowering, draw: Node, origin: Node) -> tuple[int, int]:
        tape, u = lowering.tape, self.inputs[origin]
        if draw.op == "table":
            position = tape.emit(
                (_from_table, draw.data), tape.emit((_below,), u), lowering.flat_position(draw.args)
            )
            return lowering.at_position(position, draw.domain), tape.emit((_log_standard,), u)
        operands = [u, *map(lowering.number, draw.args)]
        transform = transforms.TRANSFORMS[draw.data.name]
        if origin in self._halved:
            transform = transforms.folded(draw.data.name)
        elif origin in self._guide.places:
            transform = self._guide
            operands.append(tape.constant(self._guide.places[origin]))
        if draw.data.name == "flip":
            self.margins[draw] = tape.emit((transforms.flip_margin,), *operands)
        value = tape.emit((transforms.transformed, transform), *operands)
        return value, tape.emit((transforms.log_coordinate_density, transform), *operands)

    def _sampled(self, lowering: Lowering, draw: Node, _: Node) -> tuple[int, int]:
        tape = lowering.tape
        self._simulated += 1
        # A serial number keeps equal draws apart on the tape.
        shape = (tape.constant(self._simulated), self._batch)
        if draw.op == "table":
            position = tape.emit(
                (_from_table, draw.data), tape.emit((_fraction,), *shape), lowering.flat_position(draw.args)
            )
            return lowering.at_position(position, draw.domain), lowering.zero
        parameters = list(map(lowering.number, draw.args))
        if draw.data.name == "unif" and is_wide(draw.domain):
            tape.wide = True
            offset = tape.constant(draw.domain.low if is_coded(draw.domain) else 0)
            return tape.emit((_wide_sample, draw.data), *shape, offset, *parameters), lowering.zero
        return tape.emit((_sample, draw.data), *shape, *parameters), lowering.zero


def _below(b: Backend, u: Any) -> Any:
    return b.special.ndtr(u)


def _log_standard(_: Backend, u: Any) -> Any:
    return transforms.log_standard(u)


def _fraction(b: Simulator, serials: Array, batch: Array) -> Array:
    return b.generator.random((len(serials), batch.shape[1]))


def _from_table(b: Backend, weights: Weights, fraction: Any, row: Any) -> Any:
    """The first outcome whose cumulative probability passes `fraction`, by bisection."""
    assert weights.make
    width = weights.shape[-1]
    sums = np.cumsum(np.reshape(weights.make(), (-1, width)), axis=1)
    passed = b.xp.asarray(np.where(sums < sums[:, -1:], sums, 2).ravel())
    start, position = row.astype("int64") * width, 0
    for bit in reversed(range((width - 1).bit_length())):
        further = b.xp.minimum(position + (1 << bit), width)
        position = b.xp.where(passed[start + further - 1] <= fraction, further, position)
    return position


def _sample(b: Simulator, family: Distribution, serials: Array, batch: Array, *parameters: Array) -> Any:
    """In a branch that is not taken the parameters may be anything."""
    requirements = [REQUIREMENTS[constraint] for constraint in family.parameters.values()]
    valid = [
        np.fmin(np.fmax(value, max(own.low + TINY * own.excludes_low, -HUGE)), min(own.high, HUGE))
        for value, own in zip(parameters, requirements * len(parameters), strict=False)
    ]
    if family.name in INTERVAL_FAMILIES:
        valid[1] = np.maximum(*valid)
    if family.name == "unif":
        valid = [np.clip(value, -(2.0**61), 2.0**61).astype(np.int64) for value in valid]
    if family.name in ("poisson", "binomial"):
        valid[0] = np.minimum(valid[0], _LARGEST_POISSON_RATE)
    return family.sample(b.generator, (len(serials), batch.shape[1]), *valid)


@keeps_wide_integers
def _wide_sample(b: Simulator, family: Distribution, serials: Array, batch: Array, *operands: Array) -> Any:
    offset, low, high = (np.frompyfunc(int, 1, 1)(operand) for operand in operands)
    values = family.sample(b.generator, (len(serials), batch.shape[1]), low, np.maximum(low, high))
    return values.astype(object) - offset
