"""`holtzen test-sampler`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from holtzen.cli import options as shared
from holtzen.cli.commands import verdicts
from holtzen.cli.commands.sample import SAMPLERS, add_call_timeout
from holtzen.cli.options import Outcome


def add_options(command: ArgumentParser) -> None:
    command.add_argument("formula", help="a DIMACS file")
    choice = command.add_argument_group("the sampler under test").add_mutually_exclusive_group(required=True)
    choice.add_argument("--sampler", metavar="NAME", help=SAMPLERS)
    choice.add_argument(
        "--command",
        dest="external",
        metavar="CMD",
        help="a program that prints {n} solutions of {formula}, one a line, given a {seed}; or writes {output}",
    )
    add = command.add_argument
    add(
        "--method",
        choices=("batch", "barbarik"),
        help="the sequential pair test (batch), or the published one",
    )
    add("--no-audit", action="store_true", help="run the pair test alone")
    add_call_timeout(command)
    verdicts.add_guarantee(command, "0.6", "0.9")
    shared.add_examples(
        command,
        "features.cnf --sampler cmsgen",
        'features.cnf --command "./sampler --samples {n} --seed {seed} --out {output} {formula}" --json',
    )


def run(options: Namespace) -> Outcome:
    from holtzen.testers.api import test_sampler

    settings = verdicts.settings(options, "sampler", "call_timeout", "timeout")
    report = test_sampler(
        Path(options.formula), command=options.external, audit=not options.no_audit, **settings
    )
    return verdicts.outcome(report, options)
