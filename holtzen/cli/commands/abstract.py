"""`holtzen abstract`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from holtzen.cli import options as shared
from holtzen.cli.options import Outcome


def add_options(command: ArgumentParser) -> None:
    shared.add_program(command, "a Boolean expression whose atoms become predicates", given=False)
    shared.add_solving(command)
    shared.add_limits(command)
    command.add_argument("--nondeterministic", action="store_true", help="leave each open choice as *")


def run(options: Namespace) -> Outcome:
    from holtzen.api import abstract

    settings = shared.solving(options)
    return Outcome(
        abstract(Path(options.program), options.query, nondeterministic=options.nondeterministic, **settings)
    )
