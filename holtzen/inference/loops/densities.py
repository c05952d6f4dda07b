"""Evidence about continuous values. It weighs runs, where the analysis can only reject them."""

import math
from contextlib import suppress

from holtzen.analysis.bounds import Bounds
from holtzen.analysis.findings import Analysis, Finding
from holtzen.inference.pipeline import Pipeline
from holtzen.inference.possibility import with_fair_adversary
from holtzen.inference.results import Answer
from holtzen.ir.errors import NoAnswer
from holtzen.ir.node import ancestors, can_weigh, tainted
from holtzen.ir.procedures import invocations, is_return, procedures
from holtzen.ir.program import Observation, Program, Query

_UNKNOWN = Finding(Bounds(0, 1))


def _weighs(program: Program) -> list[bool]:
    """For each observation. A loop's own evidence never does."""
    evidence = [own.holds for own in program.observations]
    weighing = tainted(ancestors(own for own in evidence if not is_return(own)), can_weigh)
    return [own in weighing and not is_return(own) for own in evidence]


def has_densities(program: Program) -> bool:
    return any(_weighs(program))


def without_densities(program: Program) -> Program:
    pairs = zip(program.observations, _weighs(program), strict=True)
    return program._replace(observations=[own for own, weighs in pairs if not weighs])


def termination(pipeline: Pipeline, analysis: Analysis) -> Finding:
    """The chance that the program ends, from the `analysis` of it without its densities.

    A density that follows the last loop has no say in this, since the endless runs do not meet it.
    """
    found, program = analysis.termination(), pipeline.program
    loops = [place for place, own in enumerate(program.observations) if is_return(own.holds)]
    weighed = any(_weighs(program)[: max(loops, default=0)])
    if not weighed or found.is_certain or not found.bounds.high:
        return found
    inner = [own for one in procedures(invocations(program.observations)) for own in one.observations]
    later = [*program.observations[loops[0] :], *inner]
    if program.adversarial or not all(is_return(own.holds) for own in later):
        return _UNKNOWN
    # All the evidence comes first, so the loops take from its likelihood just the share of the endless runs.
    with suppress(NoAnswer):
        ended, started = (
            _log_evidence(pipeline, own) for own in (program.observations, program.observations[: loops[0]])
        )
        if {ended.method, started.method} <= {"exact", "numeric"}:
            assert ended.value is not None and started.value is not None
            chance = min(1.0, math.exp(ended.value - started.value))
            return Finding(
                Bounds(chance, chance), "the likelihood with and without its loops", estimate=chance
            )
    return _UNKNOWN


def plain(pipeline: Pipeline, program: Program, queries: list[Query]) -> Pipeline:
    """The road on which each loop is a sub-query. The queries must not depend on an adversary."""
    program = program._replace(queries=queries, statements=[], predicates={})
    road = Pipeline(program, pipeline.start, pipeline.planner, pipeline.possibility, pipeline.tolerance)
    road.evidence = with_fair_adversary(road.evidence)
    return road


def _log_evidence(pipeline: Pipeline, observations: list[Observation]) -> Answer:
    query = Query("log_evidence", "log_evidence", (), pipeline.start)
    return plain(pipeline, pipeline.program._replace(observations=observations), [query]).infer().answers[0]
