"""The options that commands share, and what they mean to the library."""

import argparse
import re
from pathlib import Path
from typing import Any, NamedTuple

BAD_INPUT, NO_ANSWER, INTERRUPTED = 2, 3, 130


class Outcome(NamedTuple):
    """What a command prints, and its exit status."""

    text: str
    status: int = 0


def _size(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*) ?([KMGT]?)I?B?", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500M or 2G")
    return float(match[1]) * 1024.0 ** " KMGT".index(match[2] or " ")


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return float(text)


def add_repeated(command: argparse.ArgumentParser, flag: str, metavar: str, text: str) -> None:
    command.add_argument(flag, action="append", default=[], metavar=metavar, help=text)


def add_examples(command: argparse.ArgumentParser, *arguments: str) -> None:
    command.epilog = "\n  ".join(["examples:", *(f"{command.prog} {own}" for own in arguments)])


def add_program(command: argparse.ArgumentParser, query_help: str, given: bool = True) -> None:
    command.add_argument("program", help="a .py model, a .ppl program, or a .bif or .bif.gz network")
    add_repeated(command, "--query", "Q", query_help)
    if given:
        add_repeated(command, "--given", "CONDITION", "more evidence, applied last")
    add_data(command)


def add_data(command: argparse.ArgumentParser) -> None:
    add_repeated(
        command, "--data", "FILE|NAME=VALUE", "input for data(): a CSV file, a JSON file, or one value"
    )


def add_predicates(command: argparse.ArgumentParser) -> None:
    add_repeated(command, "--predicates", "FILE", "a file with one predicate on each line")
    add_repeated(command, "--predicate", "P", "one predicate")


def add_engines(command: argparse.ArgumentParser) -> None:
    add_repeated(command, "--engine", "NAME", "use only the engines named; `holtzen engines` lists them")
    add_seed(command)


def add_seed(command: argparse.ArgumentParser) -> None:
    command.add_argument("--seed", type=int, default=0, metavar="N", help="the seed for sampling (0)")


def add_limits(command: argparse.ArgumentParser) -> None:
    command.add_argument("--timeout", type=_seconds, metavar="S", help="give up after this many seconds")
    command.add_argument(
        "--memory", type=_size, metavar="SIZE", help="give up past this much memory, such as 2G"
    )


def add_json(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print the report as JSON")


def add_solving(command: argparse.ArgumentParser) -> None:
    """The options that `solving` reads, but for the data."""
    add_predicates(command)
    add_engines(command)
    add = command.add_argument
    add(
        "--tolerance",
        type=float,
        default=0.01,
        metavar="T",
        help="the widest half-interval of a sampled probability (0.01)",
    )
    add(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="share heavy work among this many processes (1)",
    )
    add("--scheduler", metavar="ADDRESS", help="share it among the workers of this Dask scheduler")


def data(options: argparse.Namespace) -> dict[str, Any]:
    if not options.data:
        return {}
    from holtzen.frontend.data import read_data

    return read_data(options.data)


def predicates(options: argparse.Namespace) -> list[Path | str]:
    return [*map(Path, options.predicates), *options.predicate]


def solving(options: argparse.Namespace) -> dict[str, Any]:
    return {
        "data": data(options),
        "predicates": predicates(options),
        "engines": options.engine,
        "seed": options.seed,
        "tolerance": options.tolerance,
        "jobs": options.jobs,
        "scheduler": options.scheduler,
    }


def as_json(report: dict[str, Any]) -> str:
    import json

    text = json.dumps(report, indent=2, ensure_ascii=False)
    # Of the characters that can steer a terminal, JSON itself escapes only the first 32.
    return re.sub("[^\n -~]", lambda own: own[0] if own[0].isprintable() else json.dumps(own[0])[1:-1], text)
