"""What all panels share."""

from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from holtzen.inference.text import printable

BLUE, ORANGE, GREY = "#4c78a8", "#e08a2e", "#555555"

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": 9}
"""For text from a model, in which `$` is only a character."""


class Panel(NamedTuple):
    inches: float
    draw: Callable[[Axes], None]


def shortened(text: str, most: int) -> str:
    text = printable(text.replace("\n", " "))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most - most // 2 - 1) :]}"


def title(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="left", **LITERAL)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
