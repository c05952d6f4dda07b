"""Choosing how to compare two programs."""

import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from holtzen.api import Compiled
from holtzen.ir.errors import InputError, NoAnswer, nearest
from holtzen.testers.programs.bfrsw import bfrsw
from holtzen.testers.programs.exact import compare_exactly
from holtzen.testers.programs.ppcheck import ppcheck, require_gap
from holtzen.testers.programs.subjects import BlackBox, Program, Subject
from holtzen.testers.report import Report
from holtzen.testers.stopping import Meter, Tolerances

METHODS = ("auto", "exact", "ppcheck", "bfrsw")
_EPS, _ETA = 0.3, 0.85


def compare(
    sides: tuple[Any, Any],
    on: str | None,
    data: Mapping[str, Any] | None,
    method: str,
    eps: float | None,
    eta: float | None,
    delta: float,
    error: float,
    size: int | None,
    meter: Meter,
    generator: np.random.Generator,
) -> Report:
    if method not in METHODS:
        advice = f"{nearest(str(method), METHODS)} The methods are {', '.join(METHODS)}."
        raise InputError(f"there is no method {method!r}", advice=advice.strip())
    if not (isinstance(error, Real) and 0 < error < 1):
        raise InputError(f"the relative error must lie between 0 and 1, not {error!r}")
    tolerances = Tolerances(_EPS if eps is None else eps, _ETA if eta is None else eta, delta)
    if eta is not None and method in ("auto", "ppcheck"):
        require_gap(tolerances)
    p, q = (_subject(name, side, on, data, generator) for name, side in zip("PQ", sides, strict=True))
    if method in ("auto", "exact") and isinstance(p, Program) and isinstance(q, Program):
        try:
            return compare_exactly(p, q, eps or 0, delta, error, meter, generator)
        except NoAnswer as failure:
            if method == "exact":
                # Each <query> is one that was made here from the expression.
                span = (
                    p.query.span if failure.span and failure.span.source.name == "<query>" else failure.span
                )
                advice = "Use --method ppcheck, or compare a smaller expression."
                raise NoAnswer(failure.cause, span, advice) from None
    elif method == "exact":
        raise InputError("an exact comparison needs two programs", advice="Use the method ppcheck or bfrsw.")
    if method == "bfrsw" or (method == "auto" and not (p.conditions and q.conditions)):
        return bfrsw(p, q, _domain_size(p, q, size), tolerances, meter, generator)
    for subject in p, q:
        if not subject.conditions:
            raise InputError(
                f"{subject.name} has no method sample_pair(x, y)", advice="Add it, or use the method bfrsw."
            )
    return ppcheck(p, q, tolerances, meter, generator)


def _subject(
    role: str, side: Any, on: str | None, data: Mapping[str, Any] | None, generator: np.random.Generator
) -> Subject:
    if isinstance(side, Compiled):
        raise InputError(f"{role} is a compiled model", advice="Give its path, its text or its function.")
    if callable(getattr(side, "sample", None)):
        return BlackBox(role, side)
    if on is None and not callable(side):
        raise InputError("there is nothing to compare", advice='Name an expression, as in on="total".')
    is_file = isinstance(side, os.PathLike) or (isinstance(side, str) and not {"\n", "="} & set(side))
    return Program(
        str(side) if is_file else role, side, "result" if on is None else on.strip(), data, generator
    )


def _domain_size(p: Subject, q: Subject, size: int | None) -> int:
    if size is not None:
        if not (isinstance(size, int | np.integer) and size >= 1):
            raise InputError(f"the domain size must be a whole number from 1 up, not {size!r}")
        return int(size)
    if p.size and q.size:
        return p.size + q.size
    raise InputError("bfrsw needs a bound on the number of outcomes", advice="Give one with --domain-size.")
