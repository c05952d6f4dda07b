"""Exact sums over a model's discrete sites."""

from numpyro.contrib.funsor import config_enumerate, enum, log_density


def log_evidence(model, *arguments):
    return log_density(enum(config_enumerate(model), first_available_dim=-1), arguments, {}, {})[0]
