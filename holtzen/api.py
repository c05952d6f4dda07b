"""The Python interface. Each command has a function of the same name."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from holtzen.frontend.evaluate import Request
from holtzen.frontend.predicates import read_predicates
from holtzen.frontend.syntax import read_source
from holtzen.inference.pipeline import Options, Pipeline
from holtzen.inference.results import Result
from holtzen.ir.errors import InputError, Source

Model = str | os.PathLike[str]
"""A path, or the text of a Python model."""
Texts = str | Iterable[str]
Predicates = Model | Iterable[Model]
"""Expressions as strings, and files of them as path objects."""

DEFAULT_TOLERANCE = 0.01
_SUFFIXES = (".py", ".ppl", ".bif", ".gz")


def infer(
    model: Model,
    *queries: Texts,
    given: Texts = (),
    predicates: Predicates = (),
    data: Mapping[str, Any] | None = None,
    engines: Texts = (),
    tolerance: float = DEFAULT_TOLERANCE,
    seed: int = 0,
) -> Result:
    """Answer each query about the model's final values. With none, give every random variable's distribution."""
    asked = [source for query in queries for source in _sources("query", query)]
    request = Request(
        _read(model), asked or None, _sources("given", given), _predicates(predicates), data or {}
    )
    return Pipeline(request, _options(engines, tolerance, seed)).infer()


def abstract(
    model: Model,
    *queries: Texts,
    predicates: Predicates = (),
    nondeterministic: bool = False,
    data: Mapping[str, Any] | None = None,
    engines: Texts = (),
    tolerance: float = DEFAULT_TOLERANCE,
    seed: int = 0,
) -> str:
    """The model as a Boolean program over the predicates and the queries' atoms, in the brace notation."""
    asked = [source for query in queries for source in _sources("query", query)]
    request = Request(_read(model), asked, (), _predicates(predicates), data or {})
    return Pipeline(request, _options(engines, tolerance, seed)).abstract(nondeterministic)


def _read(model: Model) -> Source:
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"a model must be a path or source text, not a {type(model).__name__}")
    if isinstance(model, str) and ("\n" in model or ("=" in model and not model.lower().endswith(_SUFFIXES))):
        return Source("<model>", model)
    return read_source(Path(model))


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _sources(role: str, texts: Texts) -> list[Source]:
    return [Source(f"<{role}>", text.strip()) for text in _listed(texts)]


def _predicates(predicates: Predicates) -> list[Source]:
    items = [predicates] if isinstance(predicates, str | os.PathLike) else predicates
    return [
        source
        for item in items
        for source in (_sources("predicate", item) if isinstance(item, str) else read_predicates(Path(item)))
    ]


def _options(engines: Texts, tolerance: float, seed: int) -> Options:
    if not 0 < tolerance < 1:
        raise InputError(f"the tolerance must lie between 0 and 1, not {tolerance}")
    return Options(_listed(engines), tolerance, seed)
