# The most common face in a roll of twelve dice.
from holtzen import *

dice = [unif(1, 6) for _ in range(12)]
counts = [dice.count(face) for face in range(1, 7)]
most = max(counts)
