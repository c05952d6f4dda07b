"""Deciding with no test, where the engines can compute both distributions."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from holtzen.inference.draws.results import describe_termination
from holtzen.inference.text import estimate
from holtzen.ir.errors import NoAnswer
from holtzen.testers.programs.products import Product, factored, total_variation
from holtzen.testers.programs.subjects import Program
from holtzen.testers.programs.tables import NEGLIGIBLE, Table, listed
from holtzen.testers.report import Report, shown
from holtzen.testers.stopping import Exhausted, Meter

_FEW_OUTCOMES = 1 << 12
_MOST_JOINT_OUTCOMES = 1 << 22

Part = tuple[list[str], dict[str, Any]]
"""Some lines of a report, and its fields."""


def compare_exactly(
    p: Program,
    q: Program,
    eps: float,
    delta: float,
    error: float,
    meter: Meter,
    generator: np.random.Generator,
) -> Report:
    """Raises NoAnswer if the engines cannot."""
    product = _product(p, q)
    differing = [part for part in product.parts if part.log_ratios.any()]
    precision = "numeric" if any(part.precision == "numeric" for part in product.parts) else "exact"
    details: dict[str, Any] = {"eps": eps, "precision": precision, "fraction": None, "outcome": None}
    remarks = [describe_termination(own.name, own.termination) for own in (p, q) if own.termination]
    if any(part.is_cut for part in product.parts):
        remarks.append(f"the tails are cut, so differences under {2 * NEGLIGIBLE:g} are not seen")
    if not differing:
        details |= {
            "total_variation": 0.0,
            "low": 0.0,
            "high": 0.0,
            "worst_ratio": 1.0,
            "worst_outcome": None,
        }
        finding = f"{p.on} has the same distribution in both  ({precision})"
        return Report("ACCEPT", "exact", 0, [finding, *remarks], details)
    if len(differing) == 1 or math.prod(len(part.p) for part in differing) <= _MOST_JOINT_OUTCOMES:
        parts = [_distance(differing, precision), _greatest_difference(product, p.name, q.name)]
    else:
        parts = [_estimated_distance(differing, delta, error, meter, generator)]
    is_close, worst = _worst_ratio(product, eps)
    extent = f", {'but only within' if is_close else 'by more than'} eps = {eps:g}" if eps else ""
    summary = [f"the distributions of {p.on} differ{extent}  ({precision})"]
    for lines, fields in [*parts, worst]:
        summary, details = summary + lines, details | fields
    return Report("ACCEPT" if is_close else "REJECT", "exact", meter.used, summary + remarks, details)


def _product(p: Program, q: Program) -> Product:
    is_wide = (
        max(p.size or 0, q.size or 0) > _FEW_OUTCOMES and max(len(p.query.nodes), len(q.query.nodes)) > 1
    )
    if is_wide and not (p.termination or q.termination):
        with suppress(NoAnswer):
            return factored(p, q)
    return Product([listed(p, q)], lambda outcomes: outcomes[0])


def _differences(parts: Sequence[Table]) -> Any:
    """P - Q, with an axis for each part."""
    return reduce(np.multiply.outer, [part.p for part in parts]) - reduce(
        np.multiply.outer, [part.q for part in parts]
    )


def _distance(differing: list[Table], precision: str) -> Part:
    """The parts that are equal add nothing to it."""
    value, fraction = min(float(np.abs(_differences(differing)).sum()) / 2, 1), None
    if len(differing) == 1 and differing[0].fractions:
        fraction = sum((abs(own - other) for own, other in differing[0].fractions), Fraction(0)) / 2
        value = float(fraction)
    words = f"total variation {estimate(precision, value, value, value, fraction)}"
    return [words], {"total_variation": value, "low": value, "high": value, "fraction": fraction}


def _estimated_distance(
    differing: list[Table], delta: float, error: float, meter: Meter, generator: np.random.Generator
) -> Part:
    try:
        value = total_variation(differing, error, delta, meter, generator)
    except Exhausted:
        words = "the total variation needs more samples: raise --max-samples or --relative-error"
        return [words], {"total_variation": None, "low": 0.0, "high": 1.0}
    words = f"total variation {value:.3g}, to a relative error of {error:g} at delta {delta:g}"
    return [words], {
        "total_variation": value,
        "low": value / (1 + error),
        "high": min(value / (1 - error), 1),
    }


def _outcome(product: Product, places: Sequence[int]) -> dict[str, Any]:
    pairs = list(zip(product.parts, places, strict=True))
    return {
        "value": product.assemble([part.outcomes[place] for part, place in pairs]),
        "p": math.prod(float(part.p[place]) for part, place in pairs),
        "q": math.prod(float(part.q[place]) for part, place in pairs),
    }


def _greatest_difference(product: Product, first: str, second: str) -> Part:
    """An equal part only scales the difference, so it takes its likeliest outcome."""
    differs = [bool(part.log_ratios.any()) for part in product.parts]
    gaps = np.abs(_differences([part for part, own in zip(product.parts, differs, strict=True) if own]))
    found = iter(np.unravel_index(gaps.argmax(), gaps.shape))
    places = [
        next(found) if own else part.p.argmax() for part, own in zip(product.parts, differs, strict=True)
    ]
    outcome = _outcome(product, list(map(int, places)))
    digits = next((n for n in range(6, 17) if f"{outcome['p']:.{n}g}" != f"{outcome['q']:.{n}g}"), 6)
    chances = f"{outcome['p']:.{digits}g} in {first}, {outcome['q']:.{digits}g} in {second}"
    return [f"differs most at {shown(outcome['value'])}: {chances}"], {"outcome": outcome}


def _worst_ratio(product: Product, eps: float) -> tuple[bool, Part]:
    """Whether every P(x)/Q(x) is within eps of 1, and the one to blame. A product's extremes are its parts'."""
    logs = [part.log_ratios for part in product.parts]
    greatest, least = (sum(float(pick(own)) for own in logs) for pick in (np.max, np.min))
    room = sum(part.rounding for part in product.parts) if eps else 0
    too_high, too_low = greatest > math.log1p(eps) + room, least < math.log1p(-eps) - room
    is_high = too_high if too_high != too_low else greatest >= -least
    outcome = _outcome(product, [int(own.argmax() if is_high else own.argmin()) for own in logs])
    with np.errstate(over="ignore"):
        ratio = float(np.exp(greatest if is_high else least))
    words = f"worst ratio P/Q {ratio:.{6 if abs(ratio - 1) > 1e-4 else 15}g} at {shown(outcome['value'])}"
    return not (too_high or too_low), ([words], {"worst_ratio": ratio, "worst_outcome": outcome})
