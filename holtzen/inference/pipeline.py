"""The one road: read, abstract, solve the sub-queries, recombine."""

from collections import defaultdict
from collections.abc import Sequence

from holtzen.abstraction.boolean import BooleanProgram, Decision, render
from holtzen.abstraction.builder import Abstractor
from holtzen.abstraction.subquery import Target
from holtzen.inference.planner import Planner, Unsolved
from holtzen.inference.possibility import Possibility, is_positive
from holtzen.inference.precision import refine
from holtzen.inference.questions import question_for
from holtzen.inference.questions.base import Probability, Question
from holtzen.inference.recombination import SolvedProgram, open_decisions
from holtzen.inference.reporting import Reporter
from holtzen.inference.results import Result
from holtzen.inference.runs import Scenario
from holtzen.inference.solver import Joint, Posterior, Solver
from holtzen.ir.errors import InputError, NoAnswer, Span
from holtzen.ir.procedures import invocations
from holtzen.ir.program import Program, Query


class Pipeline:
    def __init__(
        self, program: Program, start: Span, planner: Planner, possibility: Possibility, tolerance: float
    ):
        known = planner.begin()
        self.program = program = program._replace(
            calls=[call for call in program.calls[::-1] if call.name in known]
        )
        self.start = start
        self.planner = planner
        self.possibility = possibility
        self.prover = possibility.prover
        self.tolerance = tolerance
        self.evidence = [observation.holds for observation in program.observations]
        self.solver = Solver(self.planner, program.soft, program.calls)

    def uncut(self) -> Pipeline:
        """The same, with any loop that is cut short unrolled so far that this does not matter."""
        return self

    def infer(self) -> Result:
        try:
            with self.planner.workers.open():
                return self._infer()
        except OverflowError:
            raise NoAnswer(
                "a number in this query is too large for a float", self.start, "Rescale it."
            ) from None

    def _infer(self) -> Result:
        questions = [question_for(query, self.tolerance, self.evidence) for query in self.program.queries]
        chances = [question for question in questions if question.query.kind == "probability"]
        # The user's predicates make one program. Otherwise each query has its own, and they share sub-queries.
        groups = [chances] if self.program.statements else [[question] for question in chances]
        abstractor = Abstractor(self.program, self.prover)
        programs = [abstractor.abstract([question.query for question in group]) for group in groups]
        others = [question for question in questions if question.query.kind != "probability"]
        solved = self._solve(programs, others)
        for group, own in zip(groups, solved, strict=True):
            joints = (
                own.probabilities(self.planner, [question.query.formula for question in group])
                if group
                else []
            )
            for question, joint in zip(group, joints, strict=True):
                question.joints = [joint]
        measures = [question.measure() for question in questions]
        scenarios = refine(measures, self.planner.workers)
        answers = [
            own.answer(measure.numbers, scenarios) for own, measure in zip(questions, measures, strict=True)
        ]
        reporter = Reporter(solved, scenarios, self.start.source)
        return Result(answers, reporter.parts(others), reporter.abstractions)

    def abstract(self, nondeterministic: bool) -> str:
        with self.planner.workers.open():
            return self._abstract(nondeterministic)

    def _abstract(self, nondeterministic: bool) -> str:
        queries = self.program.queries
        for query in queries:
            if query.kind != "probability":
                raise InputError(
                    "only a Boolean query can be abstracted",
                    query.span,
                    "Compare it with a value, as in x < 3.",
                )
        loops = invocations(self.program.observations)
        if not (queries or self.program.statements or (loops and nondeterministic)):
            raise InputError(
                "there is nothing to abstract over", self.start, "Give --predicate, --predicates or --query."
            )
        if nondeterministic:
            return render(self.with_open_choices(queries))
        program = Abstractor(self.program, self.prover).abstract(queries)
        if loops:
            program.notes.insert(0, "A program with loops is one step. --nondeterministic keeps its loops.")
        if self.program.adversarial:
            raise InputError(
                "a program with nondet() has no probabilities to solve", self.start, "Use --nondeterministic."
            )
        solved = self._solve([program], [])
        chances = [
            Probability.of(theta.joint, theta.decision.span, self.tolerance) for theta in solved[0].thetas
        ]
        scenarios = refine([chance.measure() for chance in chances], self.planner.workers)
        return Reporter(solved, scenarios, self.start.source).abstractions()[0].text

    def with_open_choices(self, queries: Sequence[Query], conditions: Sequence[str] = ()) -> BooleanProgram:
        """The Boolean program with `*` for what is not decided. In loops, the `conditions` are predicates too."""
        return Abstractor(self.program, self.prover, keep_observes=True).abstract(queries)

    def _solve(
        self, programs: Sequence[BooleanProgram], questions: Sequence[Question]
    ) -> list[SolvedProgram]:
        """Solve every θ and every other target. Those under the same evidence go to the engines together."""
        by_evidence: dict[int, dict[Decision, Target]] = defaultdict(dict)
        for program in programs:
            for decision, target in open_decisions(program).items():
                by_evidence[decision.evidence][decision] = target
        final = by_evidence.pop(len(self.evidence), {})
        try:
            posterior = self._posterior(list(final.values()), len(self.evidence), questions)
            joints = {decision: posterior.joint(target) for decision, target in final.items()}
            for question in questions:
                question.bind(posterior)
        except Unsolved as failure:
            raise (
                self.possibility.impossible_evidence(self.program.observations, by_proof=True) or failure
            ) from None
        self._require_survivors(posterior)
        for count, targets in by_evidence.items():
            earlier = self._posterior(list(targets.values()), count, ())
            joints.update({decision: earlier.joint(target) for decision, target in targets.items()})
        estimate = Scenario()
        return [SolvedProgram(program, joints, estimate) for program in programs]

    def _posterior(
        self, targets: list[Target], observations: int, questions: Sequence[Question]
    ) -> Posterior:
        preferred = [target for question in questions for target in question.preferred or question.fallback]
        fallbacks = [target for question in questions for target in question.fallback]
        absolute = any(question.query.kind == "log_evidence" for question in questions)
        posterior = self.solver.posterior(
            [*targets, *preferred, *fallbacks], self.evidence[:observations], absolute
        )
        posterior.solve([*targets, *preferred], sampled=False)
        posterior.solve(
            [*targets, *(target for question in questions for target in question.chosen(posterior))],
            sampled=True,
        )
        return posterior

    def _require_survivors(self, posterior: Posterior) -> None:
        try:
            parts: list[Joint] = posterior.evidence(True)
        except Unsolved:
            # What no engine can weigh bears on no query, so it matters only if it is impossible.
            error = self.possibility.impossible_evidence(self.program.observations, by_proof=True)
        else:
            error = (
                None
                if all(map(is_positive, parts))
                else self.possibility.impossible_evidence(self.program.observations)
            )
        if error:
            raise error
