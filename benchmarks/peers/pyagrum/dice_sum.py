"""One variable and one table per partial sum, each no wider than the sum's range."""

import numpy as np
import pyagrum

DICE = 100

network = pyagrum.BayesNet()
total = network.add(pyagrum.RangeVariable("sum1", "", 1, 6))
network.cpt(total).fillWith(1 / 6)
for count in range(2, DICE + 1):
    previous, total = total, network.add(pyagrum.RangeVariable(f"sum{count}", "", count, 6 * count))
    network.addArc(previous, total)
    rows = np.arange(5 * count - 4)[:, None]
    table = np.zeros((len(rows), 5 * count + 1))
    table[rows, rows + np.arange(6)] = 1 / 6
    network.cpt(total).fillWith(table)

inference = pyagrum.VariableElimination(network)
inference.setTargets({total})
probabilities = inference.posterior(total).toarray()
totals = np.arange(DICE, 6 * DICE + 1)
print("answer", probabilities[totals > 370].sum())
print("answer", probabilities[totals > 550].sum())
print("answer", probabilities @ totals)
