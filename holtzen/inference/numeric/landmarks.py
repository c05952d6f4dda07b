"""Hints about where a draw matters: the peaks of the observed densities."""

from collections.abc import Iterator

import numpy as np

from holtzen.inference.numeric.cuts import Cutter
from holtzen.inference.numeric.problem import Problem, Sheet, finite_draws, sheets
from holtzen.ir.graph import Graph
from holtzen.ir.node import TRUE, Node

_SCALES = 3.0


def landmarks(problem: Problem, graph: Graph, draw: Node, alone: bool) -> list[Node]:
    """Points on either side of the peaks of some observations.

    A mixture or a heavy tail gives the likelihood a floor, from which a narrow peak cannot be seen.
    """
    mixed = bool(finite_draws(problem.nodes()))
    most = 12 if alone else 3
    cutter = Cutter(graph, draw)
    candidates = [
        (sheet, density)
        for sheet in sheets(problem.observations)
        for density in sheet.densities
        if density.data.symmetric
        and (mixed or density.data.name != "normal" or density.args[0] is not TRUE)
        and (cutter.moves(density.args[1]) or cutter.moves(density.args[-2]))
    ]
    candidates.sort(key=lambda pair: pair[1].args[1].data if pair[1].args[1].op == "const" else 0)
    chosen = [candidates[place] for place in _evenly(len(candidates), most)]
    for sheet, density in chosen:
        for point, centre, scale in _some_rows(graph, sheet, density, most // len(chosen)):
            for side in (-_SCALES, _SCALES):
                cutter.cut_meetings(centre, graph.apply("add", point, graph.apply("mul", side, scale)))
    points = list(cutter.points)
    return [points[place] for place in _evenly(len(points), 4 * most)]


def _evenly(count: int, most: int) -> list[int]:
    return [int((place + 0.5) * count / min(count, most)) for place in range(min(count, most))]


def _some_rows(graph: Graph, sheet: Sheet, density: Node, most: int) -> Iterator[list[Node]]:
    order = np.argsort(sheet.columns.get(density.args[1], np.arange(sheet.rows)))
    for row in order[_evenly(sheet.rows, most)]:
        cells = {column: graph.node(values[row].item()) for column, values in sheet.columns.items()}
        yield graph.substitute([density.args[1], *density.args[-2:]], cells)
