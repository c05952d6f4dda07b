"""What `infer` returns."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from holtzen.ir.errors import InputError

if TYPE_CHECKING:
    from fractions import Fraction
    from os import PathLike

    from matplotlib.figure import Figure

_COLUMNS = ["query", "kind", "method", "outcome", "value", "low", "high", "fraction"]


class Outcome(NamedTuple):
    """One row of a finite distribution. Under an adversary its probability may be None."""

    value: Any
    probability: float | None
    low: float
    high: float
    fraction: Fraction | None


class Summary(NamedTuple):
    """A distribution with too many values to list. A moment that does not exist is None."""

    mean: float | None
    deviation: float | None
    quantiles: dict[str, float]
    edges: list[float]
    masses: list[float]
    """The histogram: the probability between each edge and the next. It spans the central 99%."""


class Answer(NamedTuple):
    """`value` is a probability or a moment. For a distribution it is None, and for a summary it is the mean."""

    query: str
    method: str
    value: float | None
    low: float | None
    high: float | None
    fraction: Fraction | None = None
    distribution: Sequence[Outcome] | None = None
    summary: Summary | None = None
    most_probable: Any = None
    kind: str = "probability"
    proved: tuple[float, float] | None = None
    """Of a sampled answer: bounds that hold for certain."""
    termination: tuple[float, float] | None = None
    """Bounds on the probability that the program ends, unless it surely does."""

    def to_dict(self) -> dict[str, Any]:
        fields = self._asdict()
        for optional in ("distribution", "summary", "proved", "termination"):
            if fields[optional] is None:
                del fields[optional]
        if self.kind != "map":
            del fields["most_probable"]
        return {name: as_plain(value) for name, value in fields.items()}


class Part(NamedTuple):
    """A θ, or another table that an engine solved."""

    name: str
    line: int
    engine: str
    value: float | None
    fraction: Fraction | None
    method: str
    low: float | None
    high: float | None
    lines: Sequence[int]
    reason: str
    seconds: float

    def to_dict(self) -> dict[str, Any]:
        return {name: as_plain(value) for name, value in self._asdict().items()}


class Abstraction(NamedTuple):
    predicates: Sequence[str]
    text: str
    """The Boolean program, in the brace notation."""


class Result:
    """The answers, in the order of the queries. With one query, its fields can be read here directly."""

    def __init__(
        self, answers: list[Answer], subqueries: list[Part], explain: Callable[[], list[Abstraction]]
    ):
        self.answers = answers
        self.subqueries = subqueries
        self._explain = explain

    @property
    def abstractions(self) -> list[Abstraction]:
        """The Boolean programs that gave the probabilities."""
        return self._explain()

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self.answers, self.subqueries, partial(list, self.abstractions))

    def _only(self) -> Answer:
        if len(self.answers) != 1:
            raise AttributeError(f"this result has {len(self.answers)} answers: read them from .answers")
        return self.answers[0]

    @property
    def value(self) -> float | None:
        return self._only().value

    @property
    def low(self) -> float | None:
        return self._only().low

    @property
    def high(self) -> float | None:
        return self._only().high

    @property
    def method(self) -> str:
        return self._only().method

    @property
    def fraction(self) -> Fraction | None:
        return self._only().fraction

    @property
    def distribution(self) -> Sequence[Outcome] | None:
        return self._only().distribution

    @property
    def summary(self) -> Summary | None:
        return self._only().summary

    @property
    def most_probable(self) -> Any:
        return self._only().most_probable

    @property
    def proved(self) -> tuple[float, float] | None:
        return self._only().proved

    @property
    def termination(self) -> tuple[float, float] | None:
        return self._only().termination

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return {
            "answers": [answer.to_dict() for answer in self.answers],
            "subqueries": [part.to_dict() for part in self.subqueries],
        }

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each number: an answer, an outcome or a statistic."""
        try:
            import pandas  # type: ignore[import-untyped, unused-ignore]
        except ImportError:
            raise InputError("to_frame() needs pandas", advice="Install it: pip install pandas") from None
        rows = [(*_heading(answer), *row) for answer in self.answers for row in _numbers(answer)]
        # As objects, so that outcomes such as 1, True and None stay what they are.
        frame = pandas.DataFrame(rows, columns=_COLUMNS, dtype=object)
        return frame.astype(dict.fromkeys(("value", "low", "high"), float))

    def plot(self, path: str | PathLike[str] | None = None, explain: bool = False) -> Figure:
        """Draw the answers, and with `explain` the sub-queries. A `path` ends in .png or .svg."""
        from holtzen.inference.plots import plot

        return plot(self, path, explain)

    def __repr__(self) -> str:
        from holtzen.inference.text import describe_answers

        return describe_answers(self.answers)

    def _repr_html_(self) -> str:
        from holtzen.inference.html import answers_as_html

        return answers_as_html(self.answers)


def _heading(answer: Answer) -> tuple[str, str, str]:
    return answer.query, answer.kind, answer.method


def _numbers(answer: Answer) -> Iterator[tuple[Any, ...]]:
    if answer.distribution is not None:
        yield from answer.distribution
        return
    outcome = "mean" if answer.summary else answer.most_probable
    yield outcome, answer.value, answer.low, answer.high, answer.fraction
    if answer.summary:
        statistics = {"deviation": answer.summary.deviation, **answer.summary.quantiles}
        yield from ((name, number, None, None, None) for name, number in statistics.items())


def as_plain(value: Any) -> Any:
    """A value that JSON can hold."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if hasattr(value, "_asdict"):
        return as_plain(value._asdict())
    if isinstance(value, dict):
        return {str(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | range):
        return [as_plain(item) for item in (sorted(value, key=repr) if isinstance(value, set) else value)]
    return str(value)
