"""The graph's pure operators: their meaning on Python values, and on bounds.

Each other target (arrays, Z3, bits) has one table keyed by the same names.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from holtzen.ir.domain import BOOLEAN, MOST_LISTED, Domain, integers, of_values, reals

Bounds = tuple[Any, Any]
ANYTHING: Bounds = (-math.inf, math.inf)
MOST_INTEGER_BITS = 1 << 20
FAILURES = (ArithmeticError, TypeError, ValueError)
"""What an operator raises on operands for which Python would crash."""

_ALWAYS_ENUMERATED = 256


class Operator(NamedTuple):
    function: Callable[..., Any]
    form: str
    """How Python writes it."""
    bounds: Callable[..., Bounds]
    """Bounds on the result, from the operands' domains."""
    result: str
    """"bool", "int", "float", or "same" for an integer from integers and a float otherwise."""


class TooLarge(OverflowError):
    """An integer would pass the size limit."""

    def __init__(self) -> None:
        super().__init__(f"an integer would pass the limit of {MOST_INTEGER_BITS:,} bits")


def _multiply(a: Any, b: Any) -> Any:
    if type(a) is int and type(b) is int and a.bit_length() + b.bit_length() > MOST_INTEGER_BITS:
        raise TooLarge
    return a * b


def _power(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and (a.bit_length() - 1) * b > MOST_INTEGER_BITS and a:
        raise TooLarge
    result = a**b
    if isinstance(result, complex):
        raise ValueError("a negative number to a fractional power is not real")
    return result


def _shift_left(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and a and a.bit_length() + b > MOST_INTEGER_BITS + 1:
        raise TooLarge
    return a << b


def _corners(function: Callable[[Any, Any], Any], a: Bounds, b: Bounds) -> Bounds:
    """The range of a function that is monotone in each operand."""
    try:
        corners = [function(x, y) for x in a for y in b]
    except FAILURES:
        return ANYTHING
    return ANYTHING if any(value != value for value in corners) else (min(corners), max(corners))


def _ends(a: Domain) -> Bounds:
    return a.low, a.high


def _sum_bounds(a: Domain, b: Domain) -> Bounds:
    return _corners(operator.add, _ends(a), _ends(b)) if a.size else (a.low + b.low, a.high + b.high)


def _product_bounds(a: Domain, b: Domain) -> Bounds:
    return _corners(lambda x, y: _multiply(x, y) if x and y else 0, _ends(a), _ends(b))


def _quotient_bounds(a: Domain, b: Domain) -> Bounds:
    if b.low > 0 or b.high < 0:
        return _corners(lambda x, y: 0 if abs(y) == math.inf else x / y, _ends(a), _ends(b))
    if b.integral:
        return -_magnitude(a)[1] if min(a.low, b.low) < 0 else 0, _magnitude(a)[1]
    return (0, math.inf) if a.low >= 0 and b.low >= 0 else ANYTHING


def _floor_quotient_bounds(a: Domain, b: Domain) -> Bounds:
    if a.size and b.size and a.integral and b.integral and (b.low > 0 or b.high < 0):
        return _corners(operator.floordiv, _ends(a), _ends(b))
    low, high = _quotient_bounds(a, b)
    return low if low == 0 else low - 1, high


def _remainder_bounds(a: Domain, b: Domain) -> Bounds:
    step = int(a.integral and b.integral)
    return min(0, b.low + step), max(0, b.high - step)


def _magnitude(a: Domain) -> Bounds:
    return max(0, a.low, -a.high), max(-a.low, a.high)


def _power_bounds(a: Domain, b: Domain) -> Bounds:
    if b.size == 1 and b.low % 2 == 0 and b.low > 0:
        return _corners(_power, _magnitude(a), _ends(b))
    if a.low > 0 or (a.low == 0 and b.low > 0) or (b.size == 1 and b.low % 2 == 1 and b.low > 0):
        low, high = _corners(_power, _ends(a), _ends(b))
        return (max(low, 0), high) if a.low >= 0 else (low, high)
    return (0, math.inf) if a.low >= 0 else ANYTHING


def _bitwise_bounds(a: Domain, b: Domain) -> Bounds:
    if not (a.size and b.size):
        return (0, math.inf) if min(a.low, b.low) >= 0 else ANYTHING
    top = 1 << max(int(end).bit_length() for end in (*_ends(a), *_ends(b)))
    return 0 if min(a.low, b.low) >= 0 else -top, top - 1


def _mask_bounds(a: Domain, b: Domain) -> Bounds:
    masks = [side.high for side in (a, b) if side.low >= 0]
    return (0, min(masks)) if masks else _bitwise_bounds(a, b)


def _shift_bounds(function: Callable[[Any, Any], Any]) -> Callable[[Domain, Domain], Bounds]:
    return lambda a, b: _corners(function, _ends(a), (max(b.low, 0), max(b.high, 0)))


def _order_bounds(a: Domain, b: Domain, strict: bool) -> Bounds:
    touching_is_null = a.atomless or b.atomless
    if a.high < b.low or (a.high == b.low and (touching_is_null or not strict) and abs(a.high) != math.inf):
        return True, True
    if a.low > b.high or (a.low == b.high and (touching_is_null or strict)):
        return False, False
    return False, True


def _equality_bounds(a: Domain, b: Domain) -> Bounds:
    return False, not (a.high < b.low or b.high < a.low)


def _increasing(
    function: Callable[[Any], Any], defined: Bounds = ANYTHING, image: Bounds = ANYTHING
) -> Callable[[Domain], Bounds]:
    def at(value: Any, limit: Any) -> Any:
        try:
            return function(min(max(value, defined[0]), defined[1]))
        except FAILURES:
            return limit

    return lambda a: (at(a.low, image[0]), at(a.high, image[1]))


def _math(name: str, defined: Bounds = ANYTHING, image: Bounds = ANYTHING) -> Operator:
    function = getattr(math, name)
    return Operator(function, f"math.{name}({{}})", _increasing(function, defined, image), "float")


def _swinging(name: str, image: Bounds) -> Operator:
    return Operator(getattr(math, name), f"math.{name}({{}})", lambda a: image, "float")


def _either(*_: Domain) -> Bounds:
    return False, True


_POSITIVE: Bounds = (0, math.inf)

OPERATORS: dict[str, Operator] = {
    "not": Operator(operator.not_, "not {}", _either, "bool"),
    "and": Operator(operator.and_, "{} and {}", _either, "bool"),
    "or": Operator(operator.or_, "{} or {}", _either, "bool"),
    "eq": Operator(operator.eq, "{} == {}", _equality_bounds, "bool"),
    "lt": Operator(operator.lt, "{} < {}", lambda a, b: _order_bounds(a, b, True), "bool"),
    "le": Operator(operator.le, "{} <= {}", lambda a, b: _order_bounds(a, b, False), "bool"),
    "add": Operator(operator.add, "{} + {}", _sum_bounds, "same"),
    "sub": Operator(operator.sub, "{} - {}", lambda a, b: (a.low - b.high, a.high - b.low), "same"),
    "mul": Operator(_multiply, "{} * {}", _product_bounds, "same"),
    "div": Operator(operator.truediv, "{} / {}", _quotient_bounds, "float"),
    "floordiv": Operator(operator.floordiv, "{} // {}", _floor_quotient_bounds, "same"),
    "mod": Operator(operator.mod, "{} % {}", _remainder_bounds, "same"),
    "pow": Operator(_power, "{} ** {}", _power_bounds, "same"),
    "neg": Operator(operator.neg, "-{}", lambda a: (-a.high, -a.low), "same"),
    "abs": Operator(abs, "abs({})", _magnitude, "same"),
    "bitand": Operator(operator.and_, "{} & {}", _mask_bounds, "int"),
    "bitor": Operator(operator.or_, "{} | {}", _bitwise_bounds, "int"),
    "bitxor": Operator(operator.xor, "{} ^ {}", _bitwise_bounds, "int"),
    "lshift": Operator(_shift_left, "{} << {}", _shift_bounds(_shift_left), "int"),
    "rshift": Operator(operator.rshift, "{} >> {}", _shift_bounds(operator.rshift), "int"),
    "floor": Operator(math.floor, "math.floor({})", _increasing(math.floor), "int"),
    "float": Operator(float, "float({})", _ends, "float"),
    "exp": _math("exp", image=_POSITIVE),
    "expm1": _math("expm1", image=(-1, math.inf)),
    "log": _math("log", _POSITIVE),
    "log1p": _math("log1p", (-1, math.inf)),
    "sqrt": _math("sqrt", _POSITIVE, _POSITIVE),
    "tanh": _math("tanh"),
    "atan": _math("atan"),
    "asin": _math("asin", (-1, 1)),
    "erf": _math("erf"),
    "sin": _swinging("sin", (-1, 1)),
    "cos": _swinging("cos", (-1, 1)),
    "tan": _swinging("tan", ANYTHING),
    "lgamma": _swinging("lgamma", ANYTHING),
}

_KEEP_ATOMLESS = frozenset(OPERATORS) - {"floordiv", "mul", "div", "pow", "floor"}


class Image(NamedTuple):
    domain: Domain
    can_fail: bool
    """Whether the operands were enumerated and the operator raised on some of them."""


def image(name: str, operands: Sequence[Domain]) -> Image:
    """The values of an operator over the product of its operands' domains."""
    op = OPERATORS[name]
    count = math.prod(domain.size for domain in operands)
    numeric = all(domain.numeric for domain in operands)
    if count and (count <= _ALWAYS_ENUMERATED or not numeric):
        return _enumerate(op, operands)
    low, high = op.bounds(*operands)
    if op.result == "bool":
        return Image(BOOLEAN if low != high else of_values([low]), False)
    low, high = (low, high) if low <= high else ANYTHING
    integral = all(domain.integral for domain in operands) and (name != "pow" or operands[1].low >= 0)
    if op.result == "int" or (op.result == "same" and integral):
        if 0 < count <= MOST_LISTED and high - low >= count:
            return _enumerate(op, operands)
        return Image(integers(low, high), False)
    if 0 < count <= MOST_LISTED:
        return _enumerate(op, operands)
    if any(domain.kind == "real" for domain in operands):
        return Image(reals(low, high, _stays_atomless(name, operands)), False)
    return Image(Domain("float", low, high), False)


def _enumerate(op: Operator, operands: Sequence[Domain]) -> Image:
    with suppress(*FAILURES):
        rows = itertools.product(*(domain.values for domain in operands))
        return Image(of_values(itertools.starmap(op.function, rows)), False)
    values, can_fail = [], False
    for row in itertools.product(*(domain.values for domain in operands)):
        try:
            values.append(op.function(*row))
        except FAILURES:
            can_fail = True
    return Image(of_values(values or [0]), can_fail)


def _stays_atomless(name: str, operands: Sequence[Domain]) -> bool:
    """Two real operands could cancel, and a countable one could be a zero factor."""
    real = [domain for domain in operands if domain.kind == "real"]
    if len(real) > 1 or not real[0].atomless:
        return False
    others = [domain for domain in operands if domain.kind != "real"]
    if name == "pow" and operands[0].kind != "real":
        return bool(others[0].low > 1 or 0 < others[0].low <= others[0].high < 1)
    return name in _KEEP_ATOMLESS or all(domain.low > 0 or domain.high < 0 for domain in others)
