# Eight independent square meshes, each with its own reliability of a link.
from holtzen import *

N = data("n", 7)
EDGES = [(v, v + 1) for v in range(N * N) if v % N < N - 1] + [(v, v + N) for v in range(N * N - N)]
ok = [reachable([(a, b, flip(0.9 - 0.01 * k)) for a, b in EDGES], 0)[N * N - 1] for k in range(8)]
