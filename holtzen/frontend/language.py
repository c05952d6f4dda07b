"""The names that `holtzen` gives to models."""

from functools import partial

from holtzen.frontend import draws
from holtzen.frontend.calls import functions
from holtzen.frontend.comparing import equal, identical, truth
from holtzen.frontend.iteration import entries_of
from holtzen.frontend.machine import Machine
from holtzen.frontend.native import adopt, is_concrete
from holtzen.frontend.operations import binary, unpack
from holtzen.frontend.reachability import reached
from holtzen.frontend.values import (
    UNBOUND,
    Condition,
    Dict,
    Entries,
    List,
    Module,
    Simplex,
    Value,
    plain,
    unwrap,
)
from holtzen.ir.distributions import DISTRIBUTIONS
from holtzen.ir.parameters import weights_fault


def _observe(machine: Machine, condition: Value, value: Value = UNBOUND) -> None:
    if value is UNBOUND:
        machine.observe(truth(machine, condition))
        return
    if type(condition) is Simplex and isinstance(value, List) and len(value.value) == len(condition.value):
        machine.observe(not is_concrete(tuple(value.value)) or not weights_fault(value.value))
        condition, value = tuple(condition.value[:-1]), tuple(value.value[:-1])
    missing = identical(machine, value, None)
    machine.observe(missing is True or machine.either(missing, equal(machine, condition, value)))


def _data(machine: Machine, name: Value, default: Value = UNBOUND) -> Value:
    if type(name) is not str:
        machine.fail("TypeError: the name in data() must be a fixed string")
    if name not in machine.data and default is UNBOUND:
        from holtzen.frontend.data import missing_data

        machine.fail(*missing_data(name, machine.data))
    if name not in machine.data:
        return default
    if name not in machine.inputs:
        # The input was there before any branch, so a change to it in one arm must be undone for the other.
        now, machine.now = machine.now, 0
        try:
            machine.inputs[name] = adopt(machine, machine.data[name])
        finally:
            machine.now = now
    return machine.inputs[name]


def _reachable(machine: Machine, links: Value, source: Value, directed: Value = False) -> Dict:
    triples = []
    named: dict[Value, Condition] = {}
    for present, link in map(unwrap, entries_of(machine, links)):
        a, b, up = unpack(machine, link, 3, None)
        triples.append((a, b, machine.graph.node(machine.both(present, truth(machine, up)))))
        for end in filter(is_concrete, (a, b)):
            named[end] = machine.either(named.get(end, False), present)
    if not is_concrete((source, directed, *(triple[:2] for triple in triples))):
        advice = "List every possible link, and let its `up` say whether it exists."
        machine.fail("reachable(): the source, `directed` and the ends of each link must be fixed", advice)
    result = reached(machine.graph, triples, source, bool(directed))
    entries = Entries()
    for vertex, node in result.items():
        entries.add(vertex == source or named[vertex], (vertex, plain(node)))
    return Dict(entries, machine.now)


def _nondet(machine: Machine) -> Value:
    machine.effects += 1
    machine.adversarial = True
    return machine.graph.nondet()


LANGUAGE = functions(
    {
        **{name: partial(draws.draw, family) for name, family in DISTRIBUTIONS.items()},
        "categorical": draws.categorical,
        "dirichlet": draws.dirichlet,
        "observe": _observe,
        "data": _data,
        "reachable": _reachable,
        "nondet": _nondet,
        "reward": lambda m, r: m.write(m.reward, binary(m, "add", m.reward.value, r)),
    }
)

HOLTZEN = Module("holtzen", LANGUAGE)
