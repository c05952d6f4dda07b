"""What the commands that give a verdict share."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from holtzen.cli import options as shared
from holtzen.cli.options import Outcome

if TYPE_CHECKING:
    from holtzen.testers.report import Report

_STATUS = {"ACCEPT": 0, "REJECT": 1, "UNDECIDED": 3}


def add_guarantee(command: ArgumentParser, eps: str, eta: str) -> None:
    add = command.add_argument
    add(
        "--eps",
        type=float,
        metavar="E",
        help=f"accept if every ratio of probabilities is within E of 1 ({eps})",
    )
    add(
        "--eta",
        type=float,
        metavar="H",
        help=f"reject if the differences of probabilities sum to H or more ({eta})",
    )
    add("--delta", type=float, metavar="D", help="the greatest chance of a wrong verdict (0.001)")
    add(
        "--max-samples",
        type=int,
        metavar="N",
        help="past this many samples, the verdict is UNDECIDED (10000000)",
    )
    shared.add_seed(command)
    shared.add_limits(command)
    shared.add_json(command)


def settings(options: Namespace, *more: str) -> dict[str, Any]:
    """Those that were given. The library has the defaults."""
    names = ("eps", "eta", "delta", "max_samples", "seed", "method", *more)
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def outcome(report: Report, options: Namespace) -> Outcome:
    return Outcome(
        shared.as_json(report.to_dict()) if options.json else repr(report), _STATUS[report.verdict]
    )
