# One roll of eight dice.
from holtzen import *

dice = [unif(1, 6) for _ in range(data("dice", 12))]
counts = [dice.count(face) for face in range(1, 7)]
most = max(counts)
