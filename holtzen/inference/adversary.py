"""The least and greatest value of a query over all adversaries behind `nondet()`.

An adversary sees the past only. So the nodes are taken in the order in which they were made, the live ones are
the state of a decision process, and backward induction finds the best policy. Under evidence the value is a
ratio, which Dinkelbach's iteration optimises.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.circuits import tabulation
from holtzen.inference.coding import codes_of
from holtzen.inference.results import Answer, Outcome
from holtzen.ir.errors import InputError, NoAnswer
from holtzen.ir.node import Node, use_counts
from holtzen.ir.program import Query
from holtzen.ir.weights import Array

MOST_TRANSITIONS = 20_000_000
_ROUNDING = 1e-12


class _Layer(NamedTuple):
    successors: Array
    """For each state and each outcome, the next state."""
    chances: Array | None
    """None where the adversary chooses."""


def bounds(query: Query, observations: Sequence[Node]) -> Answer:
    if query.kind not in ("probability", "mean", "distribution"):
        advice = "Ask for a probability, a mean or a distribution."
        raise InputError("this query has no single meaning in a program with nondet()", query.span, advice)
    layers, finals = _explore(SubQuery([Target(query.nodes)], observations), query)
    values = [[node.domain.values[at] for at in finals[node].tolist()] for node in query.nodes]

    def extremes(payoffs: Sequence[float]) -> tuple[float | None, float, float]:
        payoff = np.array(payoffs, float)
        low, high = -_greatest(layers, -payoff) + 0.0, _greatest(layers, payoff)
        return (low if high - low <= _ROUNDING * abs(high) else None), min(low, high), max(low, high)

    if query.kind != "distribution":
        return Answer(query.text, "bounds", *extremes(values[0]), kind=query.kind)
    results = [query.assemble(row) for row in zip(*values, strict=True)]
    distinct = sorted(
        {repr(result): result for result in results}.values(), key=lambda value: results.index(value)
    )
    outcomes = [
        Outcome(value, *extremes([result == value for result in results]), None) for value in distinct
    ]
    return Answer(
        query.text, "bounds", None, None, None, None, [o for o in outcomes if o.high > 0], kind=query.kind
    )


def _explore(subquery: SubQuery, query: Query) -> tuple[list[_Layer], dict[Node, Array]]:
    if not all(node.domain.listed for node in subquery.nodes):
        raise NoAnswer("nondet() needs every value that bears on this query to be finite and few", query.span)
    uses, observed = use_counts(subquery.nodes, query.nodes), set(subquery.observations)
    live: dict[Node, Array] = {}
    layers: list[_Layer] = []
    count = transitions = 1
    for node in subquery.nodes:
        codes = [live[arg] if arg in live else np.zeros(count, int) for arg in node.args]
        outcomes, chances = _step(node, codes, count)
        uses.subtract(node.args)
        columns = {
            other: np.repeat(column, outcomes.shape[1]) for other, column in live.items() if uses[other]
        }
        columns.update({node: outcomes.ravel()} if uses[node] else {})
        transitions += outcomes.size * (1 + len(columns) // 8)
        if transitions > MOST_TRANSITIONS:
            raise NoAnswer(
                f"the adversary's choices need more than {MOST_TRANSITIONS:,} transitions", query.span
            )
        survives = outcomes.ravel() == 1 if node in observed else np.ones(outcomes.size, bool)
        if chances is not None:
            survives &= chances.ravel() > 0
        matrix = np.stack([*columns.values(), np.zeros(outcomes.size, int)], axis=1)[survives]
        states, inverse = np.unique(matrix, axis=0, return_inverse=True)
        successors = np.full(outcomes.size, -1)
        successors[survives] = inverse.ravel()
        layers.append(_Layer(successors.reshape(outcomes.shape), chances))
        live, count = dict(zip(columns, states.T, strict=False)), len(states)
    return layers, {node: live.get(node, np.zeros(count, int)) for node in query.nodes}


def _step(node: Node, codes: list[Array], count: int) -> tuple[Array, Array | None]:
    """For each state, the codes that the node can take, and their chances."""
    domains = [arg.domain for arg in node.args]
    if node.op in ("nondet", "table", "draw"):
        outcomes = np.broadcast_to(np.arange(node.domain.size), (count, node.domain.size))
        if node.op == "nondet":
            return outcomes, None
        if node.op == "table":
            return outcomes, np.broadcast_to(node.data.make()[tuple(codes)], outcomes.shape)
        return outcomes, tabulation.draw_rows(node, list(map(tabulation.values_at, domains, codes)), False)
    return codes_of(node, codes)[:, None], np.ones((count, 1))


def _greatest(layers: Sequence[_Layer], payoff: Array) -> float:
    best = float(payoff.min()) - 1
    while True:
        # Each state's expected payoff and surviving weight. The last row is for rejected runs.
        values = np.stack([payoff, np.ones(len(payoff))], axis=1)
        for successors, chances in reversed(layers):
            options = np.vstack([values / (values[:, 1].max() or 1), np.zeros(2)])[successors]
            if chances is None:
                values = options[
                    np.arange(len(options)), (options[..., 0] - best * options[..., 1]).argmax(axis=1)
                ]
            else:
                values = (options * chances[..., None]).sum(axis=1)
        if not values[0, 1] or values[0, 0] / values[0, 1] <= best:
            return best
        best = float(values[0, 0] / values[0, 1])
