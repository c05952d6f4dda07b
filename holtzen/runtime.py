"""The language as ordinary Python, so that `python model.py` simulates one run."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from holtzen.frontend.data import missing_data, read_data
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.errors import InputError
from holtzen.ir.parameters import parameter_fault, weights_fault

_generator = np.random.default_rng()
_ABSENT: Any = object()


class Rejected(Exception):
    """A simulated run failed an `observe`."""


class _Real(float):
    """A value that depends on a continuous draw. No run could match it exactly, so observing it is skipped."""


def _staying_real(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: _Real(result) if type(result := method(*operands)) is float else result


for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "pow",
    "radd",
    "rsub",
    "rmul",
    "rtruediv",
    "rpow",
    "neg",
    "abs",
):
    setattr(_Real, f"__{_name}__", _staying_real(getattr(float, f"__{_name}__")))


def _draw(name: str, *parameters: Any) -> Any:
    family = DISTRIBUTIONS[name]
    if fault := parameter_fault(family, parameters):
        raise ValueError(fault)
    return {"bool": bool, "int": int, "real": _Real}[family.kind](
        family.sample(_generator, None, *parameters)
    )


def flip(p: float) -> bool:
    """True with probability `p`."""
    return bool(_draw("flip", p))


def unif(lo: int, hi: int) -> int:
    """An integer from `lo` to `hi`, both included."""
    return int(_draw("unif", lo, hi))


def categorical(weights: Iterable[float] | Mapping[Any, float]) -> Any:
    """An index of a list of probabilities, or a key of a dict of them."""
    if isinstance(weights, Mapping):
        return list(weights)[categorical(weights.values())]
    weights = list(weights)
    if fault := weights_fault(weights):
        raise ValueError(fault)
    return int(DISTRIBUTIONS["categorical"].sample(_generator, None, *weights))


def binomial(n: int, p: float) -> int:
    """The number of successes in `n` trials."""
    return int(_draw("binomial", n, p))


def poisson(rate: float) -> int:
    """A count with mean `rate`."""
    return int(_draw("poisson", rate))


def geometric(p: float) -> int:
    """The number of trials up to and including the first success."""
    return int(_draw("geometric", p))


def uniform(a: float, b: float) -> float:
    """A real number from `a` to `b`."""
    return _Real(_draw("uniform", a, b))


def normal(mu: float, sigma: float) -> float:
    """A real number with mean `mu` and standard deviation `sigma`."""
    return _Real(_draw("normal", mu, sigma))


def lognormal(mu: float, sigma: float) -> float:
    """The exponential of `normal(mu, sigma)`."""
    return _Real(_draw("lognormal", mu, sigma))


def exponential(rate: float) -> float:
    """A waiting time with mean `1 / rate`."""
    return _Real(_draw("exponential", rate))


def gamma(shape: float, rate: float) -> float:
    """A positive number with mean `shape / rate`."""
    return _Real(_draw("gamma", shape, rate))


def beta(a: float, b: float) -> float:
    """A probability with mean `a / (a + b)`."""
    return _Real(_draw("beta", a, b))


def laplace(loc: float, scale: float) -> float:
    """A real number with exponential tails on both sides of `loc`."""
    return _Real(_draw("laplace", loc, scale))


def cauchy(loc: float, scale: float) -> float:
    """A real number with median `loc` and no mean."""
    return _Real(_draw("cauchy", loc, scale))


def student_t(df: float, loc: float, scale: float) -> float:
    """A real number from Student's distribution with `df` degrees of freedom."""
    return _Real(_draw("student_t", df, loc, scale))


def dirichlet(alphas: Sequence[float]) -> list[float]:
    """Probabilities that sum to 1, in proportion to `alphas` on average."""
    return [_Real(share) for share in _generator.dirichlet(list(alphas))]


def observe(condition: Any, value: Any = _ABSENT) -> None:
    """Keep only the runs where `condition` holds or, given `value`, where it equals `value`."""
    if value is _ABSENT:
        if not condition:
            raise Rejected("an observed condition is false")
    elif (
        isinstance(condition, list | tuple)
        and type(value) is type(condition)
        and len(value) == len(condition)
    ):
        for pair in zip(condition, value, strict=True):
            observe(*pair)
    elif value is not None and not isinstance(condition, _Real) and condition != value:
        raise Rejected(f"drew {condition!r}, but {value!r} was observed")


@cache
def _command_line_data() -> dict[str, Any]:
    words = [
        part for word in sys.argv[1:] for part in (word.split("=", 1) if word[:7] == "--data=" else [word])
    ]
    return read_data([item for flag, item in zip(words, words[1:], strict=False) if flag == "--data"])


def data(name: str, default: Any = _ABSENT) -> Any:
    """The input called `name`, from `python model.py --data FILE` or `--data NAME=VALUE`."""
    inputs = _command_line_data()
    if name not in inputs and default is _ABSENT:
        cause, advice = missing_data(name, inputs)
        raise InputError(cause, advice=advice)
    return inputs.get(name, default)


def reachable(
    links: Iterable[tuple[Any, Any, Any]], source: Hashable, directed: bool = False
) -> dict[Any, bool]:
    """For each node of the `(a, b, up)` links, whether `source` reaches it over those that are up."""
    reached, onward = {source: True}, defaultdict(list)
    for a, b, up in links:
        reached.setdefault(a, False)
        reached.setdefault(b, False)
        if up:
            onward[a].append(b)
            onward[b] += [] if directed else [a]
    pending = [source]
    while pending:
        for node in onward.pop(pending.pop(), []):
            reached[node] = True
            pending.append(node)
    return reached


def nondet() -> bool:
    """A Boolean that an adversary chooses. A simulation tosses a fair coin."""
    return flip(0.5)


def reward(r: float) -> None:
    """Add `r` to the run's total, which `E[reward]` asks about. A simulation keeps no total."""
