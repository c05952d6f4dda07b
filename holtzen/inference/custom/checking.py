"""Trying an engine on problems whose answers are known."""

import math
from collections.abc import Callable, Iterable

from holtzen.inference import registry
from holtzen.inference.protocol import Engine
from holtzen.inference.results import Answer
from holtzen.ir.errors import EngineError, NoAnswer

Ask = Callable[[list[str]], Answer]
"""Answers one query with the engines named."""

KNOWN = [
    ("x = unif(1, 6) + unif(1, 6)\n", "x == 7", 1 / 6),
    ("a, b = flip(0.2), flip(0.2)\nobserve(a or b)\n", "a", 5 / 9),
    ("a = flip(0.25)\nobserve(flip(0.5 if a else 0.1))\n", "log_evidence", math.log(0.2)),
    ("x = categorical({'a': 0.3, 'b': 0.7})\n", "x == 'b'", 0.7),
    ("x = exponential(2)\n", "x > 1", math.exp(-2)),
    ("x = uniform(0, 3)\n", "E[x]", 1.5),
    ("x = normal(0, 1)\nobserve(normal(x, 1), 2)\n", "E[x]", 1.0),
    ("p = beta(1, 1)\nobserve(flip(p))\n", "p < 0.5", 0.25),
]


def check(engine: Engine, problems: Iterable[tuple[str, Ask, float | None]]) -> int:
    """How many problems the engine answered. Where no truth is given, the built-in engines supply it."""
    answered = 0
    with registry.registered(engine):
        for label, ask, truth in problems:
            try:
                answer = ask([engine.name])
            except EngineError:
                raise
            except NoAnswer:
                continue
            expected = (
                ask(list(registry.BUILT_IN)) if truth is None else Answer("", "exact", truth, truth, truth)
            )
            if not _agree(answer, expected):
                raise EngineError(
                    f"the engine {engine.name!r} gave {answer.value} for {label}, not {expected.value}"
                )
            answered += 1
    if not answered:
        raise EngineError(
            f"the engine {engine.name!r} declined every problem", advice="Pass models that it is meant for."
        )
    return answered


def _agree(a: Answer, b: Answer) -> bool:
    """Within the full width of both intervals, which an honest sampler misses once in 10,000 times."""
    if a.value is None or b.value is None:
        raise EngineError(f"{a.query} is not a query whose answer is one number")
    widths = sum((answer.high or 0) - (answer.low or 0) for answer in (a, b))
    return math.isclose(a.value, b.value, rel_tol=1e-9, abs_tol=widths)
