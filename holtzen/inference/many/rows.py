"""Queries under each of many rows of evidence: by one circuit where the model is finite."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from holtzen.abstraction.subquery import Target
from holtzen.inference import tables
from holtzen.inference.circuits.compiled import Repeated
from holtzen.inference.many.columns import UNOBSERVED, Columns, codes, read_columns
from holtzen.inference.many.listing import Listing, is_listable
from holtzen.inference.many.one_by_one import one_by_one
from holtzen.inference.many.results import RowAnswer, RowResults, as_key
from holtzen.inference.many.slots import Scope, Slotted, with_slots
from holtzen.inference.planner import Unsolved
from holtzen.ir.errors import InputError, Source
from holtzen.ir.node import TRUE, Node
from holtzen.ir.program import Query
from holtzen.ir.weights import Array
from holtzen.system.progress import counted

if TYPE_CHECKING:
    from holtzen.inference.model import Model


def infer_rows(
    model: Model, queries: Sequence[Source] | None, given: Sequence[Source], rows: Any
) -> RowResults:
    columns = read_columns(rows)
    program = model.program(queries, given)
    shown = _shown(model, columns, given)
    listings = {name: Listing(query) for name, query in shown.items() if is_listable(query)}
    coded = {name: codes(name, columns, listing) for name, listing in listings.items()}
    seen = [(listings[name], own) for name, own in coded.items() if (own != UNOBSERVED).any()]
    results = None
    if (
        len(listings) == len(shown)
        and all(map(is_listable, program.queries))
        and not (program.adversarial or program.cuts)
    ):
        evidence = tuple(own.holds for own in program.observations if own.holds is not TRUE)
        results = _by_circuit(model, program.queries, evidence, seen, columns)
    if results is None:
        results = one_by_one(model, queries, given, columns, listings, coded)
    if not results.possible.any():
        model.asked([], given).infer()  # The fault may not lie with the rows.
    return results


def _shown(model: Model, columns: Columns, given: Sequence[Source]) -> dict[str, Query]:
    queries = model.program([Source("<column>", name.strip()) for name in columns.cells], given).queries
    for query in queries:
        if query.kind not in ("probability", "distribution"):
            advice = "Name each column by a variable or an expression."
            raise InputError(f"{query.text} is not a value that can be observed", query.span, advice)
    return dict(zip(columns.cells, queries, strict=True))


def _by_circuit(
    model: Model,
    queries: Sequence[Query],
    evidence: tuple[Node, ...],
    seen: Sequence[tuple[Listing, Array]],
    columns: Columns,
) -> RowResults | None:
    listings, count = list(map(Listing, queries)), len(columns.labels)
    targets = tuple(dict.fromkeys(Target(listing.cells) for listing in listings)) or (Target(()),)
    key = (targets, evidence, tuple(listing.cells for listing, _ in seen))
    slotted = model.row_circuits.kept(key, lambda: _compile(model, *key))
    if slotted is None:
        return None
    shares = {target: np.empty((int(np.prod(target.shape)), count)) for target in targets}
    log_evidence = np.empty(count)
    for start in counted("rows", range(0, count, slotted.rows_at_once)):
        part = slice(start, start + slotted.rows_at_once)
        allowed = [
            (listing.places[:, None] == own[part]) | (own[part] == UNOBSERVED) for listing, own in seen
        ]
        for whole, table in zip(shares.values(), slotted.tables(allowed), strict=True):
            logs, total, _ = tables.shares(table, tables.cell_axes(table))
            whole[:, part], log_evidence[part] = np.exp(logs).reshape(len(whole), -1), total + table.log_scale
    possible = log_evidence > -np.inf
    answers = [
        _answer(query, listing, shares[Target(listing.cells)], log_evidence)
        for query, listing in zip(queries, listings, strict=True)
    ]
    return RowResults(answers, possible, columns.labels)


def _compile(
    model: Model, targets: Sequence[Target], evidence: Sequence[Node], scopes: Sequence[Scope]
) -> Slotted | None:
    model.planner.begin()
    subquery, slots = with_slots(targets, evidence, scopes, Repeated)
    try:
        return (
            Slotted(model.planner.compile(subquery, False)[0], slots)
            if subquery.finite and subquery.nodes
            else None
        )
    except Unsolved:
        return None


def _answer(query: Query, listing: Listing, shares: Array, log_evidence: Array) -> RowAnswer:
    """`shares` has the axes (cells, rows)."""
    possible, values = log_evidence > -np.inf, listing.values
    if len(values) < len(shares):
        by_cell, shares = shares, np.zeros((len(values), len(possible)))
        np.add.at(shares, listing.places, by_cell)
    answer, blank = RowAnswer(query.text, query.kind, "exact"), np.where(possible, 0, np.nan)
    if query.kind == "distribution":
        pairs = zip(values, shares, strict=True)
        return answer._replace(distribution={as_key(value): own + blank for value, own in pairs if own.any()})
    if query.kind == "map":
        best = zip(shares.argmax(axis=0).tolist(), possible.tolist(), strict=True)
        answer = answer._replace(most_probable=[values[place] if known else None for place, known in best])
        number = shares.max(axis=0)
    else:
        number = log_evidence if query.kind == "log_evidence" else _moment(values, shares, query.kind)
    return answer._replace(value=number + blank, low=number + blank, high=number + blank)


def _moment(values: Sequence[Any], shares: Array, kind: str) -> Array:
    """A probability is the mean of a Boolean."""

    def mean(numbers: Array) -> Array:
        return np.asarray((np.where(shares > 0, numbers, 0) * shares).sum(axis=0))

    numbers = np.array(values, float)[:, None]
    with np.errstate(invalid="ignore", over="ignore"):
        return mean((numbers - mean(numbers)) ** 2) if kind == "variance" else mean(numbers)
