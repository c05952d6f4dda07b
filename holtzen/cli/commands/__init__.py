"""The commands. Each is a module with `add_options` and `run`, which loads only when it is named."""

import argparse
from importlib import import_module
from typing import Any

from holtzen import __version__

_SUMMARIES = {
    "infer": "answer queries about a program",
    "abstract": "print a program's Boolean abstraction",
    "analyze": "summarise loops and recursion, and prove bounds without sampling",
    "equiv": "decide whether two programs have the same distribution",
    "sample": "print draws from a program's posterior, or solutions of a formula",
    "test-sampler": "test whether a sampler of a formula's solutions is uniform",
    "engines": "list the engines",
}

_EXAMPLES = """examples:
  holtzen infer model.py --query "x < 1" --query "E[x]"
  holtzen infer model.py --query "x < 1" --predicates predicates.txt --explain
  holtzen infer alarm.bif --query HYPOVOLEMIA --given "BP == 'LOW'"
  holtzen abstract model.py --predicate "x < 3" --nondeterministic
  holtzen analyze walk.py --query "E[steps]" --query terminates
  holtzen equiv old.py new.py --on total
  holtzen sample model.py -n 500 > draws.csv
  holtzen test-sampler features.cnf --sampler cmsgen

exit status: 0 answered or ACCEPT, 1 REJECT, 2 bad input, 3 no trustworthy answer within the limits"""


class _Parser(argparse.ArgumentParser):
    """Its arguments go into groups. Otherwise each would load the help formatter, a tenth of a small query's time."""

    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(add_help=False, formatter_class=formatter, suggest_on_error=True, **settings)
        self._groups = self.add_argument_group("arguments"), self.add_argument_group("options")
        self.add_argument("-h", "--help", action="help", help="show this help message and exit")

    def add_argument(self, *names: str, **settings: Any) -> argparse.Action:
        return self._groups[names[0].startswith("-")].add_argument(*names, **settings)


def parser(named: str | None) -> argparse.ArgumentParser:
    main = _Parser(
        prog="holtzen",
        description="Inference for probabilistic programs in plain Python.",
        epilog=_EXAMPLES,
    )
    main.add_argument("--version", action="version", version=f"holtzen {__version__}")
    commands = main.add_subparsers(prog="holtzen", dest="command", required=True, metavar="COMMAND")
    if named not in _SUMMARIES:
        for name, summary in _SUMMARIES.items():
            commands.add_parser(name, help=summary)
        return main
    module = import_module(f"{__name__}.{named.replace('-', '_')}")
    command = commands.add_parser(named, description=f"{_SUMMARIES[named].capitalize()}.")
    command.set_defaults(run=module.run)
    module.add_options(command)
    return main
