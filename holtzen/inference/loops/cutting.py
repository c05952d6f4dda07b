"""Loops that no procedure can stand for. They are unrolled ever further, until the runs cut off no longer matter."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NoReturn

from holtzen.frontend.plans import FIRST_DEPTH, Plans
from holtzen.frontend.tails import LONG_TAIL
from holtzen.frontend.unrolling import MOST_RANDOM_ITERATIONS
from holtzen.inference.loops.pipeline import LoopPipeline, Rereading
from holtzen.inference.pipeline import Pipeline
from holtzen.inference.precision import NUMERIC_ERROR
from holtzen.inference.questions.base import CUT_OFF, NEGLIGIBLE_IF_SAMPLED
from holtzen.inference.results import Answer, Result
from holtzen.ir.errors import ImpossibleEvidence, NoAnswer
from holtzen.ir.graph import Graph
from holtzen.ir.procedures import invocations, is_return
from holtzen.ir.program import Program, Query

_NEGLIGIBLE = 1e-12
_AGREEMENT = 1e-8


class CutPipeline(Rereading):
    def _as_it_is(self, program: Program) -> Pipeline:
        """It takes the runs that are cut off for rejected."""
        arguments = program._replace(cuts=()), self.start, self.planner, self.possibility, self.tolerance
        plain = not program.adversarial and not invocations(program.observations)
        return Pipeline(*arguments) if plain else LoopPipeline(*arguments, self.reread)

    def _lost(self) -> Answer:
        """The chance of being cut off, given the evidence before the first cut."""
        program, graph = self.program, Graph()
        first, *_ = places = [cut.place for cut in program.cuts]
        lost = graph.any_of(graph.negate(program.observations[place].holds) for place in places)
        query = Query(CUT_OFF, "probability", (lost,), program.cuts[0].span, CUT_OFF, {CUT_OFF: lost})
        kept = [own for at, own in enumerate(program.observations) if at < first or is_return(own.holds)]
        loose = self._as_it_is(
            program._replace(observations=kept, queries=[query], statements=[], predicates={})
        )
        loose.tolerance = 0.1
        return loose.infer().answers[0]

    def _deeper(self) -> Iterator[tuple[Pipeline, float, bool]]:
        """Each reading, with a bound on the chance of being cut off in it, and whether that is negligible."""
        pipeline: Pipeline = self
        depth, before = FIRST_DEPTH, 1.0
        while isinstance(pipeline, CutPipeline):
            lost = pipeline._lost()
            chance = lost.high or 0.0
            yield (
                pipeline._as_it_is(pipeline.program),
                chance,
                chance <= (NEGLIGIBLE_IF_SAMPLED if lost.method == "sampled" else _NEGLIGIBLE),
            )
            if depth >= MOST_RANDOM_ITERATIONS or (before < 1 and before / 1.5 < chance < 0.5):
                return
            depth, before = 2 * depth, chance
            pipeline = self.reread(partial(Plans.deepen, depth=depth), self.program.queries)
        yield pipeline, 0.0, True

    def uncut(self) -> Pipeline:
        for pipeline, _, negligible in self._deeper():
            if negligible:
                return pipeline
        raise self._refusal()

    def _infer(self) -> Result:
        last, chance = None, 1.0
        impossible = None
        for pipeline, chance, negligible in self._deeper():
            try:
                result = pipeline.infer()
            except ImpossibleEvidence as error:
                impossible = error if negligible else None
                continue
            if not chance:
                return result
            if negligible and last and all(map(_agree, last.answers, result.answers, strict=True)):
                pairs = zip(result.answers, self.program.queries, strict=True)
                result.answers = [self._settled(own, query, chance) for own, query in pairs]
                return result
            last = result
        if not last:
            raise impossible or self._refusal()
        last.answers = [
            self._bounded(own, query, chance)
            for own, query in zip(last.answers, self.program.queries, strict=True)
        ]
        return last

    def _can_bound(self, answer: Answer) -> bool:
        """Evidence after a cut could single out the runs that are cut off."""
        places = [cut.place for cut in self.program.cuts]
        later = set(range(places[0], len(self.program.observations))) - set(places)
        return not later and answer.kind == "probability" and answer.method != "sampled"

    def _settled(self, answer: Answer, query: Query, chance: float) -> Answer:
        """A probability may be no greater than the chance of being cut off, however small that is."""
        if self._can_bound(answer) and chance > NUMERIC_ERROR / 10 * (answer.low or 0):
            return self._bounded(answer, query, chance)._replace(termination=answer.termination)
        return _as_numeric(answer)

    def _bounded(self, answer: Answer, query: Query, chance: float) -> Answer:
        if not self._can_bound(answer) or answer.low is None or answer.high is None:
            raise self._refusal()
        low, high = answer.low * (1 - chance), min(1.0, answer.high * (1 - chance) + chance)
        ends = None if query.subject == "termination" else (1 - chance, 1.0)
        return Answer(answer.query, "bounds", None, low, high, termination=ends)

    def _abstract(self, nondeterministic: bool) -> str:
        if nondeterministic:
            raise self._refusal()
        return self.uncut().abstract(False)

    def with_open_choices(self, queries: Sequence[Query], conditions: Sequence[str] = ()) -> NoReturn:
        raise self._refusal()

    def _refusal(self) -> NoAnswer:
        cut = self.program.cuts[0]
        if cut.reason == LONG_TAIL:
            return NoAnswer(
                cut.reason, cut.span, "Use arithmetic and comparisons on it, or bound it with min()."
            )
        cause = f"this does not end soon enough to be unrolled, and it cannot be summarised: {cut.reason}"
        return NoAnswer(
            cause, cut.span, "Keep only numbers, and lists of a fixed length, from round to round."
        )


def _agree(shallow: Answer, deep: Answer) -> bool:
    """A moment can rest on the rare long runs, and so can any answer under later evidence."""

    def numbers(answer: Answer) -> dict[str, tuple[float, float]]:
        rows = {
            repr(own.value): (own.low, own.high) for own in answer.distribution or () if own.high > _AGREEMENT
        }
        return rows | {"": (answer.low or 0.0, answer.high or 0.0)}

    old, new = numbers(shallow), numbers(deep)
    slack = _AGREEMENT * (1 if deep.distribution else abs(new[""][1])) + (deep.method == "sampled") * (
        new[""][1] - new[""][0] + 0.02 * bool(deep.distribution)
    )
    pairs = [(old.get(key, (0.0, _AGREEMENT)), own) for key, own in new.items()]
    return all(a[0] <= b[1] + slack and b[0] <= a[1] + slack for a, b in pairs)


def _as_numeric(answer: Answer) -> Answer:
    if answer.method != "exact":
        return answer
    rows = answer.distribution and [own._replace(fraction=None) for own in answer.distribution]
    return answer._replace(method="numeric", fraction=None, distribution=rows)
