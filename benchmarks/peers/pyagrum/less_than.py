"""The integers kept whole, with one table for the comparison."""

import numpy as np
import pyagrum

SIZE = 2**12

network = pyagrum.BayesNet()
less = network.add(pyagrum.RangeVariable("less", "", 0, 1))
for name in "ba":
    network.add(pyagrum.RangeVariable(name, "", 0, SIZE - 1))
    network.cpt(name).fillWith(1 / SIZE)
    network.addArc(name, "less")
is_less = np.arange(SIZE)[:, None] < np.arange(SIZE)
network.cpt(less).fillWith(np.stack([~is_less, is_less], axis=-1).astype(float))

inference = pyagrum.VariableElimination(network)
inference.setTargets({less})
print("answer", inference.posterior(less)[1])
