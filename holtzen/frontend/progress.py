"""Whether a loop or a recursion is better unrolled after all."""

import math
from collections.abc import Iterator, Sequence

from holtzen.frontend.layouts import settled
from holtzen.frontend.plans import Plan
from holtzen.ir.linear import linear_form
from holtzen.ir.node import Node, ancestors
from holtzen.ir.procedures import FIRST_ARGUMENT, Procedure, invocations

MOST_ROUNDS = 900
_FEW_ROUNDS = 32
_FEW_STATES = 1e7
_VALUES_OF_A_COUNTER = 1000
_DEEPEST_BRANCH = 12


def plan_for(procedure: Procedure) -> Plan:
    """It is unrolled if a counter bounds its rounds, and they are few or its states are too many to list."""
    rounds = min((_most_rounds(procedure, place) for place in range(len(procedure.inputs))), default=math.inf)
    nodes = ancestors(procedure.roots)
    read = [node for node in nodes if node.op == "variable"]
    states = math.prod(own.domain.size or _VALUES_OF_A_COUNTER for own in read)
    listable = states <= _FEW_STATES and not any(
        node.domain.kind == "real" and node.op != "invoke" for node in nodes
    )
    if not listable:
        return "unroll" if rounds <= MOST_ROUNDS else "try"
    # Within another loop, each way out would keep its own values alive, and so multiply that loop's states.
    return "if nested" if procedure.kind == "loop" and rounds <= _FEW_ROUNDS else "try"


def _next_inputs(procedure: Procedure) -> Iterator[tuple[Node, Sequence[Node]]]:
    if procedure.kind == "loop":
        yield procedure.again, procedure.updates
    for call in invocations(procedure.observations):
        if call.data is procedure:
            yield call.args[0], call.args[FIRST_ARGUMENT:]


def _most_rounds(procedure: Procedure, place: int) -> float:
    own = procedure.inputs[place]
    if not own.domain.numeric:
        return math.inf
    steps = [
        _step(settled(condition, values[place]), own, _DEEPEST_BRANCH)
        for condition, values in _next_inputs(procedure)
    ]
    least = max(min((low for low, _ in steps), default=1), -max((high for _, high in steps), default=-1))
    return (own.domain.high - own.domain.low) / least if least > 0 else math.inf


def _step(node: Node, start: Node, depth: int) -> tuple[float, float]:
    """Bounds on `node - start`."""
    if not node.domain.numeric:
        return -math.inf, math.inf
    constant, terms = linear_form(node)
    low = high = constant
    based = False
    for term, scale in terms.items():
        ends = term.domain.low, term.domain.high
        if (
            scale == 1
            and not based
            and (term is start or (term.op == "pick" and depth and start in ancestors([term])))
        ):
            options = (
                [(0.0, 0.0)] if term is start else [_step(own, start, depth - 1) for own in term.args[1:]]
            )
            ends, based = (min(own[0] for own in options), max(own[1] for own in options)), True
        low, high = low + min(scale * end for end in ends), high + max(scale * end for end in ends)
    return (low, high) if based else (low - start.domain.high, high - start.domain.low)
