"""`holtzen infer`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from holtzen.cli import options as shared
from holtzen.cli.options import Outcome


def add_options(command: ArgumentParser) -> None:
    shared.add_program(
        command, "an expression, E[x], Var[x], MAP[a, b] or log_evidence; by default, every random variable"
    )
    shared.add_solving(command)
    shared.add_limits(command)
    command.add_argument(
        "--explain", action="store_true", help="also show the Boolean program and each sub-query"
    )
    command.add_argument("--plot", metavar="FILE", help="also draw the answers, as a .png or .svg file")
    shared.add_json(command)
    shared.add_examples(
        command,
        'model.py --query "x < 1" --query "E[x]" --given "y > 0"',
        "model.py --data readings.csv --data n=100 --plot posterior.png",
        'model.py --query "x < 1" --predicate "y < 1" --explain',
        "alarm.bif --query HYPOVOLEMIA --given \"BP == 'LOW'\" --json",
        "model.py --jobs 4 --timeout 60 --memory 8G",
    )


def run(options: Namespace) -> Outcome:
    from holtzen.api import infer

    if options.plot:
        from holtzen.inference.plots import require_plottable

        require_plottable(options.plot)
    result = infer(Path(options.program), options.query, given=options.given, **shared.solving(options))
    if options.plot:
        result.plot(options.plot, options.explain)
    if options.json:
        report = result.to_dict()
        if options.explain:
            report["abstractions"] = [abstraction._asdict() for abstraction in result.abstractions]
        return Outcome(shared.as_json(report))
    from holtzen.inference.text import explain

    return Outcome(f"{explain(result)}\n{result}".lstrip() if options.explain else repr(result))
