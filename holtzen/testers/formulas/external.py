"""Users' own samplers: a command, or a Python function."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from holtzen.inference.text import printable
from holtzen.ir.errors import InputError, NoAnswer
from holtzen.ir.weights import Array
from holtzen.testers.formulas.formula import Formula
from holtzen.testers.formulas.processes import Failure, Workspace, workspace
from holtzen.testers.formulas.sampler import Sampler, new_seed

_SECONDS = 60
_SPARE_BYTES = 20_000_000
_PLACEHOLDER = re.compile(r"\{(formula|n|seed|output)\}")
_REMARK = re.compile(r"\s*(c(\s|$)|s SATISFIABLE|SAT\s*$|$)")
_SAMPLE = re.compile(r"\s*v?((?:\s*+[-+]?[0-9]{1,18}(?=\s|$))++)\s*")
_PROTOCOL = "A sample is a line of literals, such as 1 -2 3 0, with every variable of the sampling set."


class Command(Sampler):
    def __init__(self, command: str | Sequence[Any], seconds: float | None) -> None:
        super().__init__()
        self.seconds = seconds or _SECONDS
        try:
            self.words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
        except ValueError as error:
            raise InputError(f"the command cannot be split into words: {error}") from None
        if not self.words:
            raise InputError("the command is empty")
        if shell_words := {"|", ">", ">>", "<", "&&", ";", "2>"}.intersection(self.words):
            advice = "Put the pipeline in a script, and name that."
            raise InputError(
                f"the command runs without a shell, so {min(shell_words)} has no meaning", advice=advice
            )
        self.name = f"the command {self.words[0]!r}"
        if not any(map(_PLACEHOLDER.search, self.words)):
            self.words += "{formula}", "{n}", "{seed}"

    def call(self, formula: Formula, count: int, generator: np.random.Generator) -> Array:
        try:
            with workspace() as place:
                text = self._run(place, formula, count, new_seed(generator))
        except Failure as failure:
            fault, said = failure.args
            raise InputError(f"{self.name} {fault}", advice=printable(said)) from None
        except OSError as error:
            raise NoAnswer(f"the files for {self.name} cannot be made: {error.strerror}") from None
        return _rows(formula, self._samples(text), self.name)

    def _run(self, place: Workspace, formula: Formula, count: int, seed: int) -> str:
        place.formula.write_text(formula.to_dimacs(), "ascii")
        values = {"formula": place.formula, "n": count, "seed": seed, "output": place.output}
        arguments = [_PLACEHOLDER.sub(lambda match: str(values[match[1]]), word) for word in self.words]
        place.run(arguments, self.seconds, _SPARE_BYTES + 20 * count * formula.variables)
        path = place.output if any("{output}" in word for word in self.words) else place.printed
        if not path.is_file():
            raise Failure("did not write the file {output}", _PROTOCOL)
        return path.read_text("utf-8-sig", "replace")

    def _samples(self, text: str) -> Iterator[list[int]]:
        """A line that starts with v goes on to the next 0, as in a SAT solver's output."""
        literals: list[int] = []
        for number, line in enumerate(text.split("\n"), 1):
            if _REMARK.match(line):
                continue
            if not (match := _SAMPLE.fullmatch(line)):
                cause = f"line {number} from {self.name} is not a sample: {line[:60]!r}"
                raise InputError(cause, advice=_PROTOCOL)
            literals += map(int, match[1].split())
            if not literals[-1] or "v" not in line:
                yield literals
                literals = []
        if literals:
            yield literals


class Function(Sampler):
    def __init__(self, function: Callable[[Formula, int, int], Iterable[Any]]) -> None:
        super().__init__()
        self.function = function
        self.name = f"the function {getattr(function, '__name__', type(function).__name__)}"

    def call(self, formula: Formula, count: int, generator: np.random.Generator) -> Array:
        samples = self.function(formula, count, new_seed(generator))
        if not isinstance(samples, Iterable):
            raise InputError(f"{self.name} returned {samples!r:.60}, not samples")
        # It may be a generator with no end.
        return _rows(formula, (sample for _, sample in zip(range(count), samples, strict=False)), self.name)


def _rows(formula: Formula, samples: Iterable[Any], sampler: str) -> Array:
    rows = []
    for number, sample in enumerate(samples, 1):
        try:
            rows.append(_row(formula, sample))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"sample {number} from {sampler} is unusable: {error}", advice=_PROTOCOL
            ) from None
    return np.array(rows, bool).reshape(-1, len(formula.sampling))


def _row(formula: Formula, sample: Any) -> Array:
    """From literals, a mapping of variables to values, or a Boolean for each variable of the sampling set."""
    if isinstance(sample, Mapping):
        sample = [variable if value else -variable for variable, value in sample.items()]
    values, width = np.array(list(sample)), len(formula.sampling)
    if values.dtype == bool and values.shape == (width,):
        return values
    if values.ndim != 1 or values.dtype.kind not in "iu":
        raise ValueError(f"{sample!r:.60} is neither literals nor {width} Booleans")
    values = np.trim_zeros(values, "b").astype(np.int64)
    if (strays := values[(values == 0) | (np.abs(values) > formula.variables)]).size:
        raise ValueError(f"the formula has no variable {abs(strays[0])}")
    holds = np.zeros(2 * formula.variables + 1, bool)
    holds[values] = True
    true, false = holds[formula.literals].reshape(2, width)
    if (wrong := np.flatnonzero(true == false)).size:
        given = "both values" if true[wrong[0]] else "no value"
        raise ValueError(f"it gives {given} to variable {formula.sampling[int(wrong[0])]}")
    return np.asarray(true)
