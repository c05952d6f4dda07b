"""The account of a solution: each θ and sub-query, and the Boolean programs with their θs filled in."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from holtzen.abstraction.boolean import Assign, If, Step, render
from holtzen.inference import tables
from holtzen.inference.precision import Scenarios
from holtzen.inference.protocol import METHODS
from holtzen.inference.questions.base import Probability, Question
from holtzen.inference.recombination import SolvedProgram, Theta
from holtzen.inference.results import Abstraction, Part
from holtzen.inference.runs import Run
from holtzen.ir.errors import Source, Span

_LEAST_LOG = -690


class Reporter:
    def __init__(self, programs: Sequence[SolvedProgram], scenarios: Scenarios, model: Source) -> None:
        self.programs = programs
        self.scenarios = scenarios
        self.model = model
        self._own: dict[Theta, Part] = {}
        self._parts: list[Part] = []
        self._reported: set[Run] = set()
        for number, theta in enumerate((theta for program in programs for theta in program.thetas), 1):
            theta.name = f"θ{number}"
            question = Probability.of(theta.joint, theta.decision.span, 0)
            value, low, high, fraction = question.rows(question.measure().numbers, scenarios)[0]
            first = self._add(theta.name, theta.decision.span, theta.joint.runs)
            self._parts[first] = self._own[theta] = self._parts[first]._replace(
                value=value, low=low, high=high, fraction=fraction, method=theta.joint.method
            )

    def _add(self, name: str, span: Span, runs: Iterable[Run]) -> int:
        """One part for each engine behind a table. The first is for the weakest, which sets its quality."""
        by_engine: dict[str, list[Run]] = defaultdict(list)
        for run in sorted(runs, key=lambda run: -METHODS.index(run.method)):
            by_engine[run.engine].append(run)
        first = len(self._parts)
        for place, (engine, own) in enumerate(by_engine.items()):
            fresh = [run for run in own if run not in self._reported]
            if fresh or not place:
                self._reported.update(fresh)
                lines = sorted({line for run in own for line in run.lines}) if own[1:] else own[0].lines
                line = span.line if span.source is self.model or not lines else lines[-1]
                reason = own[0].reason + (f" ({len(own):,} sub-queries)" if len(own) > 1 else "")
                seconds = round(sum(run.seconds for run in fresh), 6)
                label = f"{name}.{len(self._parts) - first}" if place else name
                self._parts.append(
                    Part(label, line, engine, None, None, own[0].method, None, None, lines, reason, seconds)
                )
        return first

    def parts(self, questions: Sequence[Question]) -> list[Part]:
        for program in self.programs:
            for decision, joint in program.certain.items():
                if not self._reported.issuperset(joint.runs):
                    self._add("a certain choice", decision.span, joint.runs)
        for question in questions:
            self._add(
                question.query.text,
                question.query.span,
                {run: None for joint in question.joints for run in joint.runs},
            )
        return self._parts

    def abstractions(self) -> list[Abstraction]:
        return [
            Abstraction(
                list(dict.fromkeys(_assigned(own.program.steps))),
                render(own.program, own.trees.__getitem__, self._flip),
            )
            for own in self.programs
        ]

    def _flip(self, theta: Theta) -> tuple[str, str]:
        part = self._own[theta]
        no, yes = tables.shares(self.scenarios.estimate(theta.joint), (0,))[0][:, 0].tolist()
        # Near 1 a float has too few digits left for the other outcome.
        rare_failure = no < math.log(1e-4)
        fraction = 1 - part.fraction if rare_failure and part.fraction else part.fraction
        text = "!" * rare_failure + (f"flip({fraction})" if fraction else _flips(no if rare_failure else yes))
        if part.method == "sampled":
            return text, f"{part.name} sampled by {part.engine}, 95% in [{part.low:.4g}, {part.high:.4g}]"
        return text, f"{part.name} by {part.engine}"


def _flips(log_chance: float) -> str:
    """A chance below the range of floats is that of several flips."""
    count = math.ceil(log_chance / _LEAST_LOG) if -math.inf < log_chance < _LEAST_LOG else 1
    flips = [f"flip({math.exp(log_chance / count)!r})"] * count
    return flips[0] if count == 1 else f"({' && '.join(flips)})"


def _assigned(steps: Sequence[Step]) -> Iterable[str]:
    for step in steps:
        if isinstance(step, Assign) and not step.name.endswith(", before"):
            yield step.name
        elif isinstance(step, If):
            yield from _assigned([*step.then, *step.otherwise])
