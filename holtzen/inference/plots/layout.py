"""Panels on a figure that belongs to no pyplot window."""

from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from holtzen.inference.plots import answers as panels
from holtzen.inference.plots.decomposition import decomposition
from holtzen.inference.plots.style import GREY, LITERAL, Panel
from holtzen.inference.results import Result
from holtzen.inference.text import NO_ANSWERS

_INCHES_WIDE = 9
_INCHES_AROUND = 0.1
_MOST_PANELS = 24
"""Of each kind."""


class Picture(Figure):
    def encoded(self, format: str) -> bytes:
        buffer = BytesIO()
        self.savefig(buffer, format=format, dpi=120)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        return self.encoded("png")


def draw(result: Result, explain: bool) -> Picture:
    rows = _answer_rows(result)
    if explain:
        rows.append([decomposition(result) if result.subqueries else _note("No engine was needed.")])
    heights = [max(panel.inches for panel in row) + 2 * _INCHES_AROUND for row in rows]
    layout = ConstrainedLayoutEngine(h_pad=_INCHES_AROUND, w_pad=_INCHES_AROUND)
    figure = Picture(figsize=(_INCHES_WIDE, sum(heights)), layout=layout)
    strips = figure.subfigures(len(rows), 1, squeeze=False, height_ratios=heights, hspace=0)
    for row, (strip,) in zip(rows, strips, strict=True):
        for panel, axes in zip(row, strip.subplots(1, len(row), squeeze=False)[0], strict=True):
            panel.draw(axes)
    return figure


def _answer_rows(result: Result) -> list[list[Panel]]:
    chances = [answer for answer in result.answers if answer.kind in ("probability", "map")]
    tables = [answer for answer in result.answers if answer.kind == "distribution"]
    numbers = [answer for answer in result.answers if answer.kind in ("mean", "variance", "log_evidence")]
    rows = [[panels.probabilities(chances[:_MOST_PANELS])]] if chances else []
    rows += _in_pairs([panels.number(answer) for answer in numbers[:_MOST_PANELS]])
    rows += _in_pairs([panels.distribution(answer) for answer in tables[:_MOST_PANELS]])
    if rest := sum(len(kind[_MOST_PANELS:]) for kind in (chances, tables, numbers)):
        rows.append([_note(f"and {rest:,} more answers, which are not drawn")])
    return rows or [[_note(NO_ANSWERS)]]


def _in_pairs(panels: list[Panel]) -> list[list[Panel]]:
    return [panels[start : start + 2] for start in range(0, len(panels), 2)]


def _note(text: str) -> Panel:
    def draw_note(axes: Axes) -> None:
        axes.set_axis_off()
        axes.text(0, 0.5, text, va="center", color=GREY, **LITERAL)

    return Panel(0.5, draw_note)
