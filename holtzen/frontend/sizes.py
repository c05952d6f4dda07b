"""Refusing a value that is too large before it is made, since one call into CPython cannot be stopped."""

import math
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

from holtzen.frontend.machine import Machine
from holtzen.ir.operators import MOST_INTEGER_BITS, TooLarge

MOST_CHARACTERS = 10_000_000
MOST_MODULAR_WORK = 1 << 41
"""The bits of the exponent times the squared bits of the modulus."""

_ITEMS_PER_STEP = 32
_BYTES_PER_ITEM = 8
_NUMBER = re.compile(r"\d+")
_DIRECTIVE = re.compile(r"%(?:\([^%]*?\))?([-#+ \d.*]*)")


class PastLimit(OverflowError):
    pass


def spend_on_items(machine: Machine, count: int) -> None:
    """For items that CPython copies or scans in bulk."""
    if count >= _ITEMS_PER_STEP:
        machine.spend(count // _ITEMS_PER_STEP)


def spend_on_result(machine: Machine, value: Any) -> None:
    if type(value) is str:
        spend_on_items(machine, len(value) // _BYTES_PER_ITEM)
    elif type(value) is int:
        spend_on_items(machine, value.bit_length() // 8)
    elif type(value) is list:
        machine.spend(len(value) // 2)


def require_characters(count: float) -> None:
    if count > MOST_CHARACTERS:
        raise PastLimit(f"a string would pass the limit of {MOST_CHARACTERS:,} characters")


def _require_bits(count: float) -> None:
    if count > MOST_INTEGER_BITS:
        raise TooLarge


def _characters(value: Any) -> int:
    """At least how many it takes to write `value`, which is refused if they are too many."""
    if isinstance(value, list | tuple | set | frozenset | dict):
        total = 1
        for item in value.items() if isinstance(value, dict) else value:
            require_characters(total := total + _characters(item))
        return total
    return len(value) if type(value) is str else value.bit_length() // 4 + 1 if type(value) is int else 1


def _widths(spec: str) -> float:
    return sum(map(float, _NUMBER.findall(spec)))


def writing(function: Callable[..., str]) -> Callable[..., str]:
    """`str`, `repr` or the like."""

    def checked(*args: Any, **named: Any) -> str:
        _characters((args, named))
        return function(*args, **named)

    return checked


def formatted(value: Any, spec: Any = "", /) -> str:
    require_characters(_characters(value) + (_widths(spec) if type(spec) is str else 0))
    return format(value, spec)


def interpolated(form: Any, values: Any) -> Any:
    """`form % values`."""
    if type(form) is str:
        specs, size = _DIRECTIVE.findall(form), _characters(values)
        stars = values if type(values) is tuple and "*" in "".join(specs) else ()
        widths = _widths(" ".join(specs)) + sum(min(abs(n), 1e99) for n in stars if type(n) is int)
        require_characters(widths + size * (len(specs) if type(values) is dict else 1))
    return form % values


_GROWTH: dict[str, Callable[..., float]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), lambda text, width, *_: width),
    "expandtabs": lambda text, tabsize=8: text.count("\t") * tabsize,
    "join": lambda text, items: len(text) * len(items) + _characters(items),
    "replace": lambda text, old, new, count=-1: (
        len(text) + min(text.count(old), count if count >= 0 else math.inf) * (len(new) - len(old))
    ),
    "translate": lambda text, table: (
        len(text) * max(map(_characters, getattr(table, "values", lambda: table)()), default=1)
    ),
}


def require_small_result(method: str, *args: Any, **named: Any) -> None:
    """For a method of strings. Arguments that do not fit are left for the method itself to refuse."""
    try:
        require_characters(_GROWTH[method](*args, **named) if method in _GROWTH else 0)
    except TypeError:
        return


def _are_integers(*values: Any) -> bool:
    return all(isinstance(value, int) for value in values)


def parsed_integer(value: Any = 0, /, *args: Any, **named: Any) -> int:
    if type(value) is str:
        _require_bits(len(value) * (1 if args or named else math.log2(10)))
    result: int = int(value, *args, **named)
    return result


def rounded_number(number: Any, ndigits: Any = None) -> Any:
    if _are_integers(number, ndigits):
        _require_bits(-3 * ndigits)
    return round(number, ndigits)


def modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    if (
        _are_integers(exponent, modulus)
        and exponent.bit_length() * modulus.bit_length() ** 2 > MOST_MODULAR_WORK
    ):
        raise PastLimit("the exponent and the modulus of pow() pass the limit of about 13,000 bits each")
    return pow(base, exponent, modulus)


def _permutations(n: Any, k: Any = None, /) -> int:
    if _are_integers(n, count := n if k is None else k) and 0 < count <= n:
        _require_bits(min(count, 1e99) * (math.log2(n) - math.log2(math.e)))
    return math.perm(n, k)


def _combinations(n: Any, k: Any, /) -> int:
    if _are_integers(n, k) and (count := min(k, n - k)) > 0:
        _require_bits(min(count, 1e99) * (math.log2(n) - math.log2(count) + 1))
    return math.comb(n, k)


def _common_multiple(a: Any, b: Any) -> int:
    _require_bits((result := math.lcm(a, b)).bit_length())
    return result


BOUNDED_MATH: dict[str, Callable[..., int]] = {
    "factorial": lambda n, /: _permutations(n),
    "perm": _permutations,
    "comb": _combinations,
    "lcm": lambda *numbers: reduce(_common_multiple, numbers, 1),
}
