"""The road for a program with loops or an adversary.

The analysis takes a small program whole. In a larger one, each loop is a sub-query like any other. What neither
can answer is unrolled and cut short, and failing that, the proved bounds are the answer.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial

from holtzen.abstraction.boolean import BooleanProgram
from holtzen.analysis.findings import Analysis
from holtzen.frontend.plans import Plans
from holtzen.inference.loops.analyst import Analyst, Proof
from holtzen.inference.loops.densities import plain, without_densities
from holtzen.inference.pipeline import Pipeline
from holtzen.inference.planner import Planner
from holtzen.inference.possibility import Possibility
from holtzen.inference.results import Answer, Part, Result
from holtzen.ir.errors import NoAnswer, Span
from holtzen.ir.node import Node, ancestors, tainted
from holtzen.ir.procedures import procedures
from holtzen.ir.program import Program, Query

Reread = Callable[[Callable[[Plans], None], Sequence[Query]], Pipeline]
"""The same model under changed plans, asked these queries."""


class Rereading(Pipeline):
    def __init__(
        self,
        program: Program,
        start: Span,
        planner: Planner,
        possibility: Possibility,
        tolerance: float,
        reread: Reread,
    ):
        super().__init__(program, start, planner, possibility, tolerance)
        self.reread = reread


class LoopPipeline(Rereading):
    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(without_densities(self.program))

    @cached_property
    def analyst(self) -> Analyst:
        return Analyst(self, self.analysis)

    def _infer(self) -> Result:
        self._parts: list[Part] = []
        self._results: list[Result] = []
        self._proofs: dict[str, Proof | NoAnswer] = {}
        queries = self.program.queries
        whole = list(map(self._by_analysis, queries))
        rest = [query for query, answer in zip(queries, whole, strict=True) if not answer]
        by_parts = iter(self._by_parts(rest) if rest or not queries else ())
        answers = [answer or next(by_parts) for answer in whole]
        return Result(
            list(map(self.analyst.with_termination, answers, queries, strict=True)),
            self._parts,
            lambda: [own for result in self._results for own in result.abstractions],
        )

    def with_open_choices(self, queries: Sequence[Query], conditions: Sequence[str] = ()) -> BooleanProgram:
        if not self.analysis.has_loops:
            return super().with_open_choices(queries)
        from holtzen.abstraction.looping import abstract_loops

        atoms = [name for query in queries if query.subject == "values" for name in query.atoms]
        again = self.reread(partial(Plans.follow, expressions=[*atoms, *conditions]), queries)
        if again.program.cuts:
            raise NoAnswer("the predicates cannot be followed through this loop", again.program.cuts[0].span)
        return abstract_loops(again.program, self.start)

    @cached_property
    def _swayed(self) -> set[Node]:
        """The values that depend on an adversary."""

        def chooses(node: Node) -> bool:
            inner = [root for own in procedures([node]) for root in own.roots] if node.op == "invoke" else []
            return any(own.op == "nondet" for own in (node, *ancestors(inner)))

        if not self.program.adversarial:
            return set()
        asked = [node for query in self.program.queries for node in (*query.nodes, *query.atoms.values())]
        return tainted(ancestors([*self.evidence, *asked]), chooses)

    def _by_analysis(self, query: Query) -> Answer | None:
        """Its answer, if no engine could improve on that."""
        swayed = not self._swayed.isdisjoint((*query.nodes, *query.atoms.values(), *self.evidence))
        if swayed or (query.subject == "termination" and self.analysis.has_loops):
            return self._noted(self.analyst.prove(query)).answer
        if "loops" in self.planner.allowed and self.analyst.takes_whole(query):
            proof = self._proof(query)
            if isinstance(proof, Proof) and self._is_final(proof, query):
                return proof.answer
        return None

    def _is_final(self, proof: Proof, query: Query) -> bool:
        if proof.answer.method != "bounds":
            return True
        # Runs that may not end cannot be sampled, and an engine would only list the same states again.
        in_doubt = self.analysis.has_listed and not self.analysis.termination().is_certain
        return in_doubt and proof.says_something and any(own.op == "invoke" for own in ancestors(query.nodes))

    def _noted(self, proof: Proof) -> Proof:
        self._parts.append(proof.part)
        return proof

    def _proof(self, query: Query) -> Proof | NoAnswer:
        """Or why there is none."""
        if query.text not in self._proofs:
            try:
                self._proofs[query.text] = self._noted(self.analyst.prove(query))
            except NoAnswer as refusal:
                self._proofs[query.text] = refusal
        return self._proofs[query.text]

    def _by_parts(self, queries: list[Query]) -> list[Answer]:
        if not (self.analysis.has_loops and queries):
            return self._solved(plain(self, self.program, queries), queries)
        if queries[1:] and all(query.subject == "values" and _has_a_table(query) for query in queries):
            with suppress(NoAnswer):
                return self._solved(plain(self, self.program, queries), queries)
        return list(map(self._by_itself, queries))

    def _solved(self, pipeline: Pipeline, queries: Sequence[Query]) -> list[Answer]:
        self._results.append(result := pipeline.infer())
        self._parts += result.subqueries
        return list(map(self._with_proved_bounds, result.answers, queries, strict=True))

    def _with_proved_bounds(self, answer: Answer, query: Query) -> Answer:
        if (
            answer.method != "sampled"
            or answer.kind not in ("probability", "mean")
            or not self.analysis.has_loops
        ):
            return answer
        proof = self._proof(query) if "loops" in self.planner.allowed else None
        return _within(answer, proof.answer) if isinstance(proof, Proof) else answer

    def _by_itself(self, query: Query) -> Answer:
        """By the engines, or else by unrolling, or else as the bounds that are proved."""
        failure = None
        ends = self.analysis.termination().bounds.low >= 1
        try:
            if query.subject == "values" and _has_a_table(query):
                return self._solved(plain(self, self.program, [query]), [query])[0]
            if query.subject == "reward" and ends:
                return self._solved(self.reread(Plans.carry_reward, [query]), [query])[0]
        except NoAnswer as error:
            failure = error
        proof = self._proof(query)
        # Where the analysis has listed states, unrolling could only cover fewer.
        unlisted = self.analyst.has_densities or not self.analysis.has_listed
        if unlisted and (ends or (self.analyst.has_densities and self.analyst.termination.bounds.high >= 1)):
            with suppress(NoAnswer):
                answer = self._solved(self.reread(Plans.cut_all, [query]), [query])[0]
                if answer.method != "bounds" or isinstance(proof, NoAnswer):
                    return answer
        if isinstance(proof, NoAnswer):
            raise failure or proof
        if proof.says_something:
            return proof.answer
        raise failure or self.analyst.nothing_proved(query)


def _has_a_table(query: Query) -> bool:
    """Engines take the distribution of one unbounded number, but not of several, nor its most probable value."""
    if query.kind not in ("distribution", "map") or all(node.domain.size for node in query.nodes):
        return True
    return len(query.nodes) == 1 and query.kind != "map" and query.assemble([0]) == 0


def _within(sampled: Answer, bounded: Answer) -> Answer:
    if bounded.low is None or bounded.high is None:
        return sampled
    if bounded.method != "bounds":
        return bounded
    floor, ceiling = bounded.low, bounded.high
    value, low, high = (
        min(max(own or 0.0, floor), ceiling) for own in (sampled.value, sampled.low, sampled.high)
    )
    trivial = (floor, ceiling) == ((0, 1) if sampled.kind == "probability" else (-math.inf, math.inf))
    return sampled._replace(value=value, low=low, high=high, proved=None if trivial else (floor, ceiling))
