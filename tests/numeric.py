"""Asking the numeric engines, with no sampler to fall back on."""

import textwrap
from typing import Any

import pytest
from scipy import integrate

import holtzen
from holtzen.abstraction.subquery import SubQuery, Target
from holtzen.inference.protocol import Budget, Engine, Table
from holtzen.ir.node import Node

ANALYTIC = ("elimination", "analytic")
QUADRATURE = ("elimination", "sdd", "quadrature")


def ask(engines: tuple[str, ...], program: str, *queries: str, **data: Any) -> list[Any]:
    source = "import math\nfrom holtzen import *\n" + textwrap.dedent(program) + "\n"
    return holtzen.infer(source, *queries, engines=engines, data=data).answers


def check(engines: tuple[str, ...], program: str, expected: dict[str, float], **data: Any) -> None:
    """Each query must come out to a tenth of the promised error."""
    for answer, value in zip(ask(engines, program, *expected, **data), expected.values(), strict=True):
        assert answer.value == pytest.approx(value, rel=1e-7, abs=0 if value else 1e-12), answer.query


def solve(engine: Engine, targets: list[Target], observations: list[Node]) -> list[Table]:
    subquery = SubQuery(targets, observations, True)
    return list(engine.solve(subquery, engine.bid(subquery), Budget(1e7, 0, 0))[0])


def quad(function: Any, *edges: float) -> float:
    pieces = zip(edges, edges[1:], strict=False)
    return float(sum(integrate.quad(function, a, b, epsabs=0, epsrel=1e-11, limit=200)[0] for a, b in pieces))
