"""The values of deterministic finite nodes on many runs at once, each coded by its position in its domain."""

from collections.abc import Sequence

import numpy as np

from holtzen.inference.circuits import tabulation
from holtzen.ir.node import Node
from holtzen.ir.weights import Array


def codes_of(node: Node, arguments: Sequence[Array]) -> Array:
    domains = [arg.domain for arg in node.args]
    if node.op != "pick":
        return tabulation.operator_codes(node.op, domains, arguments, node.domain)
    options = [
        tabulation.recode(domain, node.domain, at)
        for domain, at in zip(domains[1:], arguments[1:], strict=True)
    ]
    return np.asarray(np.stack(options)[arguments[0], np.arange(len(arguments[0]))])
