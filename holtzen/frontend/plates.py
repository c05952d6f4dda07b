"""A long loop that only observes rows of data becomes one node.

Its body runs once, on columns. If that run carries nothing from row to row and each of its draws is observed,
its observations are a plate. Otherwise it is undone, and the loop is unrolled.
"""

from collections.abc import Callable
from typing import Any

from holtzen.frontend.columns import Columns, NotUniform
from holtzen.frontend.iteration import entries_of
from holtzen.frontend.machine import Halt, Machine, Trial
from holtzen.frontend.values import UNBOUND, Choice, Container, Stream, Value
from holtzen.ir.equalities import is_real
from holtzen.ir.errors import InputError
from holtzen.ir.graph import Graph
from holtzen.ir.node import RANDOM_OPS, Node, ancestors, graft, is_soft, next_serial, tainted
from holtzen.ir.pinning import pin
from holtzen.ir.plate import Plate
from holtzen.ir.program import Observation


def observe_rows(machine: Machine, source: Value, body: Callable[[Value], Any]) -> bool:
    """Run the loop as a plate and then its last row, which leaves the variables right. False if it cannot be."""
    span, start = machine.span, next_serial()
    machine.columns = columns = Columns()
    try:
        with machine.trial():
            rows = entries_of(machine, source)
        if rows.ragged:
            return False
        row = columns.of(rows[:-1])
        trial = _run_alone(machine, lambda: body(row))
        node = _plate(
            machine.graph, [observation.holds for observation in trial.observations], columns, start
        )
    except NotUniform, Halt, InputError:
        return False
    finally:
        machine.columns = None
    machine.observations.append(Observation(node, trial.observations[0].span))
    machine.graph.span = span
    body(rows[-1])
    if type(source) is Stream:
        machine.write(source.state, Stream.EXHAUSTED)
    return True


def _run_alone(machine: Machine, body: Callable[[], Any]) -> Trial:
    """Run the body with every variable that it assigns made unreadable first."""
    with machine.trial() as first:
        body()
    if not first.observations or any(isinstance(cell, Container) for cell in first.written):
        raise NotUniform
    with machine.trial() as second:
        for cell in first.written:
            machine.write(cell, UNBOUND)
        body()
    if any(value is UNBOUND or _may_be_unbound(value) for value in second.written.values()):
        raise NotUniform
    for check in second.checks:
        finite = not any(map(is_soft, ancestors([check.happens])))
        if finite or machine.can_hold(check.happens, machine.observations) is not False:
            raise NotUniform
    return second


def _may_be_unbound(value: Value) -> bool:
    return type(value) is Choice and any(
        option is UNBOUND or _may_be_unbound(option) for option in value.options
    )


def _plate(graph: Graph, observations: list[Node], columns: Columns, start: int) -> Node:
    """Nodes older than `start` are shared by all rows."""

    class Older:
        def __contains__(self, node: object) -> bool:
            return isinstance(node, Node) and node.serial < start

    inner = ancestors(observations, Older())
    shared = dict.fromkeys(arg for node in inner for arg in node.args if arg in Older() and arg.op != "const")

    def copy(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node in shared:
            return Node("parameter", (), None, node.domain, node.span)
        return None if node in columns.arrays else Node(node.op, args, node.data, node.domain, node.span)

    own = graft([*shared, *inner], copy)
    densities = pin(Graph(), [], [own.get(node, node) for node in observations])[1]
    nodes = ancestors(densities)
    if (
        not densities
        or any(node.op != "density" for node in densities)
        or any(node.op in RANDOM_OPS for node in nodes)
    ):
        raise NotUniform
    arrays = {node: columns.arrays[node] for node in nodes if node.op == "column"}
    if (
        not arrays
        or not all(node.domain.numeric for node in nodes)
        or any(node.serial < start for node in nodes)
    ):
        raise NotUniform
    continuous = tainted(nodes, is_real)
    # A plate is computed in floats, which must agree with Python's integers and overflow errors.
    sizes = [(max(-n.domain.low, n.domain.high), n.domain.integral) for n in nodes if n not in continuous]
    if any(size > (2**53 if integral else 1e300) for size, integral in sizes):
        raise NotUniform
    return graph.plate(Plate([own[node] for node in shared], arrays, densities), list(shared))
