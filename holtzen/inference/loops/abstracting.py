"""The analysis under predicates: first what the Boolean program proves, then the domains if that leaves a gap."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from holtzen.analysis.bounds import Bounds
from holtzen.analysis.domains.reward import NoRun
from holtzen.analysis.findings import STATE_LIMITS, Analysis, Finding
from holtzen.inference.model import Model, Options
from holtzen.inference.results import Answer
from holtzen.ir.errors import HoltzenError, Source
from holtzen.ir.node import Node
from holtzen.ir.procedures import is_return
from holtzen.ir.program import Formula, Program, Query

_REASON = "the Boolean program"
_LISTING = ("bayes", "reward")
_ROUNDING = 1e-12


def _in_braces(formula: Formula) -> str:
    if isinstance(formula, str):
        return f"{{{formula}}}"
    word, *parts = formula
    inner = f" {word} ".join(map(_in_braces, parts))
    return f"(not {inner})" if word == "not" else f"({inner})"


def _as_bounds(found: Finding) -> Finding:
    """Its adversaries are not the program's, so its least and greatest values are exact only where they meet."""
    low, high = found.bounds
    if found.is_exact and found.bounds.is_within(_ROUNDING):
        return Finding(found.bounds, _REASON, True)
    if isinstance(low, float) or isinstance(high, float):
        return Finding(found.bounds.padded(_ROUNDING).meet(Bounds(0, 1)), _REASON)
    return Finding(found.bounds, _REASON)


class Abstracted(Analysis):
    def __init__(
        self,
        program: Program,
        domains: Collection[str],
        text: str,
        queries: Sequence[Query],
        options: Options,
    ) -> None:
        """`text` is a Boolean program that has a variable for each atom of the `queries`."""
        super().__init__(program, domains)
        self._means: dict[Node, Finding] = {}
        self._bound_on_ending = Finding(Bounds(0, 1))
        # If no run of it ends, none of the program does, and the domains say why.
        with suppress(HoltzenError, NoRun):
            self._solve(text, [own for own in queries if own.subject == "values"], options)

    def _solve(self, text: str, queries: Sequence[Query], options: Options) -> None:
        names = [f"query_{place}" for place in range(len(queries))]
        lines = [f"{name} = {_in_braces(own.formula)}" for name, own in zip(names, queries, strict=True)]
        model = Model(Source("<abstraction>.ppl", "\n".join([text, *lines])), (), {}, options)
        boolean = model.program([Source("<query>", name) for name in names], ())
        if boolean.cuts:
            return
        analysis = Analysis(boolean, _LISTING, STATE_LIMITS[:2])
        self._bound_on_ending = _as_bounds(analysis.termination())
        nodes = {query.text: query.nodes for query in self.program.queries}
        for query, own in zip(queries, boolean.queries, strict=True):
            self._means[nodes[query.text][0]] = _as_bounds(analysis.mean(own.nodes[0]))

    def settles(self, query: Query) -> bool:
        return query.kind == "probability" and self._means.get(query.nodes[0], Finding(Bounds(0, 1))).is_exact

    def termination(self) -> Finding:
        if self._ends is None and self._bound_on_ending.is_exact:
            if not all(is_return(own.holds) for own in self.program.observations):
                # A `*` can satisfy evidence that no run does. This raises `NoRun` if a few states show that.
                Analysis(self.program, _LISTING, STATE_LIMITS[:1]).termination()
            self._ends = self._bound_on_ending
        return _met(self._bound_on_ending, super().termination())

    def mean(self, value: Node) -> Finding:
        if value not in self._means:
            return super().mean(value)
        if not self._means[value].is_exact:
            return _met(self._means[value], super().mean(value))
        if not self.termination().bounds.high:
            raise NoRun
        return self._means[value]

    def narrowed(self, answer: Answer, query: Query) -> Answer:
        """An engine's bounds, within those of the Boolean program."""
        if answer.method != "bounds" or query.kind != "probability" or query.nodes[0] not in self._means:
            return answer
        low, high = self._means[query.nodes[0]].bounds.meet(Bounds(answer.low, answer.high))
        return answer._replace(low=float(low), high=float(high))


def _met(abstract: Finding, own: Finding) -> Finding:
    return abstract if abstract.is_exact else abstract.meet(own)
