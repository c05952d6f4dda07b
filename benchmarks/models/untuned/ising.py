# Cleaning a noisy 12 x 12 picture: neighbouring pixels tend to agree.
from holtzen import *

N = 12
pixel = [[flip(0.5) for _ in range(N)] for _ in range(N)]
for i in range(N):
    for j in range(N):
        observe(flip(0.8 if pixel[i][j] else 0.2), (i * i + 3 * j) % 7 < 3)
        if i > 0:
            observe(flip(0.7 if pixel[i][j] == pixel[i - 1][j] else 0.3))
        if j > 0:
            observe(flip(0.7 if pixel[i][j] == pixel[i][j - 1] else 0.3))
