"""Summaries and policies, in words."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from holtzen.analysis.alone import alone
from holtzen.analysis.domains.bayes import Solved
from holtzen.analysis.domains.reward import NoRun
from holtzen.analysis.findings import STATE_LIMITS, Analysis
from holtzen.analysis.hypergraph import Reward
from holtzen.analysis.slicing import Slice
from holtzen.analysis.states.space import START
from holtzen.inference.loops.answers import answer
from holtzen.inference.results import Answer
from holtzen.inference.text import estimate, value_of
from holtzen.ir.errors import HoltzenError, Span
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, Node
from holtzen.ir.procedures import FIRST_ARGUMENT
from holtzen.ir.program import Query, QueryKind
from holtzen.ir.weights import Array

_MOST_STARTS = 4
_MOST_SHOWN = 6


def from_its_states(call: Node, domains: Collection[str]) -> Iterator[str]:
    """What a loop or a recursion does from each state in which the program can start it, if those are few."""
    procedure, graph = call.data, Graph()
    needed = Slice([call, *alone(procedure, call.args[FIRST_ARGUMENT:])[1]], True, False)
    given = {place: call.args[FIRST_ARGUMENT + place] for place in needed.inputs(procedure)}
    random = list(dict.fromkeys(arg for arg in given.values() if arg.op != "const"))
    if not 0 < math.prod(arg.domain.size for arg in random) <= _MOST_STARTS:
        return
    for row in itertools.product(*(arg.domain.values for arg in random)):
        known = dict(zip(random, map(graph.node, row), strict=True))
        arguments = [known.get(own := given.get(place, FALSE), own) for place in range(len(procedure.inputs))]
        start = [
            f"{procedure.inputs[at].data} = {arguments[at].data!r}"
            for at in given
            if procedure.is_plain(procedure.inputs[at])
        ]
        if facts := list(_facts(call, arguments, domains)):
            yield f"from {', '.join(start[:_MOST_SHOWN]) or 'its start'}:"
            yield from (f"  {fact}" for fact in facts)


def _facts(call: Node, arguments: Sequence[Node], domains: Collection[str]) -> Iterator[str]:
    procedure = call.data
    program, outputs = alone(procedure, arguments)
    analysis = Analysis(program, {*domains} - {"invariants"}, STATE_LIMITS[:1])

    def asked(kind: QueryKind, node: Node, subject: str = "values") -> Answer | None:
        with suppress(HoltzenError, NoRun):
            query = Query("", kind, (node,), procedure.span, assemble=lambda row: row[0], subject=subject)  # type: ignore[arg-type]
            own = answer(analysis, query)[0]
            return (
                own
                if own.method != "bounds" or (analysis.is_listed and math.isfinite(own.high or 0))
                else None
            )
        return None

    if not (ends := asked("probability", FALSE, "termination")):
        return
    yield f"ends with probability {value_of(ends)}"
    if analysis.graph((), FALSE).has(Reward) and (earned := asked("mean", FALSE, "reward")):
        yield f"E[reward] {'is' if earned.value is None else '='} {value_of(earned)}"
    named = [
        pair
        for pair in zip(procedure.results, outputs, strict=True)
        if procedure.is_plain(pair[0]) and pair[0].domain.values != (None,)
    ]
    for variable, output in named[:_MOST_SHOWN]:
        name = variable.data + "'" * (procedure.kind == "loop" or variable.data != "result")
        table = asked("distribution", output) if output.domain.size or not output.domain.numeric else None
        if table and table.distribution and len(table.distribution) <= _MOST_SHOWN:
            rows = [
                f"{own.value!r} ({estimate(table.method, *own[1:4], None, 4)})" for own in table.distribution
            ]
            yield f"{name} is {', '.join(rows)}" if rows[1:] else f"{name} = {table.distribution[0].value!r}"
        elif output.domain.numeric and (mean := asked("mean", output)):
            yield f"E[{name}] {'is' if mean.value is None else '='} {value_of(mean)}"


def policy(solved: Solved, choices: Array, in_calls: Mapping[int, int]) -> Iterator[str]:
    """What the adversary does at each `nondet()`, in the states that it then meets."""
    space, process = solved.space, solved.process
    taken = {
        int(place): int(choices[place])
        for place in np.flatnonzero(process.chooses & process.met(START, choices))
    }
    by_place: dict[Span, list[list[str]]] = defaultdict(lambda: [[], []])
    for place, option in {**taken, **in_calls}.items():
        block = space.blocks[space.states[place][0]]
        values = [
            f"{own.data} = {value!r}" for own, value in zip(block.live, space.states[place][1:], strict=True)
        ]
        by_place[block.detail.span][option].append(", ".join(values))
    for span, (yes, no) in sorted(by_place.items(), key=lambda pair: pair[0][1:]):
        (usual, _), (rare, states) = sorted([(True, yes), (False, no)], key=lambda pair: -len(pair[1]))
        shown = "; ".join(filter(None, states[:_MOST_SHOWN])) or "the earlier branches call for it"
        more = f"; and in {len(states) - _MOST_SHOWN:,} more states" * (len(states) > _MOST_SHOWN)
        yield f"line {span.line}: " + (
            f"{usual}, but {rare} where {shown}{more}" if states else f"always {usual}"
        )
