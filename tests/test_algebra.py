"""The laws of the pre-Markov algebra, and the solver under a domain of a user's own."""

import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import holtzen
from holtzen.analysis import Assign, Iterated, Observe, Reward, Sample, solve
from holtzen.analysis.bounds import Bounds
from holtzen.analysis.domains import reward
from holtzen.analysis.domains.bayes import Solved
from holtzen.analysis.hypergraph import HyperGraph, Routine
from holtzen.analysis.states.listing import Listing
from holtzen.analysis.states.space import Space
from holtzen.analysis.states.transformers import Transformers
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.domain import integers
from holtzen.ir.graph import Graph
from holtzen.ir.procedures import variable

GRAPH, ALGEBRA = Graph(), Transformers()
X, CHOICE = variable("x", integers(0, 2)), GRAPH.nondet()
ACTIONS = [
    Assign({X: GRAPH.apply("mod", GRAPH.apply("add", X, 1), 3)}),
    Assign({X: GRAPH.node(0)}),
    Sample(X, GRAPH.draw(DISTRIBUTIONS["unif"], [0, 1])),
    Reward(X),
    Observe(),
]
tests = st.sampled_from([GRAPH.apply("lt", X, 1), GRAPH.apply("eq", X, 2)])
chances = st.sampled_from([0, 0.25, 0.5, 1])


def loop(test, body):
    return ALGEBRA.fixpoint(None, lambda head: ALGEBRA.cond(test, ALGEBRA.seq(body, head), ALGEBRA.one))


def programs(adversarial):
    def larger(part):
        return st.one_of(
            st.builds(ALGEBRA.seq, part, part),
            st.builds(ALGEBRA.cond, tests, part, part),
            st.builds(ALGEBRA.prob, chances.map(GRAPH.node), part, part),
            st.builds(loop, tests, part),
            *[st.builds(ALGEBRA.ndet, st.just(CHOICE), part, part)] * adversarial,
        )

    return st.recursive(
        st.sampled_from([ALGEBRA.one, ALGEBRA.bottom, *map(ALGEBRA.action, ACTIONS)]), larger, max_leaves=4
    )


def solved(program, start):
    listing = Listing(HyperGraph(Routine((), (), None)), exact=True)
    whole = ALGEBRA.seq(ALGEBRA.action(Assign({X: GRAPH.node(start)})), program)
    blocks, first = ALGEBRA.applied(whole, [X], listing)
    return Solved(Space(blocks, (first.number,), listing, 1000), object)


def as_bayes(program):
    def row(own):
        return dict(zip(own.results, own.endings.exits, strict=True)), own.endings.endless

    return [row(solved(program, start)) for start in range(3)]


def as_reward(program):
    def row(own):
        try:
            yield reward.termination(own).bounds
            yield own.can_reject or reward.total(own, False, False).bounds
            yield reward.mean(own, [x for (x,) in own.results], Bounds(0, 2)).bounds
        except reward.NoRun:
            yield None

    return [list(row(solved(program, start))) for start in range(3)]


@pytest.mark.parametrize(("meaning", "adversarial"), [(as_bayes, False), (as_reward, True)])
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(data=st.data(), test=tests, chance=chances)
def test_laws(meaning, adversarial, data, test, chance):
    a, b, c = (data.draw(programs(adversarial)) for _ in range(3))
    seq, one = ALGEBRA.seq, ALGEBRA.one

    def ndet(yes, no):
        return ALGEBRA.ndet(CHOICE, yes, no)

    laws = [
        (seq(seq(a, b), c), seq(a, seq(b, c))),
        (seq(one, a), a),
        (seq(a, one), a),
        (ALGEBRA.cond(test, a, b), ALGEBRA.cond(GRAPH.negate(test), b, a)),
        (ALGEBRA.prob(GRAPH.node(chance), a, b), ALGEBRA.prob(GRAPH.node(1 - chance), b, a)),
        (loop(test, a), ALGEBRA.cond(test, seq(a, loop(test, a)), one)),
    ]
    if adversarial:
        laws += [(ndet(a, a), a), (ndet(a, b), ndet(b, a)), (ndet(ndet(a, b), c), ndet(a, ndet(b, c)))]
    for left, right in laws:
        assert meaning(left) == meaning(right)


def test_the_meanings_tell_programs_apart():
    step, earn = ALGEBRA.action(ACTIONS[0]), ALGEBRA.action(ACTIONS[3])
    assert as_bayes(step)[2] == ({(0,): 1}, 0)
    assert as_reward(ALGEBRA.ndet(CHOICE, earn, step))[2] == [(1, 1), (0, 2), (0, 2)]


class MostDraws(Iterated):
    """An upper bound on the expected number of flips, which ignores the data."""

    bottom = one = 0

    def action(self, action):
        return 0

    def seq(self, first, second):
        return first + second

    def cond(self, test, yes, no):
        return max(yes, no)

    ndet = cond

    def prob(self, chance, yes, no):
        return 1 + Fraction(chance.data) * yes + (1 - Fraction(chance.data)) * no

    def leq(self, lesser, greater):
        return lesser <= greater

    def widen(self, kind, old, new, rounds):
        return math.ceil(new) if rounds < 20 else math.inf


@pytest.mark.parametrize(
    ("source", "most"),
    [
        ("x = 0\nwhile flip(0.5): x += 1\n", 2),
        ("def f():\n    if flip(0.25):\n        f()\n        f()\nx = f()\n", 2),
        ("x = 0\nwhile x < 9: x = x + 1 if flip(0.5) else 0\n", math.inf),
    ],
)
def test_a_domain_of_ones_own(source, most):
    graph = holtzen.compile(source).hypergraph()
    assert solve(graph, MostDraws())[graph.main.entry] == most
