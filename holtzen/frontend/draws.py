"""Draws, with the checks on their parameters."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from holtzen.frontend.iteration import entries_of, packed
from holtzen.frontend.machine import Machine
from holtzen.frontend.merging import flattened, merge, select
from holtzen.frontend.native import by_cases, for_each_option
from holtzen.frontend.scalars import less, operate
from holtzen.frontend.sums import fold
from holtzen.frontend.values import (
    ATOMS,
    NUMBERS,
    SCALARS,
    Choice,
    Dict,
    Entries,
    List,
    Simplex,
    Value,
    View,
    plain,
    type_name,
    unwrap,
)
from holtzen.ir.distributions import DISTRIBUTIONS, Distribution
from holtzen.ir.domain import integers
from holtzen.ir.node import Node
from holtzen.ir.parameters import (
    INTERVAL_FAMILIES,
    REQUIREMENTS,
    Requirement,
    demand,
    order_demand,
    parameter_fault,
    weights_fault,
)
from holtzen.ir.weights import ROW_TOLERANCE

_CLAMP_IT = "Keep the parameter in range with min() and max(), or observe that it is."
_RESCALE = "Divide each weight by their sum."


def draw(family: Distribution, machine: Machine, /, *args: Value, **named: Value) -> Value:
    if named or len(args) != len(family.parameters):
        args = _by_position(machine, family, args, named)
    machine.effects += 1
    key = (family, args, type(args[0]), type(args[-1]))
    if like := machine.checked.get(key):
        return machine.graph.redraw(like)
    if not set(map(type, args)) <= SCALARS:
        return _draw_with_random_parameters(family, machine, args)
    if fault := parameter_fault(family, args):
        machine.fail(fault)
    if family.name == "flip" and args[0] in (0, 1):
        return bool(args[0])
    value = _new_draw(machine, family, args)
    if type(value) is Node:
        machine.checked[key] = value
    return value


def _draw_with_random_parameters(family: Distribution, machine: Machine, args: tuple[Value, ...]) -> Value:
    if Choice in (types := list(map(type, args))):
        place = types.index(Choice)
        rest = partial(draw, family, machine, *args[:place])
        return for_each_option(machine, args[place], lambda option: rest(option, *args[place + 1 :]))
    valid = [
        _valid(machine, arg, REQUIREMENTS[constraint], demand(family, name))
        for arg, (name, constraint) in zip(args, family.parameters.items(), strict=True)
    ]
    return _new_draw(machine, family, valid)


def _new_draw(machine: Machine, family: Distribution, args: Sequence[Value]) -> Value:
    if family.name in INTERVAL_FAMILIES:
        return _draw_between(machine, family, *args)
    return plain(machine.graph.draw(family, args))


def _by_position(
    machine: Machine, family: Distribution, args: tuple[Value, ...], named: dict[str, Value]
) -> tuple[Value, ...]:
    rest = list(family.parameters)[len(args) :]
    if len(args) > len(family.parameters) or set(rest) != set(named):
        machine.fail(f"TypeError: the call must be {family.name}({', '.join(family.parameters)})")
    return (*args, *(named[name] for name in rest))


def _valid(machine: Machine, value: Value, requirement: Requirement, cause: str) -> Value:
    """`value` where it meets the requirement. The other runs crash, and get a stand-in."""
    graph = machine.graph
    if type(value) is not Node:
        if not requirement.admits(value):
            machine.fail(
                f"{cause}, not {value!r}" if type(value) in ATOMS else f"{cause}, not a {type_name(value)}"
            )
        return value
    if value.domain.listed:
        valid = list(map(requirement.admits, value.domain.values))
        if all(valid):
            return value
        example = value.domain.values[valid.index(False)]
        wrong = plain(graph.pick(value, [not ok for ok in valid]))
        machine.crash_if(wrong, cause + f", but can be {example!r}" * (valid.count(False) == 1), _CLAMP_IT)
        stand_in = value.domain.values[valid.index(True)]
        return plain(
            graph.pick(
                value, [v if ok else stand_in for v, ok in zip(value.domain.values, valid, strict=True)]
            )
        )
    if requirement.integral and not value.domain.integral:
        machine.fail(f"{cause}, not a float")
    if requirement.low == -np.inf:
        return value
    below = operate(machine, "le" if requirement.excludes_low else "lt", value, requirement.low)
    wrong = machine.either(below, requirement.high < np.inf and less(machine, requirement.high, value))
    at_edge = requirement.excludes_low and machine.may_equal(value, requirement.low)
    machine.crash_if(machine.either(wrong, at_edge), f"{cause}, but can lie outside that range", _CLAMP_IT)
    return select(graph, wrong, 1, value)


def _draw_between(machine: Machine, family: Distribution, low: Value, high: Value) -> Value:
    graph = machine.graph
    reversed_ends = less(machine, high, low)
    machine.crash_if(reversed_ends, f"{order_demand(family)}, but can", _CLAMP_IT)
    if not family.continuous:
        return plain(graph.draw(family, (low, select(graph, reversed_ends, low, high))))
    empty = operate(machine, "le", high, low)
    if empty is True:
        return operate(machine, "float", low)
    drawn = graph.draw(family, (low, select(graph, empty, operate(machine, "add", low, 1), high)))
    return select(graph, empty, low, drawn)


def categorical(machine: Machine, weights: Value) -> Value:
    machine.effects += 1
    if type(weights) is Choice:
        options = flattened(machine.graph, weights).options
        rows = [_constant_row(option) for option in options]
        if not all(row and len(row) == len(rows[0]) for row in rows):
            return for_each_option(machine, weights, partial(categorical, machine))
        index = _from_rows(machine, rows, [weights.selector])
        return merge(
            machine.graph, weights.selector, [_outcome(machine, option, index) for option in options]
        )
    if row := _constant_row(weights):
        return _outcome(machine, weights, _from_rows(machine, [row], []))
    entries = entries_of(machine, View(weights, "values") if type(weights) is Dict else weights)
    if entries.ragged and type(weights) is not Dict:
        length, items = packed(machine, entries)
        return by_cases(
            machine, "categorical()", length, lambda size: categorical(machine, tuple(items[:size]))
        )
    items = [select(machine.graph, *unwrap(entry), 0) for entry in entries]
    if set(map(type, items)) <= SCALARS:
        return _outcome(machine, weights, _from_rows(machine, [tuple(items)], []))
    return _outcome(machine, weights, _from_random_weights(machine, items, type(weights) is Simplex))


def _constant_row(weights: Value) -> tuple[Value, ...]:
    if type(weights) is Dict and not weights.value.ragged:
        row = tuple([value for _, value in weights.value])
    else:
        row = tuple(weights.value) if type(weights) is List else weights if type(weights) is tuple else ()
    return row if set(map(type, row)) <= NUMBERS else ()


def _outcome(machine: Machine, weights: Value, index: Value) -> Value:
    if type(weights) is not Dict:
        return index
    keys = [unwrap(entry)[1][0] for entry in weights.value]
    return merge(machine.graph, index, keys) if type(index) is Node else keys[index]


def _from_rows(machine: Machine, rows: Sequence[tuple[Value, ...]], parents: list[Node]) -> Value:
    key = tuple(rows)
    table = machine.checked.get(key)
    if table is None:
        faults = [weights_fault(row) for row in rows]
        for position, fault in enumerate(faults):
            if fault:
                machine.crash_if(
                    not parents or plain(machine.graph.at_position(parents[0], position)), fault, _RESCALE
                )
        size = len(rows[0])
        table = np.array(
            [[1 / size] * size if fault else row for row, fault in zip(rows, faults, strict=True)], float
        )
        if not any(faults):
            machine.checked[key] = table
    return plain(
        machine.graph.table(table if parents else table[0], parents, integers(0, table.shape[1] - 1))
    )


def _from_random_weights(machine: Machine, weights: list[Value], simplex: bool) -> Value:
    cause = "categorical(): each weight must be a number, 0 or more"
    weights = [_valid(machine, weight, REQUIREMENTS["non-negative"], cause) for weight in weights]
    if not simplex:
        total = fold(machine, "add", tuple(weights), 0)
        wrong = less(machine, ROW_TOLERANCE, operate(machine, "abs", operate(machine, "sub", total, 1)))
        machine.crash_if(wrong, "categorical(): the weights can have a sum other than 1", _RESCALE)
    return plain(machine.graph.draw(DISTRIBUTIONS["categorical"], weights))


def dirichlet(machine: Machine, alphas: Value) -> Value:
    """By breaking a stick: each share is a beta-distributed part of what the earlier ones left."""
    entries = entries_of(machine, alphas)
    if entries.ragged or not entries:
        machine.fail("dirichlet(): alphas must be a list of numbers whose length is fixed and above 0")
    cause = "dirichlet(): each alpha must be a number above 0"
    valid = [_valid(machine, alpha, REQUIREMENTS["positive"], cause) for alpha in entries]
    later = valid[-1:]
    for alpha in reversed(valid[1:-1]):
        later.append(operate(machine, "add", alpha, later[-1]))
    shares, left = Entries(), 1.0
    for alpha in valid[:-1]:
        part = draw(DISTRIBUTIONS["beta"], machine, alpha, later.pop())
        shares.append(operate(machine, "mul", left, part))
        left = operate(machine, "mul", left, operate(machine, "sub", 1, part))
    shares.append(left)
    return Simplex(shares, machine.now)
