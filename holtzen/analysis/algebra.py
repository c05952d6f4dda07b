"""The pre-Markov algebra: what a domain supplies.

A value summarises all that happens from a point to its routine's exit. The laws, which the tests check:
`seq` is a monoid with `one`; `ndet` is associative, commutative and idempotent; and swapping the branches of
`cond` negates its test, and of `prob` complements its chance.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

from holtzen.analysis.hypergraph import Action, Call, Cond, Point, Prob
from holtzen.ir.errors import NoAnswer
from holtzen.ir.node import Node

Head = Literal["cond", "prob", "other"]

MOST_ROUNDS = 10_000


class Algebra[V](ABC):
    bottom: V
    """A run that never ends."""
    one: V
    """A run that does nothing."""

    @abstractmethod
    def action(self, action: Action) -> V: ...

    @abstractmethod
    def seq(self, first: V, second: V) -> V: ...

    @abstractmethod
    def cond(self, test: Node, yes: V, no: V) -> V: ...

    @abstractmethod
    def prob(self, chance: Node, yes: V, no: V) -> V: ...

    @abstractmethod
    def ndet(self, choice: Node, yes: V, no: V) -> V: ...

    @abstractmethod
    def fixpoint(self, head: Point, step: Callable[[V], V]) -> V:
        """The value at the head of a loop or a recursion. `step` gives it from a value assumed there.

        The points inside keep the values from the last call of `step`.
        """

    def call(self, call: Call, summary: V) -> V:
        """A routine's summary as its caller sees it. A domain that tracks variables must bind them here."""
        return summary

    def shared(self, point: Point, value: V) -> V:
        """The value at a point where paths join. A symbolic domain can name it, so as not to copy it."""
        return value


class Iterated[V](Algebra[V]):
    """A domain whose fixed points are found by iterating from `bottom`, with widening."""

    @abstractmethod
    def leq(self, lesser: V, greater: V) -> bool: ...

    @abstractmethod
    def widen(self, kind: Head, old: V, new: V, rounds: int) -> V:
        """A value no less than either, such that iteration ends. `kind` is that of the head's edge."""

    def fixpoint(self, head: Point, step: Callable[[V], V]) -> V:
        kind: Head = (
            "cond" if isinstance(head.edge, Cond) else "prob" if isinstance(head.edge, Prob) else "other"
        )
        value = self.bottom
        for rounds in range(MOST_ROUNDS):
            if self.leq(following := step(value), value):
                return value
            value = self.widen(kind, value, following, rounds)
        cause = f"the domain {type(self).__name__} has not settled after {MOST_ROUNDS:,} rounds"
        raise NoAnswer(cause, head.loop.span if head.loop else None, "Make its widening coarser.")
