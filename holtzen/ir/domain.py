"""What is known statically about the values that a node can take."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal
from weakref import WeakValueDictionary

Scalar = bool | int | float | str | None

# "float" holds doubles with countably many values; "real" depends on a continuous draw.
Kind = Literal["bool", "int", "float", "real", "other"]

MOST_LISTED = 1 << 17
"""A finite domain with more values than this is wide: it is known by its bounds alone."""


class Domain:
    """A superset of a node's values. Equal finite domains are one object, so identity can key caches."""

    __slots__ = ("__weakref__", "_positions", "atomless", "high", "kind", "low", "size", "values")

    def __init__(self, kind: Kind, low: Any, high: Any, values: Sequence[Any] = (), atomless: bool = False):
        self.kind = kind
        self.low = low
        self.high = high
        self.values = values
        self.size: int = high - low + 1 if isinstance(values, range) else len(values)
        """The number of values, or 0 if they cannot be enumerated."""
        self.atomless = atomless
        """Whether every single value is known to have probability zero."""
        self._positions: dict[Hashable, int] | None = None

    @property
    def integral(self) -> bool:
        return self.kind == "int" or self.kind == "bool"

    @property
    def numeric(self) -> bool:
        return self.kind != "other"

    @property
    def listed(self) -> bool:
        return 0 < self.size <= MOST_LISTED

    def position(self, value: Any) -> int:
        """Where `value` stands among the values, or -1."""
        if isinstance(self.values, range):
            return int(value - self.low) if isinstance(value, int) and self.low <= value <= self.high else -1
        if self._positions is None:
            self._positions = {identity(item): index for index, item in enumerate(self.values)}
        return self._positions.get(identity(value), -1)

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.values, range):
            return integers, (self.low, self.high)
        if self.size > 1:
            return of_values, (self.values,)
        return Domain, (self.kind, self.low, self.high, self.values, self.atomless)

    def __repr__(self) -> str:
        return f"Domain({self.kind}, {self.values if self.size else (self.low, self.high)})"


def identity(value: Any) -> tuple[Any, Any]:
    """A key that tells apart what Python's `==` confuses: 1, 1.0 and True; 0.0 and -0.0."""
    if type(value) is float and (value == 0 or value != value):
        return (float, repr(value))
    return (type(value), value)


_interned: WeakValueDictionary[Hashable, Domain] = WeakValueDictionary()


def single(value: Scalar) -> Domain:
    """The domain of a constant."""
    if isinstance(value, int):
        return Domain("bool" if isinstance(value, bool) else "int", value, value, (value,))
    if isinstance(value, float) and value == value:
        return Domain("float", value, value, (value,))
    return Domain("float" if isinstance(value, float) else "other", -math.inf, math.inf, (value,))


def integers(low: Any, high: Any) -> Domain:
    """The integers between two bounds, either of which may be infinite."""
    if low == -math.inf or high == math.inf:
        return Domain("int", low, high)
    low, high = math.ceil(low), math.floor(high)
    return _interned.get((low, high)) or _interned.setdefault(
        (low, high), Domain("int", low, high, range(low, high + 1))
    )


def of_values(values: Iterable[Scalar]) -> Domain:
    """The domain of exactly these values: numbers in ascending order, others in the order given."""
    given: list[Any] = list(values)
    types = set(map(type, given))
    # Without a mixture of types, a zero's sign or a NaN, Python's own equality tells the values apart.
    plain = types == {int} or (types == {float} and all(given) and not any(map(math.isnan, given)))
    distinct = list(set(given) if plain else {identity(value): value for value in given}.values())
    kind: Kind = "other"
    low, high = -math.inf, math.inf
    if types <= {bool, int, float}:
        kind = "float" if float in types else "int" if int in types else "bool"
        if plain or all(value == value for value in distinct):
            distinct.sort()
            low, high = distinct[0], distinct[-1]
        if types == {int} and high - low + 1 == len(distinct):
            return integers(low, high)
    key = (kind, *distinct) if plain else tuple(map(identity, distinct))
    return _interned.get(key) or _interned.setdefault(key, Domain(kind, low, high, tuple(distinct)))


def reals(low: float = -math.inf, high: float = math.inf, atomless: bool = False) -> Domain:
    return Domain("real", low, high, atomless=atomless)


def union(domains: Sequence[Domain]) -> Domain:
    """A domain that holds each of `domains`. Unless all are listed, all must be numeric."""
    domains = list(dict.fromkeys(domains))
    if len(domains) == 1:
        return domains[0]
    low, high = min(domain.low for domain in domains), max(domain.high for domain in domains)
    if all(domain.listed for domain in domains):
        total = sum(domain.size for domain in domains)
        # A long list that grows by one value at a time would take quadratic time to keep exact.
        slack = 4 if total > 512 and len(domains) == 2 else 1
        if total > 64 and high - low < slack * total and all(map(_only_ints, domains)):
            return integers(low, high)
        if total <= MOST_LISTED or not all(domain.numeric for domain in domains):
            return of_values(value for domain in domains for value in domain.values)
    if all(domain.integral for domain in domains):
        return integers(low, high)
    if any(domain.kind == "real" for domain in domains):
        return reals(low, high, all(domain.atomless for domain in domains))
    return Domain("float", low, high)


def _only_ints(domain: Domain) -> bool:
    return isinstance(domain.values, range) or all(type(value) is int for value in domain.values)


BOOLEAN = of_values([False, True])
