# Whether a walk on the plane comes home within 60 steps.
from holtzen import *

x, y, home = 0, 0, False
for _ in range(60):
    dx, dy = [(1, 0), (-1, 0), (0, 1), (0, -1)][unif(0, 3)]
    x, y = x + dx, y + dy
    home = home or (x == 0 and y == 0)
