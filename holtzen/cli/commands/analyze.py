"""`holtzen analyze`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from holtzen.cli import options as shared
from holtzen.cli.options import Outcome


def add_options(command: ArgumentParser) -> None:
    shared.add_program(command, "an expression, E[x], E[reward] or terminates; by default, the last two")
    command.add_argument("--domain", choices=("bayes", "reward", "invariants"), help="use only this domain")
    shared.add_predicates(command)
    shared.add_limits(command)
    shared.add_json(command)


def run(options: Namespace) -> Outcome:
    from holtzen.api import analyze

    report = analyze(
        Path(options.program),
        options.query,
        given=options.given,
        domain=options.domain,
        predicates=shared.predicates(options),
        data=shared.data(options),
    )
    return Outcome(shared.as_json(report.to_dict()) if options.json else repr(report))
