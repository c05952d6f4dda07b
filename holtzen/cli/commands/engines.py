"""`holtzen engines`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from holtzen.cli.options import Outcome


def add_options(_: ArgumentParser) -> None:
    """It has none."""


def run(_: Namespace) -> Outcome:
    from holtzen.inference.registry import available

    return Outcome(
        "\n".join(f"{name:<12} {entry.strongest:<8} {entry.purpose}" for name, entry in available().items())
    )
