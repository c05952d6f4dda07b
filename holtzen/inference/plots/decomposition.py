"""How the answers were reached: engines, the sub-queries that each solved, and their recombination."""

from collections.abc import Sequence
from textwrap import shorten

from matplotlib.axes import Axes

from holtzen.inference import text
from holtzen.inference.plots.style import GREY, LITERAL, Panel, shortened, title
from holtzen.inference.results import Part, Result

_MOST_PARTS = 16
_MOST_QUERIES = 4
_COLOURS = ("#cfe0f3", "#fbdcb8", "#cfe8c8", "#f3cccc", "#e0d3ee", "#f2ecb6", "#cdeae7")
_ENGINES_AT, _PARTS_AT, _ANSWERS_AT = 0.08, 0.46, 0.89


def decomposition(result: Result) -> Panel:
    parts = _sample(result.subqueries)
    rest = len(result.subqueries) - len(parts)
    engines = list(dict.fromkeys(part.engine for part in parts))
    parts.sort(key=lambda part: engines.index(part.engine))
    middle = (len(parts) - 1) / 2

    def draw(axes: Axes) -> None:
        title(
            axes, "Decomposition: engines, sub-queries, answers" + f" ({rest:,} more not drawn)" * bool(rest)
        )
        axes.set(xlim=(0, 1), ylim=(max(len(parts), 2) / 2 + middle, middle - max(len(parts), 2) / 2))
        axes.set_axis_off()
        for number, engine in enumerate(engines):
            colour = _COLOURS[number % len(_COLOURS)]
            places = [place for place, part in enumerate(parts) if part.engine == engine]
            level = (places[0] + places[-1]) / 2
            _box(axes, _ENGINES_AT, level, _engine_label(engine, result.subqueries), colour)
            for place in places:
                _box(axes, _PARTS_AT, place, _part_label(parts[place]), colour)
                _link(axes, level, place, middle)
        _box(axes, _ANSWERS_AT, middle, _answers_label(result), "#eeeeee")

    return Panel(0.5 + 0.68 * max(len(parts), 2), draw)


def _sample(parts: Sequence[Part]) -> list[Part]:
    """The first parts, and enough others to show every engine."""
    firsts = {part.engine: place for place, part in reversed(list(enumerate(parts)))}
    return [part for place, part in enumerate(parts) if place < _MOST_PARTS or place in firsts.values()]


def _box(axes: Axes, x: float, y: float, label: str, colour: str) -> None:
    frame = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": GREY, "linewidth": 0.6}
    axes.text(x, y, label, ha="center", va="center", color="black", bbox=frame, **LITERAL)


def _link(axes: Axes, engine: float, part: float, answers: float) -> None:
    """The bends lie between the columns, so that no line passes behind another part's box."""
    xs = [_ENGINES_AT, 0.16, 0.21, 0.71, 0.77, _ANSWERS_AT]
    axes.plot(xs, [engine, engine, part, part, answers, answers], color=GREY, linewidth=0.8)


def _engine_label(engine: str, parts: Sequence[Part]) -> str:
    seconds = sum(part.seconds for part in parts if part.engine == engine)
    return f"{shortened(engine, 16)}\n{seconds * 1000:,.1f} ms"


def _part_label(part: Part) -> str:
    value = ""
    if part.value is not None:
        value = f" = {text.estimate(part.method, part.value, part.low, part.high, part.fraction, 6)}"
    heading = f"{shortened(part.name, 30)}{value}  ({part.method})"
    details = (shorten(words, 60, placeholder=" …") for words in (text.origin_of(part), part.reason))
    return "\n".join([heading, *(shortened(words, 60) for words in details)])


def _answers_label(result: Result) -> str:
    subjects = [shortened(text.subject_of(answer), 22) for answer in result.answers]
    rest = [f"and {len(subjects) - _MOST_QUERIES:,} more"] * (len(subjects) > _MOST_QUERIES)
    return "\n".join([*subjects[:_MOST_QUERIES], *rest])
