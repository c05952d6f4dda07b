# Whether 60 packets hold all of 12 stickers.
from holtzen import *

owned = [False] * 12
for _ in range(60):
    owned[unif(0, 11)] = True
complete = all(owned)
