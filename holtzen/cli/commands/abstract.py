"""`holtzen abstract`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from holtzen.cli import options as shared
from holtzen.cli.options import Outcome


def add_options(command: ArgumentParser) -> None:
    shared.add_program(command, "a Boolean expression whose atoms become predicates", given=False)
    shared.add_solving(command)
    shared.add_limits(command)
    command.add_argument("--nondeterministic", action="store_true", help="leave each open choice as *")
    shared.add_examples(
        command,
        'model.py --predicate "x < 3" --nondeterministic',
        'model.py --predicates predicates.txt --query "x < 1" > boolean.ppl',
    )


def run(options: Namespace) -> Outcome:
    from holtzen.api import abstract
    from holtzen.inference.text import printable

    settings = shared.solving(options)
    text = abstract(
        Path(options.program), options.query, nondeterministic=options.nondeterministic, **settings
    )
    # A control character can only be in a string, where its escape means the same. A tab may be a mere space.
    return Outcome("\t".join(map(printable, text.split("\t"))))
