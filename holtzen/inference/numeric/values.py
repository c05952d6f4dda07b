"""Operators, nodes and densities at known values."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from holtzen.ir.arrays import OPERATIONS
from holtzen.ir.distributions import NUMPY, Distribution
from holtzen.ir.lowering import evaluator
from holtzen.ir.node import Node, ancestors
from holtzen.ir.tape import Program


def operate(op: str, *operands: Any) -> Any:
    return np.asarray(OPERATIONS[op](NUMPY, *operands), float)[()]


def log_density(family: Distribution, point: Any, *parameters: Any) -> Any:
    return family.log_weight(NUMPY, point, *parameters)


def evaluate(nodes: Sequence[Node], given: Mapping[Node, Any]) -> list[Any]:
    """Each node's number, or its array of them. The given values are numbers, or arrays of one length."""
    computed = tuple([node for node in nodes if node.op != "const" and node not in given])
    known = dict(given)
    if computed:
        inputs, program = _compiled(computed)
        rows = np.broadcast_arrays(*(np.atleast_1d(given[node]) for node in inputs))
        known.update(zip(computed, program(np.array(rows, float) if rows else np.empty((0, 1))), strict=True))
    return [np.float64(node.data) if node.op == "const" else known[node] for node in nodes]


@lru_cache(maxsize=1024)
def _compiled(nodes: tuple[Node, ...]) -> tuple[list[Node], Program]:
    sources = {node for node in ancestors(nodes) if node.op in ("draw", "table", "column")}
    read = {arg for node in ancestors(nodes, sources) for arg in node.args}
    inputs = list(sources & read)
    inputs.sort(key=lambda node: node.serial)
    return inputs, evaluator(inputs, nodes)
