# A common slip: each card is swapped with any other, not only with a later one.
from holtzen import *

deck = list(range(data("n", 3)))
for i in range(len(deck)):
    j = unif(0, len(deck) - 1)
    deck[i], deck[j] = deck[j], deck[i]
