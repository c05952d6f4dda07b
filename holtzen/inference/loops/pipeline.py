"""The road for a program with loops or an adversary.

The analysis takes a small program whole. In a larger one, each loop is a sub-query like any other. What neither
can answer is unrolled and cut short, and failing that, the proved bounds are the answer.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial

from holtzen.abstraction.boolean import BooleanProgram
from holtzen.analysis.domains.reward import NoRun
from holtzen.analysis.findings import Analysis, Finding
from holtzen.frontend.plans import Plans
from holtzen.inference.loops import answers
from holtzen.inference.pipeline import Pipeline
from holtzen.inference.planner import Planner
from holtzen.inference.possibility import Possibility, with_fair_adversary
from holtzen.inference.results import Abstraction, Answer, Part, Result
from holtzen.ir.errors import InputError, NoAnswer, Span
from holtzen.ir.node import RANDOM_OPS, Node, ancestors, can_weigh, tainted
from holtzen.ir.procedures import invocations, is_return, procedures
from holtzen.ir.program import Program, Query

Reread = Callable[[Callable[[Plans], None], Sequence[Query]], Pipeline]
"""The same model under changed plans, asked these queries."""

_FEW_DRAWS = 16


def has_densities(program: Program) -> bool:
    """Whether some evidence is about a continuous value, so that it weighs runs instead of rejecting them."""
    return any(map(can_weigh, ancestors(own.holds for own in program.observations)))


def without_densities(program: Program) -> Program:
    returns = [own for own in program.observations if is_return(own.holds)]
    return program._replace(observations=returns) if has_densities(program) else program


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

    def _infer(self) -> Result:
        self._parts: list[Part] = []
        self._abstractions: list[Callable[[], list[Abstraction]]] = []
        queries = dict(enumerate(self.program.queries))
        swayed = self._swayed()
        bounded: dict[int, Answer] = {}
        found: dict[int, Answer] = {}
        for place, query in queries.items():
            own = swayed(query) or (query.subject == "termination" and self.analysis.has_loops)
            if own or (
                self.analysis.has_loops and "loops" in self.planner.allowed and is_small(self.program, query)
            ):
                answer, settled = self._analysed(query, insist=own)
                if answer:
                    (found if own or settled else bounded)[place] = answer
        rest = {place: query for place, query in queries.items() if place not in found}
        if rest or not queries:
            found |= self._by_parts(rest, bounded)
        return Result(
            [with_termination(self.analysis, found[place], queries[place]) for place in queries],
            self._parts,
            lambda: [one for own in self._abstractions for one in own()],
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

    def _swayed(self) -> Callable[[Query], bool]:
        def chooses(node: Node) -> bool:
            inner = procedures([node]) if node.op == "invoke" else ()
            return node.op == "nondet" or any(
                own.op == "nondet" for one in inner for own in ancestors(one.roots)
            )

        roots = [node for query in self.program.queries for node in (*query.nodes, *query.atoms.values())]
        nodes = tainted(ancestors([*self.evidence, *roots]), chooses) if self.program.adversarial else set()
        return lambda query: not nodes.isdisjoint((*query.nodes, *query.atoms.values(), *self.evidence))

    def _analysed(self, query: Query, insist: bool = False) -> tuple[Answer | None, bool]:
        """With whether nothing could improve on it."""
        start = time.perf_counter()
        try:
            answer, found = analysed(self, self.analysis, query)
        except NoAnswer:
            if insist:
                raise
            return None, False
        self._parts.append(part_of(self.program, answer, found, time.perf_counter() - start))
        return answer, answer.method != "bounds"

    def _by_parts(self, queries: dict[int, Query], bounded: dict[int, Answer]) -> dict[int, Answer]:
        failure = None
        if (
            all(query.subject != "reward" and _has_a_table(query) for query in queries.values())
            or not self.analysis.has_loops
        ):
            try:
                return self._solved(self._ordinary(list(queries.values())), queries, bounded)
            except NoAnswer as error:
                failure = error
        if not self.analysis.has_loops or not queries:
            raise failure or AssertionError
        return {
            place: self._by_itself(query, bounded.get(place), failure if len(queries) == 1 else None)
            for place, query in queries.items()
        }

    def _ordinary(self, queries: Sequence[Query]) -> Pipeline:
        # These queries do not depend on the adversary, but a predicate might.
        program = self.program._replace(queries=list(queries), statements=[], predicates={})
        pipeline = Pipeline(program, self.start, self.planner, self.possibility, self.tolerance)
        pipeline.evidence = with_fair_adversary(self.evidence)
        return pipeline

    def _solved(
        self, pipeline: Pipeline, queries: dict[int, Query], bounded: dict[int, Answer]
    ) -> dict[int, Answer]:
        result = pipeline.infer()
        self._parts += result.subqueries
        self._abstractions.append(lambda: result.abstractions)
        found = dict(zip(queries, result.answers, strict=True))
        for place, answer in found.items():
            if (
                answer.method == "sampled"
                and answer.kind in ("probability", "mean")
                and self.analysis.has_loops
            ):
                found[place] = _within(answer, bounded.get(place) or self._analysed(queries[place])[0])
        return found

    def _by_itself(self, query: Query, bounded: Answer | None, failure: NoAnswer | None) -> Answer:
        known = {0: bounded} if bounded else {}
        ends = self.analysis.termination().bounds.low >= 1
        if not failure and (ends or query.subject != "reward") and _has_a_table(query):
            try:
                plain = (
                    self.reread(Plans.carry_reward, [query])
                    if query.subject == "reward"
                    else self._ordinary([query])
                )
                return self._solved(plain, {0: query}, known)[0]
            except NoAnswer as error:
                failure = error
        bounded = bounded or self._analysed(query)[0]
        # Where the analysis has listed states, unrolling could only cover fewer.
        if ends and not self.analysis.has_listed or has_densities(self.program):
            with suppress(NoAnswer):
                answer = self._solved(self.reread(Plans.cut_all, [query]), {0: query}, known)[0]
                if answer.method != "bounds" or not bounded:
                    return answer
        if bounded and is_informative(bounded):
            return bounded
        raise failure or nothing_proved(self.analysis, query)


def _has_a_table(query: Query) -> bool:
    """Engines take the distribution of one unbounded number, but not of several, nor its most probable value."""
    if query.kind not in ("distribution", "map") or all(node.domain.size for node in query.nodes):
        return True
    return len(query.nodes) == 1 and query.kind != "map" and query.assemble([0]) == 0


def is_small(program: Program, query: Query) -> bool:
    """Whether so little lies outside the loops that no other engine need take a part."""
    nodes = ancestors([*(own.holds for own in program.observations), *query.nodes])
    return sum(node.op in RANDOM_OPS for node in nodes) <= _FEW_DRAWS or query.subject != "values"


def analysed(pipeline: Pipeline, analysis: Analysis, query: Query) -> tuple[Answer, Finding]:
    program = pipeline.program
    if has_densities(program) and (query.subject != "termination" or analysis.termination().bounds.low < 1):
        advice = "The analysis follows evidence that rejects runs, not evidence that weighs them."
        raise NoAnswer(
            "this query cannot be bounded under evidence on a continuous value", query.span, advice
        )
    try:
        return answers.answer(analysis, query)
    except NoRun:
        error = pipeline.possibility.impossible_evidence(program.observations)
        raise error or InputError("no run reaches the end of the program", pipeline.start) from None


def is_informative(answer: Answer) -> bool:
    if answer.low is None or answer.high is None:
        return bool(answer.distribution)
    return answer.kind != "variance" or answer.high < math.inf


def nothing_proved(analysis: Analysis, query: Query) -> NoAnswer:
    cause = f"nothing can be proved about this query: {analysis.obstacle or 'no domain applies'}"
    return NoAnswer(cause, query.span, "Ask for a probability or a mean, or give the loop a bound.")


def with_termination(analysis: Analysis, answer: Answer, query: Query) -> Answer:
    if not analysis.has_loops or query.subject == "termination":
        return answer
    ends = analysis.termination()
    certain = ends.bounds.low >= 1 or (not ends.is_exact and ends.bounds.low >= 1 - 1e-12)
    return (
        answer if certain else answer._replace(termination=(float(ends.bounds.low), float(ends.bounds.high)))
    )


def _within(sampled: Answer, bounded: Answer | None) -> Answer:
    if not bounded or bounded.low is None or bounded.high is None:
        return sampled
    if bounded.method != "bounds":
        return bounded
    floor, ceiling = bounded.low, bounded.high
    value, low, high = (
        min(max(own or 0.0, floor), ceiling) for own in (sampled.value, sampled.low, sampled.high)
    )
    trivial = (floor, ceiling) == ((0, 1) if sampled.kind == "probability" else (-math.inf, math.inf))
    return sampled._replace(value=value, low=low, high=high, proved=None if trivial else (floor, ceiling))


def part_of(program: Program, answer: Answer, found: Finding, seconds: float) -> Part:
    calls = invocations(program.observations)
    roots = [
        *(own.holds for own in program.observations),
        *(node for own in program.queries for node in own.nodes),
    ]
    nodes = ancestors([*roots, *(node for own in procedures(calls) for node in own.roots)])
    lines = sorted({node.span.line for node in nodes if node.span and node.op in RANDOM_OPS}) or [1]
    line = calls[0].data.span.line if calls else lines[-1]
    numbers = answer.value, answer.fraction, answer.method, answer.low, answer.high
    return Part(answer.query, line, "loops", *numbers, lines, found.reason or "its domain", round(seconds, 6))
