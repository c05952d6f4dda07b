"""One matrix product for all rows. Usage: logistic_regression.py ROWS.json"""

import json
import sys
from pathlib import Path

import numpy as np
import numpyro
import numpyro.distributions as dist
import nuts
from numpyro.infer import init_to_feasible


def model(features, labels):
    bias = numpyro.sample("bias", dist.Normal(0, 1))
    weights = numpyro.sample("weights", dist.Normal(0, 1).expand([len(features)]))
    numpyro.sample("labels", dist.Bernoulli(logits=bias + weights @ features), obs=labels)


def estimate(draws):
    return [nuts.mean(draws["bias"]), nuts.mean(draws["weights"][..., 0])]


table = json.loads(Path(sys.argv[1]).read_text())
features = np.ascontiguousarray(np.array(table["rows"], dtype=np.float32).T)
labels = np.array(table["labels"], dtype=np.float32)
# The posterior is nearly round, so only the step size needs tuning.
nuts.report(
    model,
    estimate,
    features,
    labels,
    warmup=100,
    init_strategy=init_to_feasible,
    adapt_mass_matrix=False,
    step_size=len(labels) ** -0.5,
)
