"""`holtzen engines`."""

from argparse import ArgumentParser, Namespace

from holtzen.cli.options import Outcome


def add_options(_: ArgumentParser) -> None:
    """It has none."""


def run(_: Namespace) -> Outcome:
    from holtzen.extending import engines

    return Outcome("\n".join(f"{name:<12} {method:<8} {purpose}" for name, method, purpose in engines()))
