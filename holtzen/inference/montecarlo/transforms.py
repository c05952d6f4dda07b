"""Each draw as a smooth function of one coordinate that is close to standard normal under the prior.

This one change removes bounded and dependent supports, funnels and heavy tails. The maps only approximate
the quantile functions, which are slow and have no gradients; the coordinate's exact density makes up for that.
Each function takes a backend, the coordinate and the draw's parameters, and gives the value and that density.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from holtzen.ir.arrays import LOG_ZERO, OPERATIONS, TINY, log_sigmoid
from holtzen.ir.distributions import DISTRIBUTIONS, Backend

Pair = tuple[Any, Any]

LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_ROOT = 6 - math.sqrt(12)
_FAR, _NEAR = _ROOT**2 / 8, _ROOT - 2 - _ROOT**2 / 4
_exp = OPERATIONS["exp"]


def log_standard(u: Any) -> Any:
    return -0.5 * u * u - LOG_ROOT_TAU


def _deviance_inverse(b: Backend, u: Any, shape: Any) -> Pair:
    """A y with `shape * (exp(y) - 1 - y)` near u²/2, and dy/du. It matches at 0 to second order, and far out."""
    scale = 1 / (b.xp.sqrt(shape) * _ROOT)
    sine = u * scale
    cosine = b.xp.sqrt(1 + sine * sine)
    v = b.xp.where(sine > 0, 1 / (cosine + b.xp.abs(sine)), cosine - sine)
    y = (1 - v) * (_FAR * (1 + v) + _NEAR) - 2 * b.xp.log(v)
    return y, (2 + v * (2 * _FAR * v + _NEAR)) * scale / cosine


def _skew(shape: Any) -> Any:
    return (9 * shape + 0.64) ** -0.5


def _gamma(b: Backend, u: Any, shape: Any, rate: Any) -> Pair:
    y, slope = _deviance_inverse(b, u - _skew(shape), shape)
    log = y + b.xp.log(shape)
    standard = _exp(b, log)
    return standard / rate, shape * log - standard - b.special.gammaln(shape) + b.xp.log(slope)


def _exponential(b: Backend, u: Any, rate: Any) -> Pair:
    y, slope = _deviance_inverse(b, u - _skew(1), 1.0)
    standard = _exp(b, y)
    return standard / rate, y - standard + b.xp.log(slope)


def _logit_of_beta(b: Backend, u: Any, p: Any, q: Any) -> Pair:
    """The logit, and the log density of u times the beta function."""
    left, right = q / (p + q), p / (p + q)
    shifted = u - left**1.5 * _skew(p) + right**1.5 * _skew(q)
    (up, rise), (down, fall) = (
        _deviance_inverse(b, shifted, p * left),
        _deviance_inverse(b, -shifted, q * right),
    )
    logit = b.xp.log(p / q) + left * up - right * down
    return logit, (p + q) * log_sigmoid(b, logit) - q * logit + b.xp.log(left * rise + right * fall)


def _beta(b: Backend, u: Any, p: Any, q: Any) -> Pair:
    logit, log = _logit_of_beta(b, u, p, q)
    gammaln = b.special.gammaln
    return 1 / (1 + _exp(b, -logit)), log - (gammaln(p) + gammaln(q) - gammaln(p + q))


def _uniform(b: Backend, u: Any, low: Any, high: Any) -> Pair:
    logit, log = _logit_of_beta(b, u, 1.0, 1.0)
    return low + (high - low) / (1 + _exp(b, -logit)), log


def _student(b: Backend, u: Any, df: Any, loc: Any, scale: Any) -> Pair:
    """With log(1 + t²/df) = u²/df. Far beyond any mass the map is cut off."""
    power = b.xp.clip(u * u / df, 1e-12, 600)
    log_ratio = b.xp.log(b.xp.expm1(power) / power)
    peak = DISTRIBUTIONS["student_t"].log_density(b, 0.0, df, 0.0, 1.0)
    log = peak + power / 2 - u * u / 2 - log_ratio / 2
    return loc + scale * u * b.xp.exp(log_ratio / 2), log


def _cauchy(b: Backend, u: Any, loc: Any, scale: Any) -> Pair:
    power = b.xp.clip(u * u, 1e-12, 600)
    ratio = b.xp.expm1(power) / power
    return loc + scale * u * b.xp.sqrt(ratio), (power - u * u - b.xp.log(ratio)) / 2 - math.log(math.pi)


def _laplace(b: Backend, u: Any, loc: Any, scale: Any) -> Pair:
    stretch = b.xp.sqrt(u * u / 4 + 0.8)
    log = b.xp.log((stretch + u * u / (4 * stretch)) / 2) - b.xp.abs(u) * stretch
    return loc + scale * u * stretch, log


def _floored(b: Backend, name: str, carrier: str, u: Any, shapes: Pair, size: Any, *parameters: Any) -> Pair:
    """A count as the whole part of `size` times a continuous draw with about the same spread."""
    x, log = TRANSFORMS[carrier](b, u, *shapes)
    count = b.xp.floor(x * size)
    mass = DISTRIBUTIONS[name].log_weight(b, count, *parameters)
    return count, log - DISTRIBUTIONS[carrier].log_density(b, x, *shapes) + b.xp.log(size) + mass


def _geometric(b: Backend, u: Any, p: Any) -> Pair:
    waited, log = _exponential(b, u, b.xp.maximum(-b.xp.log1p(-p), TINY))
    return 1 + b.xp.floor(waited), log


def _unif(b: Backend, u: Any, low: Any, high: Any) -> Pair:
    x, log = _uniform(b, u, low, high + 1)
    return b.xp.minimum(b.xp.floor(x), high), log


def _binomial(b: Backend, u: Any, n: Any, p: Any) -> Pair:
    return _floored(b, "binomial", "beta", u, (n * p * 0.8 + 1, n * (1 - p) * 0.8 + 1), n + 1, n, p)


def _categorical(b: Backend, u: Any, *weights: Any) -> Pair:
    remaining, index = b.special.ndtr(u) * sum(weights), 0.0
    for weight in weights[:-1]:
        remaining = remaining - weight
        index = index + (remaining >= 0)
    return index + 0 * u, log_standard(u)


def flip_margin(b: Backend, u: Any, p: Any) -> Any:
    """Positive where the flip is true."""
    return u + b.xp.clip(b.special.ndtri(p), -1e3, 1e3)


TRANSFORMS: dict[str, Callable[..., Pair]] = {
    "flip": lambda b, u, p: (flip_margin(b, u, p) > 0, log_standard(u)),
    "unif": _unif,
    "categorical": _categorical,
    "binomial": _binomial,
    "poisson": lambda b, u, rate: _floored(b, "poisson", "gamma", u, (0.7 * rate + 1, 0.7), 1.0, rate),
    "geometric": _geometric,
    "uniform": _uniform,
    "normal": lambda b, u, mu, sigma: (mu + sigma * u, log_standard(u)),
    "lognormal": lambda b, u, mu, sigma: (_exp(b, mu + sigma * u), log_standard(u)),
    "exponential": _exponential,
    "gamma": _gamma,
    "beta": _beta,
    "laplace": _laplace,
    "cauchy": _cauchy,
    "student_t": _student,
}


@cache
def folded(name: str) -> Callable[..., Pair]:
    """The positive half of a family that is symmetric about 0."""
    return partial(_folded, name)


def _folded(name: str, b: Backend, u: Any, *parameters: Any) -> Pair:
    """The family's own coordinate is the root of twice a gamma draw of shape 1/2, which is half-normal."""
    y, slope = _deviance_inverse(b, u - _skew(0.5), 0.5)
    root = _exp(b, y / 2)
    value, log = TRANSFORMS[name](b, root, *parameters)
    return value, log + y / 2 + b.xp.log(slope)


def guided_normal(b: Backend, u: Any, mu: Any, sigma: Any, precision: Any, pull: Any) -> Pair:
    """Standard under the prior times `exp(pull * x - precision * x² / 2)`, a stand-in for the likelihood.

    It is non-centred where the data are weak, and centred where they are strong.
    """
    kept = 1 / (1 + precision * sigma * sigma)
    z = kept * sigma * (pull - precision * mu) + b.xp.sqrt(kept) * u
    return mu + sigma * z, log_standard(z) + 0.5 * b.xp.log(kept)


def transformed(b: Backend, transform: Callable[..., Pair], *operands: Any) -> Any:
    return transform(b, *operands)[0]


def log_coordinate_density(b: Backend, transform: Callable[..., Pair], *operands: Any) -> Any:
    log = transform(b, *operands)[1]
    return b.xp.where(log < b.xp.inf, b.xp.maximum(log, LOG_ZERO), LOG_ZERO)
