# A knockout among 64 teams.
from holtzen import *

strength = [1 + team * 37 % 64 / 16 for team in range(64)]
alive = list(range(64))
while len(alive) > 1:
    pairs = zip(alive[::2], alive[1::2], strict=True)
    alive = [a if flip(strength[a] / (strength[a] + strength[b])) else b for a, b in pairs]
winner = alive[0]
