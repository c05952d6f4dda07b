"""The commands and their options."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable

from holtzen import __version__

_EXAMPLES = """examples:
  holtzen infer model.py --query "x < 1" --query "E[x]"
  holtzen infer model.py --query "x < 1" --predicates predicates.txt --explain
  holtzen infer alarm.bif --query HYPOVOLEMIA --given "BP == 'LOW'"
  holtzen abstract model.py --predicate "x < 3" --nondeterministic
  holtzen sample model.py -n 500 > draws.csv

exit status: 0 answered, 2 bad input, 3 no trustworthy answer within the limits"""


def _size(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*) ?([KMGT]?)I?B?", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500M or 2G")
    return float(match[1]) * 1024.0 ** " KMGT".index(match[2] or " ")


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return float(text)


def _add_options(command: argparse.ArgumentParser, query_help: str, predicates: bool = True) -> None:
    def repeated(flag: str, metavar: str, text: str) -> None:
        command.add_argument(flag, action="append", default=[], metavar=metavar, help=text)

    def single(flag: str, kind: Callable[[str], object], default: object, metavar: str, text: str) -> None:
        command.add_argument(flag, type=kind, default=default, metavar=metavar, help=text)

    command.add_argument("program", help="a .py model, a .ppl program, or a .bif or .bif.gz network")
    repeated("--query", "Q", query_help)
    if not command.prog.endswith("abstract"):
        repeated("--given", "CONDITION", "more evidence, applied last")
    repeated("--data", "FILE|NAME=VALUE", "input for data(): a CSV file, a JSON file, or one value")
    repeated("--engine", "NAME", "use only the engines named; `holtzen engines` lists them")
    single("--seed", int, 0, "N", "the seed for sampling (0)")
    single("--timeout", _seconds, None, "S", "give up after this many seconds")
    single("--memory", _size, None, "SIZE", "give up past this much memory, such as 2G")
    if predicates:
        repeated("--predicates", "FILE", "a file with one predicate on each line")
        repeated("--predicate", "P", "one predicate")
        single("--tolerance", float, 0.01, "T", "the widest half-interval of a sampled probability (0.01)")
        single("--jobs", int, 1, "N", "solve heavy sub-queries on this many processes (1)")
        single("--scheduler", str, None, "ADDRESS", "solve them on the workers of this Dask scheduler")


def _infer(command: argparse.ArgumentParser) -> None:
    _add_options(
        command, "an expression, E[x], Var[x], MAP[a, b] or log_evidence; by default, every random variable"
    )
    command.add_argument(
        "--explain", action="store_true", help="also show the Boolean program and each sub-query"
    )
    command.add_argument("--json", action="store_true", help="print the report as JSON")
    command.add_argument("--plot", metavar="FILE", help="also draw the answers, as a .png or .svg file")


def _abstract(command: argparse.ArgumentParser) -> None:
    _add_options(command, "a Boolean expression whose atoms become predicates")
    command.add_argument("--nondeterministic", action="store_true", help="leave each open choice as *")


def _sample(command: argparse.ArgumentParser) -> None:
    _add_options(command, "an expression to draw; by default, every random variable", predicates=False)
    command.add_argument("-n", type=int, default=1000, help="how many draws (1000)")


_COMMANDS: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None]]] = {
    "infer": ("answer queries about a program", _infer),
    "abstract": ("print a program's Boolean abstraction", _abstract),
    "sample": ("print draws from the posterior, as CSV", _sample),
    "engines": ("list the engines", lambda _: None),
}


def parser(command: str | None) -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        prog="holtzen",
        description="Inference for probabilistic programs in plain Python.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    main.add_argument("--version", action="version", version=f"holtzen {__version__}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    # Setting a command up takes a millisecond or two, so only the one that is named gets its options.
    for name, (summary, set_up) in _COMMANDS.items():
        if name == command or command not in _COMMANDS:
            set_up(commands.add_parser(name, help=summary))
    return main
