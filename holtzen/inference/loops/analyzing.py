"""`analyze`: summaries, and answers that rest on no sampling."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from holtzen.abstraction.boolean import render
from holtzen.analysis.findings import DOMAINS, Analysis, Finding
from holtzen.analysis.hypergraph import HyperGraph, Reward
from holtzen.analysis.lowering import lower
from holtzen.frontend.plans import Plans
from holtzen.inference.loops import describing
from holtzen.inference.loops.abstracting import Abstracted
from holtzen.inference.loops.analyst import Analyst
from holtzen.inference.loops.densities import has_densities, without_densities
from holtzen.inference.results import Answer, Part, Result
from holtzen.inference.text import describe_answers
from holtzen.ir.errors import HoltzenError, InputError, NoAnswer, Source, nearest, printable
from holtzen.ir.node import Node
from holtzen.ir.procedures import invocations, procedures
from holtzen.ir.program import Query

if TYPE_CHECKING:
    from holtzen.inference.model import Model

_MOST_SUMMARIES = 30
_MOST_COUNTERS = 4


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
    asked = queries or _usual_queries(model, given)
    extras = [] if queries else _means_of_counters(model, given)
    analyzer = _Analyzer(model, [*asked, *extras], given, domains)
    if watched:
        analyzer.abstract(watched)
    analyzer.report.answers += map(analyzer.answer, analyzer.program.queries[: len(asked)])
    for query in analyzer.program.queries[len(asked) :]:
        with suppress(HoltzenError):
            analyzer.report.answers.append(analyzer.answer(query))
    return analyzer.report


class _Analyzer:
    def __init__(
        self, model: Model, queries: Sequence[Source], given: Sequence[Source], domains: Sequence[str]
    ) -> None:
        self.model = model
        self.queries = queries
        self.given = given
        self.domains = domains
        pipeline = model.asked(queries, given)
        self.program = pipeline.program
        self.analyst = Analyst(pipeline, Analysis(without_densities(self.program), domains))
        self.abstracted: Abstracted | None = None
        self.report = Analysed([], [], list(_summaries(model, given, domains)), [])

    def abstract(self, watched: Model) -> None:
        """Report the Boolean program over the predicates of `watched`, and use what it proves."""
        boolean = watched.asked(self.queries, self.given)
        chances = [query for query in boolean.program.queries if query.kind == "probability"]
        try:
            text = render(boolean.with_open_choices(chances, [own.text for own in self.given]))
        except NoAnswer as refusal:
            text = f"there is none: {refusal.cause}"
        else:
            if self.analyst.analysis.has_loops and not self.analyst.has_densities:
                self.abstracted = Abstracted(self.program, self.domains, text, chances, self.model.options)
                self.analyst = Analyst(self.analyst.pipeline, self.abstracted)
        self.report.summaries.append(Section("The Boolean program", text.splitlines()))

    def answer(self, query: Query) -> Answer:
        *first, last = self._ways(query)
        for way in first:
            with suppress(NoAnswer):
                return way(query)
        return last(query)

    def _ways(self, query: Query) -> list[Callable[[Query], Answer]]:
        if self.program.cuts:
            return [self._by_engines]
        if self.domains != DOMAINS:
            return [self._by_domains]
        settled = self.abstracted and self.abstracted.settles(query)
        if settled or self.program.adversarial or self.analyst.takes_whole(query):
            return [self._by_domains, self._by_engines]
        return [self._by_engines, self._by_domains]

    def _by_engines(self, query: Query) -> Answer:
        result = self.model.asked([Source("<query>", query.text)], self.given).infer()
        self.report.subqueries += result.subqueries
        return self.abstracted.narrowed(result.answers[0], query) if self.abstracted else result.answers[0]

    def _by_domains(self, query: Query) -> Answer:
        proof = self.analyst.prove(query)
        if not proof.says_something:
            raise self.analyst.nothing_proved(query)
        self.report.subqueries.append(proof.part)
        self.report.policies += _policies(query, proof.found)
        return self.analyst.with_termination(proof.answer, query)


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


def _means_of_counters(model: Model, given: Sequence[Source]) -> list[Source]:
    """Of the top-level variables that a loop or a recursion leaves, with no bound."""
    program = model.program([], given)
    names = [
        name
        for node, name in program.names.items()
        if node.op == "result" and node.domain.numeric and math.inf in (node.domain.high, -node.domain.low)
    ]
    return [Source("<query>", f"E[{name}]") for name in names[:_MOST_COUNTERS] if name.isidentifier()]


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
