"""Following every outcome of each draw."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from holtzen.analysis.bounds import Number
from holtzen.analysis.hypergraph import HyperGraph, Reward, Sample, expressions_at, variables_in
from holtzen.analysis.states.source import UNEXPLORED, Path
from holtzen.ir.distributions import NUMPY, Distribution
from holtzen.ir.node import Node, ancestors
from holtzen.ir.weights import simplest_fraction

MOST_OUTCOMES = 200_000
_MOST_EXACT_TRIALS = 200
_NEGLIGIBLE_LOG = -120

Outcomes = list[tuple[Any, Number]]
"""Values with their chances. None stands for the far tail of a count."""


class Unlisted(Exception):
    """The states cannot be listed, for the reason given."""


def rational(value: Any) -> Number:
    return simplest_fraction(value) if type(value) is float and math.isfinite(value) else value + 0


class Listing:
    def __init__(self, graph: HyperGraph, exact: bool) -> None:
        self.number = rational if exact else float
        self.exact = exact
        self.approximate = False
        """Whether some chance is not rational."""
        self._thresholds = _thresholds(graph)
        # An endless recursion would meet a count's far tail sooner or later. If calls only end or not, that
        # tail moves their chances by next to nothing, so it is dropped.
        callees = graph.routines[1:]
        self._drops_tails = bool(callees) and not (any(own.results for own in callees) or graph.has(Reward))

    def amount(self, path: Path, node: Node) -> str:
        if node.op == "const":
            return path.writer.constant(self.number(node.data))
        return path.kept(f"{path.writer.constant(self.number)}({path.values([node])[0]})")

    def sides(self, path: Path, chance: Node) -> Iterator[Path]:
        if chance.op == "const" and 0 < chance.data < 1:
            for own in self._both(chance.data):
                yield path.times(path.writer.constant(own))
            return
        both = path.kept(f"{path.writer.constant(self._both)}({path.values([chance])[0]})")
        for side in range(2):
            yield path.within(f"if {both}[{side}]:").times(f"{both}[{side}]")

    def _both(self, chance: Any) -> tuple[Number, Number]:
        # Near 1, the complement of a float is not that of the fraction which it stands for.
        yes = rational(chance) if self.exact or chance > 0.999 else chance
        return self.number(yes), self.number(1 - yes)

    def sampled(self, path: Path, variable: Node, draw: Node) -> Path:
        operands = list(draw.args)
        if draw.op == "table":
            outcomes = partial(self._row, draw)
        elif not draw.data.continuous:
            outcomes = partial(self._counts, draw.data)
        elif variable in self._thresholds:
            outcomes = partial(self._pieces, draw.data)
            operands += self._thresholds[variable]
        else:
            raise Unlisted(f"the draw at line {draw.span and draw.span.line} is continuous")
        writer = path.writer
        value, chance = writer.local(), writer.local()
        listed = f"{writer.constant(lru_cache(4096)(outcomes))}({', '.join(path.values(operands))})"
        path = path.within(f"for {value}, {chance} in {listed}:").times(chance)
        if draw.domain.integral and not draw.domain.size:
            tail = path.within(f"if {value} is None:")
            tail.jump(writer.blocks[UNEXPLORED])
            tail.say("continue")
        return path.binding({variable: value})._replace(fan=path.fan * (draw.domain.size or 20))

    def _scaled(self, values: Sequence[Any], masses: Sequence[Any]) -> Outcomes:
        total = Fraction(sum(masses)) if self.exact else sum(masses)
        share = lru_cache(1)(lambda mass: self.number(mass / total))
        return [(value, share(mass)) for value, mass in zip(values, masses, strict=True) if mass]

    def _as_masses(self, floats: list[float]) -> list[Number]:
        return list(map(Fraction if self.exact else float, floats))

    def _row(self, table: Node, *parents: Any) -> Outcomes:
        row = table.data.given[
            tuple(own.domain.position(at) for own, at in zip(table.args, parents, strict=True))
        ]
        return self._scaled(table.domain.values, list(map(rational, row.tolist())))

    def _counts(self, family: Distribution, *parameters: Any) -> Outcomes:
        low, high = family.ends(*parameters)
        if math.isfinite(high) and high - low > MOST_OUTCOMES:
            raise Unlisted(f"a draw has more than {MOST_OUTCOMES:,} outcomes")
        if family.masses and (family.name != "binomial" or high <= _MOST_EXACT_TRIALS):
            return self._scaled(range(low, high + 1), family.masses(*map(rational, parameters)))
        self.approximate = True
        tail, last = -math.inf, high if math.isfinite(high) else 16
        with np.errstate(all="ignore"):
            while last < high and family.log_tails:
                tail = float(family.log_tails(last, *parameters)[1])
                if tail < _NEGLIGIBLE_LOG or last > MOST_OUTCOMES:
                    break
                last += last // 2
            masses = np.exp(family.log_weight(NUMPY, np.arange(low, last + 1), *parameters)).tolist()
        tail = -math.inf if self._drops_tails and tail < _NEGLIGIBLE_LOG else tail
        return self._scaled([*range(low, last + 1), None], self._as_masses([*masses, math.exp(tail)]))

    def _pieces(self, family: Distribution, *operands: Any) -> Outcomes:
        """One point from each stretch between the levels that the draw is compared with."""
        count = len(family.parameters)
        parameters, (low, high) = operands[:count], family.ends(*operands[:count])
        edges = [low, *sorted({level for level in operands[count:] if low < level < high}), high]
        points = [(a + b) / 2 if math.isfinite(a + b) else a if b > -a else b for a, b in pairwise(edges)]
        if family.name == "uniform":
            return self._scaled(points, [rational(b) - rational(a) for a, b in pairwise(edges)])
        self.approximate = True
        assert family.log_tails
        with np.errstate(all="ignore"):
            below, above = np.exp(family.log_tails(np.array(edges, float), *parameters))
        masses = np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))
        points[-1], points[0] = (
            (high if high == math.inf else points[-1]),
            (low if low == -math.inf else points[0]),
        )
        return self._scaled(points, self._as_masses(masses.tolist()))


def _thresholds(graph: HyperGraph) -> dict[Node, list[Node]]:
    """For each continuous draw that is only ever compared with values known before it: those values."""
    draws = {
        own.variable
        for own in graph.actions()
        if isinstance(own, Sample) and own.variable.domain.kind == "real"
    }
    if not draws:
        return {}
    roots = [own for point in graph.points for own in expressions_at(point)]
    levels: dict[Node, list[Node]] = defaultdict(list)
    read = draws.intersection(roots)
    for node in ancestors(roots):
        for draw in draws.intersection(node.args):
            other = node.args[node.args[0] is draw] if node.op in ("lt", "le") else draw
            if all(own.serial < draw.serial and own not in draws for own in variables_in([other])):
                levels[draw].append(other)
            else:
                read.add(draw)
    return {draw: levels[draw] for draw in draws - read}
