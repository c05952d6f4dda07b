"""Plots as files. This module imports without matplotlib, which is optional."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from holtzen.inference.results import Result
from holtzen.ir.errors import InputError
from holtzen.system.files import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg")


def require_plottable(path: str | os.PathLike[str] | None) -> None:
    """What can be checked before any work is spent on the answers."""
    if path is not None and Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in {' or '.join(_SUFFIXES)}")
    if path is not None and not os.path.isdir(Path(path).parent):  # noqa: PTH112 - it never raises.
        raise InputError(f"{path}: cannot be written: there is no folder {Path(path).parent}")
    if find_spec("matplotlib") is None:
        raise InputError("plots need matplotlib", advice="Install it: pip install matplotlib")


def plot(result: Result, path: str | os.PathLike[str] | None, explain: bool) -> Figure:
    require_plottable(path)
    from holtzen.inference.plots.layout import draw

    figure = draw(result, explain)
    if path is not None:
        write_whole(path, figure.encoded(Path(path).suffix.lower()[1:]))
    return figure
