"""What `sample` returns."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, TextIO

import numpy as np

from holtzen.inference.many.optional import optional
from holtzen.ir.errors import InputError
from holtzen.ir.weights import Array
from holtzen.system.files import write_whole

_MOST_VALUES = 50_000_000
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_ITEM = re.compile(r"(\w+)((?:\[\d+\])+)")


class Draws(Mapping[str, Array]):
    """An array for each expression. The entries at one position come from one run."""

    def __init__(
        self,
        columns: dict[str, Array],
        n: int,
        method: str,
        engine: str,
        effective_size: float,
        termination: tuple[float, float] | None = None,
    ):
        self._columns = columns
        self.n = n
        self.method = method
        """ "exact" if the draws are independent and follow the posterior exactly, and otherwise "sampled"."""
        self.engine = engine
        self.effective_size = effective_size
        """Of the weighted draws that these were resampled from. For exact draws it is `n`."""
        self.termination = termination
        """Draws are given that the run ends. If it was found that it may not, these bound the chance."""

    def __getitem__(self, expression: str) -> Array:
        return self._columns[expression]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    @property
    def description(self) -> str:
        if self.method == "exact":
            ends = self.termination
            given = f", of the runs that end; {describe_termination('the program', ends)}" if ends else ""
            return f"{self.n:,} exact and independent draws, by {self.engine}{given}"
        return f"{self.n:,} draws by {self.engine}, resampled from an effective {self.effective_size:,.0f}"

    def __repr__(self) -> str:
        return f"<{self.description}: {', '.join(self)}>"

    def to_csv(self, file: str | os.PathLike[str] | TextIO) -> None:
        """Text that a spreadsheet would take for a formula is written after an apostrophe."""
        if isinstance(file, str | os.PathLike):
            self.to_csv(text := io.StringIO(newline=""))
            return write_whole(file, text.getvalue().encode(errors="backslashreplace"))
        # With all text in quotes, no separator inside a string can start a new cell.
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_cell, self))
        writer.writerows(zip(*(map(_cell, column.tolist()) for column in self.values()), strict=True))

    def to_frame(self) -> Any:
        """A pandas DataFrame with one row for each draw."""
        return optional("pandas", "to_frame()").DataFrame(self._columns, range(self.n))

    def to_arviz(self) -> Any:
        """A posterior of one chain. The items of a list, such as `x[0]` and `x[1]`, become one variable."""
        arviz = optional("arviz", "to_arviz()")
        posterior = {name: array[None] for name, array in _with_lists_joined(self._columns).items()}
        is_old = arviz.__version__.startswith("0.")
        data = arviz.from_dict(posterior=posterior) if is_old else arviz.from_dict({"posterior": posterior})
        data.posterior.attrs.update(inference_library="holtzen", method=self.method, engine=self.engine)
        return data


def describe_termination(name: str, bounds: tuple[float, float]) -> str:
    chance = " to ".join(dict.fromkeys(f"{bound:.6g}" for bound in bounds))
    doubt = "does not always end" if bounds[1] < 1 else "is not proved to end"
    return f"{name} {doubt}: the chance that it does is {chance}"


def require_count(count: object, columns: int) -> None:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"the number of draws must be a whole number from 1 up, not {count!r}")
    if int(count) * columns > _MOST_VALUES:
        advice = "Draw fewer at a time, with a new seed each time, or name fewer expressions or variables."
        raise InputError(f"the draws would pass the limit of {_MOST_VALUES:,} values", advice=advice)


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = repr(sorted(value, key=repr)) if isinstance(value, set) else str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _with_lists_joined(columns: Mapping[str, Array]) -> dict[str, Array]:
    """Items stay apart unless they fill a whole array."""
    items: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
    for name in columns:
        if (match := _ITEM.fullmatch(name)) and match[1] not in columns:
            items[match[1]][tuple(map(int, re.findall(r"\d+", match[2])))] = name
    joined = dict(columns)
    for base, names in items.items():
        shape = tuple(index + 1 for index in max(names))
        if np.prod(shape) == len(names) and sorted(names) == list(np.ndindex(shape)):
            stack = np.stack([joined.pop(names[index]) for index in sorted(names)], axis=-1)
            joined[base] = stack.reshape(-1, *shape)
    return joined
