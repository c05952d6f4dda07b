"""Joining the values that the arms of a random branch leave behind."""

from collections.abc import Hashable, Sequence
from itertools import compress, count
from operator import is_not

from holtzen.frontend.values import ATOMS, Choice, Condition, Entries, Maybe, Value, plain, unwrap
from holtzen.ir.graph import Graph
from holtzen.ir.node import Node


def merge(graph: Graph, selector: Node, values: Sequence[Value]) -> Value:
    """The value at the position of the selector's value."""
    first = values[0]
    if first is values[-1] and all(value is first for value in values):
        return first
    types = set(map(type, values))
    if types <= ATOMS:
        nodes = list(map(graph.node, values))
        if "other" not in [node.domain.kind for node in nodes] or all(node.domain.listed for node in nodes):
            return plain(graph.pick(selector, nodes))
    elif types == {tuple} and len(set(map(len, values))) == 1:
        return tuple([merge(graph, selector, column) for column in zip(*values, strict=True)])
    # Flattening waits for a read, because most such variables are dead.
    return Choice(selector, list(values), flat=Choice not in types and len(values) == 2)


def select(graph: Graph, condition: Condition, if_true: Value, if_false: Value) -> Value:
    if isinstance(condition, Node):
        return merge(graph, condition, (if_false, if_true))
    return if_true if condition else if_false


def flattened(graph: Graph, choice: Choice) -> Choice:
    """The choice with no choice among its options, and with like options merged."""
    pending = [choice]
    while pending:
        current = pending[-1]
        nested = [option for option in current.options if type(option) is Choice and not option.flat]
        if nested:
            pending += nested
        elif not pending.pop().flat:
            _flatten(graph, current)
    return choice


def _flatten(graph: Graph, choice: Choice) -> None:
    arms = [option.options if type(option) is Choice else [option] for option in choice.options]
    groups: dict[Hashable, dict[int, Value]] = {}
    for position, options in enumerate(arms):
        for option in options:
            groups.setdefault(_likeness(graph, option), {})[position] = option
    choice.flat = True
    if len(groups) == len(arms) and Choice not in map(type, choice.options):
        return
    numbers = {likeness: number for number, likeness in enumerate(groups)}
    indices = [
        graph.pick(arm.selector, [numbers[_likeness(graph, option)] for option in arm.options])
        if type(arm) is Choice
        else numbers[_likeness(graph, arm)]
        for arm in choice.options
    ]
    merged = [_merge_group(graph, choice, arms, likeness, group) for likeness, group in groups.items()]
    choice.selector = graph.pick(choice.selector, indices)
    choice.options = [merged[number] for number in choice.selector.domain.values]


def _merge_group(
    graph: Graph, choice: Choice, arms: list[list[Value]], likeness: Hashable, group: dict[int, Value]
) -> Value:
    filler = next(iter(group.values()))
    if type(filler) not in ATOMS and type(filler) is not tuple:
        return filler
    members = []
    for position, (arm, options) in enumerate(zip(choice.options, arms, strict=True)):
        own = group.get(position, filler)
        alike = [option if _likeness(graph, option) == likeness else own for option in options]
        members.append(merge(graph, arm.selector, alike) if type(arm) is Choice else own)
    return merge(graph, choice.selector, members)


def _likeness(graph: Graph, value: Value) -> Hashable:
    if type(value) in ATOMS:
        return "number" if graph.node(value).domain.numeric else "other"
    return ("tuple", len(value)) if type(value) is tuple else id(value)


def merge_entries(graph: Graph, selector: Node, versions: Sequence[Entries]) -> Entries:
    """Versions of a container, merged place by place, which keeps the order of each."""
    versions = [version.without_gaps or version for version in versions]
    longest = max(versions, key=len)
    merged = Entries(longest, any(version.ragged for version in versions))
    differing = set(range(min(map(len, versions)), len(longest)))
    for version in versions:
        if version is not longest:
            differing.update(compress(count(), map(is_not, version, longest, strict=False)))
    for place in sorted(differing):
        absent = (False, unwrap(longest[place])[1])
        column = [unwrap(version[place]) if place < len(version) else absent for version in versions]
        present, item = merge(graph, selector, [tuple(entry) for entry in column])
        merged[place] = item if present is True else Maybe(present, item)
        merged.ragged |= present is not True
    if merged.ragged and all(version.length or not version.ragged for version in versions):
        merged.length = graph.pick(selector, [version.length or len(version) for version in versions])
        del merged[merged.length.domain.high :]
    return merged
