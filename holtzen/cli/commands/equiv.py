"""`holtzen equiv`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from holtzen.cli import options as shared
from holtzen.cli.commands import verdicts
from holtzen.cli.options import Outcome


def add_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("p", metavar="P", help="the program under test")
    add("q", metavar="Q", help="the program that it should match")
    add("--on", required=True, metavar="EXPR", help="the discrete expression to compare, such as x or (x, y)")
    add(
        "--method",
        choices=("auto", "exact", "ppcheck", "bfrsw"),
        help="by default exact if the engines can compute both distributions, and otherwise ppcheck",
    )
    shared.add_data(command)
    add("--relative-error", type=float, metavar="R", help="of the distance between wide products (0.05)")
    add("--domain-size", type=int, metavar="N", help="for bfrsw, a bound on the number of outcomes")
    verdicts.add_guarantee(command, "0 if exact, else 0.3", "0.85")
    shared.add_examples(
        command, "old.py new.py --on total", 'old.py new.py --on "(x, round(y))" --eps 0.01 --json'
    )


def run(options: Namespace) -> Outcome:
    from holtzen.testers.api import equiv

    settings = verdicts.settings(options, "relative_error", "domain_size")
    report = equiv(Path(options.p), Path(options.q), options.on, data=shared.data(options), **settings)
    return verdicts.outcome(report, options)
