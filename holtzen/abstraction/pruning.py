"""Dropping the statements of a Boolean program that bear on nothing."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from holtzen.abstraction.boolean import Assign, Decision, If, Observe, Step, Test, While, open_tree


def _names(tree: Any) -> set[str]:
    return {tree.name, *_names(tree.yes), *_names(tree.no)} if isinstance(tree, Test) else set()


def pruned(program: Sequence[Step], wanted: set[str]) -> tuple[list[Step], set[str]]:
    """The steps that bear on the wanted variables, the evidence or termination, and what they may read unset."""
    tree = cache(open_tree)

    def reads(decision: Decision) -> set[str]:
        return _names(tree(decision))

    def block(steps: Sequence[Step], live: set[str]) -> tuple[list[Step], set[str]]:
        kept: list[Step] = []
        for step in reversed(steps):
            match step:
                case Assign(name, value) if name in live and tree(value) != Test(name, True, False):
                    kept.append(step)
                    live = live - {name} | reads(value)
                case Observe(value) if tree(value) is not True:
                    kept.append(step)
                    live = live | reads(value)
                case If(value, then, otherwise) if isinstance(tree(value), bool):
                    inner, live = block(then if tree(value) else otherwise, live)
                    kept += reversed(inner)
                case If(value, then, otherwise):
                    (then, yes), (otherwise, no) = block(then, live), block(otherwise, live)
                    kept.append(If(value, then, otherwise))
                    live = yes | no | reads(value)
                case While(value, body):
                    live = live | reads(value)
                    while not (inner_body := block(body, live))[1] <= live:
                        live = live | inner_body[1]
                    kept.append(While(value, inner_body[0]))
        return kept[::-1], live

    return block(program, wanted)
