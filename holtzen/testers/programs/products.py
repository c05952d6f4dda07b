"""Values made of independent parts, and the total variation between two such products."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from holtzen.ir.domain import BOOLEAN
from holtzen.ir.errors import NoAnswer
from holtzen.ir.node import Node, Partition, ancestors, components
from holtzen.ir.program import Query
from holtzen.ir.weights import Array
from holtzen.testers.programs.subjects import Program
from holtzen.testers.programs.tables import Table, listing_of, side_by_side
from holtzen.testers.stopping import Meter

_WIDEST_PART = 1 << 16
_DRAWS_AT_ONCE = 1 << 14

Path = tuple[Hashable, ...]
"""The way to a leaf: the type of each container, and then the key in it."""


class Product(NamedTuple):
    parts: list[Table]
    assemble: Callable[[Sequence[Any]], Any]
    """The whole value, from an outcome of each part."""


class _Hole(int):
    """Stands for a node's value, and fails if the shape of the whole would depend on it."""

    node: Node

    def _refuse(self, *_: object) -> NoReturn:
        raise NoAnswer("its shape is random")

    __bool__ = __hash__ = __ge__ = _refuse


def _template(query: Query) -> Any:
    holes = [_Hole() for _ in query.nodes]
    for hole, node in zip(holes, query.nodes, strict=True):
        hole.node = node
    return query.assemble(holes) if query.kind == "distribution" else holes[0]


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, list | tuple | dict) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, type(value), key))
    else:
        yield path, value


def _filled(value: Any, leaves: dict[Path, Any], path: Path = ()) -> Any:
    if isinstance(value, dict) and value:
        return {key: _filled(item, leaves, (*path, dict, key)) for key, item in value.items()}
    if isinstance(value, list | tuple) and value:
        return type(value)(_filled(item, leaves, (*path, type(value), key)) for key, item in enumerate(value))
    return leaves[path]


def _independent_groups(programs: Sequence[Program], layouts: Sequence[dict[Path, Any]]) -> list[list[Path]]:
    """Places are apart if in both programs they share no draw, and no observation links them."""
    tokens = {path: Node("place", (), None, BOOLEAN, None) for path in layouts[0]}
    groups = Partition()
    for program, layout in zip(programs, layouts, strict=True):
        sets = components(ancestors([*program.query.nodes, *program.evidence]))
        for path, leaf in layout.items():
            if isinstance(leaf, _Hole):
                groups.join(tokens[path], [sets.find(leaf.node)])
    members = defaultdict(list)
    for path, token in tokens.items():
        members[groups.find(token)].append(path)
    return list(members.values())


def _part(program: Program, layout: dict[Path, Any], group: list[Path]) -> str:
    """An expression for the tuple of the leaves at these paths."""
    nodes = {layout[path].node for path in group if isinstance(layout[path], _Hole)}
    if not 0 < math.prod(node.domain.size for node in nodes) <= _WIDEST_PART:
        raise NoAnswer(
            f"{program.on} has too many values to list, and they do not fall into small independent parts"
        )
    items = "".join(f"whole{''.join(f'[{key!r}]' for key in path[1::2])}, " for path in group)
    return f"(lambda whole: ({items}))({program.term})"


def factored(p: Program, q: Program) -> Product:
    """Raises NoAnswer unless both are products over the same small parts."""
    templates = [_template(program.query) for program in (p, q)]
    layouts = [dict(_leaves(template)) for template in templates]
    if layouts[0].keys() != layouts[1].keys():
        raise NoAnswer(f"{p.on} has too many values to list, and differs in shape")
    groups = _independent_groups((p, q), layouts)
    queries = [
        [_part(program, layout, group) for group in groups]
        for program, layout in zip((p, q), layouts, strict=True)
    ]

    def assemble(outcomes: Sequence[Any]) -> Any:
        pairs = (zip(group, values, strict=True) for group, values in zip(groups, outcomes, strict=True))
        return _filled(templates[0], {path: value for own in pairs for path, value in own})

    listings = (
        [listing_of(program, answer) for answer in program.answers(*own)]
        for program, own in zip((p, q), queries, strict=True)
    )
    return Product(list(map(side_by_side, *listings, strict=True)), assemble)


def total_variation(
    parts: Sequence[Table], error: float, delta: float, meter: Meter, generator: np.random.Generator
) -> float:
    """To a relative `error`, but for a chance of `delta`, by the estimator of Feng, Guo, Jerrum and Wang.

    Couple the parts one by one. Given that the coupling fails, a term in [0, 1] has the mean TV / Pr(it fails).
    Dagum, Karp, Luby and Ross showed how large a sum of such terms must grow.
    """
    distances = np.array([np.maximum(part.p - part.q, 0).sum() for part in parts]).clip(max=1)
    if distances.max() == 1 or len(parts) == 1:
        return float(distances.max())
    firsts = distances * np.exp(np.cumsum([0, *np.log1p(-distances[:-1])]))
    goal = 1 + (1 + error) * 4 * (math.e - 2) * math.log(2 / delta) / error**2
    total, count = 0.0, 0
    while True:
        meter.spend(_DRAWS_AT_ONCE)
        sums = total + np.cumsum(_terms(parts, firsts / firsts.sum(), generator))
        if sums[-1] >= goal:
            return min(float(firsts.sum()) * goal / (count + int(np.searchsorted(sums, goal)) + 1), 1)
        total, count = sums[-1], count + len(sums)


def _terms(parts: Sequence[Table], firsts: Array, generator: np.random.Generator) -> Array:
    """The draws are sorted by the part at which the coupling first fails, so that each part sees three runs."""
    ends = np.cumsum([0, *generator.multinomial(_DRAWS_AT_ONCE, firsts)]).tolist()
    ratios, overlaps = np.zeros((2, _DRAWS_AT_ONCE))
    for part, start, end in zip(parts, ends, ends[1:], strict=False):
        logs = -part.log_ratios
        laws = part.p, np.maximum(part.p - part.q, 0), np.minimum(part.p, part.q)
        for law, run in zip(laws, (slice(start), slice(start, end), slice(end, None)), strict=True):
            if size := len(ratios[run]):
                drawn = logs[generator.choice(len(law), size, p=law / law.sum())]
                ratios[run] += drawn
                overlaps[run] += np.minimum(drawn, 0)
    terms = np.expm1(np.minimum(ratios, 0)) / np.minimum(np.expm1(overlaps), -1e-300)
    return generator.permutation(terms)
