"""Untuned models as Bayesian networks with small tables: `untuned.py NAME [DATA.json]`."""

import json
import sys
from pathlib import Path

import numpy as np
import pyagrum

network = pyagrum.BayesNet()
evidence = {}


def add(parents, chance):
    """A Boolean variable. `chance` takes the parents' values, as arrays, and gives that of its being true."""
    variable = network.add(pyagrum.RangeVariable(f"v{network.size()}", "", 0, 1))
    for parent in reversed(parents):
        network.addArc(parent, variable)
    shape = (2,) * len(parents)
    true = np.broadcast_to(chance(*np.indices(shape)) if parents else chance, shape).astype(float)
    network.cpt(variable).fillWith(np.stack([1 - true, true], axis=-1).ravel().tolist())
    return variable


def fault_tree(rates, gates):
    failed = [add([], rate) for rate in rates]
    for kind, inputs in gates:
        least = {"and": len(inputs), "or": 1, "vote": 2}[kind]
        failed.append(add([failed[i] for i in inputs], lambda *states, least=least: sum(states) >= least))
    return failed[-1]


def pedigree(parents, affected):
    genes = []
    for couple, seen in zip(parents, affected, strict=True):
        inherited = couple and [add(genes[parent], lambda a, b: (a + b) / 2) for parent in couple]
        genes.append(inherited or [add([], 0.1), add([], 0.1)])
        if seen is not None:
            evidence[add(genes[-1], lambda a, b: np.where(a & b, 0.9, 0.01))] = int(seen)
    return add(genes[-1], lambda a, b: a != b)


def ising():
    pixel = {(i, j): add([], 0.8 if (i * i + 3 * j) % 7 < 3 else 0.2) for i in range(12) for j in range(12)}
    for (i, j), own in pixel.items():
        for other in pixel.keys() & {(i - 1, j), (i, j - 1)}:
            evidence[add([own, pixel[other]], lambda a, b: np.where(a == b, 0.7, 0.3))] = 1
    return pixel[5, 5]


def diagnosis():
    ill = [add([], 0.02 + disease % 5 / 100) for disease in range(40)]
    for symptom in range(60):
        causes = [(symptom * symptom + 7 * k * k + k * symptom) % 40 for k in range(6)]
        distinct, repeats = np.unique(causes, return_counts=True)
        shown = add(
            [ill[cause] for cause in distinct],
            lambda *states, repeats=repeats: 1 - 0.99 * 0.4 ** np.tensordot(repeats, states, 1),
        )
        evidence[shown] = int(symptom % 5 == 0)
    return ill[0]


name, *paths = sys.argv[1:]
target = globals()[name](**(json.loads(Path(paths[0]).read_text()) if paths else {}))
inference = pyagrum.VariableElimination(network)
inference.setEvidence(evidence)
inference.setTargets({target})
print("answer", inference.posterior(target).toarray()[1])
