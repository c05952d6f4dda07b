"""`analyze`: summaries, and answers that rest on no sampling."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from holtzen.abstraction.boolean import render
from holtzen.analysis.findings import DOMAINS, Analysis, Finding
from holtzen.analysis.hypergraph import HyperGraph, Reward
from holtzen.analysis.lowering import lower
from holtzen.frontend.plans import Plans
from holtzen.inference.loops import describing
from holtzen.inference.loops.abstracting import Abstracted
from holtzen.inference.loops.pipeline import (
    analysed,
    has_densities,
    is_informative,
    is_small,
    nothing_proved,
    part_of,
    with_termination,
    without_densities,
)
from holtzen.inference.results import Answer, Part, Result
from holtzen.inference.text import describe_answers
from holtzen.ir.errors import HoltzenError, InputError, NoAnswer, Source, nearest, printable
from holtzen.ir.node import Node
from holtzen.ir.procedures import invocations, procedures
from holtzen.ir.program import Query

if TYPE_CHECKING:
    from holtzen.inference.model import Model

_MOST_SUMMARIES = 30


class Section(NamedTuple):
    """A summary of a loop or a function, a policy, or an abstraction."""

    title: str
    lines: Sequence[str]


class Analysed(Result):
    def __init__(
        self, answers: list[Answer], subqueries: list[Part], summaries: list[Section], policies: list[Section]
    ):
        super().__init__(answers, subqueries, list)
        self.summaries = summaries
        self.policies = policies

    def __reduce__(self) -> tuple[Any, ...]:
        return Analysed, (self.answers, self.subqueries, self.summaries, self.policies)

    def to_dict(self) -> dict[str, Any]:
        sections = {"summaries": self.summaries, "policies": self.policies}
        return super().to_dict() | {key: [own._asdict() for own in value] for key, value in sections.items()}

    def __repr__(self) -> str:
        def text(own: Section) -> str:
            return printable("\n  ".join([own.title, *own.lines]))

        return "\n\n".join(
            [*map(text, self.summaries), describe_answers(self.answers), *map(text, self.policies)]
        )


def analyze(
    model: Model,
    queries: Sequence[Source],
    given: Sequence[Source],
    domain: str | None,
    watched: Model | None,
) -> Analysed:
    """`watched` is the same model with the user's predicates. They only ever narrow what `model` answers."""
    if domain not in (None, *DOMAINS):
        advice = f"{nearest(str(domain), DOMAINS)} The domains are {', '.join(DOMAINS)}."
        raise InputError(f"there is no domain named {domain!r}", advice=advice.strip())
    domains = (domain,) if domain else DOMAINS
    queries = queries or _usual_queries(model, given)
    pipeline = model.asked(queries, given)
    program = pipeline.program
    analysis = Analysis(without_densities(program), domains)
    report = Analysed([], [], list(_summaries(model, given, domains)), [])
    abstracted = None
    if watched:
        boolean = watched.asked(queries, given)
        try:
            chances = [query for query in boolean.program.queries if query.kind == "probability"]
            text = render(boolean.with_open_choices(chances, [own.text for own in given]))
        except NoAnswer as refusal:
            text = f"there is none: {refusal.cause}"
        else:
            if analysis.has_loops and not has_densities(program):
                analysis = abstracted = Abstracted(program, domains, text, chances, model.options)
        report.summaries.append(Section("The Boolean program", text.splitlines()))

    def by_engines(query: Query) -> Answer:
        result = model.asked([Source("<query>", query.text)], given).infer()
        report.subqueries += result.subqueries
        return abstracted.narrowed(result.answers[0], query) if abstracted else result.answers[0]

    def by_domains(query: Query) -> Answer:
        start = time.perf_counter()
        answer, found = analysed(pipeline, analysis, query)
        if not is_informative(answer):
            raise nothing_proved(analysis, query)
        report.subqueries.append(part_of(program, answer, found, time.perf_counter() - start))
        report.policies += _policies(query, found)
        return with_termination(analysis, answer, query)

    for query in program.queries:
        whole = domain or program.adversarial or (analysis.has_loops and is_small(program, query))
        ways = (
            [by_engines]
            if program.cuts
            else [by_domains]
            if domain
            else [by_domains, by_engines]
            if whole or (abstracted and abstracted.settles(query))
            else [by_engines, by_domains]
        )
        try:
            report.answers.append(ways[0](query))
        except NoAnswer:
            if not ways[1:]:
                raise
            report.answers.append(ways[1](query))
    return report


def hypergraph(model: Model, queries: Sequence[Source]) -> HyperGraph:
    *asked, earned = (program := model.program([*queries, Source("<query>", "E[reward]")], ())).queries
    if program.cuts or has_densities(program):
        reason = program.cuts[0].reason if program.cuts else "it observes a continuous value"
        raise NoAnswer(
            f"this program has no hyper-graph: {reason}", program.cuts[0].span if program.cuts else None
        )
    return lower(
        [node for own in asked for node in own.nodes], program.observations, program.checks, earned.nodes[0]
    )


def _usual_queries(model: Model, given: Sequence[Source]) -> list[Source]:
    both = [Source("<query>", text) for text in ("terminates", "E[reward]")]
    program = model.program(both, given)
    earns = Analysis(without_densities(program)).graph((), program.queries[1].nodes[0]).has(Reward)
    return both[: 1 + earns]


def _policies(query: Query, found: Finding) -> Iterator[Section]:
    if found.policies and found.bounds.low != found.bounds.high:
        solved, policies = found.policies
        for word, choices, in_calls in zip(
            ("least", "greatest"), policies, solved.space.choices_in_calls, strict=True
        ):
            yield Section(
                f"A policy for the {word} {query.text}", list(describing.policy(solved, choices, in_calls))
            )


def _summaries(model: Model, given: Sequence[Source], domains: Sequence[str]) -> Iterator[Section]:
    program = model.program([], given)
    # Loops that the answers unroll have summaries too.
    with suppress(HoltzenError):
        program = model.under(Plans.summarise_all).program([], given)
    calls = invocations(program.observations)
    first: dict[str, Node] = {}
    for call in [*calls, *(call for own in procedures(calls) for call in invocations(own.observations))]:
        first.setdefault(call.data.title, call)
    for title, call in sorted(first.items(), key=lambda pair: pair[1].data.span.line)[:_MOST_SUMMARIES]:
        lines = list(describing.from_its_states(call, domains))
        if "invariants" in domains:
            from holtzen.analysis.domains.invariants import summary

            lines = [*summary(call.data), *lines]
        yield Section(
            title[0].upper() + title[1:] if call.data.kind == "loop" else title,
            lines or ["nothing is proved"],
        )
