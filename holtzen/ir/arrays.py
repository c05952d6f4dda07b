"""The meaning of operators and observations on arrays of floats, for NumPy and JAX alike.

Each function takes a `Backend` first. Where Python would fail they give some finite value, since the operands
may come from a branch that is not taken.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from holtzen.ir.distributions import Backend, Distribution
from holtzen.ir.linear import linear_form
from holtzen.ir.node import TRUE, Node
from holtzen.ir.tape import Kernel, keeps_wide_integers

LOG_ZERO = -1e200
"""Stands for the log of 0. Unlike -inf it can be subtracted from itself."""
LOG_NEGLIGIBLE = -1e150
"""Any log weight below this is that of 0."""
TINY = 1e-300
HUGE = 1e300
MOST_TOTALLED_ROWS = 1000
_LOG_HUGE = math.log(HUGE)


def _named(name: str) -> Callable[..., Any]:
    return lambda b, *operands: getattr(b.xp, name)(*operands)


def _dividing(name: str) -> Callable[..., Any]:
    return lambda b, x, y: getattr(b.xp, name)(x, b.xp.where(y == 0, TINY, y))


def _bitwise(name: str) -> Callable[..., Any]:
    return lambda b, x, y: getattr(b.xp, name)(x.astype("int64"), y.astype("int64"))


def _power(b: Backend, x: Any, y: Any) -> Any:
    return b.xp.nan_to_num(x**y, nan=1.0, posinf=HUGE, neginf=-HUGE)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "not": lambda b, x: x == 0,
    "and": _named("logical_and"),
    "or": _named("logical_or"),
    "eq": _named("equal"),
    "lt": _named("less"),
    "le": _named("less_equal"),
    "add": _named("add"),
    "sub": _named("subtract"),
    "mul": _named("multiply"),
    "div": _dividing("divide"),
    "floordiv": _dividing("floor_divide"),
    "mod": _dividing("mod"),
    "pow": _power,
    "neg": _named("negative"),
    "abs": _named("abs"),
    "bitand": _bitwise("bitwise_and"),
    "bitor": _bitwise("bitwise_or"),
    "bitxor": _bitwise("bitwise_xor"),
    "lshift": lambda b, x, y: x * 2.0 ** b.xp.clip(y, 0, 900),
    "rshift": lambda b, x, y: b.xp.floor(x / 2.0 ** b.xp.clip(y, 0, 900)),
    "floor": _named("floor"),
    "float": lambda b, x: x,
    "exp": lambda b, x: b.xp.exp(b.xp.clip(x, -_LOG_HUGE, _LOG_HUGE)),
    "expm1": lambda b, x: b.xp.expm1(b.xp.minimum(x, _LOG_HUGE)),
    "log": lambda b, x: b.xp.log(b.xp.maximum(x, TINY)),
    "log1p": lambda b, x: b.xp.log1p(b.xp.maximum(x, math.nextafter(-1, 0))),
    "sqrt": lambda b, x: b.xp.sqrt(b.xp.maximum(x, 0)),
    "tanh": _named("tanh"),
    "atan": _named("arctan"),
    "asin": lambda b, x: b.xp.arcsin(b.xp.clip(x, -1, 1)),
    "erf": lambda b, x: b.special.erf(x),
    "sin": _named("sin"),
    "cos": _named("cos"),
    "tan": _named("tan"),
    "lgamma": lambda b, x: b.xp.minimum(b.special.gammaln(x), HUGE),
}


@keeps_wide_integers
def pick(b: Backend, position: Any, options: Any) -> Any:
    if options.shape[1] == 2:
        return b.xp.where(position == 0, options[:, 0], options[:, 1])
    index = b.xp.clip(position.astype("float64").astype("int64"), 0, options.shape[1] - 1)
    return b.xp.take_along_axis(options, index[:, None], axis=1)[:, 0]


def combination(b: Backend, constant: Any, coefficients: Any, terms: Any) -> Any:
    if terms.shape[1] == 1:
        return constant + coefficients[:, 0] * terms[:, 0]
    if len(terms) == 1:
        return constant + coefficients[..., 0] @ terms[0]
    return constant + (coefficients * terms).sum(axis=1)


def total(b: Backend, terms: Any) -> Any:
    return terms.sum(axis=1)


def logarithm(b: Backend, weight: Any) -> Any:
    return b.xp.fmax(b.xp.log(weight), LOG_ZERO)


def log_sigmoid(b: Backend, score: Any) -> Any:
    return b.xp.minimum(score, 0) - b.xp.log1p(b.xp.exp(-b.xp.abs(score)))


def log_density(b: Backend, family: Distribution, point: Any, *parameters: Any) -> Any:
    everywhere = family.symmetric
    logs = (family.log_density if everywhere else family.log_weight)(b, point, *parameters)
    # A point lands exactly on a pole only by rounding, and that one point has no weight.
    return b.xp.fmax(logs if everywhere else b.xp.where(logs < b.xp.inf, logs, LOG_ZERO), LOG_ZERO)


def _log_logistic_mass(b: Backend, point: Any, log_odds_against: Any) -> Any:
    logs = log_sigmoid(b, (1 - 2 * point) * log_odds_against)
    return logs + b.xp.where((point == 0) | (point == 1), 0.0, LOG_ZERO)


def _logistic_total(b: Backend, point: Any, log_odds_against: Any) -> Any:
    """One logarithm serves a product of up to `MOST_TOTALLED_ROWS` factors, since none exceeds 2."""
    scores = (1 - 2 * point) * log_odds_against
    result = scores.sum(axis=0)
    np.negative(np.abs(scores, out=scores), out=scores)
    result = (result + scores.sum(axis=0)) / 2
    np.add(np.exp(scores, out=scores), 1, out=scores)
    return result - np.log(scores.prod(axis=0)) + LOG_ZERO * ((point != 0) & (point != 1)).any(axis=0)


def total_over_rows(b: Backend, kernel: Kernel, operands: Sequence[Any], rows: int) -> Any:
    """The sum of a kernel over the first axis, along which an operand of length 1 stands for all `rows`."""
    if kernel == (_log_logistic_mass,) and b.xp is np and len(operands[1]) == rows <= MOST_TOTALLED_ROWS:
        return _logistic_total(b, *operands)
    terms = kernel[0](b, *kernel[1:], *operands)
    return terms.sum(axis=0) * (rows / len(terms))


def _guarded(b: Backend, kernel: Kernel, guard: Any, *operands: Any) -> Any:
    return b.xp.where(guard != 0, kernel[0](b, *kernel[1:], *operands), 0.0)


def density_kernel(node: Node) -> tuple[Kernel, tuple[Node, ...]]:
    """The kernel that gives the log of a "density" node, and its operands."""
    guard, point, *parameters = node.args
    kernel: Kernel = (log_density, node.data)
    if node.data.name == "flip" and (against := _log_odds_against(parameters[0])):
        kernel, parameters = (_log_logistic_mass,), [against]
    return (
        (kernel, (point, *parameters)) if guard is TRUE else ((_guarded, kernel), (guard, point, *parameters))
    )


def _log_odds_against(chance: Node) -> Node | None:
    """The x of `1 / (1 + exp(x))`. The chance itself rounds to 1 long before its complement is negligible."""
    if chance.op != "div" or chance.args[0].op != "const" or chance.args[0].data != 1:
        return None
    constant, terms = linear_form(chance.args[1])
    if constant == 1 and list(terms.values()) == [1] and (power := next(iter(terms))).op == "exp":
        return power.args[0]
    return None
