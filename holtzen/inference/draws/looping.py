"""Draws from a program with loops, by running it or from its table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.draws.results import describe_termination
from holtzen.inference.engines.loops.readout import Readout
from holtzen.inference.engines.loops.simulating import runs_until
from holtzen.inference.results import Answer
from holtzen.ir.errors import InputError, NoAnswer, Source
from holtzen.ir.node import Node
from holtzen.ir.procedures import invocations
from holtzen.ir.program import Program

if TYPE_CHECKING:
    from holtzen.inference.model import Model


def draw(
    nodes: Sequence[Node], evidence: Sequence[Node], count: int, generator: np.random.Generator
) -> tuple[list[list[Any]], bool]:
    """The values of each node, and whether they are exact rather than resampled."""
    readout = Readout(SubQuery([Target(tuple(nodes))], evidence))
    runs, logs = runs_until(readout, int(generator.integers(1 << 62)), count)
    kept = [run for run in runs if run is not None]
    if readout.weights:
        weights = np.exp(logs - logs.max())
        kept = [kept[at] for at in generator.choice(len(kept), count, p=weights / weights.sum())]
    columns = readout.columns(kept[:count])
    return [columns[node] for node in nodes], not readout.weights


def from_table(
    model: Model, program: Program, given: Sequence[Source], count: int, generator: np.random.Generator
) -> tuple[list[list[Any]], tuple[float, float] | None] | None:
    """Where runs are too long, or too few fit the evidence, the engines may still list the joint distribution.

    The values of each query, given that the run ends, and bounds on the chance of that unless it surely does.
    """

    def answer(text: str) -> Answer:
        return model.asked([Source("<query>", text)], given).infer().answers[0]

    ends = answer("True").termination
    with suppress(InputError, NoAnswer):
        joint = answer(f"({''.join(f'({query.text}), ' for query in program.queries)})")
        if joint.method in ("exact", "numeric") and (rows := joint.distribution):
            chances = np.array([row.probability or 0 for row in rows])
            places = generator.choice(len(rows), count, p=chances / chances.sum())
            chosen = [rows[at].value for at in places.tolist()]
            return list(map(list, zip(*chosen, strict=True))), ends
    if not ends:
        return None
    cause = f"{describe_termination('the program', ends)}, and the engines cannot list its values"
    span = invocations(program.observations)[0].data.span
    raise NoAnswer(cause, span, "Give the loop or the recursion a bound.")
