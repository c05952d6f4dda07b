"""What an engine's author needs."""

from collections.abc import Iterable
from typing import NamedTuple

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.api import Model, infer
from holtzen.inference.custom.checking import KNOWN, Ask, check
from holtzen.inference.custom.solutions import from_distribution, from_samples, simulate
from holtzen.inference.protocol import Bid, Budget, Decline, Engine, Method, Table
from holtzen.inference.registry import available, register_engine

__all__ = [
    "Bid",
    "Budget",
    "Decline",
    "Engine",
    "SubQuery",
    "Table",
    "Target",
    "check_engine",
    "engines",
    "from_distribution",
    "from_samples",
    "register_engine",
    "simulate",
]


class Listed(NamedTuple):
    name: str
    method: Method
    """The strongest that it may bid."""
    purpose: str


def engines() -> list[Listed]:
    """Those that are built in, installed or registered."""
    return [Listed(name, entry.strongest, entry.purpose) for name, entry in available().items()]


def check_engine(engine: Engine, problems: Iterable[tuple[Model, str]] = ()) -> int:
    """Try the engine alone on small models with known answers, and on each (model, query) of `problems`.

    Gives how many it answered, and raises `EngineError` if it is wrong on any or declines them all.
    """

    def asking(model: Model, query: str) -> Ask:
        return lambda names: infer(model, query, engines=names).answers[0]

    cases = [*KNOWN, *((model, query, None) for model, query in problems)]
    return check(engine, [(query, asking(model, query), truth) for model, query, truth in cases])
