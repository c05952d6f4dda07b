"""The algebra of distribution transformers, which the `bayes` and `reward` domains share.

Only the states that a run can reach matter, and they are not known while the solver works backwards. So a
transformer is kept as the code that applies it, and a fixed point is solved once it is applied.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from holtzen.analysis.algebra import Algebra
from holtzen.analysis.hypergraph import Action, Assign, Call, Crash, HyperGraph, Point, Reward, Sample
from holtzen.analysis.solver import solve
from holtzen.analysis.states.source import ENDLESS, REJECTED, Block, Path, Rest, Writer
from holtzen.ir.node import Node

Transformer = Callable[[Path, Rest], None]

_LONGEST_PATH = 30
_WIDEST_FAN = 200
"""Past either, a new block begins, at which equal states merge."""


def _from_a_block(body: Transformer, path: Path, rest: Rest) -> None:
    path.jump(path.writer.block((body, rest), "move", lambda start: body(start, rest)))


def _kept_short(body: Transformer) -> Transformer:
    def write(path: Path, rest: Rest) -> None:
        if path.length > _LONGEST_PATH:
            _from_a_block(body, path, rest)
        else:
            body(path._replace(length=path.length + 1), rest)

    return write


class Transformers(Algebra[Transformer]):
    def __init__(self) -> None:
        self.bottom = lambda path, _: path.jump(path.writer.blocks[ENDLESS])
        self.one = lambda path, rest: rest(path)
        self.exit = cache(_exit)

    def action(self, action: Action) -> Transformer:
        return partial(_act, action) if not isinstance(action, Sample) else _sampling(action)

    def seq(self, first: Transformer, second: Transformer) -> Transformer:
        onward = cache(lambda rest: lambda path: second(path, rest))
        return _kept_short(lambda path, rest: first(path, onward(rest)))

    def cond(self, test: Node, yes: Transformer, no: Transformer) -> Transformer:
        def write(path: Path, rest: Rest) -> None:
            yes(path.within(f"if {path.values([test])[0]}:"), rest)
            no(path.within("else:"), rest)

        return _kept_short(write)

    def prob(self, chance: Node, yes: Transformer, no: Transformer) -> Transformer:
        def write(path: Path, rest: Rest) -> None:
            for side, body in zip(path.writer.draws.sides(path, chance), (yes, no), strict=True):
                body(side, rest)

        return _kept_short(write)

    def ndet(self, choice: Node, yes: Transformer, no: Transformer) -> Transformer:
        def options(rest: Rest, path: Path) -> None:
            _from_a_block(yes, path, rest)
            _from_a_block(no, path, rest)

        return lambda path, rest: path.jump(
            path.writer.block((options, rest), "choice", partial(options, rest), choice)
        )

    def call(self, call: Call, summary: Transformer) -> Transformer:
        def enter(rest: Rest, path: Path) -> None:
            passed = dict(zip(call.routine.parameters, path.values(call.arguments), strict=True))
            _from_a_block(summary, path.binding(passed), self.exit(call.routine.results))
            path.jump(path.writer.block((enter, rest, "back"), "move", rest, results=call.results))

        return lambda path, rest: path.jump(path.writer.block((enter, rest), "call", partial(enter, rest)))

    def shared(self, point: Point, value: Transformer) -> Transformer:
        # Short code is copied instead, which spares a state.
        return value if _is_brief(point) else partial(_from_a_block, value)

    def fixpoint(self, head: Point, step: Callable[[Transformer], Transformer]) -> Transformer:
        named = partial(_from_a_block, lambda path, rest: body(path, rest))
        body: Transformer = step(named)
        return named

    def applied(
        self, transformer: Transformer, results: Sequence[Node], draws: Any
    ) -> tuple[list[Block], Block]:
        """The blocks that run the transformer, and the first of them."""
        writer = Writer(draws)
        start = writer.block("start", "move", lambda path: transformer(path, self.exit(tuple(results))))
        writer.finish()
        return writer.blocks, start


def blocks_of(graph: HyperGraph, draws: Any) -> tuple[list[Block], Block]:
    algebra = Transformers()
    return algebra.applied(solve(graph, algebra)[graph.main.entry], graph.main.results, draws)


def _is_brief(point: Point, points: int = 6) -> bool:
    pending = [point]
    for _ in range(points):
        own = pending.pop()
        pending += () if own.loop else own.targets
        if not pending:
            return True
    return False


def _exit(results: tuple[Node, ...]) -> Rest:
    def leave(path: Path) -> None:
        block = path.writer.block(leave, "exit")
        block.live = dict.fromkeys(results)
        path.jump(block)

    return leave


def _sampling(sample: Sample) -> Transformer:
    def write(path: Path, rest: Rest) -> None:
        if path.fan > 1 and path.fan * (sample.draw.domain.size or _WIDEST_FAN) > _WIDEST_FAN:
            _from_a_block(write, path, rest)
        else:
            rest(path.writer.draws.sampled(path, *sample))

    return write


def _act(action: Action, path: Path, rest: Rest) -> None:
    match action:
        case Assign(values):
            rest(path.binding(dict(zip(values, path.values(list(values.values())), strict=True))))
        case Reward(amount):
            earned = path.writer.draws.amount(path, amount)
            rest(path._replace(reward=path.kept(f"{path.reward} + {earned}") if path.reward else earned))
        case Crash(check):
            path.jump(path.writer.block(check, "crash", detail=check))
        case _:
            path.jump(path.writer.blocks[REJECTED])
