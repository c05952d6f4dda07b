"""A sampler under test, beside a reference that is known to be right."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from holtzen.ir.weights import Array
from holtzen.testers.formulas.extension import Extender
from holtzen.testers.formulas.formula import Formula
from holtzen.testers.formulas.sampler import Sampler
from holtzen.testers.stopping import Meter, Verdict
from holtzen.testers.uniformity.kernel import Kernel

_FIRST_PAIRS = 16
_MOST_PAIRS = 512


class Finding(NamedTuple):
    """What one test made of the sampler."""

    verdict: Verdict
    reasons: list[str]
    evidence: dict[str, Any]


class NoSolution(Exception):
    """The sampler gave these literals, which do not satisfy the formula, or the kernel, that it was given."""

    def __init__(self, formula: Formula, row: Array, of_kernel: bool) -> None:
        self.literals: list[int] = formula.signed(row).tolist()
        self.of_kernel = of_kernel


@dataclass
class Trial:
    """Every sample from the sampler is counted and checked."""

    formula: Formula
    extender: Extender
    sampler: Sampler
    reference: Sampler
    meter: Meter
    generator: np.random.Generator

    def plain(self, count: int) -> tuple[Array, Array]:
        """Solutions from the sampler and from the reference, shuffled in case either sorts them."""
        self.meter.spend(count)
        rows = self.sampler.draw(self.formula, count, self.generator)
        if (place := self.extender.first_failure(rows)) is not None:
            raise NoSolution(self.formula, rows[place], False)
        references = self.reference.draw(self.formula, count, self.generator)
        return self.generator.permutation(rows), self.generator.permutation(references)

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        count = _FIRST_PAIRS
        while True:
            yield from zip(*self.plain(count), strict=True)
            count = min(count * 5 // 4, _MOST_PAIRS)

    def kernel(self, x: Array, y: Array) -> Kernel | None:
        return None if np.array_equal(x, y) else Kernel(self.formula, x, y, self.generator)

    def conditioned(self, kernel: Kernel, count: int) -> Array:
        """Whether each of `count` solutions of the kernel is on the side of x."""
        self.meter.spend(count)
        rows = self.sampler.draw(kernel.formula, count, self.generator)
        if (place := kernel.first_failure(rows)) is not None:
            raise NoSolution(kernel.formula, rows[place], True)
        return kernel.is_x(rows)

    def lopsided(self, x: Array, y: Array, kernel: Kernel, sides: Array) -> tuple[str, dict[str, Any]]:
        """One pair as evidence."""
        first, second = self.formula.signed(np.array([x, y])).tolist()
        count, draws = int(sides.sum()), len(sides)
        words = (
            f"offered two solutions, it gave one {count} times in {draws}, where {kernel.share:.0%} is right"
        )
        return words, {"x": first, "y": second, "count": count, "draws": draws, "expected": kernel.share}
