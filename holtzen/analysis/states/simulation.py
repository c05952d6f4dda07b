"""Following one outcome of each draw. An adversary tosses a coin."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from holtzen.analysis.hypergraph import HyperGraph
from holtzen.analysis.states.source import UNEXPLORED, Block, Path, State
from holtzen.analysis.states.transformers import blocks_of
from holtzen.ir.node import Node

_BATCH = 1024


class Drawing:
    def __init__(self, seed: int) -> None:
        self.generator = np.random.default_rng(seed)
        self.uniform = _buffered(self.generator.random)

    def amount(self, path: Path, node: Node) -> str:
        return path.values([node])[0]

    def sides(self, path: Path, chance: Node) -> Iterator[Path]:
        yield path.within(f"if {path.writer.constant(self.uniform)}() < {path.values([chance])[0]}:")
        yield path.within("else:")

    def sampled(self, path: Path, variable: Node, draw: Node) -> Path:
        operands = draw.args
        function: Callable[..., Any] = partial(self._row if draw.op == "table" else self._one, draw)
        if draw.op == "draw" and all(arg.op == "const" for arg in operands):
            fixed, operands = [arg.data for arg in operands], ()
            function = _buffered(lambda size: draw.data.sample(self.generator, size, *fixed))
        value = path.kept(f"{path.writer.constant(function)}({', '.join(path.values(operands))})")
        return path.binding({variable: value})

    def _one(self, draw: Node, *parameters: Any) -> Any:
        return np.asarray(draw.data.sample(self.generator, None, *parameters)).item()

    def _row(self, table: Node, *parents: Any) -> Any:
        row = table.data.given[
            tuple(own.domain.position(at) for own, at in zip(table.args, parents, strict=True))
        ]
        totals = row.cumsum()
        return table.domain.values[int(totals.searchsorted(self.uniform() * totals[-1], "right"))]


def _buffered(sample: Callable[[int], Any]) -> Callable[[], Any]:
    def values() -> Iterator[Any]:
        size = 16
        while True:
            yield from sample(size := min(2 * size, _BATCH)).tolist()

    return values().__next__


class Simulation:
    def __init__(self, graph: HyperGraph, seed: int) -> None:
        self._drawing = Drawing(seed)
        self.blocks, self._start = blocks_of(graph, self._drawing)
        self.steps = 0

    def run(self, most_steps: int) -> tuple[Block, State, Any]:
        """The block in which one run ends, its results, and its reward."""
        blocks, coin = self.blocks, self._drawing.uniform
        state, total, waiting = (self._start.number,), 0, list[State]()
        for steps in range(most_steps):
            block = blocks[state[0]]
            if block.function:
                try:
                    moves = block.function(state)
                except OverflowError:
                    break
                if block.kind == "call":
                    waiting.append(moves[1][2])
                _, reward, state = moves[block.kind == "choice" and coin() < 0.5]
                total += reward
            elif waiting and block.kind == "exit":
                state = waiting.pop() + state[1:]
            else:
                self.steps += steps
                return block, state[1:], total
        self.steps += most_steps
        return blocks[UNEXPLORED], (), total
