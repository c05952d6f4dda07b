"""What `infer_rows` returns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from holtzen.inference.many.optional import optional
from holtzen.ir.weights import Array


class RowAnswer(NamedTuple):
    """One query. Each array has one entry for each row, which is NaN if the row is impossible."""

    query: str
    kind: str
    method: str
    """The weakest that any row needed."""
    value: Array | None = None
    """A probability or a moment. For a finite distribution it is None, and for any other it is the mean."""
    low: Array | None = None
    high: Array | None = None
    distribution: dict[Any, Array] | None = None
    """The probability of each value that some row allows. Lists, sets and dicts are keyed by their `repr`."""
    most_probable: Sequence[Any] | None = None

    def columns(self) -> dict[str, Any]:
        if self.distribution is not None:
            return {f"{self.query} == {value!r}": column for value, column in self.distribution.items()}
        columns: dict[str, Any] = {self.query: self.value}
        if self.most_probable is not None:
            columns = {self.query: self.most_probable, f"{self.query} probability": self.value}
        if self.method in ("sampled", "bounds"):
            columns |= {f"{self.query} low": self.low, f"{self.query} high": self.high}
        return columns


def as_key(value: Any) -> Any:
    try:
        hash(value)
    except TypeError:
        return repr(value)
    return value


class RowResults:
    """The answers, in the order of the queries. With one query, its fields can be read here directly."""

    def __init__(self, answers: list[RowAnswer], possible: Array, labels: Any) -> None:
        self.answers = answers
        self.possible = possible
        """For each row, whether any run agrees with it."""
        self._labels = labels

    def __len__(self) -> int:
        return len(self.possible)

    def _only(self) -> RowAnswer:
        if len(self.answers) != 1:
            raise AttributeError(f"this result has {len(self.answers)} answers: read them from .answers")
        return self.answers[0]

    @property
    def value(self) -> Array | None:
        return self._only().value

    @property
    def distribution(self) -> dict[Any, Array] | None:
        return self._only().distribution

    @property
    def method(self) -> str:
        return self._only().method

    def to_frame(self) -> Any:
        """A pandas DataFrame with the rows' index, a column for each number, and the column `possible`."""
        columns = {name: column for answer in self.answers for name, column in answer.columns().items()}
        flag = "possible" + "?" * ("possible" in columns)
        return optional("pandas", "to_frame()").DataFrame({**columns, flag: self.possible}, self._labels)

    def __repr__(self) -> str:
        queries = ", ".join(f"{answer.query} ({answer.method})" for answer in self.answers)
        return f"<{len(self):,} rows, {len(self) - int(self.possible.sum()):,} impossible: {queries}>"
