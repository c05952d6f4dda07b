"""A panel for each kind of answer."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from holtzen.inference import text
from holtzen.inference.plots.style import BLUE, GREY, LITERAL, ORANGE, Panel, shortened, title
from holtzen.inference.results import Answer, Outcome, Summary

_MOST_LABELLED = 16
_MOST_STEMS = 2000
_RARE = 1e-3
_LARGEST = 1e150
"""Past this, the arithmetic of an axis could overflow."""


def probabilities(answers: Sequence[Answer]) -> Panel:
    def draw(axes: Axes) -> None:
        title(axes, "Probabilities")
        for place, answer in enumerate(answers):
            _interval(axes, place, answer)
        ends = [end or 0 for answer in answers for end in (answer.low, answer.high)]
        if 1e-290 < min(ends) < _RARE:
            axes.set_xlim(min(ends) / 10, 1)
            axes.set_xscale("log")
        else:
            axes.set_xlim(0, 1)
        labels = [f"{_subject(answer)}\n{_value(answer)}" for answer in answers]
        axes.set_yticks(range(len(answers)), labels, **LITERAL)
        axes.set_ylim(len(answers) - 0.5, -0.5)
        axes.grid(color="#e5e5e5")

    return Panel(0.7 + 0.42 * len(answers), draw)


def number(answer: Answer) -> Panel:
    def draw(axes: Axes) -> None:
        title(axes, f"{_subject(answer)}\n{_value(answer)}")
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        low, high = answer.low or 0, answer.high or 0
        if _drawable(low) and _drawable(high):
            _interval(axes, 0, answer)
            margin = max((high - low) / 2, abs(low) / 1000) or 1
            axes.set_xlim(low - margin, high + margin)
            axes.ticklabel_format(axis="x", useOffset=False)
            axes.locator_params(axis="x", nbins=5)
        else:
            axes.set_xticks([])

    return Panel(1.1, draw)


def distribution(answer: Answer) -> Panel:
    outcomes = answer.distribution or ()
    if answer.summary:
        return Panel(2.6, partial(_histogram, answer, answer.summary))
    if len(outcomes) > 2 and all(type(one.value) is not bool and _drawable(one.value) for one in outcomes):
        return Panel(2.6, partial(_stems, answer, outcomes))
    shown = text.likeliest(outcomes, _MOST_LABELLED)
    return Panel(0.9 + 0.22 * len(shown), partial(_labelled_bars, answer, shown))


def _drawable(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < _LARGEST


def _subject(answer: Answer) -> str:
    best = f" = {answer.most_probable!r}" if answer.kind == "map" else ""
    return shortened(text.subject_of(answer) + best, 50)


def _value(answer: Answer) -> str:
    value = text.estimate(answer.method, answer.value, answer.low, answer.high, answer.fraction, 6)
    return f"{value}  ({text.method_of(answer)})"


def _heading(answer: Answer, shown: int = 0) -> str:
    total = len(answer.distribution or ())
    part = f"; likeliest {shown:,} of {total:,}" if shown < total else ""
    return f"{shortened(answer.query, 30)}  ({text.method_of(answer)}{part})"


def _interval(axes: Axes, place: int, answer: Answer) -> None:
    ends = [answer.low or 0, answer.high or 0]
    axes.plot(ends, [place, place], color=BLUE, linewidth=2, marker="|", markersize=8, clip_on=False)
    if answer.value is not None:
        axes.plot([answer.value], [place], "o", color=BLUE, markersize=5, clip_on=False)


def _heights(outcomes: Sequence[Outcome]) -> list[float]:
    """Under an adversary a bar shows the least probability, and its whisker reaches the most."""
    return [one.low if one.probability is None else one.probability for one in outcomes]


def _labelled_bars(answer: Answer, shown: Sequence[Outcome], axes: Axes) -> None:
    title(axes, _heading(answer, len(shown)))
    places = range(len(shown))
    axes.barh(places, _heights(shown), color=BLUE)
    axes.hlines(places, [one.low for one in shown], [one.high for one in shown], color=ORANGE)
    axes.set_yticks(places, [shortened(repr(one.value), 30) for one in shown], **LITERAL)
    for place, one in zip(places, shown, strict=True):
        number = text.estimate(answer.method, one.probability, one.low, one.high, None, 3)
        axes.annotate(number, (one.high, place), (4, 0), textcoords="offset points", va="center", fontsize=8)
    axes.set_xlim(0, 1.3 * max((one.high for one in shown), default=0) or 1)
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(axes.get_xlim()[1], 1)])
    axes.set_ylim(max(len(shown), 2) - 0.5, -0.5)


def _stems(answer: Answer, outcomes: Sequence[Outcome], axes: Axes) -> None:
    shown = text.likeliest(outcomes, _MOST_STEMS)
    title(axes, _heading(answer, len(shown)))
    values = [float(one.value) for one in shown]
    gap = min((b - a for a, b in pairwise(sorted(set(values)))), default=1)
    axes.bar(values, _heights(shown), 0.8 * gap, color=BLUE, edgecolor=BLUE, linewidth=0.5)
    axes.vlines(values, [one.low for one in shown], [one.high for one in shown], color=ORANGE)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=all(value.is_integer() for value in values)))
    axes.set_ylabel("probability", color=GREY, fontsize=8)


def _histogram(answer: Answer, summary: Summary, axes: Axes) -> None:
    title(axes, f"{_heading(answer)}\n{text.statistics(answer, summary)[0]}")
    if not summary.masses or not all(map(_drawable, summary.edges)):
        return
    axes.stairs(summary.masses, summary.edges, fill=True, color=BLUE)
    for level in ("2.5%", "50%", "97.5%"):
        axes.axvline(
            summary.quantiles.get(level, math.nan), color=ORANGE, linestyle="-" if level == "50%" else ":"
        )
    axes.set_xlabel("the lines mark the median and the central 95%", color=GREY, fontsize=8)
    axes.set_ylabel("probability of each bin", color=GREY, fontsize=8)
