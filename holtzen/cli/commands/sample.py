"""`holtzen sample`."""

import io
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from holtzen.cli import options as shared
from holtzen.cli.options import Outcome
from holtzen.ir.errors import InputError

if TYPE_CHECKING:
    from holtzen.inference.draws.results import Draws

SAMPLERS = "auto (exact, or else unigen), exact, unigen, cmsgen, cover or blocking"


def add_call_timeout(command: ArgumentParser) -> None:
    text = "the longest that one call of an outside sampler may take (60 for a command, else 600; 80%% of --timeout)"
    command.add_argument("--call-timeout", type=float, metavar="S", help=text)


def add_options(command: ArgumentParser) -> None:
    shared.add_program(command, "an expression to draw; by default, every random variable")
    command.add_argument("-n", type=int, default=1000, help="how many draws (1000)")
    shared.add_engines(command)
    shared.add_limits(command)
    group = command.add_argument_group("where the program is a formula, in a .cnf or .dimacs file")
    group.add_argument("--sampler", metavar="NAME", help=SAMPLERS)
    text = (
        "report the share of the satisfiable combinations of T literals that the solutions show; "
        "with no --sampler, the solutions are chosen to cover, and are not uniform"
    )
    group.add_argument("--coverage", type=int, metavar="T", help=text)
    form = group.add_mutually_exclusive_group()
    form.add_argument("--csv", action="store_true", help="print CSV in place of lines of literals")
    form.add_argument("--json", action="store_true", help="print the solutions and the coverage as JSON")
    add_call_timeout(command)
    shared.add_examples(
        command,
        'model.py -n 500 --query x --given "y > 0" > draws.csv',
        "features.cnf -n 10000 > solutions.txt",
        "features.cnf -n 100 --coverage 2 --csv",
    )


def run(options: Namespace) -> Outcome:
    from holtzen.testers.api import is_formula, sample

    path = Path(options.program)
    if options.json and not is_formula(path):
        raise InputError("--json is for formulas: a program's draws are printed as CSV")
    draws = sample(
        path,
        options.query,
        n=options.n,
        given=options.given,
        sampler=options.sampler,
        coverage=options.coverage,
        call_timeout=options.call_timeout,
        timeout=options.timeout,
        data=shared.data(options),
        engines=options.engine,
        seed=options.seed,
    )
    print(draws.description, file=sys.stderr)
    return Outcome((_solutions(draws, options) if is_formula(path) else _csv(draws)).removesuffix("\n"))


def _solutions(draws: Draws, options: Namespace) -> str:
    from holtzen.testers.formulas.solutions import Solutions

    assert isinstance(draws, Solutions)
    if draws.coverage:
        print(draws.coverage, file=sys.stderr)
        if not options.sampler:
            print("--sampler auto draws uniformly, or as weighted, and covers less", file=sys.stderr)
    if options.json:
        return shared.as_json(draws.to_dict())
    return _csv(draws) if options.csv else draws.to_dimacs()


def _csv(draws: Draws) -> str:
    text = io.StringIO()
    draws.to_csv(text)
    return text.getvalue()
