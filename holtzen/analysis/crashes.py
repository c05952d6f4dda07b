"""Looking for a run that crashes within a loop or a recursion."""

from holtzen.analysis.findings import STATE_LIMITS, Analysis
from holtzen.analysis.hypergraph import Crash
from holtzen.analysis.lowering import lower
from holtzen.analysis.saturation import saturate
from holtzen.ir.errors import InputError
from holtzen.ir.procedures import invocations, procedures
from holtzen.ir.program import Program

_SEARCH_STEPS = 100_000


def require_no_crash(program: Program) -> None:
    if not any(own.checks for own in procedures(invocations(program.observations))):
        return
    graph = lower((), program.observations, (), coarse=True)
    if not graph.has(Crash):
        return
    saturate(graph)
    analysis = Analysis(program, limits=STATE_LIMITS[:3])
    for reached in analysis.explorations(graph):
        reached.space.require_no_crash()
        if reached.space.is_complete or not analysis.invariants.unrefuted_checks():
            return
    from holtzen.analysis.states.simulation import Simulation

    # A run that crashes is a proof, though none is no proof of safety.
    simulation = Simulation(graph, 0)
    while simulation.steps < _SEARCH_STEPS:
        if (block := simulation.run(_SEARCH_STEPS // 20)[0]).kind == "crash":
            raise InputError(block.detail.cause, block.detail.span, block.detail.advice)
