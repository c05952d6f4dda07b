"""Calling values, and declaring the functions that models can call."""

from collections.abc import Callable
from typing import Any

from holtzen.frontend.machine import Machine
from holtzen.frontend.native import for_each_option, natively
from holtzen.frontend.values import Choice, Function, Value, type_name


def call(machine: Machine, function: Value, /, *args: Value, **keywords: Value) -> Value:
    if type(function) is Choice:
        return for_each_option(machine, function, lambda option: call(machine, option, *args, **keywords))
    if type(function) is not Function:
        machine.fail(f"TypeError: {type_name(function)!r} object is not callable")
    try:
        return function.call(machine, *args, **keywords)
    except TypeError:
        _explain_signature(machine, function, args, keywords)
        raise


def _explain_signature(machine: Machine, function: Function, args: Any, keywords: dict[str, Value]) -> None:
    import inspect

    try:
        inspect.signature(function.call).bind(machine, *args, **keywords)
    except TypeError as error:
        machine.fail(f"TypeError: {function.name}(): {error}")


def native(name: str, function: Callable[..., Any]) -> Function:
    """A pure CPython function, which works on arguments that take few values."""
    return Function(name, lambda m, /, *args, **named: natively(m, f"{name}()", function, *args, **named))


def functions(table: dict[str, Callable[..., Value]]) -> dict[str, Value]:
    return {name: Function(name, body) for name, body in table.items()}
