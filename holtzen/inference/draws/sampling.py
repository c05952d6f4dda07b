"""Choosing how to draw, and turning what is drawn into the values of the expressions."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.circuits.walk import draw_positions
from holtzen.inference.draws.results import Draws, require_count
from holtzen.inference.many.listing import value_of
from holtzen.inference.many.slots import with_slots
from holtzen.inference.planner import Planner, Unsolved
from holtzen.inference.protocol import Decline, Engine
from holtzen.ir.errors import InputError, Source
from holtzen.ir.graph import Graph
from holtzen.ir.node import TRUE, Node
from holtzen.ir.procedures import invocations
from holtzen.ir.program import Program, Query
from holtzen.ir.weights import Array

if TYPE_CHECKING:
    from holtzen.inference.model import Model

_MOST_CIRCUIT_ENTRIES = 1 << 27
_FEW_NODES = 100


class _Impossible(Exception):
    pass


Drawn = tuple[list[Array], str, str, float]
"""The values of each node, the method, the engine and the effective sample size."""


def sample(
    model: Model, expressions: Sequence[Source] | None, given: Sequence[Source], count: int, seed: int | None
) -> Draws:
    program = model.asked(expressions, given, tabulated=False).uncut().program
    _require_drawable(model, program, count)
    nodes = list(dict.fromkeys(node for query in program.queries for node in query.nodes))
    evidence = [own.holds for own in program.observations if own.holds is not TRUE]
    generator = np.random.default_rng((model.options.seed if seed is None else seed) % (1 << 64))
    try:
        values, *account = _draw(model.planner, nodes, evidence, count, generator)
    except (_Impossible, Unsolved) as failure:
        by_proof = isinstance(failure, Unsolved)
        if by_proof and invocations(program.observations):
            from holtzen.inference.draws.looping import from_table

            if found := from_table(model, program, given, count, generator):
                values, ends = list(map(_array, found[0])), found[1]
                texts = [query.text for query in program.queries]
                return Draws(dict(zip(texts, values, strict=True)), count, "exact", "loops", count, ends)
        raise model.possibility.impossible_evidence(program.observations, by_proof) or failure from None
    by_node = dict(zip(nodes, values, strict=True))
    columns = {
        query.text: _column(query, [by_node[node] for node in query.nodes], count)
        for query in program.queries
    }
    return Draws(columns, count, *account)  # type: ignore[arg-type]


def _require_drawable(model: Model, program: Program, count: int) -> None:
    start = model.evaluation.start
    require_count(count, len(program.queries))
    if program.adversarial:
        raise InputError("a program with nondet() has no one distribution to draw from", start, "Use flip().")
    if not program.queries:
        raise InputError("the program has no random top-level variable", start, "Name an expression to draw.")
    for query in program.queries:
        if query.kind not in ("probability", "distribution"):
            advice = "Name a variable or an expression, or use infer."
            raise InputError(f"{query.text} is not a value that a run has", query.span, advice)


def _draw(
    planner: Planner, nodes: list[Node], evidence: list[Node], count: int, generator: np.random.Generator
) -> Drawn:
    planner.begin()
    whole = SubQuery([Target(tuple(nodes))], evidence)
    samplers = [entry for entry in planner.allowed.values() if entry.strongest == "sampled"]
    declined: dict[str, str] = {}
    # With no evidence, simulation is as exact as a circuit, and cannot be too costly.
    simulable = samplers and not evidence and len(whole.nodes) > _FEW_NODES
    if whole.finite and all(node.domain.listed for node in nodes) and not simulable:
        try:
            circuit = CircuitDraws(planner, nodes, evidence)
            return circuit.draw(count, generator), "exact", circuit.engine, count
        except Unsolved:
            if not samplers:
                raise
    if not whole.finite:
        from holtzen.ir.pinning import pin

        pinned, evidence = pin(Graph(), nodes, evidence)
        nodes, evidence = pinned, [node for node in evidence if node is not TRUE]
    if any(node.op == "invoke" for node in whole.draws):
        return _by_running(whole, nodes, evidence, count, generator)
    for engine in (entry.load() for entry in samplers):
        try:
            return _by_sampler(engine, nodes, evidence, count, generator)
        except Decline as reason:
            declined[engine.name] = str(reason)
    raise Unsolved(whole, declined or dict.fromkeys(planner.allowed, "it cannot draw these values"))


class CircuitDraws:
    """A slot on each node shows which of its values a term of the total weight stands for."""

    def __init__(self, planner: Planner, nodes: list[Node], evidence: list[Node]) -> None:
        subquery, self._slots = with_slots([Target(())], evidence, [(node,) for node in nodes])
        (self._circuit, (self._total,)), run = planner.compile(subquery, False)
        if self._circuit.entries > _MOST_CIRCUIT_ENTRIES:
            raise Unsolved(subquery, {run.engine: "its tables would not all fit in memory"})
        self._nodes, self.engine = nodes, run.engine

    def draw(self, count: int, generator: np.random.Generator) -> list[Array]:
        positions = draw_positions(self._circuit, self._total, self._slots, count, generator)
        if positions is None:
            raise _Impossible
        return list(map(_decoded, self._nodes, positions, strict=True))


def _by_running(
    whole: SubQuery, nodes: list[Node], evidence: list[Node], count: int, generator: np.random.Generator
) -> Drawn:
    from holtzen.inference.draws.looping import draw

    try:
        columns, exact = draw(nodes, evidence, count, generator)
    except Decline as reason:
        raise Unsolved(whole, {"sampling": str(reason)}) from None
    return list(map(_array, columns)), "exact" if exact else "sampled", "sampling", count


def _by_sampler(
    engine: Engine, nodes: list[Node], evidence: list[Node], count: int, generator: np.random.Generator
) -> Drawn:
    from holtzen.inference.draws.weighted import draw, is_coded

    distinct = [node for node in dict.fromkeys(nodes) if node.op != "const"]
    values = {node: _decoded(node, np.zeros(count, int)) for node in nodes if node.op == "const"}
    if not distinct:
        return [values[node] for node in nodes], "exact", engine.name, count
    drawn = draw(engine, distinct, evidence, count, generator)
    if drawn is None:
        raise _Impossible
    for node, column in zip(distinct, drawn.columns, strict=True):
        if is_coded(node):
            values[node] = _decoded(node, column.astype(int))
        else:
            fits = node.domain.integral and np.abs(column).max() < 2.0**63
            values[node] = column.astype(np.int64) if fits else column
    return (
        [values[node] for node in nodes],
        "exact" if drawn.exact else "sampled",
        engine.name,
        drawn.effective_size,
    )


def _decoded(node: Node, positions: Array) -> Array:
    return np.asarray(_array(node.domain.values)[positions])


def _array(values: Iterable[Any]) -> Array:
    """Of Booleans, integers or floats if all the values are, and otherwise of objects."""
    objects = np.fromiter(values, object)
    types = set(map(type, objects))
    if types in ({bool}, {float}) or (
        types <= {int, float} and np.abs(objects).max() < 1 << (63 if types == {int} else 53)
    ):
        return np.array(objects.tolist())
    return objects


def _column(query: Query, scalars: list[Array], count: int) -> Array:
    if (
        len(scalars) == 1
        and query.nodes[0].domain.numeric
        and not query.nodes[0].domain.listed
        and value_of(query, [0]) == 0
    ):
        return scalars[0]
    rows = list(zip(*(own.tolist() for own in scalars), strict=True)) or [()] * count
    return _array(value_of(query, row) for row in rows)
