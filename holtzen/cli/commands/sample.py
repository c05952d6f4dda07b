"""`holtzen sample`."""

from __future__ import annotations

import io
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from holtzen.cli import options as shared
from holtzen.cli.options import Outcome


def add_options(command: ArgumentParser) -> None:
    shared.add_program(command, "an expression to draw; by default, every random variable")
    command.add_argument("-n", type=int, default=1000, help="how many draws (1000)")
    shared.add_engines(command)
    shared.add_limits(command)


def run(options: Namespace) -> Outcome:
    from holtzen.api import sample

    draws = sample(
        Path(options.program),
        options.query,
        n=options.n,
        given=options.given,
        data=shared.data(options),
        engines=options.engine,
        seed=options.seed,
    )
    print(draws.description, file=sys.stderr)
    text = io.StringIO()
    draws.to_csv(text)
    return Outcome(text.getvalue().removesuffix("\n"))
