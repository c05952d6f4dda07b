"""Usage: network.py FILE QUERY [GIVEN]..., each condition written `name == 'state'`."""

import sys

import pyagrum


def parse(condition):
    name, state = condition.split(" == ")
    return name, state.strip("'")


path, query, *given = sys.argv[1:]
name, state = parse(query)
network = pyagrum.loadBN(path)
# For a single target this is as fast as LazyPropagation, and faster on munin1.
inference = pyagrum.VariableElimination(network)
inference.setEvidence(dict(map(parse, given)))
inference.setTargets({name})
print("answer", inference.posterior(name)[{name: state}])
