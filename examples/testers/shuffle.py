# The Fisher-Yates shuffle.
from holtzen import *

deck = list(range(data("n", 3)))
for i in range(len(deck)):
    j = unif(i, len(deck) - 1)
    deck[i], deck[j] = deck[j], deck[i]
