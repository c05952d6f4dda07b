"""The Python interface. Each command has a function of the same name."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from holtzen.frontend.predicates import read_predicates
from holtzen.frontend.syntax import read_source
from holtzen.inference import model as models
from holtzen.inference.results import Result
from holtzen.ir.errors import InputError, Source
from holtzen.system.threads import within

if TYPE_CHECKING:
    from holtzen.analysis import HyperGraph
    from holtzen.inference.draws.results import Draws
    from holtzen.inference.loops.analyzing import Analysed
    from holtzen.inference.many.results import RowResults

File = str | os.PathLike[str]
Model = File | Callable[..., Any]
"""A path, the text of a Python model, or a function."""
Texts = str | Iterable[str]
Predicates = File | Iterable[File]
"""Expressions as strings, and files of them as path objects."""
Rows = Any
"""A DataFrame, a dict of columns, or a list of dicts."""
Seconds = float | None


DEFAULT_TOLERANCE = 0.01
DEFAULT_DRAWS = 1000
_SUFFIXES = (".py", ".ppl", ".bif", ".gz")


class Settings(TypedDict, total=False):
    predicates: Predicates
    data: Mapping[str, Any] | None
    engines: Texts
    tolerance: float
    seed: int
    jobs: int
    scheduler: str | None


class Compiled:
    """A model that is read once. Each question solves only the sub-queries that no earlier one has."""

    def __init__(
        self,
        model: Model,
        *,
        predicates: Predicates = (),
        data: Mapping[str, Any] | None = None,
        engines: Texts = (),
        tolerance: float = DEFAULT_TOLERANCE,
        seed: int = 0,
        jobs: int = 1,
        scheduler: str | None = None,
    ) -> None:
        if not 0 < tolerance < 1:
            raise InputError(f"the tolerance must lie between 0 and 1, not {tolerance}")
        if jobs < 1:
            raise InputError(f"the number of jobs must be at least 1, not {jobs}")
        options = models.Options(_listed(engines), tolerance, seed, jobs, scheduler)
        self._model = models.Model(
            _read(model), _predicates(predicates), {} if data is None else data, options
        )
        self._lock = threading.Lock()

    def _alone[T](self, timeout: Seconds, action: Callable[[], T]) -> T:
        def locked() -> T:
            with self._lock:
                return action()

        return within(timeout, locked)

    def infer(self, *queries: Texts, given: Texts = (), timeout: Seconds = None) -> Result:
        return self._alone(
            timeout, lambda: self._model.asked(_queries(queries) or None, _sources("given", given)).infer()
        )

    def infer_rows(
        self, *queries: Texts, rows: Rows, given: Texts = (), timeout: Seconds = None
    ) -> RowResults:
        """Answer each query under each row of evidence.

        A column is named by a variable or an expression. None or NaN means that it was not observed.
        """
        from holtzen.inference.many.rows import infer_rows

        return self._alone(
            timeout,
            lambda: infer_rows(self._model, _queries(queries) or None, _sources("given", given), rows),
        )

    def sample(
        self,
        *expressions: Texts,
        n: int = DEFAULT_DRAWS,
        given: Texts = (),
        seed: int | None = None,
        timeout: Seconds = None,
    ) -> Draws:
        """Joint draws from the posterior. Without a `seed` of its own, each call starts from the model's."""
        from holtzen.inference.draws.sampling import sample

        return self._alone(
            timeout,
            lambda: sample(self._model, _queries(expressions) or None, _sources("given", given), n, seed),
        )

    def hypergraph(self, *queries: Texts) -> HyperGraph:
        """The program's control flow, for a domain of your own. Its results are the queries' values."""
        from holtzen.inference.loops.analyzing import hypergraph

        return self._alone(None, lambda: hypergraph(self._model, _queries(queries)))

    def abstract(self, *queries: Texts, nondeterministic: bool = False, timeout: Seconds = None) -> str:
        return self._alone(
            timeout, lambda: self._model.asked(_queries(queries), ()).abstract(nondeterministic)
        )


def compile(model: Model, timeout: Seconds = None, **settings: Unpack[Settings]) -> Compiled:
    """Read a model once, to ask it many questions."""
    return within(timeout, lambda: Compiled(model, **settings))


def infer(
    model: Model, *queries: Texts, given: Texts = (), timeout: Seconds = None, **settings: Unpack[Settings]
) -> Result:
    """Answer each query about the model's final values. With none, give every random variable's distribution."""
    return within(timeout, lambda: Compiled(model, **settings).infer(*queries, given=given))


def sample(
    model: Model,
    *expressions: Texts,
    n: int = DEFAULT_DRAWS,
    given: Texts = (),
    timeout: Seconds = None,
    **settings: Unpack[Settings],
) -> Draws:
    """Draw the expressions' final values from the posterior. With none, draw every random variable."""
    return within(timeout, lambda: Compiled(model, **settings).sample(*expressions, n=n, given=given))


def abstract(
    model: Model,
    *queries: Texts,
    nondeterministic: bool = False,
    timeout: Seconds = None,
    **settings: Unpack[Settings],
) -> str:
    """The model as a Boolean program over the predicates and the queries' atoms, in the brace notation."""
    return within(
        timeout, lambda: Compiled(model, **settings).abstract(*queries, nondeterministic=nondeterministic)
    )


def analyze(
    model: Model,
    *queries: Texts,
    given: Texts = (),
    domain: str | None = None,
    predicates: Predicates = (),
    data: Mapping[str, Any] | None = None,
    timeout: Seconds = None,
) -> Analysed:
    """Summarise each loop and recursive function, and answer the queries without sampling."""
    from holtzen.inference.loops import analyzing
    from holtzen.inference.registry import available

    def run() -> Analysed:
        engines = [name for name, entry in available().items() if entry.strongest != "sampled"]
        read = partial(Compiled, model, data=data, engines=engines)
        watched = read(predicates=predicates)._model if predicates else None
        return analyzing.analyze(read()._model, _queries(queries), _sources("given", given), domain, watched)

    return within(timeout, run)


def _queries(queries: Iterable[Texts]) -> list[Source]:
    return [source for query in queries for source in _sources("query", query)]


def _read(model: Model) -> Any:
    if callable(model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"a model must be a path, source text or a function, not a {type(model).__name__}")
    if isinstance(model, str) and ("\n" in model or ("=" in model and not model.lower().endswith(_SUFFIXES))):
        from textwrap import dedent

        return Source("<model>", dedent(model))
    return read_source(Path(model))


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def _sources(role: str, texts: Texts) -> list[Source]:
    return [Source(f"<{role}>", text.strip()) for text in _listed(texts)]


def _predicates(predicates: Predicates) -> list[Source]:
    items = [predicates] if isinstance(predicates, str | os.PathLike) else predicates
    return [
        source
        for item in items
        for source in (_sources("predicate", item) if isinstance(item, str) else read_predicates(Path(item)))
    ]
