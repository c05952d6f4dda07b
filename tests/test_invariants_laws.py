"""The laws of the path algebra, as seen in the bounds that it proves; and its simplex against SciPy's."""

from fractions import Fraction
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from holtzen.analysis.bounds import Bounds
from holtzen.analysis.domains.invariants.ending import Ending
from holtzen.analysis.domains.invariants.paths import PathAlgebra
from holtzen.analysis.domains.invariants.polyhedra import Budget
from holtzen.analysis.domains.invariants.polynomials import Fact, atom, combination
from holtzen.analysis.domains.invariants.proofs import Proofs, of_result, of_reward
from holtzen.analysis.domains.invariants.system import System
from holtzen.analysis.hypergraph import Assign, Observe, Point, Reward
from holtzen.ir.domain import integers
from holtzen.ir.graph import Graph
from holtzen.ir.node import TRUE
from holtzen.ir.procedures import variable

graph, algebra = Graph(), PathAlgebra()
x = variable("x", integers(-inf, inf))
seq, ndet = algebra.seq, lambda yes, no: algebra.ndet(TRUE, yes, no)
small = st.integers(-2, 2)
chances = st.sampled_from([0.25, 0.5, 0.875])
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def assign(scale, shift):
    return algebra.action(Assign({x: graph.apply("add", graph.apply("mul", x, scale), shift)}))


def below(end, yes, no):
    return algebra.cond(graph.apply("lt", x, end), yes, no)


def prob(chance, yes, no):
    return algebra.prob(graph.node(chance), yes, no)


def repeated(shift):
    return algebra.fixpoint(Point(), lambda again: prob(0.5, seq(assign(1, shift), again), algebra.one))


values = st.recursive(
    st.builds(assign, small, small)
    | st.builds(repeated, small)
    | st.sampled_from([algebra.one, algebra.action(Reward(TRUE)), algebra.action(Observe())]),
    lambda parts: (
        st.builds(seq, parts, parts)
        | st.builds(ndet, parts, parts)
        | st.builds(below, small, parts, parts)
        | st.builds(prob, chances, parts, parts)
    ),
    max_leaves=3,
)


def meaning(value):
    system = System(seq(assign(0, 1), value), (x,), 0)
    proofs = Proofs(system, Ending(system))
    return proofs.bounds(of_result, Bounds(), Bounds()), proofs.bounds(of_reward, Bounds(0, 0), Bounds(0))


def test_meaning_tells_values_apart():
    assert meaning(ndet(assign(2, 1), prob(0.25, assign(0, 8), repeated(1))))[0] == (3, Fraction(7, 2))


@quick
@given(values, values, values)
def test_seq_is_a_monoid(a, b, c):
    assert meaning(seq(seq(a, b), c)) == meaning(seq(a, seq(b, c)))
    assert meaning(seq(algebra.one, a)) == meaning(a) == meaning(seq(a, algebra.one))


@quick
@given(values, values, values)
def test_ndet_is_a_semilattice(a, b, c):
    assert meaning(ndet(ndet(a, b), c)) == meaning(ndet(a, ndet(c, b)))
    assert meaning(ndet(a, a)) == meaning(a)


@quick
@given(values, values, values, small, chances)
def test_swapping_branches(first, a, b, end, chance):
    negated = algebra.cond(graph.apply("le", end, x), b, a)
    assert meaning(seq(first, below(end, a, b))) == meaning(seq(first, negated))
    assert meaning(prob(chance, a, b)) == meaning(prob(1 - chance, b, a))


rows = st.lists(small, min_size=3, max_size=3)


@settings(quick, max_examples=200)
@given(st.lists(st.tuples(rows, small), min_size=1, max_size=7), rows)
def test_least_values_agree_with_scipy(constraints, cost):
    def form(row):
        return combination((scale, atom(place)) for place, scale in enumerate(row, 1))

    polyhedron = Budget(10**6).polyhedron(tuple(Fact(-form(row) + end) for row, end in constraints))
    matrix, ends = zip(*constraints, strict=True)
    feasible = linprog([0, 0, 0], matrix, ends, bounds=(None, None)).success
    best = linprog(cost, matrix, ends, bounds=(None, None))
    assert polyhedron.is_empty != feasible
    assert polyhedron.least(form(cost)) == pytest.approx(
        best.fun if best.success else -inf if feasible else inf
    )
