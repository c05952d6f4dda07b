"""`scan` with enumeration; the marginal is a derivative of the log evidence. Usage: hmm.py SYMBOLS.json"""

import json
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from enumeration import log_evidence
from numpyro.contrib.control_flow import scan

K = 10
MOVE = 0.7 * np.eye(K) + 0.2 * np.roll(np.eye(K), 1, axis=1) + 0.1 / K
EMIT = 0.6 * np.eye(K) + 0.4 / K


def model(tilt, symbols):
    def step(state, moment):
        time, symbol = moment
        weights = jnp.where(time == 0, 1 / K, jnp.asarray(MOVE)[state])
        state = numpyro.sample("state", dist.Categorical(weights))
        numpyro.sample("symbol", dist.Categorical(jnp.asarray(EMIT)[state]), obs=symbol)
        is_asked = (time == 500) & (state == 5)
        numpyro.sample("asked", dist.Bernoulli(0.5 * jnp.exp(tilt * is_asked)), obs=1)
        return state, None

    scan(step, 0, (jnp.arange(len(symbols)), symbols))


numpyro.enable_x64()
symbols = np.array(json.loads(Path(sys.argv[1]).read_text())["symbols"])
marginal = jax.jit(jax.grad(lambda tilt, symbols: log_evidence(model, tilt, symbols)))
print("answer", marginal(0.0, symbols))
