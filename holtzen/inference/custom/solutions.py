"""Solving a sub-query without knowing its graph: from a function's result, or by simulation."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery, roots_of
from holtzen.inference import tables
from holtzen.inference.planner import Planner
from holtzen.inference.protocol import Solution, Table
from holtzen.inference.runs import Scenario, derive
from holtzen.inference.solver import Posterior
from holtzen.ir.domain import of_values
from holtzen.ir.graph import Graph
from holtzen.ir.weights import ROW_TOLERANCE, Array

BATCHES = 16
_MOST_PER_BATCH = 100_000


def from_distribution(
    subquery: SubQuery, chances: Mapping[Any, float], log_evidence: float | None = None
) -> Solution:
    """The solution, if the call returns each value with the given chance under its own evidence.

    `log_evidence` is the log weight of that evidence. It is needed only if `subquery.needs_evidence`.
    """
    if min(chances.values(), default=-1) < 0 or abs(sum(chances.values()) - 1) > ROW_TOLERANCE:
        raise ValueError(f"the chances must be 0 or more and sum to 1, but sum to {sum(chances.values())}")
    return [_tables(subquery, chances.items(), log_evidence)]


def from_samples(subquery: SubQuery, samples: Any, log_evidence: float | None = None) -> Solution:
    """The solution, from samples of the call's result under its own evidence. Keep a chain's samples in order."""
    batches = np.array_split(np.asarray(samples).ravel(), BATCHES)
    if not 0 < len(batches[-1]) <= _MOST_PER_BATCH:
        raise ValueError(f"there must be from {BATCHES} to {BATCHES * _MOST_PER_BATCH:,} samples")
    unseen = np.log(3 / len(batches[0]))
    solution = [
        _tables(subquery, [(value, 1 / len(own)) for value in own.tolist()], log_evidence) for own in batches
    ]
    # By the rule of three, a cell that n samples missed has a chance below 3/n.
    return [
        [
            table._replace(
                unseen=np.full(np.shape(table.log_weights), unseen + (log_evidence or 0) - table.log_scale)
            )
            for table in own
        ]
        for own in solution
    ]


def _tables(
    subquery: SubQuery, chances: Iterable[tuple[Any, float]], log_evidence: float | None
) -> list[Table]:
    """Put a finite draw in the place of the call, and solve what is left exactly."""
    call, graph = subquery.call, Graph()
    if call is None:
        raise ValueError("this sub-query is not one call of a function in the engine's `functions`")
    if log_evidence is None and subquery.needs_evidence and call.observations:
        raise ValueError("this sub-query needs log_evidence: decline it if that is not known")
    pairs = [(_as_result(call.value.domain, value), chance) for value, chance in chances]
    domain = of_values(value for value, _ in pairs)
    row = np.bincount(
        [domain.position(value) for value, _ in pairs], [chance for _, chance in pairs], domain.size
    )
    roots = roots_of(subquery.targets)
    later = [node for node in subquery.observations if node not in call.observations]
    new = graph.substitute([*roots, *later], {call.value: graph.table(row, [], domain)})
    posterior = Posterior(
        Planner(["elimination"], 0),
        subquery.targets,
        dict(zip(roots, new, strict=False)),
        new[len(roots) :],
        True,
    )
    posterior.solve(subquery.targets, False)
    solved = [
        Scenario()(derive(tables.product, *posterior.evidence(False, target))) for target in subquery.targets
    ]
    if call.observations:
        densities = sum(node.op == "density" and node.data.continuous for node in call.observations)
        evidence = Table(np.zeros(1), log_evidence or 0.0, np.full(1, densities))
        solved = [tables.product(table, evidence) for table in solved]
    return list(map(tables.without_scenario_axis, solved))


def _as_result(domain: Any, value: Any) -> Any:
    """The value in the type that the function returns."""
    value = value.item() if isinstance(value, np.generic) else value
    options = [option for option in domain.values if option == value] if domain.listed else [value]
    if not options or (domain.numeric and not domain.low <= value <= domain.high):
        raise ValueError(f"the function cannot return {value!r}")
    return options[0]


class Simulation(NamedTuple):
    log_weights: Array
    """Of the evidence on each run: -inf where it is rejected."""
    cells: list[Array]
    """For each target, the flat position of each run's cell in the target's table."""
    moments: list[Array]
    """For each target, the value on each run of the number whose moments are asked."""


def simulate(subquery: SubQuery, runs: int, seed: int) -> Simulation:
    """Independent runs from the prior."""
    from holtzen.inference.montecarlo.direct import Rejection
    from holtzen.inference.montecarlo.model import Resources

    randomness = Resources()
    randomness.begin(seed, np.inf)
    with np.errstate(all="ignore"):
        logs, densities, readings = Rejection(subquery, randomness).draw(runs)
    fewest = np.where(logs > -np.inf, densities, np.inf).min()
    cells, moments = ([np.broadcast_to(reading[field][0], runs) for reading in readings] for field in (2, 3))
    return Simulation(np.where(densities == fewest, logs, -np.inf), cells, moments)
