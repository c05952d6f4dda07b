"""The engines, by name: ours, those that are registered, and those that installed packages offer."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.protocol import Engine, Method
from holtzen.ir.errors import EngineError

ENTRY_POINTS = "holtzen.engines"


class Entry(NamedTuple):
    load: Callable[[], Engine]
    strongest: Method
    """No bid of the engine is stronger, so it is not asked while a stronger method can serve."""
    purpose: str
    least_work: float = 0
    """No bid of the engine is cheaper, so it is not asked, or imported, once another has bid less."""
    least_work_per_node: float = 0
    functions: frozenset[str] = frozenset()


@cache
def _built_in(name: str) -> Engine:
    engine: Engine = getattr(import_module(f"holtzen.inference.engines.{name}"), name.capitalize())()
    return engine


_TRAITS: dict[str, tuple[Any, ...]] = {
    "elimination": ("exact", "tables of small width: networks, chains, sums"),
    "sdd": ("exact", "logic, reachability and wide integers, by knowledge compilation", 15_000, 30),
    "analytic": ("numeric", "thresholds, linear Gaussians and conjugate pairs"),
    "quadrature": ("numeric", "a few continuous draws, by integration", 20_000),
    "loops": ("exact", "unbounded loops, recursion and adversaries, by their states"),
    "sampling": ("sampled", "anything that can be simulated, and rare events"),
    "nuts": ("sampled", "many continuous draws under evidence, with NumPyro", 3_000_000),
}
BUILT_IN = {name: Entry(partial(_built_in, name), *traits) for name, traits in _TRAITS.items()}
_registered: dict[str, Entry] = {}


def available() -> dict[str, Entry]:
    return BUILT_IN | _installed() | _registered


def able(entries: Mapping[str, Entry], subquery: SubQuery) -> Mapping[str, Entry]:
    """Loops have engines of their own, and no other need know of them."""
    if subquery.finite or not any(node.op == "invoke" for node in subquery.draws):
        return {name: entry for name, entry in entries.items() if name != "loops"}
    own = {"loops": BUILT_IN["loops"], "sampling": BUILT_IN["sampling"]._replace(load=_simulating)}
    return {name: entry for name, entry in own.items() if name in entries}


def _simulating() -> Engine:
    from holtzen.inference.engines.loops.simulating import Simulating

    return Simulating()


def register_engine(engine: Engine) -> None:
    """Let the planner use `engine` from now on, in place of any earlier one of its name."""
    _registered.update(_entry(engine))


@contextmanager
def registered(engine: Engine) -> Iterator[None]:
    """Only for a while."""
    before = dict(_registered)
    register_engine(engine)
    try:
        yield
    finally:
        del _registered[engine.name]
        _registered.update(before)


def _entry(engine: Any) -> dict[str, Entry]:
    from holtzen.inference.custom.guard import Guarded

    name = getattr(engine, "name", None)
    if (
        not isinstance(name, str)
        or isinstance(engine, type)
        or not (hasattr(engine, "bid") and hasattr(engine, "solve"))
    ):
        raise EngineError(
            f"{engine!r} is not an engine", advice="Pass an object with `name`, `bid` and `solve`."
        )
    if name in BUILT_IN:
        raise EngineError(f"the name {name!r} belongs to a built-in engine", advice="Choose another.")
    guarded, purpose = Guarded(engine), (engine.__doc__ or "").strip().partition("\n")[0]
    return {name: Entry(lambda: guarded, "exact", purpose, functions=guarded.functions)}


@cache
def _installed() -> dict[str, Entry]:
    if not _some_package_offers_engines():
        return {}
    from importlib.metadata import entry_points

    entries: dict[str, Entry] = {}
    for point in entry_points(group=ENTRY_POINTS):
        try:
            engine = point.load()()
        except Exception as error:
            cause = f"the engine {point.name!r} failed to load: {type(error).__name__}: {error}"
            raise EngineError(cause, advice="Fix or uninstall its package.") from error
        entries |= _entry(engine)
    return entries


def _some_package_offers_engines() -> bool:
    """`importlib.metadata` takes longer to import than a small query does to answer, so look first."""
    for folder in sys.path:
        for name in os.listdir(folder or ".") if Path(folder).is_dir() else ():  # noqa: PTH208
            if name.endswith((".dist-info", ".egg-info")):
                with suppress(OSError):
                    if ENTRY_POINTS.encode() in Path(folder, name, "entry_points.txt").read_bytes():
                        return True
    return False
