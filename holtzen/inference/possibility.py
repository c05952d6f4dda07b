"""Whether something can happen at all: a crash, a branch, or the evidence."""

import bisect
import math
from collections.abc import Sequence

import numpy as np

from holtzen.abstraction.prover import Prover
from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference import registry
from holtzen.inference.planner import Planner, Unsolved
from holtzen.inference.protocol import Decline
from holtzen.inference.runs import Scenario
from holtzen.inference.solver import Joint, Solver
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.equalities import is_real, without_ties
from holtzen.ir.errors import ImpossibleEvidence, InputError
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node, ancestors, can_weigh, is_soft
from holtzen.ir.procedures import is_return
from holtzen.ir.program import Check, Observation

_FEW_NODES = 1000
"""Fewer are solved in the time that it takes to load the sampler."""
_TRIAL_RUNS = 1024


class Possibility:
    """These questions are part of reading a program, so `--engine` does not limit them."""

    def __init__(self, prover: Prover) -> None:
        self.prover = prover
        self.planner = Planner(registry.BUILT_IN, 0)
        self._too_many_nodes = math.inf
        """Each round's condition is built on the last one's, so once one is too hard, the larger ones are too."""

    def can_hold(self, condition: Node, observations: Sequence[Observation]) -> bool | None:
        """For unrolling. False is a proof, and None means that there is neither a proof nor an example."""
        evidence = [observation.holds for observation in observations]
        nodes = ancestors([condition, *evidence])
        if len(nodes) > _FEW_NODES and _is_seen([condition, *evidence], nodes):
            return True
        finite = not any(is_soft(node) or node.op == "variable" for node in nodes)
        if finite and len(nodes) < self._too_many_nodes:
            try:
                return self._has_weight(condition, evidence, sampled=False)
            except Unsolved:
                self._too_many_nodes = max(len(nodes), _FEW_NODES)
        return False if self.prover.refutes([condition, *evidence]) else None

    def _is_possible(self, condition: Node, evidence: Sequence[Node]) -> bool:
        if condition is FALSE or (condition is TRUE and not evidence):
            return condition is TRUE
        if any(map(is_soft, ancestors([condition, *evidence]))):
            condition = condition if _is_pinned(condition, evidence) else without_ties(condition)
            if condition is FALSE or self.prover.refutes([condition, *evidence]):
                return False
        try:
            return self._has_weight(condition, evidence, sampled=False)
        except Unsolved:
            return not self.prover.refutes([condition, *evidence]) and self._has_weight(
                condition, evidence, True
            )

    def _has_weight(self, condition: Node, evidence: Sequence[Node], sampled: bool) -> bool:
        condition, *evidence = with_fair_adversary([condition, *evidence])
        target = Target((condition,))
        solver = Solver(self.planner, any(map(is_soft, ancestors([condition, *evidence]))))
        posterior = solver.posterior([target], evidence)
        posterior.solve([target], sampled)
        joint, *others = posterior.evidence(sampled, target)
        return is_positive(joint, -1) and all(map(is_positive, others))

    def first_crash(self, checks: Sequence[Check], observations: Sequence[Observation]) -> Check | None:
        """Most checks are false alarms, so they are tested in bulk, and split only where some may be real."""
        evidence = [observation.holds for observation in observations]
        pending = [checks] if checks else []
        while pending:
            group = pending.pop()
            happens = Graph().any_of(check.happens for check in group)
            survived = evidence[: group[0].survived]
            # Evidence makes nothing possible that was not, except by pinning a draw to a point.
            if _is_pinned(happens, evidence[: group[-1].survived]):
                possible = len(group) > 1 or self._is_possible(happens, survived)
            else:
                possible = self._is_possible(happens, ()) and (
                    not survived or self._is_possible(happens, survived)
                )
            if possible:
                if len(group) == 1:
                    return group[0]
                pending += [group[len(group) // 2 :], group[: len(group) // 2]]
        return None

    def require_no_crash(self, checks: Sequence[Check], observations: Sequence[Observation]) -> None:
        if crash := self.first_crash(checks, observations):
            raise InputError(crash.cause, crash.span, crash.advice)

    def impossible_evidence(
        self, observations: Sequence[Observation], by_proof: bool = False
    ) -> ImpossibleEvidence | None:
        """The error for the first observation that no run survives, if there is one."""
        evidence = [observation.holds for observation in observations]

        def is_impossible(count: int) -> bool:
            return (
                self.prover.refutes(evidence[: count + 1])
                if by_proof
                else not self._is_possible(TRUE, evidence[: count + 1])
            )

        if not evidence or (by_proof and not is_impossible(len(evidence))):
            return None
        first = bisect.bisect_left(range(len(evidence) - 1), True, key=is_impossible)
        cause = "impossible evidence: no run satisfies this observation" + " and those before it" * bool(
            first
        )
        if is_return(evidence[first]):
            cause = (
                f"no run gets past {evidence[first].args[0].data.title}: each is rejected in it or never ends"
            )
            return ImpossibleEvidence(cause, observations[first].span, "Ask `terminates` to tell which.")
        return ImpossibleEvidence(
            cause, observations[first].span, "Check it against the values that the model can produce."
        )


def _is_seen(conditions: Sequence[Node], nodes: Sequence[Node]) -> bool:
    """Whether they all hold on some of a few simulated runs."""
    if any(can_weigh(node) or node.op in ("variable", "invoke") for node in nodes):
        return False
    from holtzen.inference.montecarlo.direct import Rejection
    from holtzen.inference.montecarlo.model import Resources

    (resources := Resources()).begin(0, math.inf)
    try:
        runs = Rejection(SubQuery([], conditions), resources).draw(_TRIAL_RUNS)
    except Decline:
        return False
    return bool(np.isfinite(runs.log_weights).any())


def is_positive(joint: Joint, cell: int | slice = slice(None)) -> bool:
    """Whether some weight lies in the cell. A sampler that has seen none there first searches for it."""

    def seen() -> bool:
        return bool(Scenario()(joint).log_weights[cell].max() > -np.inf)

    if not seen():
        for run in joint.sampled:
            if run.has_unseen_cells:
                try:
                    run.refine(4, True)
                except Unsolved:
                    return False
    return seen()


def with_fair_adversary(roots: Sequence[Node]) -> list[Node]:
    """What some adversary can bring about, a coin can too."""
    graph = Graph()
    coins = {
        node: graph.draw(DISTRIBUTIONS["flip"], [0.5]) for node in ancestors(roots) if node.op == "nondet"
    }
    return graph.substitute(roots, coins) if coins else list(roots)


def _is_pinned(condition: Node, evidence: Sequence[Node]) -> bool:
    if not evidence or not any(map(is_real, ancestors([condition]))):
        return False
    from holtzen.ir.pinning import pin

    return pin(Graph(), [condition], evidence)[0] != [condition]
