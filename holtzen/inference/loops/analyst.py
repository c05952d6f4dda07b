"""The analysis of a whole program, as `infer` and `analyze` both ask it."""

import math
import time
from functools import cached_property
from typing import NamedTuple

from holtzen.analysis.domains.reward import NoRun
from holtzen.analysis.findings import Analysis, Finding
from holtzen.inference.loops import answers, densities
from holtzen.inference.pipeline import Pipeline
from holtzen.inference.results import Answer, Part
from holtzen.ir.errors import InputError, NoAnswer
from holtzen.ir.node import RANDOM_OPS, ancestors
from holtzen.ir.procedures import invocations, procedures
from holtzen.ir.program import Query

_FEW_DRAWS = 16


class Proof(NamedTuple):
    answer: Answer
    found: Finding
    part: Part

    @property
    def says_something(self) -> bool:
        answer = self.answer
        if answer.low is None or answer.high is None:
            return bool(answer.distribution)
        return answer.kind != "variance" or answer.high < math.inf


class Analyst:
    def __init__(self, pipeline: Pipeline, analysis: Analysis) -> None:
        """The analysis is of the pipeline's program without its densities."""
        self.pipeline = pipeline
        self.program = pipeline.program
        self.analysis = analysis
        self.has_densities = densities.has_densities(self.program)

    def takes_whole(self, query: Query) -> bool:
        """Whether so little lies outside the loops that no other engine need take a part."""
        if not self.analysis.has_loops:
            return False
        nodes = ancestors([*self.pipeline.evidence, *query.nodes])
        return query.subject != "values" or sum(node.op in RANDOM_OPS for node in nodes) <= _FEW_DRAWS

    @cached_property
    def termination(self) -> Finding:
        return densities.termination(self.pipeline, self.analysis)

    def prove(self, query: Query) -> Proof:
        if self.has_densities and query.subject != "termination":
            advice = "The analysis follows evidence that rejects runs, not evidence that weighs them."
            raise NoAnswer(
                "this query cannot be bounded under evidence on a continuous value", query.span, advice
            )
        start = time.perf_counter()
        try:
            if query.subject == "termination":
                answer, found = answers.as_answer(query, self.termination), self.termination
            else:
                answer, found = answers.answer(self.analysis, query)
        except NoRun:
            raise self._no_run() from None
        return Proof(answer, found, self._part(answer, found, time.perf_counter() - start))

    def with_termination(self, answer: Answer, query: Query) -> Answer:
        """The answer with the chance that the program ends, unless it surely does."""
        if not self.analysis.has_loops or query.subject == "termination" or self.termination.is_certain:
            return answer
        low, high = self.termination.bounds
        return answer._replace(termination=(float(low), float(high)))

    def nothing_proved(self, query: Query) -> NoAnswer:
        cause = f"nothing can be proved about this query: {self.analysis.obstacle or 'no domain applies'}"
        return NoAnswer(cause, query.span, "Ask for a probability or a mean, or give the loop a bound.")

    def _no_run(self) -> InputError:
        error = self.pipeline.possibility.impossible_evidence(self.program.observations)
        return error or InputError("no run reaches the end of the program", self.pipeline.start)

    def _part(self, answer: Answer, found: Finding, seconds: float) -> Part:
        calls = invocations(self.program.observations)
        asked = [node for own in self.program.queries for node in own.nodes]
        inner = [node for own in procedures(calls) for node in own.roots]
        nodes = ancestors([*self.pipeline.evidence, *asked, *inner])
        lines = sorted({node.span.line for node in nodes if node.span and node.op in RANDOM_OPS}) or [1]
        line = calls[0].data.span.line if calls else lines[-1]
        numbers = answer.value, answer.fraction, answer.method, answer.low, answer.high
        return Part(
            answer.query, line, "loops", *numbers, lines, found.reason or "its domain", round(seconds, 6)
        )
