# Smoothing in a ten-state hidden Markov model; the evidence underflows a float.
from holtzen import *

K = 10
MOVE = [[0.7 * (j == i) + 0.2 * (j == (i + 1) % K) + 0.1 / K for j in range(K)] for i in range(K)]
EMIT = [[0.6 * (j == i) + 0.4 / K for j in range(K)] for i in range(K)]

states = []
state = unif(0, K - 1)
for symbol in data("symbols"):
    observe(categorical(EMIT[state]) == symbol)
    states.append(state)
    state = categorical(MOVE[state])
