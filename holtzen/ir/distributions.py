"""The table of distributions: their formulas, and the traits by which engines and proofs tell them apart."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from typing import Any, Literal

import numpy as np

from holtzen.ir.domain import BOOLEAN, Domain, integers, reals

Formula = Callable[..., Any]
Constraint = Literal["real", "positive", "non-negative", "probability", "chance", "integer", "count"]

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


class Backend:
    """An array library and its special functions, imported on first use."""

    def __init__(self, arrays: str, special: str) -> None:
        self._arrays = arrays
        self._special = special

    @cached_property
    def xp(self) -> Any:
        return import_module(self._arrays)

    @cached_property
    def special(self) -> Any:
        return import_module(self._special)


NUMPY = Backend("numpy", "holtzen.ir.special")


class Distribution:
    """A family of distributions.

    `log_density(backend, x, *parameters)` is valid inside `ends(*parameters)`; `log_weight` is valid
    everywhere, as is `log_tails_on(backend, x, *parameters)`, the logs of P(X <= x) and P(X > x). The others
    take NumPy arrays: `log_tails(x, *parameters)`, `sample(generator, size, *parameters)`, and
    `quantile(below, above, *parameters)`, which is given both tail masses so that it can use the more precise one.
    """

    def __init__(
        self,
        name: str,
        parameters: dict[str, Constraint],
        *,
        kind: Literal["bool", "int", "real"],
        tails: Literal["light", "heavy", "power"],
        rate: int | None = None,
        symmetric: bool = False,
        smooth: bool = False,
        ends: Formula,
        log_density: Formula,
        sample: Formula,
        moments: Formula,
        log_tails: Formula | None = None,
        quantile: Formula | None = None,
        masses: Formula | None = None,
    ) -> None:
        self.name = name
        self.parameters = parameters
        self.kind = kind
        self.continuous = kind == "real"
        self.tails = tails
        """Light tails fall exponentially, and the draw grows no faster than a polynomial in its parameters.
        Heavy ones still have all moments. Either must hold evenly over bounded parameters, `rate` aside.
        Nothing is assumed of "power"."""
        self.rate = rate
        """The place of a parameter that the draw grows inversely with."""
        self.symmetric = symmetric
        """Whether it covers the whole line, with the last parameters its centre of symmetry and its scale."""
        self.smooth = smooth
        """Whether a density has no corner, and no end but 0 and 1; or a mass no jump in a real parameter."""
        self.ends = ends
        """The least and greatest value. Each grows with every parameter."""
        self.log_density = log_density
        self.sample = sample
        self.moments = moments
        """The mean and variance: infinite where they diverge, NaN where they are undefined.
        Unless the tails are "power" or the parameters are weights, the mean is monotone in each."""
        self.log_tails_on = log_tails
        self.log_tails = log_tails and partial(log_tails, NUMPY)
        self.quantile = quantile
        self.masses = masses
        """Of a finite family: the masses from its least value up, in the arithmetic of the parameters."""

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)

    def domain(self, parameters: list[Domain]) -> Domain:
        if self.kind == "bool":
            return BOOLEAN
        low = self.ends(*(domain.low for domain in parameters))[0]
        high = self.ends(*(domain.high for domain in parameters))[1]
        return reals(low, high, atomless=True) if self.continuous else integers(low, max(low, high))

    def log_weight(self, backend: Backend, x: Any, *parameters: Any) -> Any:
        """The log mass or density at any point."""
        xp = backend.xp
        low, high = self.ends(*parameters)
        inside = (x >= low) & (x <= high)
        if not self.continuous:
            inside = inside & (x == xp.floor(x * 1.0))
        return xp.where(inside, self.log_density(backend, x, *parameters), -xp.inf)


def _named(name: str) -> Distribution:
    return DISTRIBUTIONS[name]


def _everywhere(*_: Any) -> tuple[float, float]:
    return -math.inf, math.inf


def _positive(*_: Any) -> tuple[float, float]:
    return 0, math.inf


def _logs(b: Backend, below: Any, above: Any) -> tuple[Any, Any]:
    return b.xp.log(below), b.xp.log(above)


def _symmetric_log_tails(b: Backend, z: Any, log_below: Formula) -> tuple[Any, Any]:
    far = log_below(b.xp.where(z < 0, z, -z))
    near = b.xp.log1p(-b.xp.exp(far))
    return b.xp.where(z < 0, far, near), b.xp.where(z < 0, near, far)


def _with_complement(b: Backend, log_above: Any) -> tuple[Any, Any]:
    return b.xp.log(-b.xp.expm1(log_above)), log_above


def _smaller_tail(below: Any, above: Any, from_below: Formula, from_above: Formula) -> Any:
    return np.where(below <= above, from_below(below), from_above(above))


def _symmetric_quantile(standard: Formula, below: Any, above: Any) -> Any:
    return np.where(below <= above, 1, -1) * standard(np.minimum(below, above))


def _xlogy(b: Backend, x: Any, y: Any) -> Any:
    """x log y, taken as 0 where x is 0, with a finite gradient there."""
    return x * b.xp.log(b.xp.where(x == 0, 1.0, y))


def _normal_log_density(b: Backend, x: Any, mu: Any, sigma: Any) -> Any:
    return -0.5 * ((x - mu) / sigma) ** 2 - (b.xp.log(sigma) + _LOG_ROOT_TAU)


def _normal_log_tails(b: Backend, x: Any, mu: Any, sigma: Any) -> tuple[Any, Any]:
    return _symmetric_log_tails(b, (x - mu) / sigma, b.special.log_ndtr)


def _normal_quantile(below: Any, above: Any, mu: Any, sigma: Any) -> Any:
    return mu + sigma * _symmetric_quantile(NUMPY.special.ndtri, below, above)


def _lognormal_log_density(b: Backend, x: Any, mu: Any, sigma: Any) -> Any:
    log = b.xp.log(b.xp.where(x > 0, x, 1.0))
    return b.xp.where(x > 0, _normal_log_density(b, log, mu, sigma) - log, -b.xp.inf)


def _gamma_log_tails(b: Backend, x: Any, shape: Any, rate: Any) -> tuple[Any, Any]:
    standard = rate * b.xp.maximum(x, 0)
    return _logs(b, b.special.gammainc(shape, standard), b.special.gammaincc(shape, standard))


def _student_log_density(b: Backend, x: Any, df: Any, loc: Any, scale: Any) -> Any:
    constant = b.special.gammaln((df + 1) / 2) - b.special.gammaln(df / 2) - b.xp.log(df * math.pi) / 2
    return constant - b.xp.log(scale) - (df + 1) / 2 * b.xp.log1p(((x - loc) / scale) ** 2 / df)


def _student_moments(df: Any, loc: Any, scale: Any) -> tuple[Any, Any]:
    if df <= 1:
        return math.nan, math.nan
    return loc, scale**2 * df / (df - 2) if df > 2 else math.inf


def _binomial_log_density(b: Backend, x: Any, n: Any, p: Any) -> Any:
    gammaln = b.special.gammaln
    ways = gammaln(n + 1.0) - gammaln(x + 1.0) - gammaln(b.xp.maximum(n - x, 0) + 1.0)
    return ways + _xlogy(b, x, p) + _xlogy(b, n - x, 1 - p)


def _binomial_masses(n: int, p: Any) -> list[Any]:
    return [math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)]


def _geometric_log_tails(b: Backend, x: Any, p: Any) -> tuple[Any, Any]:
    return _with_complement(b, b.xp.where(x < 1, 0.0, b.xp.floor(x) * b.xp.log1p(-p)))


def _poisson_log_tails(b: Backend, x: Any, rate: Any) -> tuple[Any, Any]:
    above, below = _gamma_log_tails(b, rate, b.xp.floor(b.xp.maximum(x, 0)) + 1, 1.0)
    return b.xp.where(x < 0, -b.xp.inf, below), b.xp.where(x < 0, 0.0, above)


def _categorical_log_density(b: Backend, x: Any, *weights: Any) -> Any:
    chosen = sum(b.xp.where(x == index, weight, 0.0) for index, weight in enumerate(weights))
    return b.xp.log(chosen / sum(weights))


def _categorical_sample(generator: Any, size: Any, *weights: Any) -> Any:
    remaining, index = generator.random(size) * sum(weights), 0
    for weight in weights[:-1]:
        remaining = remaining - weight
        index = index + (remaining >= 0)
    return index + np.zeros(size or (), int)


def _categorical_moments(*weights: Any) -> tuple[Any, Any]:
    mean = sum(index * weight for index, weight in enumerate(weights)) / sum(weights)
    return mean, sum((index - mean) ** 2 * weight for index, weight in enumerate(weights)) / sum(weights)


def _unif_sample(generator: Any, size: Any, lo: Any, hi: Any) -> Any:
    if np.all(np.abs(lo) < 1 << 62) and np.all(np.abs(hi) < 1 << 62):
        return generator.integers(lo, hi, size, endpoint=True)
    import random

    wide = random.Random(int(generator.integers(1 << 62)))
    return np.frompyfunc(wide.randint, 2, 1)(np.full(size or (), lo, object), hi)


_FAMILIES = [
    Distribution(
        "flip",
        {"p": "probability"},
        kind="bool",
        tails="light",
        smooth=True,
        ends=lambda p: (0, 1),
        log_density=lambda b, x, p: b.xp.log(b.xp.where(x != 0, p, 1 - p)),
        sample=lambda g, size, p: g.random(size) < p,
        moments=lambda p: (p, p * (1 - p)),
        masses=lambda p: [1 - p, p],
    ),
    Distribution(
        "unif",
        {"lo": "integer", "hi": "integer"},
        kind="int",
        tails="light",
        ends=lambda lo, hi: (lo, hi),
        log_density=lambda b, x, lo, hi: -b.xp.log(hi - lo + 1.0),
        sample=_unif_sample,
        moments=lambda lo, hi: ((lo + hi) / 2, ((hi - lo + 1) ** 2 - 1) / 12),
        masses=lambda lo, hi: [1] * int(hi - lo + 1),
    ),
    Distribution(
        "categorical",
        {"weights": "non-negative"},
        kind="int",
        tails="light",
        smooth=True,
        ends=lambda *weights: (0, len(weights) - 1),
        log_density=_categorical_log_density,
        sample=_categorical_sample,
        moments=_categorical_moments,
        masses=lambda *weights: list(weights),
    ),
    Distribution(
        "binomial",
        {"n": "count", "p": "probability"},
        kind="int",
        tails="light",
        smooth=True,
        ends=lambda n, p: (0, n),
        log_density=_binomial_log_density,
        sample=lambda g, size, n, p: g.binomial(np.asarray(n, np.int64), p, size),
        moments=lambda n, p: (n * p, n * p * (1 - p)),
        masses=_binomial_masses,
    ),
    Distribution(
        "poisson",
        {"rate": "non-negative"},
        kind="int",
        tails="light",
        smooth=True,
        ends=_positive,
        log_density=lambda b, x, rate: _xlogy(b, x, rate) - rate - b.special.gammaln(x + 1.0),
        sample=lambda g, size, rate: g.poisson(rate, size),
        moments=lambda rate: (rate, rate),
        log_tails=_poisson_log_tails,
    ),
    Distribution(
        "geometric",
        {"p": "chance"},
        kind="int",
        tails="light",
        rate=0,
        smooth=True,
        ends=lambda p: (1, math.inf),
        log_density=lambda b, x, p: b.xp.log(p) + _xlogy(b, x - 1, 1 - p),
        sample=lambda g, size, p: g.geometric(p, size),
        moments=lambda p: (1 / p, (1 - p) / p**2),
        log_tails=_geometric_log_tails,
    ),
    Distribution(
        "uniform",
        {"a": "real", "b": "real"},
        kind="real",
        tails="light",
        ends=lambda a, b: (a, b),
        log_density=lambda b, x, low, high: -b.xp.log(high - low),
        sample=lambda g, size, a, b: g.uniform(a, b, size),
        moments=lambda a, b: ((a + b) / 2, (b - a) ** 2 / 12),
        log_tails=lambda b, x, low, high: _logs(
            b, *(b.xp.clip(part / (high - low), 0, 1) for part in (x - low, high - x))
        ),
        quantile=lambda below, above, a, b: a * above + b * below,
    ),
    Distribution(
        "normal",
        {"mu": "real", "sigma": "positive"},
        kind="real",
        tails="light",
        symmetric=True,
        smooth=True,
        ends=_everywhere,
        log_density=_normal_log_density,
        sample=lambda g, size, mu, sigma: mu + sigma * g.standard_normal(size),
        moments=lambda mu, sigma: (mu, sigma**2),
        log_tails=_normal_log_tails,
        quantile=_normal_quantile,
    ),
    Distribution(
        "lognormal",
        {"mu": "real", "sigma": "positive"},
        kind="real",
        tails="heavy",
        smooth=True,
        ends=_positive,
        log_density=_lognormal_log_density,
        sample=lambda g, size, mu, sigma: g.lognormal(mu, sigma, size),
        moments=lambda mu, s: (np.exp(mu + s**2 / 2), np.expm1(s**2) * np.exp(2 * mu + s**2)),
        log_tails=lambda b, x, mu, sigma: _normal_log_tails(b, b.xp.log(b.xp.maximum(x, 0)), mu, sigma),
        quantile=lambda below, above, mu, sigma: np.exp(_normal_quantile(below, above, mu, sigma)),
    ),
    Distribution(
        "exponential",
        {"rate": "positive"},
        kind="real",
        tails="light",
        rate=0,
        smooth=True,
        ends=_positive,
        log_density=lambda b, x, rate: b.xp.log(rate) - rate * x,
        sample=lambda g, size, rate: g.standard_exponential(size) / rate,
        moments=lambda rate: (1 / rate, 1 / rate**2),
        log_tails=lambda b, x, rate: _with_complement(b, -rate * b.xp.maximum(x, 0)),
        quantile=lambda below, above, rate: (
            -_smaller_tail(below, above, lambda q: np.log1p(-q), np.log) / rate
        ),
    ),
    Distribution(
        "gamma",
        {"shape": "positive", "rate": "positive"},
        kind="real",
        tails="light",
        rate=1,
        smooth=True,
        ends=_positive,
        log_density=lambda b, x, k, rate: (
            k * b.xp.log(rate) + _xlogy(b, k - 1, x) - rate * x - b.special.gammaln(k)
        ),
        sample=lambda g, size, k, rate: g.standard_gamma(k, size) / rate,
        moments=lambda k, rate: (k / rate, k / rate**2),
        log_tails=_gamma_log_tails,
        quantile=lambda below, above, k, rate: _smaller_tail(
            below,
            above,
            lambda q: NUMPY.special.gammaincinv(k, q) / rate,
            lambda q: NUMPY.special.gammainccinv(k, q) / rate,
        ),
    ),
    Distribution(
        "beta",
        {"a": "positive", "b": "positive"},
        kind="real",
        tails="light",
        smooth=True,
        ends=lambda a, b: (0, 1),
        log_density=lambda b, x, p, q: _xlogy(b, p - 1, x) + _xlogy(b, q - 1, 1 - x) - b.special.betaln(p, q),
        sample=lambda g, size, a, b: g.beta(a, b, size),
        moments=lambda a, b: (a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))),
        log_tails=lambda b, x, p, q: _logs(
            b, b.special.betainc(p, q, b.xp.clip(x, 0, 1)), b.special.betaincc(p, q, b.xp.clip(x, 0, 1))
        ),
        quantile=lambda below, above, a, b: _smaller_tail(
            below,
            above,
            lambda q: NUMPY.special.betaincinv(a, b, q),
            lambda q: NUMPY.special.betainccinv(a, b, q),
        ),
    ),
    Distribution(
        "laplace",
        {"loc": "real", "scale": "positive"},
        kind="real",
        tails="light",
        symmetric=True,
        ends=_everywhere,
        log_density=lambda b, x, loc, scale: -b.xp.abs(x - loc) / scale - b.xp.log(2 * scale),
        sample=lambda g, size, loc, scale: g.laplace(loc, scale, size),
        moments=lambda loc, scale: (loc, 2 * scale**2),
        log_tails=lambda b, x, loc, scale: _symmetric_log_tails(
            b, (x - loc) / scale, lambda z: z - math.log(2)
        ),
        quantile=lambda below, above, loc, scale: (
            loc + scale * _symmetric_quantile(lambda q: np.log(2 * q), below, above)
        ),
    ),
    Distribution(
        "cauchy",
        {"loc": "real", "scale": "positive"},
        kind="real",
        tails="power",
        symmetric=True,
        smooth=True,
        ends=_everywhere,
        log_density=lambda b, x, loc, scale: (
            -b.xp.log1p(((x - loc) / scale) ** 2) - b.xp.log(math.pi * scale)
        ),
        sample=lambda g, size, loc, scale: loc + scale * g.standard_cauchy(size),
        moments=lambda loc, scale: (math.nan, math.nan),
        log_tails=lambda b, x, loc, scale: _logs(
            b, b.xp.arctan2(scale, loc - x) / math.pi, b.xp.arctan2(scale, x - loc) / math.pi
        ),
        quantile=lambda below, above, loc, scale: (
            loc + scale * _symmetric_quantile(lambda q: -1 / np.tan(math.pi * q), below, above)
        ),
    ),
    Distribution(
        "student_t",
        {"df": "positive", "loc": "real", "scale": "positive"},
        kind="real",
        tails="power",
        symmetric=True,
        smooth=True,
        ends=_everywhere,
        log_density=_student_log_density,
        sample=lambda g, size, df, loc, scale: loc + scale * g.standard_t(df, size),
        moments=_student_moments,
        log_tails=lambda b, x, df, loc, scale: _logs(
            b, b.special.stdtr(df, (x - loc) / scale), b.special.stdtr(df, (loc - x) / scale)
        ),
        quantile=lambda below, above, df, loc, scale: (
            loc + scale * _symmetric_quantile(lambda q: NUMPY.special.stdtrit(df, q), below, above)
        ),
    ),
]

DISTRIBUTIONS = {family.name: family for family in _FAMILIES}
