"""The columns of a sparse table: computing one from others, and numbering the distinct rows.

A column holds positions in its node's domain. While two tables are joined, one lies along each axis, and a
column has only the axes of the tables that it depends on.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from holtzen.inference.circuits import tabulation
from holtzen.ir.domain import BOOLEAN, Domain
from holtzen.ir.node import Node
from holtzen.ir.weights import Array

_LARGEST_LOOKUP = 2048
_LARGEST_KEY = 1 << 62
_ONE = np.uint8(1)


def compact(codes: Array, size: int) -> Array:
    return codes.astype(np.min_scalar_type(size - 1) if size < 1 << 16 else np.int32, copy=False)


def computed(node: Node, args: Sequence[Node], columns: Sequence[Array]) -> Array:
    op, domains = node.op, tuple([arg.domain for arg in args])
    if op == "pick":
        return _picked(node, columns)
    if op in ("and", "or", "not") and domains[0] is domains[-1] is node.domain is BOOLEAN:
        a, b = columns[0], columns[-1]
        return a & b if op == "and" else a | b if op == "or" else a ^ _ONE
    if math.prod(domain.size for domain in domains) <= _LARGEST_LOOKUP:
        return _lookup(op, domains, node.domain).take(flat_positions(domains, columns))
    if tabulation.is_vectorised(op, (*domains, node.domain)):
        wide = [column.astype(np.int64) for column in columns]
        return compact(tabulation.operator_codes(op, domains, wide, node.domain), node.domain.size)
    # Python computes these, so each distinct row of arguments is worth finding first.
    rows, places = distinct_arguments(domains, columns)
    return compact(tabulation.operator_codes(op, domains, rows, node.domain), node.domain.size)[places]


@lru_cache(maxsize=4096)
def _lookup(op: str, domains: tuple[Domain, ...], result: Domain) -> Array:
    grids = np.indices([domain.size for domain in domains], sparse=True)
    return compact(tabulation.operator_codes(op, domains, grids, result).ravel(), result.size)


def _picked(node: Node, columns: Sequence[Array]) -> Array:
    domain, selector = node.domain, columns[0]
    if all(option.op == "const" for option in node.args[1:]):
        places = np.array([max(domain.position(option.data), 0) for option in node.args[1:]])
        return compact(places, domain.size).take(selector)
    options = [
        _recoded(option.domain, domain, at) for option, at in zip(node.args[1:], columns[1:], strict=True)
    ]
    result = options[0]
    for position, option in enumerate(options[1:], 1):
        result = np.where(selector == position, option, result)
    return result


def _recoded(source: Domain, target: Domain, codes: Array) -> Array:
    if source is target:
        return codes
    if (
        isinstance(source.values, range)
        and isinstance(target.values, range)
        and source.size > _LARGEST_LOOKUP
    ):
        shifted = codes.astype(np.int64) + (source.low - target.low)
        return compact(shifted.clip(0, target.size - 1), target.size)
    return _recoding(source, target).take(codes)


@lru_cache(maxsize=1024)
def _recoding(source: Domain, target: Domain) -> Array:
    if all(
        own.listed and own.kind == "int" and tabulation.is_vectorised("add", [own])
        for own in (source, target)
    ):
        places = np.searchsorted(_integers(target), _integers(source))
        return compact(np.minimum(places, target.size - 1), target.size)
    return compact(tabulation.recode(source, target, np.arange(source.size)), target.size)


@lru_cache(maxsize=1024)
def _integers(domain: Domain) -> Array:
    return np.array(domain.values, np.int64)


def flat_positions(domains: Iterable[Domain], columns: Iterable[Array]) -> Array:
    """In a table with an axis for each domain."""
    flat = np.zeros((1, 1), np.int64)
    for domain, column in zip(domains, columns, strict=True):
        if domain.size > 1:
            flat = flat * domain.size + column
    return flat


def distinct_arguments(domains: Sequence[Domain], columns: Sequence[Array]) -> tuple[list[Array], Array]:
    """The distinct rows of some columns, and which of them each row is."""
    keys, count = row_keys(zip(domains, columns, strict=True))
    chosen, places = numbered(keys.ravel(), count)
    rows = [np.broadcast_to(column, keys.shape).ravel()[chosen].astype(np.int64) for column in columns]
    return rows, places.reshape(keys.shape)


def row_keys(columns: Iterable[tuple[Domain, Array]]) -> tuple[Array, int]:
    """A number that equal rows share and no others, and a bound on it. Columns with few axes go first, being cheap."""
    keys, count = np.zeros((1, 1), np.int64), 1
    for size, column in _packed(sorted(columns, key=lambda pair: (pair[1].size, pair[1].shape))):
        if count * size > _LARGEST_KEY or (column.size > keys.size and count > 1 << 16):
            chosen, places = numbered(keys.ravel(), count)
            keys, count = places.reshape(keys.shape).astype(np.int64), len(chosen)
        keys, count = keys * size + column, count * size
    return keys, count


def _packed(columns: Iterable[tuple[Domain, Array]]) -> Iterator[tuple[int, Array]]:
    """Neighbours of one shape joined into bytes, which NumPy passes over faster than wider integers."""
    size, packed = 1, np.zeros((1, 1), np.uint8)
    for domain, column in columns:
        if size * domain.size < 256 and column.shape == packed.shape:
            size, packed = size * domain.size, packed * np.uint8(domain.size) + column
        else:
            yield size, packed
            size, packed = domain.size, column
    yield size, packed


def numbered(keys: Array, count: int) -> tuple[Array, Array]:
    """One place at which each distinct key stands, and the number of the key at each place."""
    if count <= 4 * len(keys) + 1024:
        places = np.full(count, -1, np.int32)
        places[keys] = np.arange(len(keys), dtype=np.int32)
        present = places >= 0
        return places[present], (present.cumsum(dtype=np.int32) - 1)[keys]
    order = keys.argsort()
    ordered, starts = keys[order], np.ones(len(keys), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    numbers = np.empty(len(keys), np.int32)
    numbers[order] = starts.cumsum(dtype=np.int32) - 1
    return order[starts], numbers
