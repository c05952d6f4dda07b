"""What `equiv` compares: an expression of a program, or an object that can only be sampled."""

import ast
import math
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from holtzen.api import Compiled, Model
from holtzen.inference import registry
from holtzen.inference.draws.results import describe_termination
from holtzen.inference.questions.finite import hashable
from holtzen.inference.results import Answer
from holtzen.ir.errors import HoltzenError, ImpossibleEvidence, InputError, NoAnswer, Source
from holtzen.ir.node import RANDOM_OPS, ancestors
from holtzen.ir.procedures import invocations
from holtzen.ir.program import Program as Residue

_FIRST_DRAWS = 64
_MOST_DRAWS = 1 << 16
_STRING_OR_INFINITY = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|\binf\b""")


class Sampleable(Protocol):
    """For `ppcheck` it also has `sample_pair(x, y)`, which draws given that the outcome is one of those two."""

    def sample(self) -> Any: ...


def key_of(outcome: Any) -> Hashable:
    key: Hashable = hashable(outcome.tolist() if isinstance(outcome, np.ndarray) else outcome)
    return key


def _as_python(expression: str) -> str:
    from holtzen.frontend.brace import parse_question

    return ast.unparse(parse_question(Source("<on>", expression)))


class BlackBox:
    approximate = False

    def __init__(self, name: str, source: Any) -> None:
        self.name, self._source = name, source
        self.conditions = callable(getattr(source, "sample_pair", None))
        self.size: int | None = None

    def draws(self, count: int) -> list[Any]:
        return [self._source.sample() for _ in range(count)]

    def log_odds(self, own: Any, other: Any) -> float | None:
        return None

    def gives_first(self, x: Any, y: Any) -> bool:
        outcome = self._source.sample_pair(x, y)
        if (key := key_of(outcome)) not in (key_of(x), key_of(y)):
            raise InputError(
                f"{self.name}.sample_pair({x!r:.40}, {y!r:.40}) gave {outcome!r:.40}, which is neither"
            )
        return key == key_of(x)


class _Solver(Compiled):
    """It has only the engines that do not sample."""

    def __init__(self, model: Model, data: Mapping[str, Any] | None) -> None:
        engines = [name for name, entry in registry.available().items() if entry.strongest != "sampled"]
        super().__init__(model, data=data, engines=engines)

    def parsed(self, expression: str) -> Residue:
        return self._model.program([Source("<on>", expression)], (), tabulated=False)


class Program:
    conditions = True

    def __init__(
        self, name: str, model: Model, on: str, data: Mapping[str, Any] | None, generator: np.random.Generator
    ) -> None:
        self.name, self.on, self._solver = name, on, _Solver(model, data)
        try:
            residue = self._solver.parsed(on)
        except InputError as error:
            if not (error.span and error.span.source.name == "<on>"):
                raise
            raise InputError(f"{error.cause}, in {name}", error.span, error.advice) from None
        self.query, self.evidence = residue.queries[0], [own.holds for own in residue.observations]
        if residue.adversarial:
            cause = f"{name} calls nondet(), so it has no one distribution to compare"
            raise InputError(cause, advice="Use flip().")
        self._require_discrete()
        self.term = f"({_as_python(on) if name.lower().endswith('.ppl') else on}\n)"
        """The expression as a part of a larger one. It may end in a comment."""
        self.has_loops = bool(residue.cuts or invocations(residue.observations))
        self.size = math.prod(node.domain.size for node in self.query.nodes) or None
        """A bound on the number of outcomes."""
        self.approximate = False
        """Whether any draw so far was resampled, and so is not exactly independent."""
        self._model, self._data, self._generator = model, data, generator
        self._stock: list[Any] = []
        self._pair_stocks: dict[frozenset[Hashable], tuple[list[Any], int]] = {}
        """For each pair: its unused draws, and how many to make next."""
        self._batch = _FIRST_DRAWS
        self._log_weights: dict[Hashable, float] | None = {}

    def _require_discrete(self) -> None:
        query = self.query
        if query.kind not in ("probability", "distribution"):
            raise InputError(
                f"{self.on} is not a value that a run has", query.span, "Name a variable or an expression."
            )
        if any(node.domain.kind == "real" for node in query.nodes):
            advice = f"Round it or compare it with a threshold, as in: round(10 * ({self.on}))"
            raise InputError(
                f"{self.on} is continuous in {self.name}, so its outcomes cannot be compared",
                query.span,
                advice,
            )

    def answers(self, *queries: str) -> list[Answer]:
        return self._solver.infer(queries).answers

    @cached_property
    def is_unbounded(self) -> bool:
        """Whether the engines may have to cut a loop or a count short."""
        nodes = ancestors([*self.query.nodes, *self.evidence])
        return self.has_loops or any(
            node.op in RANDOM_OPS and node.domain.kind == "int" and not node.domain.size for node in nodes
        )

    @cached_property
    def termination(self) -> tuple[float, float] | None:
        """Bounds on the chance that a run ends, unless it is proved to."""
        try:
            return self.answers("True")[0].termination if self.has_loops else None
        except NoAnswer:
            return 0, 1

    @cached_property
    def _sampler(self) -> Compiled:
        return Compiled(self._model, data=self._data)

    def _sample(self, count: int, given: list[str]) -> list[Any]:
        draws = self._sampler.sample(
            self.on, n=count, given=given, seed=int(self._generator.integers(1 << 62))
        )
        if draws.termination:
            advice = "A test compares the runs that end, and would miss the others. Give the loop a bound."
            raise NoAnswer(describe_termination(self.name, draws.termination), advice=advice)
        self.approximate |= draws.method != "exact"
        outcomes: list[Any] = draws[self.on].tolist()
        return outcomes

    def draws(self, count: int) -> list[Any]:
        while len(self._stock) < count:
            self._batch = min(max(2 * self._batch, count - len(self._stock)), _MOST_DRAWS)
            self._stock += self._sample(self._batch, [])
        outcomes = self._stock[len(self._stock) - count :]
        del self._stock[len(self._stock) - count :]
        return outcomes

    def _equals(self, outcome: Any) -> str:
        if outcome != outcome:
            return f"{self.term} != {self.term}"
        # Outside strings, infinity prints as a name that no model has.
        text = _STRING_OR_INFINITY.sub(lambda match: match[1] or "1e999", repr(outcome))
        return f"{self.term} == {text}"

    def log_odds(self, own: Any, other: Any) -> float | None:
        """Of an outcome that it has given against another, if the engines can compute them."""
        if self._log_weights is not None:
            with suppress(HoltzenError):
                if math.isfinite(weight := self._log_weight(own)):
                    return weight - self._log_weight(other)
        self._log_weights = None
        return None

    def _log_weight(self, outcome: Any) -> float:
        assert self._log_weights is not None
        if (key := key_of(outcome)) not in self._log_weights:
            try:
                result = self._solver.infer("log_evidence", given=self._equals(outcome))
            except ImpossibleEvidence:
                return -math.inf
            if result.method not in ("exact", "numeric") or result.value is None:
                raise NoAnswer("it has no precise weight")
            self._log_weights[key] = result.value
        return self._log_weights[key]

    def gives_first(self, x: Any, y: Any) -> bool:
        pair = frozenset(map(key_of, (x, y)))
        stock, batch = self._pair_stocks.get(pair, ([], _FIRST_DRAWS))
        if not stock:
            stock = self._pair_draws(x, y, batch)
            self._pair_stocks[pair] = stock, min(2 * batch, _MOST_DRAWS)
        return key_of(stock.pop()) == key_of(x)

    def _pair_draws(self, x: Any, y: Any, count: int) -> list[Any]:
        if self._draws_anew:
            cause = f"{self.on} makes draws of its own, so {self.name} cannot be conditioned on it"
            raise InputError(cause, self.query.span, "Assign it to a variable in the program, and name that.")
        try:
            return self._sample(count, [f"{self._equals(x)} or {self._equals(y)}"])
        except NoAnswer, ImpossibleEvidence:
            cause = f"the engines cannot condition {self.name} on two values of {self.on}"
            raise NoAnswer(
                cause, self.query.span, "Compare a smaller part of it, or a summary such as a sum."
            ) from None

    @cached_property
    def _draws_anew(self) -> bool:
        first, second = (
            {node for node in ancestors(query.nodes) if node.op in RANDOM_OPS}
            for query in (self.query, self._solver.parsed(self.on).queries[0])
        )
        return first != second


Subject = Program | BlackBox
