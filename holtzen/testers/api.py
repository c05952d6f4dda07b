"""The Python interface of `equiv`, `sample` and `test-sampler`. Each loads only what its input needs."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from holtzen.ir.errors import InputError, Source
from holtzen.system.threads import within

if TYPE_CHECKING:
    from holtzen.api import File, Model, Seconds, Settings, Texts
    from holtzen.inference.draws.results import Draws
    from holtzen.testers.formulas.formula import Formula
    from holtzen.testers.programs.subjects import Sampleable
    from holtzen.testers.report import Report

    Sampler = str | Callable[[Formula, int, int], Iterable[Any]]
    """A name, or a function of a formula, a count and a seed."""

DEFAULT_DELTA = 0.001
MOST_SAMPLES = 10_000_000
_SHARE_FOR_A_CALL = 0.8
_FORMULA_SUFFIXES = (".cnf", ".dimacs")
_HEADER = re.compile(r"^[ \t]*p[ \t]+cnf[ \t]+[0-9]", re.MULTILINE)


def equiv(
    p: Model | Sampleable,
    q: Model | Sampleable,
    on: str | None = None,
    *,
    eps: float | None = None,
    eta: float | None = None,
    delta: float = DEFAULT_DELTA,
    method: str = "auto",
    data: Mapping[str, Any] | None = None,
    relative_error: float = 0.05,
    domain_size: int | None = None,
    max_samples: int = MOST_SAMPLES,
    seed: int = 0,
    timeout: Seconds = None,
) -> Report:
    """Decide whether the expression `on` has the same distribution in `p` as in the reference `q`."""
    from holtzen.testers.programs.equivalence import compare
    from holtzen.testers.stopping import Meter, generator_for

    limits = relative_error, domain_size, Meter(max_samples), generator_for(seed)
    return within(timeout, lambda: compare((p, q), on, data, method, eps, eta, delta, *limits))


def test_sampler(
    formula: File | Formula,
    sampler: Sampler | None = None,
    *,
    command: str | Sequence[File] | None = None,
    eps: float = 0.6,
    eta: float = 0.9,
    delta: float = DEFAULT_DELTA,
    method: str = "batch",
    audit: bool = True,
    max_samples: int = MOST_SAMPLES,
    call_timeout: Seconds = None,
    seed: int = 0,
    timeout: Seconds = None,
) -> Report:
    """Test whether a sampler draws the formula's solutions uniformly, or as their weights say."""
    from holtzen.testers.stopping import Meter, Tolerances
    from holtzen.testers.uniformity.testing import examine

    seconds = _seconds_for_a_call(call_timeout, timeout)
    settings = method, audit, Tolerances(eps, eta, delta), Meter(max_samples), seed, seconds
    return within(timeout, lambda: examine(read_formula(formula), sampler, command, *settings))


test_sampler.__test__ = False  # type: ignore[attr-defined]  # Or pytest would run it wherever it is imported.


def sample(
    model: Model | Formula,
    *expressions: Texts,
    n: int = 1000,
    given: Texts = (),
    sampler: Sampler | None = None,
    coverage: int | None = None,
    call_timeout: Seconds = None,
    timeout: Seconds = None,
    **settings: Unpack[Settings],
) -> Draws:
    """Draw the expressions' final values from a program's posterior, or draw the solutions of a formula.

    Solutions are uniform, or as weighted. With `coverage` and no `sampler`, they are chosen to cover instead.
    """
    if not is_formula(model):
        from holtzen import api

        _refuse("a program", sampler=sampler, coverage=coverage is not None, call_timeout=call_timeout)
        return api.sample(model, *expressions, n=n, given=given, timeout=timeout, **settings)  # type: ignore[arg-type]
    from holtzen.testers.formulas.solutions import draw_solutions

    seed, seconds = settings.pop("seed", 0), _seconds_for_a_call(call_timeout, timeout)
    _refuse("a formula", query=any(expressions), given=given, **settings)
    choice = sampler or ("auto" if coverage is None else "cover")
    return within(timeout, lambda: draw_solutions(read_formula(model), n, choice, coverage, seed, seconds))


def is_formula(model: object) -> bool:
    if isinstance(model, str) and "\n" in model:
        return bool(_HEADER.search(model))
    if isinstance(model, str | os.PathLike):
        return Path(model).name.lower().removesuffix(".gz").endswith(_FORMULA_SUFFIXES)
    return not callable(model) and hasattr(model, "clauses")


def read_formula(formula: object) -> Formula:
    """From the path of a DIMACS file, or from its text."""
    from holtzen.frontend.syntax import read_source
    from holtzen.testers.formulas.dimacs import read_dimacs
    from holtzen.testers.formulas.formula import Formula

    if isinstance(formula, Formula):
        return formula
    if not isinstance(formula, str | os.PathLike):
        raise InputError(f"a formula must be a path or DIMACS text, not a {type(formula).__name__}")
    is_text = isinstance(formula, str) and "\n" in formula
    return read_dimacs(Source("<formula>", str(formula)) if is_text else read_source(Path(formula)))


def _refuse(kind: str, **settings: object) -> None:
    for name, value in settings.items():
        if value:
            raise InputError(f"the option {name.replace('_', '-')!r} has no meaning for {kind}")


def _seconds_for_a_call(seconds: Seconds, timeout: Seconds) -> Seconds:
    """By default, a sampler that hangs is named before the timeout ends everything."""
    if seconds is None:
        return _SHARE_FOR_A_CALL * timeout if isinstance(timeout, int | float) else None
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise InputError(f"the call timeout must be a number of seconds above 0, not {seconds!r}")
    return seconds
